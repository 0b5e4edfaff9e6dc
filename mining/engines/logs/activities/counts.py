"""Counts that the proposals share."""

import numpy as np

from mining.engines.logs.activities.grouping import Integers, Mask
from mining.engines.logs.event_log import NO_VALUE, EventLog, TextColumn

MIN_CASES = 5  # Fewer show no habit.
# A map can show this many steps, so a log with no more needs no groups.
MAX_CLEAR_ACTIVITIES = 40


def distinct(keys: Integers) -> Integers:
    rising = np.sort(keys)  # np.unique hashes, and is ten times slower.
    return rising[np.diff(rising, prepend=-1) > 0]


def events_by_name(column: TextColumn, among: Mask | slice = slice(None)) -> Integers:
    return np.bincount(column.codes[among] + 1, minlength=len(column.names) + 1)[1:]


def distinct_by_name(column: TextColumn, units: Integers) -> Integers:
    """Count for each name the distinct units, such as cases or days, that have it."""
    filled, width = column.codes != NO_VALUE, max(len(column.names), 1)
    return np.bincount(distinct(units[filled] * width + column.codes[filled]) % width, minlength=width)


def first_events(log: EventLog, among: Mask) -> Integers:
    """Return each case's first of these events, for the cases that have one."""
    events = np.flatnonzero(among)
    return events[np.diff(log.case_of_event[events], prepend=-1) > 0]


def commonest_values(of: TextColumn, values: TextColumn) -> list[str]:
    """Return for each name of one column the commonest value in the other, or "" if it has none."""
    filled, width = (of.codes != NO_VALUE) & (values.codes != NO_VALUE), max(len(values.names), 1)
    pairs, counts = np.unique(of.codes[filled] * np.int64(width) + values.codes[filled], return_counts=True)
    name, value = np.divmod(pairs[np.argsort(counts, kind="stable")], width)
    found = np.full(len(of.names), NO_VALUE)
    found[name] = value
    return ["" if code == NO_VALUE else values.names[code] for code in found.tolist()]
