"""Measures the time from one event to the next of another kind, for criteria, conformance and monitors."""

from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mining.engines.criteria.cases import EventTable, Integers, Mask
from mining.engines.time_units import DAY

Floats = NDArray[np.float64]
# With "each", an origin that repeats while the second event is awaited starts no wait of its own.
Origins = Literal["first", "last", "any", "each"]
NEVER = -1
_FAR_DAY = 10**7


class Waits(NamedTuple):
    """Pairs of events, as rows of their two tables."""

    origins: Integers
    ends: Integers  # NEVER if none followed.
    times: Floats  # Microseconds, negative if the second came before. NaN if none followed.
    in_days: Mask  # Whether the time is a difference of calendar days, since either event is a date.
    shortest: Floats  # The least that the true time can be, going by whole days where there is a date.

    @property
    def longest(self) -> Floats:
        return self.times + DAY * self.in_days


def measure_waits(
    origins: EventTable, events: EventTable, which: Origins, opens: int | None = 0, *, same_day: bool = True
) -> Waits:
    """Measure the time from the end of each chosen origin to the start of the next event in its case.

    The search starts `opens` after the origin, or with None at the case's start. An event that starts
    during its origin has a time of 0. So has a date on the day of a time, or the reverse, if `same_day`.
    """
    rows = np.arange(len(origins.case))
    if which in ("first", "last"):
        rows = rows[origins.extremes(which, origins.start, origins.finish, origins.activity)]
    elif which == "each":
        rows = np.lexsort((origins.activity, origins.finish, origins.start, origins.case))
    origins = origins.take(rows)
    start, finish = origins.start, origins.finish
    earliest = np.zeros_like(start) if opens is None else (finish if opens > 0 else start) + opens
    if origins.days is None:
        ends = next_events(origins, events, earliest)
        times = _times(events.start, ends, start, finish)
        waits = Waits(rows, ends, times, np.zeros(len(rows), bool), times)
    else:
        waits = Waits(rows, *_waits_among_dates(origins, events, earliest, opens, same_day))
    if which != "each":
        return waits
    is_new = (np.diff(origins.case, prepend=-1) != 0) | (np.diff(waits.ends, prepend=NEVER) != 0)
    return Waits._make(column[is_new] for column in waits)


def _times(starts: Integers, ends: Integers, begun: Integers, finished: Integers) -> Floats:
    found = np.append(starts, np.nan)[ends]
    return np.asarray(found - np.clip(found, begun, finished))


def _waits_among_dates(
    origins: EventTable, events: EventTable, earliest: Integers, opens: int | None, same_day: bool
) -> tuple[Integers, Floats, Mask, Floats]:
    """Return the fields of `Waits` after the first. The next time and the next date are sought apart."""
    own, theirs = origins.days, events.days
    assert own and theirs
    day, is_date = (own.finish, own.finish_is_date) if opens and opens > 0 else (own.start, own.start_is_date)
    first_day = np.full_like(day, -_FAR_DAY) if opens is None else day - (-opens // DAY)

    def next_among(chosen: Mask, from_day: Integers | None) -> Integers:
        among = events.where(chosen)
        found = (
            next_events(origins, among, earliest)
            if from_day is None
            else next_events(origins.by_day(), among.by_day(), from_day)
        )
        return np.append(np.flatnonzero(chosen), NEVER)[found]

    times, dates, later = ~theirs.start_is_date, theirs.start_is_date, int(not same_day)
    timed = np.where(is_date, next_among(times, first_day + later), next_among(times, None))
    dated = next_among(dates, first_day + later * ~is_date)
    if opens == 0 and own.in_file_order:
        dated = np.where(is_date, next_among(dates, None), dated)
    timed_day, dated_day = np.append(theirs.start, _FAR_DAY)[[timed, dated]]
    ends = np.where(timed_day <= dated_day, timed, dated)
    in_days = (ends != NEVER) & (own.finish_is_date | (ends == dated))
    whole_days = _times(theirs.start, ends, own.start, own.finish) * DAY
    time = np.where(in_days, whole_days, _times(events.start, ends, origins.start, origins.finish))
    # A date on the day of the next time may have come before it.
    return ends, time, in_days, np.where(in_days | (timed_day == dated_day), whole_days - DAY + 1, time)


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
