"""Each patient's first time of some steps: how many had it, how soon, and which of two came first."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import numpy as np

from mining.engines.criteria.cases import CaseColumns, Integers, Mask
from mining.engines.logs.calendar_days import days_of
from mining.engines.time_units import DAY
from mining.engines.words import WholeDays

NEVER = np.iinfo(np.int64).max


class Order(IntEnum):
    """Whether a patient had one step, and when, beside another."""

    BEFORE = 0
    TOGETHER = 1  # At the same time, or on the same day if either is only a date.
    AFTER = 2
    ALONE = 3
    OTHER_ALONE = 4
    NEITHER = 5


@dataclass(frozen=True, eq=False)
class FirstTimes:
    """Each case's first event of one step. Times are microseconds since the case began."""

    name: str
    start: Integers  # NEVER for a case without the step.
    finish: Integers
    day: Integers  # Days since the one on which the case began. Only a log with dates has them.
    is_date: Mask
    began_on_date: Mask
    in_file_order: bool

    @classmethod
    def of(cls, cases: CaseColumns, name: str) -> "FirstTimes":
        events = cases.events([name])
        start, day = np.full((2, cases.count), NEVER)
        np.minimum.at(start, events.case, events.start)
        finish, is_date = start, np.zeros(cases.count, bool)
        if (events.finish > events.start).any():
            finish, is_first = start.copy(), events.start == start[events.case]
            np.maximum.at(finish, events.case[is_first], events.finish[is_first])
        if not (events.days and cases.dates):
            return cls(name, start, finish, day, is_date, is_date, False)
        days = events.days.start - days_of(cases.starts[events.case], cases.dates.timezone)
        np.minimum.at(day, events.case, days)
        is_date[events.case[events.days.start_is_date & (days == day[events.case])]] = True
        return cls(name, start, finish, day, is_date, cases.dates.starts_on_date, events.days.in_file_order)

    @cached_property
    def cases(self) -> Integers:
        """The positions of the cases that have the step."""
        return np.flatnonzero(self.start != NEVER)

    @cached_property
    def in_days(self) -> Mask:
        """Whether the time of each of `cases` is known only in calendar days."""
        return (self.is_date | self.began_on_date)[self.cases]

    @cached_property
    def times(self) -> Integers:
        """The time of each of `cases`."""
        times = self.start[self.cases]
        times[self.in_days] = self.day[self.cases[self.in_days]] * DAY
        return times

    @cached_property
    def quantiles(self) -> list[float]:
        """The times by which 25, 50, 75 and 90% of those who had the step had it."""
        return quantiles(self.times, self.in_days, [0.25, 0.5, 0.75, 0.9])

    def time_of(self, case: int) -> float | None:
        if self.start[case] == NEVER:
            return None
        row = np.searchsorted(self.cases, case)
        return WholeDays(self.times[row]) if self.in_days[row] else int(self.times[row])

    def order(self, other: "FirstTimes") -> Integers:
        """Return each case's `Order` of this step beside the other."""
        by_day = (self.is_date | other.is_date) & (not self.in_file_order)
        later = np.where(by_day, self.day - other.day, self.start - other.start)
        has, has_other = self.start != NEVER, other.start != NEVER
        return np.select(
            [has & has_other, has, has_other],
            [np.sign(later) + Order.TOGETHER, Order.ALONE, Order.OTHER_ALONE],
            Order.NEITHER,
        )


def order_titles(step: FirstTimes, other: FirstTimes) -> list[str]:
    """Return the words for each `Order`."""
    by_day = step.is_date.any() or other.is_date.any()
    return [
        f"{step.name} before {other.name}",
        "Both on the same day" if by_day else "Both at the same time",
        f"{step.name} after {other.name}",
        f"{step.name} without {other.name}",
        f"{other.name} without {step.name}",
        "Neither",
    ]


def milestones(cases: CaseColumns, steps: Sequence[str]) -> list[FirstTimes]:
    """Return those of the steps that anyone had, in the order of their median times.

    A step that has only a date comes after the timed steps of that day.
    """

    def place(step: FirstTimes) -> tuple[float, float, str]:
        latest = step.times + (DAY - 1) * step.is_date[step.cases] if step.is_date.any() else step.times
        middle = np.sort(latest)[[(len(latest) - 1) // 2, len(latest) // 2]]  # Quicker than `np.median`.
        return float(middle.mean()), float(latest.mean()), step.name

    cases.prefetch(steps)
    return sorted((it for step in steps if len((it := FirstTimes.of(cases, step)).cases)), key=place)


def quantiles(times: Integers, in_days: Mask, shares: Sequence[float]) -> list[float]:
    """Return quantiles of some times. Where most are differences of dates, one under a day is no finer."""
    coarse = in_days.mean() > 0.5
    values = np.quantile(np.sort(times), shares).tolist()  # Sorting first is quicker than selecting.
    return [WholeDays(it) if coarse and (it < DAY or in_days.all()) else it for it in values]
