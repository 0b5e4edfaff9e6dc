"""The ranked list of cases, and one case in it."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from careweb.accounts.access import member_view
from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from careweb.pages import download
from careweb.paging import Counted
from mining.anomaly.charts import scores as charts
from mining.anomaly.forms import RankingFilter, ThresholdForm
from mining.anomaly.lookups import score_or_404
from mining.anomaly.results import AnomalyResults
from mining.anomaly.services import thresholds
from mining.anomaly.services.lists import ranking
from mining.anomaly.views.panel import case_panel
from mining.cases.services import cases
from mining.engines.time_units import DAY
from mining.models.anomaly import Reason
from mining.models.studies import Run
from mining.studies.lookups import newest_of_all_cases, results_or_404
from mining.web.services.spreadsheets import spreadsheet_csv

COMMONEST = 3


@member_view(Permission.SEE_RESULTS, shows="An anomaly study's ranked cases")
def results(request: HttpRequest, member: Member, run: int) -> HttpResponse:
    found = results_or_404(member, run, "anomaly")
    filters = RankingFilter(request, member, found)
    scores = Counted(found.scores.none(), 0)
    with filters.refusals():
        scores = _filtered(member, found, filters)
    rows = scores.rows.select_related("trace__case").defer("neighbours", "trace__events", "trace__attributes")
    rows = rows.prefetch_related("reasons")
    context = {
        "run": found,
        "filters": filters,
        "page": filters.page_of(rows, scores.total),
        "pathway_study": newest_of_all_cases(member, found.study.dataset, "pathway"),
        "commonest": filters.groups[:COMMONEST],
        "distribution": charts.distribution_chart(found),
    }
    last = found.threshold.flagged
    if AnomalyResults(found).flags_strong:
        context["is_bounded"] = last < AnomalyResults(found).count_strong()
        context["weaker"] = found.scores.filter(rank__gt=last, category="care").count()
    elif AnomalyResults(found).by_priority:
        context["without_deviation"] = found.scores.filter(rank__lte=last).exclude(category="care").count()
        context["next_deviates"] = found.scores.filter(rank=last + 1, category="care").exists()
    return render(request, "anomaly/results.html", context)


@member_view(Permission.SEE_RESULTS, shows="An anomaly study's ranked cases")
def export(request: HttpRequest, member: Member, run: int) -> HttpResponse:
    found = results_or_404(member, run, "anomaly")
    filters = RankingFilter(request, member, found)
    scores = _filtered(member, found, filters).rows
    fields = ["pk", "rank", "score", "priority", "category", "cluster", "trace__stay", "trace__event_count"]
    rows = list(scores.values_list("trace__case__identifier", "trace__case__pseudonym", *fields, named=True))
    reasons: dict[int, list[str]] = {}
    for score, text in Reason.objects.filter(score__in=scores).values_list("score", "text"):
        reasons.setdefault(score, []).append(text)
    table: dict[str, list[object]] = {
        "rank": [row.rank for row in rows],
        "case": [cases.name_from(member, *row[:2]) for row in rows],
        "score": [row.score for row in rows],
        "flagged": [int(row.rank <= found.threshold.flagged) for row in rows],
        "reason": [" | ".join(reasons.get(row.pk, ())) for row in rows],
        "cluster": [row.cluster for row in rows],
        "events": [row.trace__event_count for row in rows],
        "stay_days": [round(row.trace__stay / DAY, 3) for row in rows],
    }
    if not AnomalyResults(found).by_context:
        table["normality"] = [1 - row.score for row in rows]
    if AnomalyResults(found).has_priority:
        table |= {"priority": [row.priority for row in rows], "category": [row.category for row in rows]}
    return download(spreadsheet_csv(table), str(found), "csv", "text/csv")


@member_view(Permission.RUN_STUDIES)
@require_POST
def move_threshold(request: HttpRequest, member: Member, run: int) -> HttpResponse:
    found = results_or_404(member, run, "anomaly")
    form = ThresholdForm(request.POST)
    given = form.cleaned_data if form.is_valid() else {}
    if given.get("count"):
        thresholds.flag_count(actor=member, run=found, count=given["count"])
    elif given.get("percent") is not None:
        thresholds.flag_percent(actor=member, run=found, percent=given["percent"])
    elif given.get("theta") is not None and not AnomalyResults(found).by_context:
        thresholds.move(actor=member, run=found, theta=given["theta"])
    else:
        messages.error(
            request, "Give a whole number of cases, a percentage or, for similarity, θ from 0 to 1."
        )
    return redirect(found)


@member_view(Permission.SEE_RESULTS, shows="A case in an anomaly study")
def case(request: HttpRequest, member: Member, run: int, pseudonym: str) -> HttpResponse:
    found, score = score_or_404(member, run, pseudonym)
    next_to_it = found.scores.filter(rank__in=[score.rank - 1, score.rank + 1])
    pseudonym_at = dict(next_to_it.values_list("rank", "trace__case__pseudonym"))
    context = {
        **case_panel(member, found, score),
        "previous": pseudonym_at.get(score.rank - 1),
        "next": pseudonym_at.get(score.rank + 1),
    }
    return render(request, "anomaly/case.html", context)


def _filtered(member: Member, run: Run, filters: RankingFilter) -> Counted:
    return ranking(
        member,
        run,
        filters.list_filter(),
        flagged=None if filters.value("show") else True,
        cluster=filters.value("cluster"),
        reason=filters.value("reason"),
    )
