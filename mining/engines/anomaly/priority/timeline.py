"""A log's common activities, and its cases as those activities alone, with repeated entries merged."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import NDArray

from mining.engines.kernels import kernel
from mining.engines.logs.calendar_days import Ints
from mining.engines.logs.event_log import NO_VALUE, EventLog
from mining.engines.logs.spellings import RARER_BY, near_duplicates
from mining.engines.time_units import DAY, HOUR, MINUTE

Mask = NDArray[np.bool_]
Floats = NDArray[np.float64]

MAX_ACTIVITIES = 64
MIN_CASES = 5
REPEATED = 1.15  # Events a case, from which an activity counts as one that repeats.
FEW_MINUTES = 15 * MINUTE
RARE_ENDING = 0.08
MISSPELT_SHARE = 0.05  # A commoner spelling may be meant as another activity.


@dataclass(frozen=True, eq=False)
class Activities:
    """What the reference log shows of each common activity. Times are in microseconds."""

    names: list[str]
    pace: int  # The median time from one event to the next.
    slack: int  # An error in a time that is small at this pace.
    merged_within: Ints  # A repeat this soon is the same event, entered twice.
    usually_by: Ints  # The time into a case by which 9 in 10 of those who have it have had it.
    per_case: Floats  # Events in a case that has it.
    has_results: Mask
    has_dates: Mask
    ends_cases: Mask
    cuts_short: Mask  # It is a rare ending, such as a death, after which nothing more can be expected.
    longest_pause: Ints  # The time within which the next event nearly always comes.
    # By [activity, day since 1970 modulo 7]: the days just before on which it is hardly ever done.
    closed_before: Ints
    keeps_hours: Mask  # It is hardly ever done in half of the hours of the day.

    @cached_property
    def repeats(self) -> Mask:
        return self.per_case > REPEATED

    @cached_property
    def opens_cases(self) -> Mask:
        """Mark those that come at a case's very start, at a known time, as a registration does."""
        return (self.usually_by == 0) & ~self.has_dates & bool(self.pace)

    @classmethod
    def of(cls, log: EventLog, key_steps: frozenset[str] = frozenset()) -> "Activities":
        """Choose the activities that most cases have, and the key steps, and measure them."""
        size, case_of = len(log.activity.names), log.case_of_event
        cases = np.bincount(np.unique(case_of * size + log.activity.codes) % size, minlength=size)
        cases_of = {
            name: it for name, it in zip(log.activity.names, cases.tolist(), strict=True) if it >= MIN_CASES
        }
        for name, intended in near_duplicates(cases_of).items() if len(cases_of) < MAX_ACTIVITIES else ():
            cases[log.activity.names.index(name)] *= cases_of[name] > MISSPELT_SHARE * cases_of[intended]
        is_key = np.array([name in key_steps for name in log.activity.names])
        chosen = np.lexsort((-cases, ~is_key))
        chosen = np.sort(chosen[cases[chosen] >= MIN_CASES][:MAX_ACTIVITIES])

        pauses = np.where(np.diff(case_of, append=-1) == 0, np.diff(log.start, append=0), 0) * log.has_times
        pace = int(np.median(pauses[pauses > 0])) if pauses.any() else 0
        slack = max(pace // 4, min(pace, FEW_MINUTES), DAY * bool(2 * log.date_starts.sum() > len(pauses)))
        last = np.bincount(log.activity.codes[log.offsets[1:] - 1], minlength=size)[chosen]
        ends_cases = last >= 0.8 * cases[chosen]

        merged_within, longest_pause, usually_by = np.full((3, len(chosen)), slack)
        per_case, results, dates = np.zeros((3, len(chosen)))
        weekdays, hours = np.zeros((len(chosen), 7)), np.zeros((len(chosen), 24))
        for place, code in enumerate(chosen.tolist()):
            events = np.flatnonzero(log.activity.codes == code)
            gaps = np.diff(log.start[events])[np.diff(case_of[events]) == 0]
            if np.count_nonzero(gaps) > 0.3 * cases[code]:
                merged_within[place] = np.clip(slack, *_quantile(gaps[gaps > 0], 0.5) // np.array([20, 4]))
            merged_within[place] = min(merged_within[place], DAY)
            per_case[place] = 1 + np.count_nonzero(gaps > merged_within[place]) / cases[code]
            usually_by[place] = _quantile(log.elapsed[events[np.diff(case_of[events], prepend=-1) > 0]], 0.9)
            results[place] = np.count_nonzero(log.result.codes[events] != NO_VALUE) / len(events)
            dates[place] = np.count_nonzero(log.date_starts[events]) / len(events)
            longest_pause[place] = _quantile(pauses[events], 0.95)
            weekdays[place] = np.bincount(log.start_days[events] % 7, minlength=7)
            hours[place] = np.bincount(log.start[events] // HOUR % 24, minlength=24)
        closed = _hardly_ever(weekdays)
        return cls(
            [log.activity.names[code] for code in chosen.tolist()],
            pace,
            slack,
            merged_within,
            usually_by,
            per_case,
            has_results=results > 0.5,
            has_dates=dates > 0.05,
            ends_cases=ends_cases,
            cuts_short=ends_cases & (last < RARE_ENDING * log.case_count),
            longest_pause=longest_pause,
            closed_before=np.cumprod([np.roll(closed, it, 1) for it in range(1, 7)], 0).sum(0),
            keeps_hours=_hardly_ever(hours).sum(1) >= 12,
        )

    def codes(self, log: EventLog) -> Ints:
        """Return each event's place in `names`, or NO_VALUE. A misspelt name stands for the one meant."""
        return _places(tuple(self.names), tuple(log.activity.names))[log.activity.codes]


@lru_cache(8)
def _places(common: tuple[str, ...], names: tuple[str, ...]) -> Ints:
    place = {name: place for place, name in enumerate(common)}
    # In a log with more activities than are asked about, the others need not be rare.
    if len(common) < MAX_ACTIVITIES and not place.keys() >= set(names):
        intended = near_duplicates(dict.fromkeys(names, 1) | dict.fromkeys(common, RARER_BY))
        place = {name: place.get(it, NO_VALUE) for name, it in intended.items()} | place
    return np.array([place.get(name, NO_VALUE) for name in names])


@dataclass(frozen=True, eq=False)
class Timeline:
    """The events that care is judged on. A case may have none."""

    log: EventLog
    activities: Activities
    source: Ints  # Each event's place in the log.
    activity: Ints
    case: Ints
    time: Ints
    # By [activity, case]. An event is NO_VALUE where the case lacks the activity.
    first: Ints
    last: Ints
    unfinished: Mask  # The cases that were cut short, or may go on after the log's end.

    @classmethod
    def of(cls, log: EventLog, activities: Activities, log_end: int) -> "Timeline":
        codes = activities.codes(log)
        first, last = np.full((2, len(activities.names), log.case_count), NO_VALUE)
        source = _merge(
            log.case_of_event, codes, log.start, log.result.codes, activities.merged_within, first, last
        )
        ending, since = codes[log.offsets[1:] - 1], log_end - log.start[log.offsets[1:] - 1]
        pause = np.where(activities.ends_cases, 0, activities.longest_pause)
        # An ending too rare to have a code is a rare one too.
        unfinished = np.append(activities.cuts_short, True)[ending] | (since < np.append(pause, 0)[ending])
        case, time = log.case_of_event[source], log.start[source]
        return cls(log, activities, source, codes[source], case, time, first, last, unfinished)

    @cached_property
    def events_of(self) -> list[Ints]:
        """The events of each activity, in order."""
        ends = np.cumsum(np.bincount(self.activity, minlength=len(self.activities.names)))
        return np.split(np.argsort(self.activity.astype(np.uint8), kind="stable"), ends[:-1])

    @cached_property
    def lasted(self) -> Ints:
        """The time from each case's first event to its last, leaving out an ending that cut it short."""
        first, last = self.log.offsets[:-1], self.log.offsets[1:] - 1
        is_cut_short = np.append(self.activities.cuts_short, True)[self.activities.codes(self.log)[last]]
        return self.log.start[np.maximum(last - is_cut_short, first)] - self.log.start[first]

    @cached_property
    def days(self) -> Ints:
        """Each event's calendar day, as a time."""
        return self.log.start_days[self.source] * DAY


def _hardly_ever(counts: Floats) -> Mask:
    """Mark the counts that are under a tenth of the highest of their row, where that is enough to tell."""
    return np.asarray(counts + 1 < 0.1 * counts.max(1, keepdims=True))


def _quantile(values: Ints, share: float) -> int:
    place = int(share * (len(values) - 1))
    return int(np.partition(values, place)[place])


@kernel
def _merge(
    case: Ints, activity: Ints, time: Ints, result: NDArray[np.int32], within: Ints, first: Ints, last: Ints
) -> Ints:
    kept, count = np.empty(len(case), np.int64), 0
    for event in range(len(case)):
        own, of = activity[event], case[event]
        if own == NO_VALUE:
            continue
        if last[own, of] == NO_VALUE:
            first[own, of] = count
        else:
            earlier = kept[last[own, of]]
            is_same = result[event] == result[earlier] or result[event] == NO_VALUE
            if is_same and time[event] - time[earlier] <= within[own]:
                continue
        last[own, of], kept[count] = count, event
        count += 1
    return kept[:count]
