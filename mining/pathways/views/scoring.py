"""A pathway study's score against a hospital pathway, and the stages that inferred it."""

from collections import Counter

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import path

from careweb.accounts.access import member_view
from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from careweb.errors import Refusal
from mining.engines.pathways.discovery.simplification import FULL_DETAIL
from mining.engines.pathways.drawing.svg import HEAT, STRONG, DiagramMark, Marks, layout
from mining.engines.pathways.walkthrough import Stage
from mining.pathways import charts
from mining.pathways.results.runs import PathwayResults
from mining.pathways.services import library, scoring
from mining.studies.lookups import results_or_404

LAST_WITH_REPEATS = 3


@member_view(Permission.SEE_RESULTS, shows="A pathway's score")
def score(request: HttpRequest, member: Member, run: int) -> HttpResponse:
    results = PathwayResults(found := results_or_404(member, run, "pathway"))
    shown, versions = results.map(request.GET.get("detail")), library.versions_of(member)
    version = next((each for each in versions if str(each.pk) == request.GET.get("against")), None)
    version = version or library.most_alike(member, shown.pathway)
    full = [] if results.summary.full_steps is None else [FULL_DETAIL]
    details = dict.fromkeys([*(level.detail for level in results.summary.levels), *full])
    context: dict[str, object] = {
        "run": found,
        "versions": versions,
        "version": version,
        "details": details,
        "detail": shown.detail,
        "opening": results.summary.opening,
        "full": FULL_DETAIL,
        "guards": request.GET.get("guards") != "ignored",
    }
    try:
        context["score"] = version and scoring.score_of(shown, version, with_guards=bool(context["guards"]))
    except Refusal as refusal:
        context["refusal"] = refusal
    return render(request, "pathway/score.html", context)


@member_view(Permission.SEE_RESULTS, shows="The stages of a pathway's inference")
def stages(request: HttpRequest, member: Member, run: int) -> HttpResponse:
    found = results_or_404(member, run, "pathway")
    counts = range(2, scoring.MAX_ROUTES + 1)
    count = next((it for it in counts if str(it) == request.GET.get("routes")), scoring.DEFAULT_ROUTES)
    routes, every = scoring.walkthrough(found, count)
    context = {"run": found, "routes": routes, "stages": every, "counts": counts, "count": count}
    context["minimum"] = scoring.MIN_PATIENTS
    if every:
        number = next((it for it in range(1, len(every) + 1) if str(it) == request.GET.get("stage")), 1)
        stage = every[number - 1]
        context |= {
            "number": number,
            "stage": stage,
            "unused": Counter(stage.unused).items(),
            "drawing": _drawing(stage, with_repeats=number <= LAST_WITH_REPEATS),
        }
    return render(request, "pathway/stages.html", context)


def _drawing(stage: Stage, *, with_repeats: bool) -> str:
    pathway, diagram = stage.pathway, layout(stage.pathway)
    fused = {step: pathway.nodes[step].count for step in pathway.steps}
    copies = [pathway.transitions[arrow.transitions[0]].count for arrow in diagram.arrows]
    marks = Marks(
        {
            step: DiagramMark(f"{count} nodes fused", colour=HEAT[2])
            for step, count in fused.items()
            if count > 1
        },
        {
            at: DiagramMark(f"{it} copies", 1, STRONG)
            for at, it in enumerate(copies)
            if it > 1 and with_repeats
        },
    )
    return charts.drawing(pathway, diagram, marks)


app_name = "scoring"
urlpatterns = [
    path("<int:run>/score/", score, name="score"),
    path("<int:run>/stages/", stages, name="stages"),
]
