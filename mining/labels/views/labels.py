from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from careweb.accounts.access import member_view
from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from careweb.pages import PAGE_SIZE, values_of
from mining.cases.forms.filters import CaseSearch
from mining.cases.lookups import unblinded_log
from mining.labels.forms import AnswerForm
from mining.labels.services import labels, rounds
from mining.labels.services.labels import label_history
from mining.models.datasets import Dataset
from mining.models.labels import Label, Round
from mining.models.studies import Run
from mining.review.services import under_review
from mining.studies.services import studies


@member_view(Permission.ANNOTATE, shows="A log's labels")
def overview(request: HttpRequest, member: Member, dataset: int) -> HttpResponse:
    log = unblinded_log(member, dataset)
    filters = CaseSearch(request, member)
    context = {
        "rounds": rounds.rounds_of(member).filter(dataset=log).prefetch_related("raters__user"),
        "filters": filters,
        "page": filters.page_of(label_history(member, log, filters.value("search"))),
    }
    return render(request, "labels/labels.html", context | answers_context(member, log, None))


@member_view(Permission.ANNOTATE)
@require_POST
def annotate(request: HttpRequest, member: Member, dataset: int, pseudonym: str) -> HttpResponse:
    log = unblinded_log(member, dataset)
    case = get_object_or_404(log.cases, pseudonym=pseudonym)
    answer = values_of(AnswerForm(request.POST))
    if "adjudicate" in request.POST:
        labels.annotate(actor=member, case=case, **answer, origin=Label.Origin.ADJUDICATION)
        return redirect("labels:labels", member.hospital_id, log.pk)
    labels.annotate(actor=member, case=case, **answer)
    return redirect("case:page", member.hospital_id, log.pk, pseudonym)


def answers_context(member: Member, dataset: Dataset, round: Round | None) -> dict[str, object]:
    """Return the context of labels/answers.html."""
    answers = labels.answers_in(dataset, round)
    disputed = answers.disputed
    shown = dataset.cases.in_bulk(disputed[:PAGE_SIZE])
    return {
        "dataset": dataset,
        "anomaly_run": _run_to_measure(member, dataset),
        **answers.counts,
        "agreement": answers.agreement(),
        "disputed_count": len(disputed),
        "disputes": [(shown[key], *answers.on(key)) for key in disputed[:PAGE_SIZE]],
    }


def _run_to_measure(member: Member, dataset: Dataset) -> Run | None:
    """Prefer the run under review, so that a trial study changes neither a new round nor its accuracy."""
    if reviewed := under_review.runs(member, dataset):
        return reviewed[0]
    newest = studies.finished_studies(member, "anomaly").filter(dataset=dataset).first()
    return newest.latest if newest else None
