"""What is measured of a series: the levels that it holds, and its gaps."""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from mining.engines.logs.calendar_days import Ints
from mining.engines.logs.event_log import EventLog
from mining.engines.logs.measurements import unit_key
from mining.engines.logs.series import MIN_READINGS
from mining.engines.time_units import DAY, MINUTE

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]

SUSTAINED = 30 * MINUTE  # A level counts once it has held this long, so that an artefact does not.
MAX_STRETCH = 3  # Readings that are this many times further apart than usual hold no level between them.
MAX_GAP = 7 * DAY  # A longer one is taken to lie between two stays.


class Check(IntEnum):
    HIGH = 0
    LOW = 1  # Its levels are negated, so that more is further out for every check.
    GAP = 2


def in_a_row(interval: int) -> int:
    """Return how many readings make a sustained level."""
    return max(round(SUSTAINED / max(interval, MINUTE)), 1)


@dataclass(frozen=True, eq=False)
class Readings:
    """The events of one series, by case and time."""

    log: EventLog
    events: Ints
    interval: int
    unit: str  # By `unit_key`. Numbers in another unit share no scale with these.

    @cached_property
    def case(self) -> Ints:
        return self.log.case_of_event[self.events]

    @cached_property
    def time(self) -> Ints:
        return self.log.start[self.events]

    @cached_property
    def firsts(self) -> Ints:
        """The first reading of each case that has any."""
        return np.flatnonzero(np.diff(self.case, prepend=-1))

    @cached_property
    def run(self) -> Ints:
        """Each reading's place in `firsts`."""
        return np.cumsum(np.diff(self.case, prepend=-1) > 0) - 1

    @cached_property
    def lasts(self) -> Ints:
        return np.append(self.firsts[1:], len(self.events)) - 1

    @cached_property
    def numbers(self) -> Floats:
        units = self.log.result_units.take(self.events)
        is_same = np.array([*(unit_key(name) == self.unit for name in units.names), True])
        return np.where(is_same[units.codes], self.log.result_numbers[self.events], np.nan)

    @cached_property
    def baselines(self) -> Floats:
        """Each case's own level: the median of its first readings."""
        early = self.firsts[:, None] + np.arange(MIN_READINGS)
        table = np.sort(np.where(early <= self.lasts[:, None], self.numbers.take(early, mode="clip"), np.nan))
        return np.asarray(table[np.arange(len(table)), (~np.isnan(table)).sum(1) // 2])

    @cached_property
    def continues(self) -> Mask:
        """Mark the readings that follow another of their case without a break."""
        is_close = np.diff(self.time, prepend=0) <= MAX_STRETCH * self.interval
        return is_close & (np.diff(self.case, prepend=-1) == 0)

    def levels(self, check: Check) -> Floats:
        """Return the level that each reading and those just before it all reach, or NaN."""
        size, levels = in_a_row(self.interval), np.full(len(self.events), np.nan)
        if len(levels) >= size:
            breaks = np.cumsum(~self.continues)
            held = sliding_window_view(sign(check) * self.numbers, size).min(1)
            levels[size - 1 :] = np.where(breaks[size - 1 :] == breaks[: len(held)], held, np.nan)
        return levels

    def gaps(self, ends: Ints, *, to_end: bool) -> Floats:
        """Return the time from each reading to the next, or NaN. `ends` are those of the stays, by case.

        A stay's last reading has the time to that end, if `to_end`.
        """
        gaps, left = np.diff(self.time, append=0).astype(np.float64), ends[self.case] - self.time
        gaps[self.lasts] = np.inf
        gaps = np.where((left >= 0) & (gaps > left), left if to_end else np.nan, gaps)
        return np.where(gaps <= MAX_GAP, gaps, np.nan)


def sign(check: Check) -> int:
    return -1 if check == Check.LOW else 1
