"""The picture of a pathway or conformance run, and what can be reached from it."""

from collections import Counter
from typing import Any

import numpy as np
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path

from careweb.accounts.access import member_view
from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from careweb.pages import FilterForm, download, posted, refusals_into
from mining.cases.services import cases
from mining.datasets.lookups import trace_or_404
from mining.engines.pathways.discovery.simplification import FULL_DETAIL
from mining.engines.pathways.drawing.heat import MEASURES, route_marks
from mining.engines.pathways.formats.export import FORMATS, MEDIA_TYPES
from mining.models.studies import Run
from mining.pathways import charts
from mining.pathways.forms.studies import GroupsForm, NameForm
from mining.pathways.lookups import KINDS, part_or_404
from mining.pathways.results.maps import Map
from mining.pathways.results.runs import map_results
from mining.pathways.services import library, members
from mining.pathways.services.differences import differences
from mining.pathways.services.free_text import for_library
from mining.pathways.services.order import orders_with
from mining.pathways.services.routes import route_of
from mining.studies.lookups import results_or_404

FIRST_PATIENTS = 8


@member_view(Permission.SEE_RESULTS, shows="A pathway")
def page(request: HttpRequest, member: Member, run: int) -> HttpResponse:
    shown, context = _chosen(request, member, run)
    if shown.coverage:
        measure = _measure(request)
        context |= {"measure": measure, "measures": _measures(shown.run), "formats": FORMATS}
        marks = shown.marks(measure)
        if variant := request.GET.get("variant"):
            _, positions = part_or_404(shown, f"variant-{variant}")
            marks = route_marks(route_of(shown, shown.traces(positions[:1])[0]).usage, shown.diagram)
            context["variant"] = int(variant)
        context["drawing"] = charts.drawing(shown.pathway, shown.diagram, marks)
    return render(request, "pathway/map.html", context)


@member_view(Permission.SEE_RESULTS, shows="The patients at one part of a pathway")
def part(request: HttpRequest, member: Member, run: int, name: str) -> HttpResponse:
    """A panel beside the picture; as a page of its own, with every patient."""
    shown, context = _chosen(request, member, run)
    figures, positions = part_or_404(shown, name)
    filters = FilterForm(request)
    listed = filters.page_of(positions)
    in_panel = request.headers.get("HX-Target") == "panel"
    timed = {"elapsed": "elapsed", "wait": "waits", "duration": "durations"}
    times = {MEASURES[measure]: figures.get(key) for measure, key in timed.items()}
    step = figures.get("activity", "")
    group = members.group_at(shown.run, step)
    context |= {
        "group": group,
        "members": members.members_of(shown.run, group, positions)
        if group and "members" in request.GET
        else [],
        "orders": orders_with(shown.run.version, step, shown.pathway.activities)
        if step in shown.run.version.vocabulary.activities
        else [],
        "ways": shown.ways(name) if step else {},
        "in_panel": in_panel,
        "name": name,
        "part": figures,
        "charts": [charts.time_chart(title, each) for title, each in times.items() if each],
        "filters": filters,
        "page": listed,
        "traces": shown.traces(listed[: FIRST_PATIENTS if in_panel else None]),
    }
    return render(request, "pathway/part_panel.html" if in_panel else "pathway/part.html", context)


@member_view(Permission.SEE_RESULTS, shows="A case on a pathway")
def case(request: HttpRequest, member: Member, run: int, pseudonym: str) -> HttpResponse:
    shown, context = _chosen(request, member, run)
    trace = trace_or_404(shown.run.version, pseudonym)
    route = route_of(shown, trace)
    context |= {
        "trace": trace,
        "route": route,
        "deviations": Counter(map(str, route.deviations)).items(),
        "events": cases.shown_events(member, route.events, shown.run.version),
        "marked": {each.event for each in route.deviations},
        "attributes": cases.shown_attributes(member, shown.run.study.dataset, trace),
    }
    if shown.coverage:
        context["drawing"] = charts.drawing(
            shown.pathway, shown.diagram, route_marks(route.usage, shown.diagram)
        )
    return render(request, "pathway/case.html", context)


