"""Cuts a group's cases at their defining event, and matches each with other cases cut at a like time."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mining.engines.criteria.cases import Integers, Mask
from mining.engines.logs.activities.counts import first_events
from mining.engines.logs.activities.grouping import is_one_of
from mining.engines.logs.calendar_days import days_of
from mining.engines.logs.event_log import EventLog
from mining.engines.time_units import DAY, SECOND

MAX_CONTROLS = 10  # For each case of the group. More would add little evidence.
STAY_RATIO = 1.15  # Stays are alike if they differ by less than about this factor.
UNMATCHED = -1
_FOREVER = 1 << 62


class Cuts(NamedTuple):
    sets: Integers  # Each case's matched set, or UNMATCHED.
    shuffled: Integers  # Each case's place in the random order.
    starts_before: Mask  # The events that began before their case's cut.
    ends_before: Mask
    has_history: Mask  # The cases of the group that have an event before their defining one.
    after_stay: Mask  # Those whose defining event came after their stay.


class _Matches(NamedTuple):
    sets: Integers
    leader: Integers  # For a case of the rest, the case of the group whose time it takes. Else its own place.


def cut_alike(
    log: EventLog, is_date: Mask, members: Mask, onsets: Integers, stay_ends: Collection[str], seed: int
) -> Cuts:
    """Match and cut the cases.

    A defining event during the stay is matched with cases that were still in care that long after their
    start. One after the stay, such as a return, is matched with cases whose stay was as long and ended alike.
    """
    case, firsts = log.case_of_event, log.offsets[:-1]
    clock, time = log.elapsed, np.where(members, onsets, log.start[firsts]) - log.start[firsts]
    if is_date.all():  # Whole days, whatever the clocks did in between.
        clock = (log.start_days - log.start_days[firsts][case]) * DAY
        time = (days_of(log.start[firsts] + time, log.timezone) - log.start_days[firsts]) * DAY

    def before(cut: Integers) -> Mask:
        if is_date.all() or not is_date.any():
            return clock < cut[case]
        earlier_day = log.start_days < days_of(log.start[firsts] + cut, log.timezone)[case]
        return np.where(is_date, earlier_day, clock < cut[case])

    history = before(time) & members[case]
    group, rest = np.bincount(case, history) > 0, ~members
    last = np.maximum.reduceat(clock, firsts)
    ends = first_events(log, is_one_of(log.activity, stay_ends))
    stay, ending = last.copy(), np.full(log.case_count, -1)
    stay[case[ends]], ending[case[ends]] = clock[ends], log.activity.codes[ends]
    after = group & (np.bincount(case[ends], history[ends], log.case_count) > 0)
    order = shuffled(log, seed)

    during = _match(order, group & ~after, rest, np.zeros_like(time), time, stay)
    if not len(ends) and 2 * _count(during, group) < group.sum():
        # Few other records reach that far, so the event comes after the end of a usual record.
        stay = np.where(members, np.maximum.reduceat(clock * history, firsts), last)
        after, ending = group, np.zeros_like(ending)
    strata = ending * 1000 + (np.log1p(stay / SECOND) / np.log(STAY_RATIO)).astype(np.int64)
    # The two kinds share the rest at random, so that neither gets the other's leavings.
    for_after = np.zeros(log.case_count, np.bool_)
    for_after[order[: round(len(order) * after.sum() / max(group.sum(), 1))]] = True
    if after.any():
        during = _match(order[::-1], group & ~after, rest & ~for_after, np.zeros_like(time), time, stay)
    later = _match_after_stay(
        order, after, rest & for_after & (ending >= 0), strata, time - stay, last - stay
    )
    is_later = later.sets != UNMATCHED
    leader = np.where(is_later, later.leader, during.leader)
    cut = time[leader] + is_later * (stay - stay[leader])
    starts_before = before(cut)
    return Cuts(
        np.where(is_later, later.sets + log.case_count, during.sets),
        np.argsort(order),
        starts_before,
        starts_before & (log.finish - log.start + clock < cut[case]),
        group,
        after,
    )


def shuffled(log: EventLog, seed: int) -> Integers:
    """Return the cases in a random order that neither their names nor the file's order sway."""
    firsts = log.offsets[:-1]
    content = (np.add.reduceat(it.astype(np.int64), firsts) for it in (log.activity.codes, log.elapsed))
    return np.random.default_rng(seed).permutation(np.lexsort((*content, log.lengths, log.start[firsts])))


def _count(matches: _Matches, group: Mask) -> int:
    return int((matches.sets[group] != UNMATCHED).sum())


def _match_after_stay(
    order: Integers, group: Mask, rest: Mask, strata: Integers, time: Integers, until: Integers
) -> _Matches:
    """Match by the time since the stay. Cases must have records until then, if most cases have."""
    if not (group.any() and rest.any()) or np.median(until[rest]) >= np.median(time[group]):
        return _match(order, group, rest, strata, time, until)
    anyone = _match(order, group, rest, strata, time, np.full_like(until, _FOREVER))
    is_used = (anyone.sets != UNMATCHED) | (group & np.isin(strata, strata[anyone.sets != UNMATCHED]))
    return _Matches(np.where(is_used, np.unique(strata, return_inverse=True)[1], UNMATCHED), anyone.leader)


def _match(
    order: Integers, group: Mask, rest: Mask, strata: Integers, time: Integers, until: Integers
) -> _Matches:
    """Within each stratum, give each of the group's times some of the rest who are followed `until` then."""
    sets, leader = np.full(len(order), UNMATCHED), np.arange(len(order))
    order = order[(group | rest)[order]]
    order = order[np.argsort(strata[order], kind="stable")]
    for cases in np.split(order, np.flatnonzero(np.diff(strata[order])) + 1):
        own, pool = cases[group[cases]], cases[rest[cases]]
        if len(own) and len(pool):
            times, first, which, sizes = np.unique(time[own], True, True, True)
            dealt = _deal(times, sizes, until[pool])
            taken = pool[dealt != UNMATCHED]
            sets[taken] = leader[taken] = own[first][dealt[dealt != UNMATCHED]]
            sets[own] = np.where(np.isin(which, dealt), own[first][which], UNMATCHED)
    return _Matches(sets, leader)


def _deal(times: Integers, sizes: Integers, until: Integers) -> NDArray[np.int64]:
    """Deal a shuffled pool to rising times, and return the time that each of the pool gets.

    Going through the pool once keeps each draw a fair sample of those at risk. Serving the late times first
    would leave the early ones with short stays alone.
    """
    at_risk = len(until) - np.searchsorted(np.sort(until), times)
    # The share of the pool that a time needs. The last few at risk do not starve all the others.
    need = sizes * (at_risk > 0) / np.maximum(at_risk, len(until) / 20)
    wanted = need * at_risk / np.maximum(np.cumsum(need[::-1])[::-1], 1e-12)
    dealt, lasts, place, owed = np.full(len(until), UNMATCHED), until.tolist(), 0, 0.5
    for number, (time, size, share) in enumerate(zip(times.tolist(), sizes, wanted, strict=True)):
        due = min(share * (1 - place / len(lasts)), MAX_CONTROLS * size)
        quota, owed = divmod(owed + (due if due < 0.7 else max(due, 1)), 1)
        while quota and place < len(lasts):
            if lasts[place] >= time:
                dealt[place], quota = number, quota - 1
            place += 1
    return dealt
