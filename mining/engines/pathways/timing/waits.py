"""Cuts every stay at the first time of each step, and ranks the parts by the time that they hold in all."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mining.engines.criteria.cases import Integers, Mask
from mining.engines.pathways.timing.milestones import NEVER, FirstTimes, quantiles
from mining.engines.time_units import HOUR, SECOND
from mining.engines.words import WholeDays


@dataclass(frozen=True, eq=False)
class Wait:
    """The part of some stays between two steps, or during a step if both are the same."""

    origin: str | None  # None for the start of the stay.
    end: str | None  # None for the end of the stay.
    cases: Integers  # In rising order.
    times: Integers  # Microseconds, for each of `cases`. None is 0.
    in_days: Mask

    @property
    def title(self) -> str:
        if self.origin is not None and self.origin == self.end:
            return f"During {self.origin}"
        return f"{self.origin or 'Start of the stay'} → {self.end or 'end of the stay'}"

    @cached_property
    def hours(self) -> float:
        return float(self.times.sum(dtype=np.float64) / HOUR)

    @cached_property
    def quantiles(self) -> list[float]:
        """The median, and the time that 9 in 10 are within."""
        return quantiles(self.times, self.in_days, [0.5, 0.9])

    def time_of(self, case: int) -> float:
        row = np.searchsorted(self.cases, case)
        return WholeDays(self.times[row]) if self.in_days[row] else int(self.times[row])


def ranked_waits(steps: Sequence[FirstTimes], begins: Integers, stays: Integers) -> list[Wait]:
    """Return the parts of all stays, the one that holds most time first. They add up to the stays.

    A stay starts `begins` after its case. Steps that start together are taken in the order given.
    A step lasts until its end or the next step's start, whichever is first.
    """
    starts, finishes, by_day = _within_stays(steps, begins, stays)
    # The start and the end of the stay are two more steps, which come first and last among equals.
    names, zero = [None, *(it.name for it in steps), None], np.zeros_like(stays)
    start, finish = (np.column_stack([zero, *it, stays]) for it in (starts, finishes))
    order = np.argsort(start, axis=1, kind="stable")
    case, place = np.nonzero(np.take_along_axis(start, order[:, 1:], axis=1) != NEVER)
    origin, end = order[case, place], order[case, place + 1]
    began, next_began = start[case, origin], start[case, end]
    finished = np.minimum(finish[case, origin], next_began)
    times = np.concatenate([next_began - finished, finished - began])
    pairs = np.concatenate([origin * len(names) + end, origin * len(names) + origin]).astype(np.uint16)
    # Dates of one day are a few microseconds apart if they keep their file's order.
    rows = np.flatnonzero(times > np.tile(by_day[case], 2) * SECOND)
    rows = rows[np.argsort(pairs[rows], kind="stable")]
    waits = []
    for each in np.split(rows, np.flatnonzero(np.diff(pairs[rows])) + 1) if len(rows) else []:
        (first, second), own = divmod(int(pairs[each[0]]), len(names)), case[each % len(case)]
        waits.append(Wait(names[first], names[second], own, times[each], by_day[own]))
    return sorted(waits, key=lambda it: -it.hours)


def _within_stays(
    steps: Sequence[FirstTimes], begins: Integers, stays: Integers
) -> tuple[list[Integers], list[Integers], Mask]:
    """Return each step's starts and finishes since the stay began, and which cases are cut at dates.

    A date has no place among the hours of its day. So a case with two times of day is cut only at those.
    """
    timed, dated = np.zeros_like(stays), np.zeros(len(stays), bool)
    for step in steps:
        timed += (step.start != NEVER) & ~step.is_date
        dated |= step.is_date
    by_day, starts = dated & (timed < 2), []
    for step in steps:
        start = step.start - begins
        starts.append(np.where((start >= 0) & (start <= stays) & (by_day | ~step.is_date), start, NEVER))
    return starts, [step.finish - begins for step in steps], by_day
