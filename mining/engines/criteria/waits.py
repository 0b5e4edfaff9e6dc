"""Measures the time from one event to the next of another kind, for criteria, conformance and monitors."""

from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mining.engines.criteria.cases import EventTable, Integers

Floats = NDArray[np.float64]
# With "each", an origin that repeats while the second event is awaited starts no wait of its own.
Origins = Literal["first", "last", "any", "each"]
NEVER = -1


class Waits(NamedTuple):
    """Pairs of events, as rows of their two tables."""

    origins: Integers
    ends: Integers  # NEVER if none followed.
    times: Floats  # Microseconds, negative if the second came before. NaN if none followed.


def measure_waits(origins: EventTable, events: EventTable, which: Origins, opens: int | None = 0) -> Waits:
    """Measure the time from the end of each chosen origin to the start of the next event in its case.

    The search starts `opens` after the origin, or with None at the case's start. An event that starts
    during its origin has a time of 0.
    """
    rows = np.arange(len(origins.case))
    if which in ("first", "last"):
        rows = rows[origins.extremes(which, origins.start, origins.finish, origins.activity)]
    elif which == "each":
        rows = np.lexsort((origins.activity, origins.finish, origins.start, origins.case))
    case, start, finish = origins.case[rows], origins.start[rows], origins.finish[rows]
    earliest = np.zeros_like(start) if opens is None else (finish if opens > 0 else start) + opens
    ends = next_events(EventTable(case, origins.activity[rows], start, finish), events, earliest)
    starts = np.append(events.start, np.nan)[ends]
    waits = Waits(rows, ends, starts - np.clip(starts, start, finish))
    if which != "each":
        return waits
    is_new = (np.diff(case, prepend=-1) != 0) | (np.diff(ends, prepend=NEVER) != 0)
    return Waits._make(column[is_new] for column in waits)


def next_events(origins: EventTable, events: EventTable, earliest: Integers) -> Integers:
    """Find for each origin the row of the first event in its case that starts at `earliest` or later.

    An event does not follow one of its own activity at the same instant.
    """
    if not len(events.case):
        return np.full(len(origins.case), NEVER)
    # Complex numbers sort by case and then by time. They hold every microsecond of a case of 285 years.
    keys, own = events.case + 1j * events.start, origins.case + 1j * origins.start
    order = keys.argsort(kind="stable")
    found = keys[order].searchsorted(origins.case + 1j * earliest)
    order = np.concatenate((order, [NEVER]))
    ends = order[found]
    unsure = (keys[ends] == own).nonzero()[0]
    while len(unsure):  # Step over the origin itself, and its duplicates.
        at = ends[unsure]
        is_itself = (keys[at] == own[unsure]) & (events.activity[at] == origins.activity[unsure])
        unsure = unsure[is_itself & (at != NEVER)]
        found[unsure] += 1
        ends[unsure] = order[found[unsure]]
    ends[events.case[ends] != origins.case] = NEVER
    return ends
