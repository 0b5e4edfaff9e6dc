"""The results of a pattern study, of claims or of a log."""

from itertools import pairwise

import numpy as np
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.urls import reverse
from numpy.typing import NDArray

from careweb.accounts.access import member_view
from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from careweb.pages import download
from mining.engines.patterns.parameters import ROUTES
from mining.models.datasets import Dataset
from mining.patterns.charts.findings import exposure_chart, window_table
from mining.patterns.charts.patterns import flow_diagram, forest_plot, support_chart
from mining.patterns.charts.timelines import timeline_strips
from mining.patterns.forms.studies import PatternFilters, SupporterFilters
from mining.patterns.lookups import pattern_run_or_404
from mining.patterns.report.design import Unrounded, baseline_sections, check_sections
from mining.patterns.results.design import DesignResults
from mining.patterns.results.logs import MAX_FOLDED_SHOWN
from mining.patterns.results.runs import MAIN_COUNT, Pattern, PatternResults
from mining.patterns.services import case_patterns, exports
from mining.patterns.services.timelines import Supporters, index_date, marks_of
from mining.studies.services import studies

IN_THE_FOREST, IN_THE_FLOW = 8, 12
MAX_LEADING = 50
_BY_EVIDENCE = [
    ("-odds_ratio", "Odds ratio"),
    ("-ci_low", "Interval’s lower end"),
    ("p_adjusted", "Adjusted p"),
]
_AGAINST_CONTROLS = [("-adjusted_odds_ratio", "Odds ratio against controls")]
_SIDES = {
    "paired": {"case": "Case window only", "control": "Control window only", "both": "Both windows"},
    "groups": {"case": "The group", "control": "The rest"},
}


def _page(request: HttpRequest, name: str, results: PatternResults, **context: object) -> HttpResponse:
    shared = {"run": results.run, "summary": results.summary, "design": results.design, "noun": results.noun}
    shared |= {"query": results.query, "has_controls": results.has_controls, "comparison": results.comparison}
    shared |= {"has_sequences": (results.lengths > 1).any()}
    return render(request, f"patterns/{name}.html", shared | context)


def _listing(
    request: HttpRequest, found: PatternResults, among: NDArray[np.int64] | None = None
) -> dict[str, object]:
    """Filter the table of every pattern, or of those `among`, whose order is then the default."""
    filters = PatternFilters(request)
    most = (f"-{MAIN_COUNT[found.design]}", f"Most {found.noun}s")
    if found.design == "single":
        del filters.fields["show"]
        fewest = ("support", f"Fewest {found.noun}s")
        orders = [("", most[1]), fewest] if among is None else [("", fewest[1]), most]
    else:
        orders = [("", "Strongest evidence"), *_AGAINST_CONTROLS * found.has_controls, *_BY_EVIDENCE, most]
    filters.offer("order", [*orders, ("-length", "Longest"), ("length", "Shortest")])
    page = filters.page_of(
        found.rows(
            among,
            text=filters.value("text") or "",
            length=filters.value("length"),
            standing_out=bool(filters.value("show")),
            order=filters.value("order") or "",
        )
    )
    return {"filters": filters, "page": page, "patterns": map(found.pattern, page)}


@member_view(Permission.SEE_RESULTS)
def results(request: HttpRequest, member: Member, run: int) -> HttpResponse:
    found, chart = PatternResults(pattern_run_or_404(member, run)), None
    if len(found) and found.design == "single":
        shortest = min(found.lengths.max(), 2)
        chart = support_chart(found.strongest(IN_THE_FOREST, shortest=shortest), found.noun)
    elif len(found):
        # What a finding explains would only repeat it.
        rows = np.flatnonzero(
            found.is_finding | ~found.standing_out if found.summary.findings else found.lengths
        )
        patterns = [*map(found.pattern, rows[:IN_THE_FOREST].tolist())]
        chart = forest_plot(patterns, against_controls=found.has_controls) if patterns else None
    context = {
        "leading": [
            (pattern, *_folded(found, pattern), _robustness(found, pattern))
            for pattern in found.findings[:MAX_LEADING]
        ],
        "listed": len(found),
        "sections": check_sections(DesignResults.of(found.run), Unrounded.to(member)),
        "overview": None if found.summary.findings and found.summary.findings.obstacle else chart,
    }
    return _page(request, "results", found, **context, **_listing(request, found))


def _robustness(found: PatternResults, finding: Pattern) -> str:
    estimates = found.across_windows(finding)
    above = sum(it["low"] > 1 for it in estimates)
    return f"Clearly above 1 in {above} of {len(estimates)} choices of window and lag." if estimates else ""


