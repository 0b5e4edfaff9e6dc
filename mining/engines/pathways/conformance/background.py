"""Tells which events are a pathway's background care. They are judged on their times, with no search."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from mining.engines.logs.calendar_days import midnights
from mining.engines.logs.event_log import EventLog
from mining.engines.logs.series import find_series, is_later_reading, is_reading
from mining.engines.pathways.conformance.visits import single_steps
from mining.engines.pathways.grouping import Flags, Ints
from mining.engines.pathways.model import Background, Pathway

_NEVER = np.iinfo(np.int64).max


def background_events(pathway: Pathway, log: EventLog) -> Flags:
    """Mark the events of background care that came within its bounds, but not a step's first."""
    found = np.zeros(log.event_count, bool)
    for care in pathway.background:
        own, steps = is_reading(log, set(care.activities)), set(care.activities) & set(pathway.activities)
        own &= ~is_reading(log, steps) | is_later_reading(log, steps)
        earliest, latest = start_ranges(log)
        for name in care.after:
            since = first_times(log, earliest, [name])[log.case_of_event]
            own &= (since <= latest) | (since == _NEVER)
        found |= own & (earliest <= first_times(log, latest, care.before)[log.case_of_event])
    return found


def start_ranges(log: EventLog) -> tuple[Ints, Ints]:
    """Return the earliest and the latest that each event can have started. They differ for a date."""
    if not log.has_dates:
        return log.start, log.start
    opens, closes = (midnights(log.start_days + later, log.timezone) for later in (0, 1))
    return np.where(log.date_starts, opens, log.start), np.where(log.date_starts, closes - 1, log.start)


def first_times(log: EventLog, time: Ints, activities: Collection[str]) -> Ints:
    """Return each case's lowest time among the events of some activities, or the highest number if none."""
    firsts, own = np.full(log.case_count, _NEVER), is_reading(log, activities)
    np.minimum.at(firsts, log.case_of_event[own], time[own])
    return firsts


def with_measurements(pathway: Pathway, log: EventLog) -> tuple[Pathway, list[str]]:
    """Add the log's series of numbers to the background care, and return their names too."""
    series = [name for name in find_series(log) if name not in pathway.background_activities]
    numeric = [
        name for name in series if np.isfinite(log.result_numbers[is_reading(log, [name])]).mean() > 0.5
    ]
    return with_series(pathway, numeric)


def with_series(pathway: Pathway, series: Collection[str]) -> tuple[Pathway, list[str]]:
    """Add those of the series that it has no rule for to the background care, and return their names too.

    No pathway means to forbid a vital sign by leaving it out, or by having it once. One that has it in a
    loop or at several steps says how it repeats, and one that branches on it may do so on any reading.
    """
    if not (new := [name for name in series if name not in pathway.background_activities]):
        return pathway, []
    plain = set(single_steps(pathway, new)).difference(pathway.deciding_steps)
    ruled = {pathway.name(step) for step in pathway.steps if step not in plain}
    names = [name for name in new if name not in ruled]
    added = (Background(tuple(names)),) if names else ()
    return replace(pathway, background=pathway.background + added), names
