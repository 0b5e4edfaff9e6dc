"""What a study's form asks for while it is being filled in."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_POST

from careweb.accounts.access import member_view
from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from mining.datasets.lookups import dataset_or_404
from mining.datasets.services.claims import open_catalogues
from mining.engines.patterns.asp.bundle import generated_asp
from mining.engines.patterns.asp.sandbox import BadRules
from mining.engines.patterns.claims_parameters import OF_DIAGNOSES
from mining.engines.patterns.parameters import ROUTES
from mining.models.datasets import Dataset
from mining.patterns.forms.studies import PatternForm
from mining.patterns.kinds import ON_CLAIMS, ON_LOGS
from mining.studies.forms import form_of


def _draft(request: HttpRequest, member: Member, dataset: int) -> PatternForm:
    found = dataset_or_404(member, dataset)
    kind = ON_CLAIMS if found.kind == Dataset.Kind.CLAIMS else ON_LOGS
    form: PatternForm = form_of(kind, request.POST, member=member, dataset=found, is_draft=True)
    return form


@member_view(Permission.RUN_STUDIES)
@require_POST
def preview(request: HttpRequest, member: Member, dataset: int) -> HttpResponse:
    form = _draft(request, member, dataset)
    context: dict[str, object] = {"form": form}
    if form.is_valid() and (mining_input := form.mining_input):
        context |= {
            "mining_input": mining_input,
            "with_events": mining_input.patients_with_events(),
            "asp": generated_asp(mining_input),
        }
    return render(request, "patterns/draft.html", context)


@member_view(Permission.RUN_STUDIES)
@require_POST
def check_rules(request: HttpRequest, member: Member, dataset: int) -> HttpResponse:
    try:
        rules = _draft(request, member, dataset).read_rules()
    except BadRules as bad:
        return render(request, "patterns/verdict.html", {"problems": bad.problems})
    context = {"is_checked": True, "rules": rules, "route": ROUTES[rules.route]}
    return render(request, "patterns/verdict.html", context)


@member_view(Permission.RUN_STUDIES)
@require_POST
def codes(request: HttpRequest, member: Member, dataset: int) -> HttpResponse:
    opened = open_catalogues(dataset_or_404(member, dataset, Dataset.Kind.CLAIMS).version)
    is_outcome = request.POST.get("field") in OF_DIAGNOSES
    found = (opened.diagnoses if is_outcome else opened.drugs).search(request.POST.get("text", "")[:100])
    return render(request, "patterns/suggestions.html", {"entries": found, "is_outcome": is_outcome})
