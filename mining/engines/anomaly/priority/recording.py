"""Finds errors of recording: what a change of a few minutes, or of one row, would make ordinary."""

from typing import NamedTuple

import numpy as np

from mining.engines.anomaly.priority.timeline import FEW_MINUTES, Activities, Mask
from mining.engines.kernels import kernel
from mining.engines.logs.calendar_days import Ints
from mining.engines.logs.event_log import NO_VALUE, EventLog

DUPLICATE, ENTERED_TWICE, TIE, SPLIT, ORDER, MISSPELT, MISDATED = range(7)
_TITLES = (
    "{a} in a duplicate row",
    "{a} entered twice",
    "{a} and {b} given the same time",
    "{a} and {b} filed apart",
    "{a} entered just before {b}",
    "{a} misspelt",
    "{a} probably dated a day late",
)
REACH = 8  # Events further apart in a case than this are not compared.
_TIED, _CLOSE, _APART = range(3)


class RecordingErrors(NamedTuple):
    """A row an error, in the order of the cases. The events are places in the case."""

    case: Ints
    cause: Ints
    activity: Ints
    other: Ints
    event: Ints
    other_event: Ints

    def plus(self, cause: int, case: Ints, activity: Ints, event: Ints) -> "RecordingErrors":
        """Add errors that are about one event each."""
        rows = np.hstack([self, [case, np.full(len(case), cause), activity, activity, event, event]])
        return RecordingErrors(*rows[:, np.argsort(rows[0], kind="stable")])


def title_of(cause: int, activity: str, other: str) -> str:
    return _TITLES[cause].format(a=activity, b=other)


def count_pairs(log: EventLog, activities: Activities) -> Ints:
    """Count by [tied, close or apart, a, b] how often b comes with or soon after a."""
    counts = np.zeros((3, len(activities.names), len(activities.names)), np.int64)
    _count(log.case_of_event, activities.codes(log), *_clock(log, activities), counts)
    return counts


def together(pairs: Ints) -> Mask:
    """Mark the pairs of activities that mostly have the same time, as the tests of one sample do."""
    return pairs[_TIED] + pairs[_TIED].T > pairs[1:].sum(0) + pairs[1:].sum(0).T


def find_errors(log: EventLog, activities: Activities, pairs: Ints) -> RecordingErrors:
    """Find the errors, by the reference log's counts. What is common there is not an error."""
    tied, close, apart = pairs
    tied = tied + tied.T
    met = tied + close + close.T + apart + apart.T
    causes = np.full(pairs.shape, NO_VALUE)
    causes[_TIED][tied <= 0.03 * met] = TIE
    causes[_CLOSE][(close <= 0.1 * close.T) & (close <= 0.03 * met) & (close.T > 0)] = ORDER
    causes[_CLOSE][close + close.T <= 0.05 * tied] = SPLIT
    if (
        not activities.pace or activities.has_dates.any()
    ):  # A date is neither before nor after its day's events.
        is_vague = activities.has_dates | (not activities.pace)
        causes[_TIED][is_vague[:, None] | is_vague] = NO_VALUE
        causes[_CLOSE][(is_vague[:, None] != is_vague) | (not activities.pace)] = NO_VALUE
    own = np.arange(len(tied))
    is_rare = (pairs[_TIED] + close)[own, own] <= 0.05 * met.max(1, initial=0)
    causes[:2, own, own] = np.where(is_rare & bool(activities.pace), [[DUPLICATE], [ENTERED_TWICE]], NO_VALUE)
    codes = activities.codes(log)
    event, other, cause = _find(log.case_of_event, codes, *_clock(log, activities), causes).T
    differs = log.result.codes[event] != log.result.codes[other]
    cause[(cause == DUPLICATE) & differs] = ENTERED_TWICE
    # Another result, more than a few minutes later, is a repeated test.
    is_retest = (cause == ENTERED_TWICE) & differs & (log.start[other] - log.start[event] > FEW_MINUTES)
    event, other, cause = event[~is_retest], other[~is_retest], cause[~is_retest]
    # An event that is entered twice is also out of place beside its neighbours.
    is_twice = np.zeros(log.event_count, bool)
    is_twice[event[cause <= ENTERED_TWICE]] = is_twice[other[cause <= ENTERED_TWICE]] = True
    kept = (cause <= ENTERED_TWICE) | ~(is_twice[event] | is_twice[other])
    event, other, case = event[kept], other[kept], log.case_of_event[event[kept]]
    begin = log.offsets[case]
    errors = RecordingErrors(case, cause[kept], codes[event], codes[other], event - begin, other - begin)
    is_other_name = np.array([name not in activities.names for name in log.activity.names])
    event = np.flatnonzero(is_other_name[log.activity.codes] & (codes != NO_VALUE))
    case = log.case_of_event[event]
    return errors.plus(MISSPELT, case, codes[event], event - log.offsets[case])


def _clock(log: EventLog, activities: Activities) -> tuple[Ints, Ints]:
    """Return the times, and by [a, b] how soon after a is close."""
    within = np.full((len(activities.names),) * 2, activities.slack)
    np.fill_diagonal(within, activities.merged_within)
    return np.array(log.start), within


@kernel
def _count(case: Ints, activity: Ints, time: Ints, within: Ints, counts: Ints) -> None:
    for event in range(len(case)):
        a = activity[event]
        for later in range(event + 1, min(event + REACH, len(case)) if a != NO_VALUE else 0):
            b, gap = activity[later], time[later] - time[event]
            if case[later] != case[event]:
                break
            if b != NO_VALUE:
                counts[(gap > 0) + (gap > within[a, b]), a, b] += 1
                if b == a or gap > within[a, b]:
                    break


@kernel
def _find(case: Ints, activity: Ints, time: Ints, within: Ints, causes: Ints) -> Ints:
    """Return a row for each event that begins an error: it, the other event, and the cause."""
    found, count = np.empty((len(case), 3), np.int64), 0
    for event in range(len(case)):
        a, cause = activity[event], NO_VALUE
        for later in range(event + 1, min(event + REACH, len(case)) if a != NO_VALUE else 0):
            b, gap = activity[later], time[later] - time[event]
            if case[later] != case[event] or (b != NO_VALUE and b != a and gap > within[a, b]):
                break
            is_close = b != NO_VALUE and gap <= within[a, b]
            if is_close and (cause == NO_VALUE or b == a) and causes[int(gap > 0), a, b] != NO_VALUE:
                cause = causes[int(gap > 0), a, b]
                found[count, 0], found[count, 1], found[count, 2] = event, later, cause
            if b == a:
                break
        count += cause != NO_VALUE
    return found[:count].copy()
