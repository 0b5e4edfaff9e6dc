"""The calendar days of the events of cases in which some events have only a date."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mining.engines.patterns.sequences import Integers, moment_of


@dataclass(frozen=True, eq=False)
class Calendar:
    """Which times are dates, and each time's day, counted from the day of the patient's time 0.

    A date has a time of its own, just before the others of its day, but is neither before nor after them.
    Between a date and anything else, time passes in whole days.
    """

    moments: NDArray[np.int64]  # Of patient and time: sorted, distinct, and at least one.
    days: NDArray[np.int32]
    is_date: NDArray[np.bool_]
    day_length: int  # In ticks.

    def find(self, patient: Integers, time: Integers) -> tuple[NDArray[np.int32], NDArray[np.bool_]]:
        """Return each time's day, and whether it is a date. A patient with no dates has only day 0."""
        places, is_known = self._places(patient, time)
        return self.days[places] * is_known, self.is_date[places] & is_known

    def covers(self, patient: Integers, time: Integers) -> bool:
        """Return whether these are the log's own times, and not ones that rules have worked out."""
        has_dates = self._places(patient, np.zeros_like(time))[1]
        return bool(self._places(patient, time)[1][has_dates].all())

    def elapsed(self, patient: Integers, time: Integers) -> tuple[Integers, NDArray[np.bool_]]:
        """Return the ticks since time 0, and where they are whole days because either end is a date."""
        places, is_known = self._places(patient, time)
        in_days = is_known & (self.is_date[places] | self.find(patient, np.zeros_like(time))[1])
        return np.where(in_days, self.days[places] * np.int64(self.day_length), time), in_days

    def _places(self, patient: Integers, time: Integers) -> tuple[Integers, NDArray[np.bool_]]:
        wanted = moment_of(patient, time)
        places = np.searchsorted(self.moments, wanted).clip(max=len(self.moments) - 1)
        return places, self.moments[places] == wanted


def with_dates_first(case: Integers, time: Integers, day: Integers, is_date: NDArray[np.bool_]) -> Integers:
    """Give each date the tick before the first time of its day. Events come in order of case and day.

    If the day before ends on that very tick, what follows gives way by a tick.
    """
    is_new_day = (np.diff(case, prepend=-1) != 0) | (np.diff(day, prepend=day[:1]) != 0)
    starts, own_day = np.flatnonzero(is_new_day), np.cumsum(is_new_day) - 1
    has_time = np.logical_or.reduceat(~is_date, starts)
    first = np.minimum.reduceat(time, starts) - has_time
    time = np.where(is_date, first[own_day], time)
    order = np.lexsort((time, ~is_date, own_day))
    is_new = np.any([np.diff(it[order], prepend=-1) != 0 for it in (own_day, is_date * 1, time)], axis=0)
    time[order] = in_rising_order(case, time[order], is_new)
    return time


def in_rising_order(case: Integers, time: Integers, is_later: NDArray[np.bool_]) -> Integers:
    """Return the times, each put off just enough that one marked `is_later` follows the one before it."""
    rank, base = np.cumsum(is_later), moment_of(case, np.zeros_like(time))
    return np.asarray(np.maximum.accumulate(base + time - rank) + rank - base)
