"""Measures the time between a log's events: exactly, or in whole calendar days where either is a date."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mining.engines.logs.calendar_days import Ints
from mining.engines.logs.event_log import NO_END, EventLog
from mining.engines.time_units import DAY
from mining.engines.words import WholeDays

Mask = NDArray[np.bool_]


class Times(NamedTuple):
    """Lengths of time, in microseconds."""

    values: Ints
    in_days: Mask  # Whether each is a difference of calendar days, in which 0 is the same day.

    def at(self, place: int) -> int:
        """Return one time, as `words.duration` takes it."""
        return (WholeDays if self.in_days[place] else int)(self.values[place])

    def take(self, places: Ints | Mask) -> "Times":
        return Times(self.values[places], self.in_days[places])

    @property
    def comparable(self) -> Mask:
        """Mark those of the commoner precision, since a median of hours and whole days would be neither."""
        return self.in_days == (2 * self.in_days.sum() > len(self.in_days))


def durations(log: EventLog, events: Ints | slice = slice(None)) -> Times:
    """Return how long each of these events took, which is 0 for one with no end."""
    exact = log.finish[events] - log.start[events]
    if not log.has_dates:
        return _exact(exact * log.has_times)
    in_days = (log.date_starts[events] | log.date_ends[events]) & (log.end[events] != NO_END)
    return _either(exact, log.finish_days[events] - log.start_days[events], in_days)


def between_starts(log: EventLog, earlier: Ints, later: Ints) -> Times:
    exact = log.start[later] - log.start[earlier]
    if not log.has_dates:
        return _exact(exact * log.has_times)
    in_days = log.date_starts[earlier] | log.date_starts[later]
    return _either(exact, log.start_days[later] - log.start_days[earlier], in_days)


def since_first(log: EventLog) -> Times:
    """Return the time from the start of each event's case to its own start."""
    return between_starts(log, log.offsets[log.case_of_event], np.arange(log.event_count))


def waits(log: EventLog, earlier: Ints, later: Ints) -> Times:
    """Return the time from the end of each earlier event to the start of the later, or 0 if they overlap."""
    exact = (log.start[later] - log.finish[earlier]).clip(0)
    if not log.has_dates:
        return _exact(exact * log.has_times)
    in_days = log.date_finishes[earlier] | log.date_starts[later]
    return _either(exact, (log.start_days[later] - log.finish_days[earlier]).clip(0), in_days)


def _exact(values: Ints) -> Times:
    return Times(values, np.zeros(len(values), bool))


def _either(exact: Ints, days: Ints, in_days: Mask) -> Times:
    return Times(np.where(in_days, days * DAY, exact), in_days)
