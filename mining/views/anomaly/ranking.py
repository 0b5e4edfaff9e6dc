"""The ranked list of cases, and one case in it."""

from django.contrib import messages
from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from careweb.accounts.access import member_view
from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from careweb.pages import download
from mining.charts import anomaly as charts
from mining.charts.timeline import timeline_chart
from mining.engines.logs.event_log import DAY
from mining.forms.anomaly import RankingFilter, ThresholdForm
from mining.models.anomaly import CaseScore
from mining.models.studies import Run
from mining.services import cases
from mining.services.anomaly import comparison, thresholds
from mining.services.exports import spreadsheet_csv
from mining.services.logs.storage import events_of
from mining.views.lookups import results_or_404, trace_or_404


@member_view(Permission.SEE_RESULTS, shows="An anomaly study's ranked cases")
def results(request: HttpRequest, member: Member, run: int) -> HttpResponse:
    found = results_or_404(member, run, "anomaly")
    filters = RankingFilter(request, member, found)
    scores, count = _filtered(member, found, filters)
    rows = scores.select_related("trace__case").defer("neighbours", "trace__events", "trace__attributes")
    context = {
        "run": found,
        "filters": filters,
        "page": filters.page_of(rows, count),
        "distribution": charts.distribution_chart(found),
    }
    return render(request, "anomaly/results.html", context)


@member_view(Permission.SEE_RESULTS, shows="An anomaly study's ranked cases")
def export(request: HttpRequest, member: Member, run: int) -> HttpResponse:
    found = results_or_404(member, run, "anomaly")
    scores, _ = _filtered(member, found, RankingFilter(request, member, found))
    fields = ["rank", "normality", "cluster", "trace__stay", "trace__event_count"]
    rows = list(scores.values_list("trace__case__identifier", "trace__case__pseudonym", *fields, named=True))
    table: dict[str, list[object]] = {
        "rank": [row.rank for row in rows],
        "case": [cases.name_from(member, *row[:2]) for row in rows],
        "score": [1 - row.normality for row in rows],
        "flagged": [int(row.rank <= found.threshold.flagged) for row in rows],
        "normality": [row.normality for row in rows],
        "cluster": [row.cluster for row in rows],
        "events": [row.trace__event_count for row in rows],
        "stay_days": [round(row.trace__stay / DAY, 3) for row in rows],
    }
    return download(spreadsheet_csv(table), found.study.name, "csv", "text/csv")


@member_view(Permission.RUN_STUDIES)
@require_POST
def move_threshold(request: HttpRequest, member: Member, run: int) -> HttpResponse:
    found = results_or_404(member, run, "anomaly")
    form = ThresholdForm(request.POST)
    if form.is_valid():
        count = form.cleaned_data["count"]
        theta = thresholds.theta_flagging(found, count) if count else form.cleaned_data["theta"]
        thresholds.move(actor=member, run=found, theta=theta)
    else:
        messages.error(request, "Give θ, from 0 to 1, or a whole number of cases.")
    return redirect(found)


@member_view(Permission.SEE_RESULTS, shows="A case in an anomaly study")
def case(request: HttpRequest, member: Member, run: int, pseudonym: str) -> HttpResponse:
    found = results_or_404(member, run, "anomaly")
    trace = trace_or_404(found.version, pseudonym)
    score = get_object_or_404(found.scores, trace=trace)
    beside = comparison.with_nearest_normal(member, found, score)
    events = cases.shown_events(member, events_of(trace, found.version.vocabulary))
    next_to_it = found.scores.filter(rank__in=[score.rank - 1, score.rank + 1])
    pseudonym_at = dict(next_to_it.values_list("rank", "trace__case__pseudonym"))
    context = {
        "run": found,
        "score": score,
        "trace": trace,
        "attributes": cases.shown_attributes(member, found.study.dataset, trace),
        "comparison": beside,
        "timeline": timeline_chart(
            events, beside.differing if beside else (), "Not matched by the normal case"
        ),
        "previous": pseudonym_at.get(score.rank - 1),
        "next": pseudonym_at.get(score.rank + 1),
    }
    return render(request, "anomaly/case.html", context)


def _filtered(member: Member, run: Run, filters: RankingFilter) -> tuple[QuerySet[CaseScore], int | None]:
    """The scores by rank, and their number where it is known without counting."""
    last = run.version.case_count if filters.value("show") else run.threshold.flagged
    wanted = cases.matching(member, filters.value("search"), filters.value("activity"), trace="trace__")
    if cluster := filters.value("cluster"):
        wanted &= Q(cluster=cluster)
    return run.scores.filter(wanted, rank__lte=last).order_by("rank"), None if wanted else last