@member_view(Permission.SEE_RESULTS, shows="Two groups compared on a pathway")
def compare(request: HttpRequest, member: Member, run: int) -> HttpResponse:
    shown, context = _chosen(request, member, run)
    if shown.coverage:
        form = context["form"] = GroupsForm(request, member, shown.run, _measures(shown.run))
        nobody = np.zeros(shown.run.version.case_count, bool)
        first = form.groups.get(form.data["first"], nobody)
        second = form.groups.get(form.data["second"], ~first)
        rows = differences(shown, first, second, form.defining)
        written: list[tuple[Any, ...]] = [
            (row, *(charts.figure(it, row.measure, shown.run.version) for it in (row.first, row.second)))
            for row in rows
        ]
        context |= {
            "sizes": (int(first.sum()), int(second.sum())),
            "neither": int((~first & ~second).sum()),
            "rows": written,
            "findings": [each for each in written if each[0].is_finding],
            "defined": [each for each in written if each[0].by_definition],
            "by_chance": [each for each in written if not (each[0].significant or each[0].by_definition)],
            "compared": sum(not row.by_definition for row in rows),
            "drawing": charts.difference_drawing(shown, rows, form.data["measure"]),
        }
    return render(request, "pathway/compare.html", context)


@member_view(Permission.SEE_RESULTS, shows="A pathway")
def export(request: HttpRequest, member: Member, run: int, extension: str) -> HttpResponse:
    shown, _ = _chosen(request, member, run)
    if extension not in MEDIA_TYPES:
        raise Http404
    content = shown.exported(extension, _measure(request))
    return download(content, str(shown.run), extension, MEDIA_TYPES[extension])


@member_view(Permission.DESIGN_PATHWAYS)
def save(request: HttpRequest, member: Member, run: int) -> HttpResponse:
    shown, context = _chosen(request, member, run)
    form = NameForm(posted(request), initial={"name": shown.run.study.dataset.name})
    if form.is_valid():
        # A study's name can quote an attribute's value, and the note outlasts its sharing.
        note = f"Inferred in {shown.run.study.dataset if shown.run.attributes else shown.run}"[:300]
        with refusals_into(form):
            pathway = for_library(shown.run, shown.pathway)
            return redirect(
                library.create(actor=member, name=form.cleaned_data["name"], pathway=pathway, note=note)
            )
    return render(request, "pathway/save.html", context | {"form": form, "steps": len(shown.pathway.steps)})


def _chosen(request: HttpRequest, member: Member, run: int) -> tuple[Map, dict[str, Any]]:
    """The slider sends a `level`, and links a `detail`."""
    found = results_or_404(member, run, *KINDS)
    results = map_results(found)
    details = [level.detail for level in results.summary.levels]
    by_level = {str(place): detail for place, detail in enumerate(details, 1)}
    shown = results.map(
        by_level.get((request.POST or request.GET).get("level", ""), request.GET.get("detail"))
    )
    return shown, {
        "run": found,
        "frame": found.study_kind.base_template,
        "detail": shown.detail,
        "full": FULL_DETAIL,
        "levels": details,
        "level": details.index(shown.detail) + 1 if shown.coverage else None,
        "coverage": shown.coverage,
    }


def _measures(run: Run) -> dict[str, str]:
    return MEASURES if run.version.has_times else {"patients": MEASURES["patients"]}


def _measure(request: HttpRequest) -> str:
    return request.GET["heat"] if request.GET.get("heat") in MEASURES else "patients"


app_name = "map"
urlpatterns = [
    path("<int:run>/", page, name="page"),
    path("<int:run>/parts/<slug:name>/", part, name="part"),
    path("<int:run>/cases/<slug:pseudonym>/", case, name="case"),
    path("<int:run>/groups/", compare, name="compare"),
    path("<int:run>/export/<slug:extension>/", export, name="export"),
    path("<int:run>/save/", save, name="save"),
]
