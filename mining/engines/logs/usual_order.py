"""Puts each event that has only a date at its usual place in its day, for analyses that need a sequence.

What is usual is learned only from pairs of events whose order is known. So such an event is never what makes
a case unusual, and never turns the usual order round.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from mining.engines.kernels import kernel
from mining.engines.logs.calendar_days import Ints, midnights
from mining.engines.logs.date_only import unplaced_events
from mining.engines.logs.event_log import NO_END, EventLog
from mining.engines.time_units import HOUR

Mask = NDArray[np.bool_]

MAX_ACTIVITIES = 1000  # The order of rarer ones is not learned.
MIN_CASES = 3
MIN_MAJORITY = 0.75
_MARGIN = 2 * HOUR  # The room before a day's first recorded time, and after its last.


def usual_pairs(log: EventLog, min_cases: int = MIN_CASES) -> list[tuple[str, str]]:
    """Return the pairs of activities, one of them with dates, of which the first usually comes first."""
    unplaced, names = unplaced_events(log), log.activity.names
    if not unplaced.any():
        return []
    common = np.argsort(-np.bincount(log.activity.codes), kind="stable")[:MAX_ACTIVITIES]
    place = np.full(len(names), -1)
    place[common] = np.arange(len(common))
    before = np.zeros((len(common), len(common)), np.int64)
    _count_orders(log.offsets, place[log.activity.codes], log.start, log.start_days, log.date_starts, before)
    has_dates = np.isin(common, log.activity.codes[unplaced])
    is_usual = (before >= min_cases) & (before >= MIN_MAJORITY * (before + before.T))
    pairs = common[np.argwhere(is_usual & (has_dates | has_dates[:, None]))]
    return sorted((names[first], names[second]) for first, second in pairs.tolist())


def in_usual_order(log: EventLog, pairs: Sequence[Sequence[str]] | None = None) -> tuple[EventLog, Ints]:
    """Return the log with its dates at their usual places, and where each event was in the given log.

    `pairs` are those of `usual_pairs`, by default of this log. A date stays a date, and on its day. It ties
    with an event whose usual order with it is not known.
    """
    if not log.has_dates or log.has_dates_alone:
        return log, np.arange(log.event_count)
    pairs = usual_pairs(log) if pairs is None else pairs
    place_of = {name: place for place, name in enumerate(sorted({it for pair in pairs for it in pair}), 1)}
    precedes = np.zeros((len(place_of) + 1,) * 2, np.bool_)
    for first, second in pairs:
        precedes[place_of[first], place_of[second]] = True
    activity = np.array([place_of.get(name, 0) for name in log.activity.names])[log.activity.codes]

    start, days = log.start.copy(), log.start_days
    opens, closes = midnights(days, log.timezone), midnights(days + 1, log.timezone) - 1
    bounds = np.flatnonzero(np.diff(log.case_of_event << 32 | days - days.min(), prepend=-1, append=-1))
    _place(bounds, activity, unplaced_events(log), precedes, opens, closes, start)
    # An end that is a date overlaps nothing of its day that it need not.
    end = np.where(log.date_ends, np.maximum(start, midnights(log.finish_days, log.timezone)), log.end)
    start = np.where(end == NO_END, start, np.minimum(start, end))
    order = np.lexsort((log.activity.codes, log.date_starts, start, log.case_of_event))
    return replace(log, start=start, end=end).take_events(order, log.offsets), order


@kernel
def _count_orders(offsets: Ints, activity: Ints, time: Ints, day: Ints, is_date: Mask, before: Ints) -> None:
    """Count the cases in which the first of one activity is known to come before the first of another."""
    seen_in, firsts = np.full(len(before), -1), np.zeros(len(before), np.int64)
    for case in range(len(offsets) - 1):
        count = 0
        for event in range(offsets[case], offsets[case + 1]):
            if activity[event] < 0 or seen_in[activity[event]] == case:
                continue
            for other in firsts[:count]:
                is_exact = not (is_date[other] or is_date[event])
                is_before = time[other] < time[event] if is_exact else day[other] < day[event]
                before[activity[other], activity[event]] += is_before
            seen_in[activity[event]], firsts[count] = case, event
            count += 1


@kernel
def _place(
    bounds: Ints, activity: Ints, unplaced: Mask, precedes: Mask, opens: Ints, closes: Ints, time: Ints
) -> None:
    """Move the unplaced events of each day of a case, which `bounds` set apart, within that day."""
    low, high = time.copy(), time.copy()
    for day in range(len(bounds) - 1):
        events = np.arange(bounds[day], bounds[day + 1])
        dated, timed = events[unplaced[events]], events[~unplaced[events]]
        for event in dated:
            low[event], high[event] = _gap(event, timed, activity, precedes, time)
            low[event], high[event] = max(low[event], opens[event]), min(high[event], closes[event])
        # Those that share a gap are spread over it, each after those that usually precede it.
        for event in dated:
            earlier = sharing = 0
            for other in dated:
                if low[other] == low[event] and high[other] == high[event]:
                    earlier += precedes[activity[other], activity[event]]
                    sharing += 1
            time[event] = low[event] + (high[event] - low[event]) * (earlier + 1) // (sharing + 1)


@kernel
def _gap(event: int, timed: Ints, activity: Ints, precedes: Mask, time: Ints) -> tuple[int, int]:
    """Return the gap between a day's times that best suits an event, or the time that it should tie with."""
    if not len(timed):
        return time[event] - _MARGIN // 2, time[event] + _MARGIN // 2
    best = first_best = last_best = misplaced = 0  # Against coming before all of them.
    for passed in range(1, len(timed) + 1):
        own, other = activity[event], activity[timed[passed - 1]]
        misplaced += (1 if precedes[own, other] else 0) - (1 if precedes[other, own] else 0)
        if misplaced <= best and (passed == len(timed) or time[timed[passed]] > time[timed[passed - 1]]):
            first_best = passed if misplaced < best else first_best
            best, last_best = misplaced, passed
    previous = time[timed[last_best - 1]] if last_best else time[timed[0]] - _MARGIN
    if first_best < last_best:
        return previous, previous
    return previous, time[timed[last_best]] if last_best < len(timed) else previous + _MARGIN
