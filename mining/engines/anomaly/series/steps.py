"""A log as the detectors see it when it has series: each series is one step, its first reading."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from mining.engines.anomaly.reasons import CaseReason
from mining.engines.logs.calendar_days import Ints
from mining.engines.logs.event_log import EventLog
from mining.engines.logs.series import by_activity, is_later_reading, reduced
from mining.engines.logs.summary import stays

# After a series' name, so that what is said of that step is not taken for its later readings.
FIRST = " (first)"
MIN_CORRELATION, MIN_VALUES = 0.4, 5


class Steps(NamedTuple):
    log: EventLog
    places: Ints | None  # Each step's place in its case as recorded. None if nothing was left out.

    @classmethod
    def of(cls, recorded: EventLog, series: Collection[str]) -> "Steps":
        if not series:
            return cls(recorded, None)
        log, kept = reduced(recorded, series), np.flatnonzero(~is_later_reading(recorded, series))
        activity = log.activity.renamed([name + FIRST * (name in series) for name in log.activity.names])
        return cls(replace(log, activity=activity), kept - recorded.offsets[log.case_of_event])

    def recorded(self, case: int, events: tuple[int, ...]) -> tuple[int, ...]:
        """Turn places among a case's steps into places among its recorded events."""
        if self.places is None:
            return events
        return tuple(int(self.places[self.log.offsets[case] + place]) for place in events)

    def placed(self, case: int, reason: CaseReason) -> CaseReason:
        """Point a reason about steps at the recorded events and activities. Its words stay."""
        if self.places is None:
            return reason
        return replace(
            reason,
            events=self.recorded(case, reason.events),
            activity=reason.activity.removesuffix(FIRST),
            other=reason.other.removesuffix(FIRST),
            similar=tuple(it._replace(name=it.name.removesuffix(FIRST)) for it in reason.similar),
        )


def follows_length(values: NDArray[Any], lengths: Ints) -> bool:
    """Tell whether values go with the lengths of their stays, as the time until discharge does."""
    if len(values) < MIN_VALUES or np.ptp(values) == 0 or np.ptp(lengths) == 0:
        return False
    own, length = (pl.Series(it).rank().to_numpy() for it in (values, lengths))
    # Values that are nearly all the same can reach only a slight correlation, so it is measured against that.
    correlation, highest = (
        abs(np.corrcoef(own, length)[0, 1]),
        np.corrcoef(np.sort(own), np.sort(length))[0, 1],
    )
    return bool(correlation > max(MIN_CORRELATION * highest, 2 / np.sqrt(len(values) + 1)))


def timed_by_length(log: EventLog) -> list[str]:
    """Return the activities that come later in a longer stay, as a discharge or a chance event does."""
    lengths = stays(log)[log.case_of_event]
    return [name for name, own in events_of(log) if follows_length(log.elapsed[own], lengths[own])]


def repeated_by_length(log: EventLog) -> list[str]:
    """Return the activities that come more often in a longer stay, as a daily round does."""
    counts = ((name, *np.unique(log.case_of_event[own], return_counts=True)) for name, own in events_of(log))
    lengths = stays(log)
    return [name for name, cases, times in counts if follows_length(times, lengths[cases])]


def events_of(log: EventLog, among: NDArray[np.bool_] | None = None) -> Iterator[tuple[str, Ints]]:
    """Yield each activity with its events, by case and time."""
    events = by_activity(log, np.ones(log.event_count, bool) if among is None else among)
    for own in filter(len, np.split(events, np.flatnonzero(np.diff(log.activity.codes[events])) + 1)):
        yield log.activity[own[0]], own
