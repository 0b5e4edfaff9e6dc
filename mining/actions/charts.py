"""Actions as marks on their indicators' charts."""

from collections import defaultdict
from collections.abc import Iterable

from careweb.accounts.models import Member
from mining.actions.services import actions, patients
from mining.engines.indicators.periods import date_of
from mining.indicators.charts.control import Mark
from mining.indicators.services.readings import Shown


def marks_on(member: Member, charts: Iterable[Shown]) -> dict[int | None, list[Mark]]:
    """Return the marks by the indicator's key: where each action began, and where it was done."""
    shown = {it.indicator.pk: it for it in charts}
    marks: dict[int | None, list[Mark]] = defaultdict(list)
    for action in actions.actions_of(member).filter(indicator__in=shown).prefetch_related("cases"):
        title, points = patients.title_of(action), shown[action.indicator_id or 0].reading.points
        if not points:
            continue
        # An action is often newer than the data. Its mark then waits at the chart's end.
        end = date_of(points[-1].period.first_day + points[-1].period.days)
        if action.started_on > end:
            marks[action.indicator_id].append(Mark(end, f"Later: {title}"))
        elif action.started_on != action.closed_on:
            marks[action.indicator_id].append(Mark(action.started_on, f"Begun: {title}"))
        if action.closed_on:
            marks[action.indicator_id].append(Mark(action.closed_on, f"Done: {title}"))
    return marks
