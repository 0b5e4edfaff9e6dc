"""Proposes the stay and the events of a table with a row for each case."""

import math

from mining.engines.logs.recipes.proposing import hints
from mining.engines.logs.recipes.proposing.events import milestones
from mining.engines.logs.recipes.proposing.profiles import USUAL, Profile
from mining.engines.logs.recipes.recipe import EventStep, Times
from mining.engines.time_units import DAY

DAYS_AFTER_STAY = 1  # A death is often dated by the day, and may be recorded on the next.


def stay_of(table: Profile, *, has_parts: bool = False) -> Times:
    """Return the columns of a stay. One that `has_parts` lasts from its first row to its last."""
    if has_parts and not table.span:
        first = table.moments[0]
        return Times(start=first.column, start_clock=first.clock, end=first.column, end_clock=first.clock)
    if not table.span:
        first = max(table.moments, key=lambda moment: moment.filled >= USUAL)
        later = [each for each in table.moments[table.moments.index(first) + 1 :] if hints.END(each.name)]
        return Times(start=first.column, start_clock=first.clock, end=later[-1].column if later else "")
    start, end = table.span
    return Times(
        start=start.column,
        start_clock=start.clock,
        end="" if end.column == start.column else end.column,
        end_clock=end.clock,
    )


def stay_events(table: Profile, *, is_alone: bool) -> list[EventStep]:
    """Return an event for each column of times. A death counts only if it ends the stay."""
    moments = table.moments
    return [
        step.model_copy(update={"within_days": DAYS_AFTER_STAY})
        if hints.DEATH(moment.name) or table.is_remote(moment)
        else step
        for moment, step in zip(moments, milestones(table, moments, is_alone=is_alone), strict=True)
    ]


def stray_days(table: Profile) -> int:
    """Return how far from its stay an event must be to belong elsewhere, as a repeat prescription does."""
    assert table.span
    return max(math.ceil(table.span[0].until(table.span[1]) / DAY), 1)
