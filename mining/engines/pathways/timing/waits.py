"""Cuts every stay at the first time of each step, and ranks the parts by the time that they hold in all."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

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
    # The start and the end of the stay are two more steps, which come first and last among equals.
    names, by_day = [None, *(it.name for it in steps), None], _cut_at_dates(steps, len(stays))
    case, step, began = _in_order(steps, begins, stays, by_day)
    # Dates of one day are a few microseconds apart if they keep their file's order.
    shortest = by_day[case[1:]] * SECOND if by_day.any() else 0
    # From the end of one stay to the start of the next, the time is not positive, so it is no wait.
    times, waits = np.diff(began), []

    def add(origin: int, end: int, rows: Integers, own: Integers) -> None:
        waits.append(Wait(names[origin], names[end], case[rows], own, by_day[case[rows]]))

    for code, it in enumerate(steps, 1):
        if it.finish is not it.start:
            rows = np.flatnonzero(step == code)
            during = np.minimum(it.finish[case[rows]] - it.start[case[rows]], times[rows])
            times[rows] -= during
            if (counts := during > by_day[case[rows]] * SECOND).any():
                add(code, code, rows[counts], during[counts])
    rows = np.flatnonzero(times > shortest)
    pairs = (step[:-1] * np.uint16(len(names)) + step[1:])[rows]
    rows, counts = rows[np.argsort(pairs, kind="stable")], np.bincount(pairs)
    ends = counts.cumsum()
    for pair in np.flatnonzero(counts).tolist():
        own = rows[ends[pair] - counts[pair] : ends[pair]]
        add(*divmod(pair, len(names)), own, times[own])
    return sorted(waits, key=lambda it: (-it.hours, names.index(it.origin), names.index(it.end, 1)))


def _cut_at_dates(steps: Sequence[FirstTimes], count: int) -> Mask:
    """Mark the cases that are cut at dates.

    A date has no place among the hours of its day. So a case with two times of day is cut only at those.
    """
    dated = np.zeros(count, bool)
    for step in steps:
        dated |= step.is_date
    return dated & (sum((it.start != NEVER) & ~it.is_date for it in steps) < 2) if dated.any() else dated


def _in_order(
    steps: Sequence[FirstTimes], begins: Integers, stays: Integers, by_day: Mask
) -> tuple[Integers, NDArray[np.uint16], Integers]:
    """Return the case, the number and the time of each stay's start, steps and end, in that order."""
    # A time and a step's number share one integer, which sorts several times faster than two.
    cases, bits = np.flatnonzero(stays > 0), (len(steps) + 1).bit_length()
    begins, stays = begins[cases], stays[cases].astype(np.uint64)
    keys, absent = np.zeros((len(steps) + 2, len(cases)), np.uint64), np.iinfo(np.uint64).max
    for code, step in enumerate(steps, 1):
        start = (step.start[cases] - begins).view(np.uint64)  # One before the stay is then far after it.
        is_inside = (start <= stays) & (by_day | ~step.is_date)[cases]
        keys[code] = np.where(is_inside, start << bits | code, absent)
    keys[-1] = stays << bits | len(steps) + 1
    keys = np.ascontiguousarray(keys.T)
    keys.sort()
    is_present = keys != absent
    keys = keys[is_present]
    code = keys.astype(np.uint16) & (1 << bits) - 1
    return cases.repeat(is_present.sum(axis=1)), code, (keys >> bits).view(np.int64)
