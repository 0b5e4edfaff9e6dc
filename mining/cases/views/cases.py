"""A log's list of cases, a case's page, and the export of a whole log."""

from django.http import HttpRequest, HttpResponse, StreamingHttpResponse
from django.shortcuts import get_object_or_404, render

from careweb.accounts.access import member_view
from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from mining import features
from mining.cases.forms.filters import CaseListFilter
from mining.cases.services import blinding, cases, lists
from mining.cases.services.criteria import timing
from mining.cases.services.exporting import exported
from mining.cases.views.chart import chart_context
from mining.datasets.lookups import latest_version_or_404, log_or_404, trace_or_404
from mining.datasets.services.logs import quality
from mining.datasets.services.logs.columns import VersionCases
from mining.datasets.services.logs.positions import position_of, positions_of
from mining.engines.criteria.cohorts import Definition
from mining.models.datasets import Dataset, Version


@member_view(Permission.SEE_RESULTS, shows="A log's list of cases")
def case_list(request: HttpRequest, member: Member, dataset: int) -> HttpResponse:
    log = log_or_404(member, dataset)
    filters = CaseListFilter(request, member, log)
    page, times = filters.page_of(()), []
    with filters.refusals():
        wanted = filters.list_filter()
        page = filters.page_of(lists.log_cases(member, log, wanted, filters.value("order")))
        times = wanted.times if log.version.has_times else []
    waits = [timing(log.version, time) for time in times]
    places = positions_of(log.version, [trace.pk for trace in page]).tolist()
    rows = [(trace, [each.of_case(at) for each in waits]) for trace, at in zip(page, places, strict=True)]
    context = {"dataset": log, "filters": filters, "page": page, "rows": rows, "waits": times}
    return render(request, "cases/list.html", context)


@member_view(Permission.SEE_RESULTS, shows="A case")
def case(request: HttpRequest, member: Member, dataset: int, pseudonym: str) -> HttpResponse:
    log = log_or_404(member, dataset)
    version = _latest_version_or_404(log, pseudonym)
    trace = trace_or_404(version, pseudonym)
    events = cases.shown_trace(member, version, trace)
    of_events = cases.shown_event_attributes(member, version, trace)
    flaws = int(VersionCases(version).flaws[position_of(version, trace)])
    context: dict[str, object] = {
        "dataset": log,
        **chart_context(version, trace, events, cases.shown_attributes(member, log, trace)),
        "event_attributes": list(of_events),
        "event_rows": list(zip(events, zip(*of_events.values(), strict=True), strict=False)),
        "flaws": [check for check in quality.CHECKS if flaws & check.flaw],
        "history": None,
        "verdicts": None,
    }
    if not blinding.blinding_round(member, log):
        context |= features.page_context("case_context", member, trace.case)
    return render(request, "cases/case.html", context)


@member_view(Permission.SEE_RESULTS, shows="A whole log")
def export(request: HttpRequest, member: Member, dataset: int, extension: str) -> StreamingHttpResponse:
    return exported(member, log_or_404(member, dataset), Definition(), extension)


def _latest_version_or_404(log: Dataset, pseudonym: str) -> Version:
    """Find the current version, or the latest that has the case. Old results link to cases that have left."""
    case = get_object_or_404(log.cases, pseudonym=pseudonym)
    return log.version if log.version.traces.filter(case=case).exists() else latest_version_or_404(case)
