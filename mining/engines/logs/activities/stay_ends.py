"""Proposes where a stay starts and ends. An end comes once, and care then stops or pauses for long."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mining.engines.logs.activities import hints
from mining.engines.logs.activities.columns import table_column
from mining.engines.logs.activities.counts import MIN_CASES, distinct_by_name, events_by_name, first_events
from mining.engines.logs.activities.grouping import Integers, Mask, is_one_of
from mining.engines.logs.event_log import EventLog
from mining.engines.time_units import DAY

MAX_STARTS = 3
MAX_TIMES_A_CASE = 1.5
MIN_CLOSING_SHARE = 0.8
MAX_STRAGGLERS = 0.25  # The share of a stay's events that may follow a discharge, such as late results.


@dataclass(frozen=True, eq=False)
class StayEnds:
    activities: list[str]
    returns: list[str]  # Those that come only after an end, and long after it.


def propose_stay_ends(log: EventLog) -> StayEnds:
    """Find the ends. A wrong one would shorten every stay, so without a hint in its name it takes more."""
    spells = _Spells(log)
    names, cases = log.activity.names, distinct_by_name(log.activity, log.case_of_event)
    is_single = (cases > 0) & (events_by_name(log.activity) <= MAX_TIMES_A_CASE * cases)
    single = [name for name, once in zip(names, is_single.tolist(), strict=False) if once]
    named = [it for it in single if hints.hints(hints.DISCHARGE, it) and not hints.hints(hints.NOT_YET, it)]
    ends = spells.last_of(spells.mostly(named, spells.is_near_the_end))
    if spells.share_with(ends) < 0.2:
        ends = _unnamed_ends(spells, single)
    if not ends:
        return StayEnds([], [])
    deaths = spells.mostly([it for it in single if hints.is_death(it)], spells.is_near_the_end)
    common = [name for name, count in zip(names, cases.tolist(), strict=False) if count >= MIN_CASES]
    later = [name for name in spells.mostly(common, spells.is_after(ends)) if name not in deaths]
    return StayEnds(sorted({*ends, *deaths}), spells.mostly(later, spells.is_after(ends, DAY), 0.5))


def propose_stay_starts(log: EventLog, ends: Sequence[str]) -> list[str]:
    """Find the starts, where dates from other tables would otherwise lengthen stays by whole days.

    They are the events with which the table that has the ends opens a case.
    """
    if not (ends and (table := table_column(log))):
        return []
    tables = log.event_attributes[table].codes
    is_end = is_one_of(log.activity, ends)
    starts = first_events(log, (tables == np.bincount(tables[is_end] + 1).argmax() - 1) & ~is_end)
    opening = log.offsets[log.case_of_event[starts]]
    earlier = opening[log.start[opening] < log.start[starts]]
    names = sorted({log.activity.names[code] for code in np.unique(log.activity.codes[starts]).tolist()})
    is_needed = len(earlier) and log.date_starts[earlier].mean() > 0.5
    return names if is_needed and len(names) <= MAX_STARTS else []


def _unnamed_ends(spells: "_Spells", single: list[str]) -> list[str]:
    """Find ends by content alone: most cases close with one, and a minority come back much later."""
    log = spells.log
    closing = spells.mostly(single, spells.is_last)
    opening = set(spells.mostly(closing, spells.is_first, 0.5))
    ends = spells.last_of([name for name in closing if name not in opening])
    found = first_events(log, is_one_of(log.activity, ends))
    if len(found) < max(MIN_CASES, log.case_count / 2):
        return []
    case = log.case_of_event[found]
    comes_back = found[found < log.offsets[case + 1] - 1]
    if len(comes_back) < MIN_CASES:
        return []
    following = [log.activity[event + 1] for event in comes_back[:200].tolist()]
    is_named = np.mean(
        [any(hints.hints(it, name) for it in (hints.RETURN, hints.FOLLOW_UP)) for name in following]
    )
    pause = np.median(log.start[comes_back + 1] - log.finish[comes_back])
    is_plain = len(comes_back) <= len(found) / 2 and np.median(found - log.offsets[case]) >= 3
    is_plain &= pause >= max(7 * DAY, 3 * float(np.median(log.elapsed[found])))
    return ends if is_plain or is_named > 0.5 else []


class _Spells:
    """A log's cases, cut at each pause of days that is longer than all that went before it."""

    def __init__(self, log: EventLog) -> None:
        self.log = log
        self.is_first = np.diff(log.start, prepend=0) > np.maximum(2 * DAY, np.roll(log.elapsed, 1))
        self.is_first[log.offsets[:-1]] = True
        self.is_last = np.roll(self.is_first, -1)

    @cached_property
    def spell(self) -> Integers:
        return np.cumsum(self.is_first) - 1

    @cached_property
    def is_near_the_end(self) -> Mask:
        """Whether few of the spell's events start later than the event."""
        closes_instant = self.is_last | (np.diff(self.log.start, append=0) != 0)
        last_tied = np.flatnonzero(closes_instant)[np.cumsum(closes_instant) - closes_instant]
        later = np.flatnonzero(self.is_last)[self.spell] - last_tied
        return later <= np.maximum(1, MAX_STRAGGLERS * np.bincount(self.spell)[self.spell])

    def is_after(self, ends: list[str], by: int = 0) -> Mask:
        """Whether the event starts over `by` after its case's first end."""
        log = self.log
        times = np.where(is_one_of(log.activity, ends), log.start + by, np.iinfo(np.int64).max)
        return log.start > np.minimum.reduceat(times, log.offsets[:-1])[log.case_of_event]

    def mostly(self, names: Sequence[str], events: Mask, share: float = MIN_CLOSING_SHARE) -> list[str]:
        """Keep the activities of which this share of events are among these."""
        activity, wanted = self.log.activity, set(names)
        hits, every = events_by_name(activity, events), events_by_name(activity)
        enough = np.flatnonzero((hits >= share * every) & (every > 0)).tolist()
        return [activity.names[code] for code in enough if activity.names[code] in wanted]

    def last_of(self, ends: list[str]) -> list[str]:
        """Drop the ends that another often follows, as leaving one unit precedes leaving the hospital."""
        log = self.log
        is_end = is_one_of(log.activity, ends)
        times = np.where(is_end, log.start, np.iinfo(np.int64).min)
        latest = np.maximum.reduceat(times, np.flatnonzero(self.is_first))[self.spell]
        return self.mostly(ends, log.start >= latest)

    def share_with(self, names: list[str]) -> float:
        return len(first_events(self.log, is_one_of(self.log.activity, names))) / self.log.case_count
