"""The pages that list, edit, count and export cohorts."""

from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse, StreamingHttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from careweb.accounts.access import member_view
from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from careweb.errors import Refusal
from careweb.pages import posted, refusals_into
from mining import features
from mining.cases.forms.cohorts import CohortForm
from mining.cases.lookups import cohort_or_404
from mining.cases.services import attrition, saved, selection
from mining.cases.services.deriving import SOURCES
from mining.cases.services.exporting import exported
from mining.datasets.lookups import dataset_or_404
from mining.engines.criteria.cohorts import Definition
from mining.models.datasets import Cohort, Dataset


@member_view(Permission.SEE_RESULTS)
def cohort_list(request: HttpRequest, member: Member, dataset: int) -> HttpResponse:
    found = dataset_or_404(member, dataset)
    cohorts = attrition.in_words(member, found)
    return render(request, "cohorts/list.html", {"dataset": found, "cohorts": cohorts})


@member_view(Permission.SEE_RESULTS)
def new(request: HttpRequest, member: Member, dataset: int) -> HttpResponse:
    return _edit(request, member, Cohort(dataset=dataset_or_404(member, dataset)))


@member_view(Permission.SEE_RESULTS)
def change(request: HttpRequest, member: Member, cohort: int) -> HttpResponse:
    return _edit(request, member, cohort_or_404(member, cohort))


@member_view(Permission.SEE_RESULTS, shows="A cohort's counts")
def page(request: HttpRequest, member: Member, cohort: int) -> HttpResponse:
    found = cohort_or_404(member, cohort)
    definition = saved.definition_of(found)
    context = {"dataset": found.dataset, "cohort": found, "tells_dates": definition.tells_dates}
    context |= features.page_context("cohort_context", member, found.dataset)
    return render(request, "cohorts/page.html", context | count_context(member, found.dataset, definition))


@member_view(Permission.SEE_RESULTS)
@require_POST
def delete(request: HttpRequest, member: Member, cohort: int) -> HttpResponse:
    found = cohort_or_404(member, cohort)
    saved.delete_cohort(actor=member, cohort=found)
    messages.success(request, f"Deleted “{found}”. Runs that used it keep their own copy.")
    return redirect("cohort:list", member.hospital_id, found.dataset_id)


@member_view(Permission.SEE_RESULTS, shows="A whole cohort")
def export(request: HttpRequest, member: Member, cohort: int, extension: str) -> StreamingHttpResponse:
    found = cohort_or_404(member, cohort)
    if found.dataset.kind != Dataset.Kind.LOG:
        raise Http404
    return exported(member, found.dataset, saved.usable_definition(found), extension, found.name)


def _edit(request: HttpRequest, member: Member, cohort: Cohort) -> HttpResponse:
    """Show or save the form. It also posts itself to be counted, or to be drawn with more rows."""
    dataset, asked = cohort.dataset, request.POST.get("asked")
    form = CohortForm(posted(request), member, cohort, counting=bool(asked))
    if form.is_valid() and not asked:
        with refusals_into(form):
            name = form.cleaned_data["name"]
            saved.save_cohort(actor=member, cohort=cohort, name=name, definition=form.checked)
            messages.success(request, f"Saved the cohort “{cohort}”.")
            return redirect(cohort)
    context = {"dataset": dataset, "cohort": cohort, "form": form}
    if asked == "count":
        return render(
            request,
            "cohorts/count.html",
            context | (count_context(member, dataset, form.checked) if form.is_valid() else {}),
        )
    return render(request, "cohorts/form.html", context)


def count_context(member: Member, dataset: Dataset, definition: Definition) -> dict[str, object]:
    """Return the context of cohorts/count.html."""
    try:
        table = attrition.live(member, dataset, definition, with_notes=True)
    except Refusal as refusal:
        return {"refusal": refusal}
    merged = dataset.version.source.get("merged", {})
    named = selection.as_merged(dataset.version, definition).activities
    source = SOURCES[dataset.kind]
    known = set(map(source.key, source.choices(dataset.version)))
    return {
        "attrition": table,
        "unknown": sorted(name for name in named if source.key(name) not in known),
        "merged": [(name, merged[name]) for name in sorted(definition.activities - named)],
    }
