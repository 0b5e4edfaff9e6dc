"""The pages of a run's milestones, and of where its time goes.

An address names a step by its place among the run's activities, since many names would make it too long.
"""

from typing import Any

import numpy as np
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import path
from django.utils.http import urlencode

from careweb.accounts.access import member_view
from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from careweb.pages import FilterForm
from careweb.paging import LazyRows
from mining.engines.pathways.timing.milestones import FirstTimes, Order, order_titles
from mining.pathways.lookups import KINDS
from mining.pathways.services.timing import MAX_STEPS, Timing
from mining.studies.lookups import results_or_404

LISTED_WAITS = 15
WAITS_BESIDE_MAP = 4


@member_view(Permission.SEE_RESULTS, shows="Where time goes")
def waits(request: HttpRequest, member: Member, run: int) -> HttpResponse:
    """A page, or its first rows as a card beside the map."""
    timing, context = _chosen(request, member, run)
    is_card = request.headers.get("HX-Target") == "waits"
    count = WAITS_BESIDE_MAP if is_card else LISTED_WAITS
    rest = sum(it.hours for it in timing.waits[count:])
    context |= {
        "waits": [
            (it, it.hours / timing.hours, _code(timing, it.origin), _code(timing, it.end))
            for it in timing.waits[:count]
        ],
        "rest": rest and (len(timing.waits) - count, rest, rest / timing.hours),
    }
    return render(request, "timing/card.html" if is_card else "timing/waits.html", context)


@member_view(Permission.SEE_RESULTS, shows="The patients of a wait")
def wait(request: HttpRequest, member: Member, run: int, origin: str, end: str) -> HttpResponse:
    timing, context = _chosen(request, member, run)
    if not (found := timing.wait(_name(timing, origin), _name(timing, end))):
        raise Http404
    context |= {"title": found.title, "columns": ["Time"], "back": "timing:waits"}
    return _list(request, timing.of_wait(found), context)


@member_view(Permission.SEE_RESULTS, shows="Milestones")
def milestones(request: HttpRequest, member: Member, run: int) -> HttpResponse:
    timing, context = _chosen(request, member, run)
    everyone = timing.version.case_count
    context["milestones"] = [
        (it, len(it.cases) / everyone, _code(timing, it.name)) for it in timing.milestones
    ]
    names = [_name(timing, request.GET.get(key)) for key in ("one", "other")]
    pair = [timing.first_times(it) for it in names if it] if all(names) else timing.telling_pair()
    context["pair"] = [it.name for it in pair]
    if pair and pair[0].name != pair[1].name:
        counts = np.bincount(pair[0].order(pair[1]), minlength=len(Order)).tolist()
        context["codes"] = [_code(timing, it.name) for it in pair]
        context["orders"] = [
            (title, count, count / everyone) for title, count in zip(order_titles(*pair), counts, strict=True)
        ]
    return render(request, "timing/milestones.html", context)


@member_view(Permission.SEE_RESULTS, shows="The patients of a milestone")
def milestone(request: HttpRequest, member: Member, run: int, step: str) -> HttpResponse:
    timing, context = _chosen(request, member, run)
    found = _step_or_404(timing, step)
    return _list(request, timing.of_step(found), context | _about(found.name, found))


@member_view(Permission.SEE_RESULTS, shows="The patients who had two steps in one order")
def order(request: HttpRequest, member: Member, run: int, one: str, other: str, place: int) -> HttpResponse:
    timing, context = _chosen(request, member, run)
    if place >= len(Order):
        raise Http404
    pair = _step_or_404(timing, one), _step_or_404(timing, other)
    context |= _about(order_titles(*pair)[place], *pair)
    return _list(request, timing.of_order(*pair, Order(place)), context)


def _about(title: str, *steps: FirstTimes) -> dict[str, object]:
    columns = [f"From the first event to {it.name}" for it in steps]
    return {"title": title, "columns": columns, "back": "timing:milestones"}


def _list(request: HttpRequest, rows: LazyRows, context: dict[str, Any]) -> HttpResponse:
    filters = FilterForm(request)
    context |= {"filters": filters, "page": filters.page_of(rows)}
    return render(request, "timing/patients.html", context)


def _chosen(request: HttpRequest, member: Member, run: int) -> tuple[Timing, dict[str, Any]]:
    found = results_or_404(member, run, *KINDS)
    names, asked = found.version.vocabulary.activities, set(request.GET.getlist("step"))
    chosen = [name for code, name in enumerate(names) if str(code) in asked]
    timing = Timing.of_run(found, chosen[:MAX_STEPS])
    return timing, {
        "run": found,
        "frame": found.study_kind.base_template,
        "timing": timing,
        "offered": [(names.index(name), name) for name in sorted({*timing.offered, *timing.steps})],
        "chosen": urlencode({"step": [names.index(name) for name in chosen[:MAX_STEPS]]}, doseq=True),
        "too_many": len(chosen) > MAX_STEPS and MAX_STEPS,
    }


def _name(timing: Timing, code: str | None) -> str | None:
    return next((it for at, it in enumerate(timing.version.vocabulary.activities) if str(at) == code), None)


def _code(timing: Timing, name: str | None) -> str:
    return "stay" if name is None else str(timing.version.vocabulary.activities.index(name))


def _step_or_404(timing: Timing, code: str) -> FirstTimes:
    if (name := _name(timing, code)) is None:
        raise Http404
    return timing.first_times(name)


app_name = "timing"
urlpatterns = [
    path("<int:run>/time/", waits, name="waits"),
    path("<int:run>/time/<slug:origin>/<slug:end>/", wait, name="wait"),
    path("<int:run>/milestones/", milestones, name="milestones"),
    path("<int:run>/milestones/<slug:step>/", milestone, name="milestone"),
    path("<int:run>/milestones/<slug:one>/<slug:other>/<int:place>/", order, name="order"),
]
