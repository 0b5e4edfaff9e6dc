"""The results of a pattern study, of claims or of a log."""

from itertools import pairwise

from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import render

from careweb.accounts.access import member_view
from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from careweb.pages import download
from mining.charts.patterns import flow_diagram, forest_plot, support_chart
from mining.charts.patterns_timelines import timeline_strips
from mining.engines.patterns.parameters import ROUTES
from mining.forms.patterns import PatternFilters, SupporterFilters
from mining.models.studies import Run
from mining.services.patterns import results as stored
from mining.services.patterns.kinds import STUDIES
from mining.services.patterns.results import MAIN_COUNT, StoredResults
from mining.services.patterns.timelines import Supporters
from mining.views.lookups import results_or_404

IN_THE_FOREST, IN_THE_FLOW = 8, 12
_SIDES = {
    "paired": {"case": "Case window only", "control": "Control window only", "both": "Both windows"},
    "groups": {"case": "The group", "control": "The rest"},
}


def pattern_run_or_404(member: Member, run: int) -> Run:
    return results_or_404(member, run, *(kind.name for kind in STUDIES))


def _page(request: HttpRequest, name: str, results: StoredResults, **context: object) -> HttpResponse:
    shared = {"run": results.run, "summary": results.summary, "design": results.design, "noun": results.noun}
    return render(request, f"patterns/{name}.html", shared | context)


@member_view(Permission.SEE_RESULTS)
def results(request: HttpRequest, member: Member, run: int) -> HttpResponse:
    found = StoredResults(pattern_run_or_404(member, run))
    filters = PatternFilters(request)
    orders = [
        (f"-{MAIN_COUNT[found.design]}", f"Most {found.noun}s"),
        ("-length", "Longest"),
        ("length", "Shortest"),
    ]
    if found.design == "single":
        del filters.fields["show"]
        orders = [("", orders[0][1]), ("support", f"Fewest {found.noun}s"), *orders[1:]]
    else:
        evidence = [
            ("-odds_ratio", "Odds ratio"),
            ("-ci_low", "Interval’s lower end"),
            ("p_adjusted", "Adjusted p"),
        ]
        orders = [("", "Strongest evidence"), *evidence, *orders]
    filters.offer("order", orders)
    page = filters.page_of(
        found.rows(
            text=filters.value("text") or "",
            length=filters.value("length"),
            standing_out=bool(filters.value("show")),
            order=filters.value("order") or "",
        )
    )
    top = found.strongest(IN_THE_FOREST)
    chart = top and (support_chart(top, found.noun) if found.design == "single" else forest_plot(top))
    context = {"listed": len(found), "route": ROUTES[found.summary["route"]], "overview": chart}
    return _page(
        request, "results", found, filters=filters, page=page, patterns=map(found.pattern, page), **context
    )


@member_view(Permission.SEE_RESULTS, shows="The patients who have a pattern")
def pattern(request: HttpRequest, member: Member, run: int, number: int) -> HttpResponse:
    found = StoredResults(pattern_run_or_404(member, run))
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
    strips = timeline_strips(timelines, shown, found.summary["timing"], found.design == "paired")
    context = {"strips": strips, "shows_matches": supporters.shows_matches, "is_last": number == len(found)}
    return _page(request, "pattern", found, pattern=shown, filters=filters, page=page, **context)


@member_view(Permission.SEE_RESULTS)
def flow(request: HttpRequest, member: Member, run: int) -> HttpResponse:
    found = StoredResults(pattern_run_or_404(member, run))
    patterns = found.strongest(IN_THE_FLOW, shortest=2)
    return _page(
        request, "flow", found, patterns=patterns, flow=patterns and flow_diagram(patterns, found.noun)
    )


@member_view(Permission.SEE_RESULTS)
def cohort(request: HttpRequest, member: Member, run: int) -> HttpResponse:
    found = StoredResults(pattern_run_or_404(member, run))
    accounts = {"The study": found.summary, "The placebo run": found.summary["placebo"]}
    tables = [
        (
            title,
            account,
            [
                (*step, before[1] - step[1])
                for before, step in pairwise([account["attrition"][0], *account["attrition"]])
            ],
        )
        for title, account in accounts.items()
        if account
    ]
    return _page(request, "cohort", found, tables=tables)


@member_view(Permission.SEE_RESULTS)
def asp(request: HttpRequest, member: Member, run: int) -> HttpResponse:
    return _page(request, "asp", StoredResults(pattern_run_or_404(member, run)))


@member_view(Permission.SEE_RESULTS, shows="A study's patterns")
def export(request: HttpRequest, member: Member, run: int) -> HttpResponse:
    return csv_file(pattern_run_or_404(member, run))


def csv_file(run: Run) -> HttpResponse:
    return download(stored.pattern_csv(run), f"{run} patterns", "csv", "text/csv")


@member_view(Permission.SEE_RESULTS, shows="A study's definition")
def definition(request: HttpRequest, member: Member, run: int) -> HttpResponse:
    found = pattern_run_or_404(member, run)
    return download(stored.definition(found), f"{found} definition", "json", "application/json")


@member_view(Permission.SEE_RESULTS, shows="A study's ASP bundle")
def bundle(request: HttpRequest, member: Member, run: int) -> HttpResponse:
    return bundle_file(member, pattern_run_or_404(member, run))


def bundle_file(member: Member, run: Run) -> HttpResponse:
    return download(stored.bundle(member, run), f"{run} ASP", "zip", "application/zip")