def _folded(found: PatternResults, finding: Pattern) -> tuple[int, list[Pattern]]:
    """Return how many patterns a finding explains, and the strongest of them."""
    rows = np.flatnonzero(found.explained_by(finding.number))
    return len(rows), [*map(found.pattern, rows[:MAX_FOLDED_SHOWN].tolist())]


@member_view(Permission.SEE_RESULTS, shows="A case's patterns")
def case(request: HttpRequest, member: Member, run: int, pseudonym: str) -> HttpResponse:
    found = PatternResults(pattern_run_or_404(member, run))
    dataset = found.run.study.dataset
    patient = get_object_or_404(found.run.mined_patients, pseudonym=pseudonym)
    shown = get_object_or_404(dataset.cases, pseudonym=pseudonym)
    rows = case_patterns.rows_of_patient(found, patient)
    route = "claims:patient" if dataset.kind == Dataset.Kind.CLAIMS else "case:page"
    context = {
        "case": shown,
        "trace": found.run.version.traces.filter(case=shown).first(),  # Claims have none.
        "case_url": reverse(route, args=[member.hospital_id, dataset.pk, pseudonym]),
        "findings": studies.findings_on(shown, found.run, member=member),
        "verdict": case_patterns.in_words(found, rows),
        "has_any": len(rows) > 0,
        "index_date": index_date(member, patient),
        "marks": marks_of(found, patient, {}) if found.timing.window else [],
    }
    return _page(request, "case", found, **context, **_listing(request, found, rows))


@member_view(Permission.SEE_RESULTS, shows="The patients who have a pattern")
def pattern(request: HttpRequest, member: Member, run: int, number: int) -> HttpResponse:
    found = PatternResults(pattern_run_or_404(member, run))
    if not 1 <= number <= len(found):
        raise Http404
    shown = found.pattern(number - 1)
    supporters, filters = Supporters(found, shown), SupporterFilters(request)
    if sides := _SIDES.get(found.design):
        filters.offer("side", [("", "Any"), *sides.items()])
    else:
        del filters.fields["side"]
    page = filters.page_of(supporters.patients(filters.value("side") or "").tolist())
    timelines = supporters.timelines(member, list(page))
    strips = timeline_strips(timelines, shown, found.timing, found.design == "paired", found.run.version)
    context = {
        "strips": strips,
        "shows_matches": found.summary.shows_matches,
        "is_last": number == len(found),
        "exposure": exposure_chart(found, shown),
        "windows": window_table(found, shown),
    }
    context["folded_count"], context["folded"] = _folded(found, shown)
    return _page(request, "pattern", found, pattern=shown, filters=filters, page=page, **context)


@member_view(Permission.SEE_RESULTS)
def flow(request: HttpRequest, member: Member, run: int) -> HttpResponse:
    found = PatternResults(pattern_run_or_404(member, run))
    patterns = found.strongest(IN_THE_FLOW, shortest=2)
    return _page(
        request, "flow", found, patterns=patterns, flow=patterns and flow_diagram(patterns, found.noun)
    )


@member_view(Permission.SEE_RESULTS)
def cohort(request: HttpRequest, member: Member, run: int) -> HttpResponse:
    found = PatternResults(pattern_run_or_404(member, run))
    accounts = {"The study": found.summary, "The placebo run": found.summary.placebo}
    tables = [
        (
            title,
            account,
            [
                (*step, before[1] - step[1])
                for before, step in pairwise([account.attrition[0], *account.attrition])
            ],
        )
        for title, account in accounts.items()
        if account
    ]
    sections = baseline_sections(DesignResults.of(found.run), found.patient_count, Unrounded.to(member))
    return _page(request, "cohort", found, tables=tables, sections=sections)


@member_view(Permission.SEE_RESULTS)
def asp(request: HttpRequest, member: Member, run: int) -> HttpResponse:
    found = PatternResults(pattern_run_or_404(member, run))
    return _page(request, "asp", found, route=ROUTES[found.summary.route])


@member_view(Permission.SEE_RESULTS, shows="A study's patterns")
def export(request: HttpRequest, member: Member, run: int) -> HttpResponse:
    return exports.csv_file(pattern_run_or_404(member, run))


@member_view(Permission.SEE_RESULTS, shows="A study's definition")
def definition(request: HttpRequest, member: Member, run: int) -> HttpResponse:
    found = pattern_run_or_404(member, run)
    return download(exports.definition(member, found), f"{found} definition", "json", "application/json")


@member_view(Permission.SEE_RESULTS, shows="A study's ASP bundle")
def bundle(request: HttpRequest, member: Member, run: int) -> HttpResponse:
    return exports.bundle_file(member, pattern_run_or_404(member, run))
