"""The home page: the hospital's indicators, what waits for this member, and recent findings."""

from collections import Counter
from collections.abc import Sequence

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from careweb.accounts.access import member_view
from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from mining.actions.charts import marks_on
from mining.actions.services import actions, effects
from mining.datasets.services import datasets
from mining.engines.indicators.before_after import Comparison
from mining.engines.words import counted
from mining.hospital.views.steps import steps_context
from mining.indicators.charts.control import control_chart
from mining.indicators.services import readings
from mining.indicators.services.readings import Shown
from mining.models.actions import Action
from mining.models.datasets import Dataset
from mining.studies.services import studies

MAX_SHOWN = 6
MAX_CHARTS = 24
MAX_CLOSED = 3
ORDER = ["worse", "better", "higher", "lower", "paused", "steady", "unknown"]


@member_view(Permission.SEE_RESULTS)
def home(request: HttpRequest, member: Member) -> HttpResponse:
    newest = list(datasets.datasets_of(member)[:MAX_SHOWN])
    indicators = sorted(readings.all_shown_to(member), key=lambda it: ORDER.index(_state(it)))
    marks = marks_on(member, charted := indicators[:MAX_CHARTS])
    context = {
        "tiles": [(it, control_chart(it, marks[it.indicator.pk], small=True)) for it in charted],
        "summary": _summary(indicators),
        "can_have_indicators": not indicators and _has_timed_log(member),
        **steps_context(member, newest),
        "closed": _recently_closed(member, indicators),
        "studies": studies.studies_of(member)[:MAX_SHOWN],
        "datasets": newest,
    }
    return render(request, "hospital/home.html", context)


def _state(shown: Shown) -> str:
    return "paused" if shown.problem else shown.reading.trend


def _summary(indicators: Sequence[Shown]) -> str:
    states = Counter(map(_state, indicators))
    words = {"steady": "with no signal", "unknown": "too early to tell"}
    parts = [f"{states[it]} {words.get(it, it)}" for it in ORDER if states[it]]
    rest = f" The first {MAX_CHARTS} are shown." * (len(indicators) > MAX_CHARTS)
    return f"{counted(len(indicators), 'indicator')}: {', '.join(parts)}.{rest}"


def _has_timed_log(member: Member) -> bool:
    logs = datasets.datasets_of(member).filter(kind=Dataset.Kind.LOG, current__isnull=False)
    return any(it.version.has_times for it in logs.iterator(MAX_SHOWN))


def _recently_closed(member: Member, indicators: Sequence[Shown]) -> list[tuple[Action, Comparison]]:
    shown = {it.indicator.pk: it for it in indicators}
    closed = actions.actions_of(member).filter(closed_on__isnull=False, indicator__in=shown)[:MAX_CLOSED]
    return [(it, effect) for it in closed if (effect := effects.effect_on(shown[it.indicator_id or 0], it))]
