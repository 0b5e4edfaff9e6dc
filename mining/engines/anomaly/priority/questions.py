"""The questions that are asked about care, and the answers that a log gives to them."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from mining.engines.anomaly.priority.features import Context
from mining.engines.anomaly.priority.timeline import Activities, Floats, Mask, Timeline
from mining.engines.kernels import kernel
from mining.engines.logs.calendar_days import Ints
from mining.engines.logs.elapsed_times import durations
from mining.engines.logs.event_log import NO_END, NO_VALUE
from mining.engines.time_units import DAY, HOUR


class Asks(IntEnum):
    """What a question asks. Yes or no comes first, then times, then other quantities: code relies on that.

    The numbers are stored in detectors. A name in lower case is a reason's basis, and a method of `Wording`.
    """

    OCCURS = 0  # Does the case have the activity?
    REPEATS = 1  # Does it have it more than once?
    PRECEDES = 2  # Does its first come before the first of the other activity?
    FOLLOWS = 3  # Does it come after an event of the other activity, and before the next of those?
    RESULT = 4  # Is its result in the bin numbered `other`?
    RESOURCE = 5  # Is its resource the one numbered `other`?
    WAIT = 6  # Where it follows, how long after?
    DURATION = 7
    COUNT = 8  # How many times does a case with it have it?
    AMOUNT = 9  # How large is its result, such as a dose?


class Question(NamedTuple):
    asks: Asks
    activity: int
    other: int = NO_VALUE

    @property
    def is_timed(self) -> bool:
        """Whether its answer is a time or another quantity, and not yes or no."""
        return self.asks >= Asks.WAIT

    def offset(self, activities: Activities) -> float:
        """Return what is added to a quantity before its logarithm is taken, and 0 for yes or no."""
        return {Asks.COUNT: 1.0, Asks.AMOUNT: 1e-9}.get(
            self.asks, self.slack(activities) / 10 * self.is_timed
        )

    def slack(self, activities: Activities) -> int:
        """Return how much of a time is slight. Among many dates it is a day, but not between times of day."""
        return HOUR if activities.slack == DAY and not self.in_days(activities) else activities.slack

    @property
    def has_anchor(self) -> bool:
        """Whether it is asked at each event of the other activity."""
        return self.asks in (Asks.FOLLOWS, Asks.WAIT)

    @property
    def is_pair(self) -> bool:
        """Whether `other` is an activity."""
        return self.has_anchor or self.asks == Asks.PRECEDES

    def in_days(self, activities: Activities) -> bool:
        """Tell whether it is measured in calendar days, as it is where times are only dates."""
        return bool(
            activities.has_dates[self.activity] or (self.is_pair and activities.has_dates[self.other])
        )


class Answers(NamedTuple):
    """A row for each time that a question arises. Events are those of the timeline, or NO_VALUE."""

    case: Ints
    anchor: Ints  # The event at which it arises, or that of the other activity.
    event: Ints  # The event of the activity asked about.
    value: Floats  # 0 or 1, or a time.
    is_certain: Mask  # No small error in the record, and no early end of it, can account for the answer.


def answer(question: Question, timeline: Timeline, context: Context, resources: list[str]) -> Answers:
    asks, activity, other = question
    first, events = timeline.first[activity], timeline.events_of[activity]
    if asks == Asks.OCCURS:
        cases, had = np.arange(len(first)), first != NO_VALUE
        was_due = ~timeline.unfinished | (timeline.lasted > timeline.activities.usually_by[activity])
        return Answers(cases, np.full(len(first), NO_VALUE), first, had * 1.0, had | was_due)
    if asks == Asks.REPEATS:
        cases = np.flatnonzero(first != NO_VALUE)
        first, last = first[cases], timeline.last[activity, cases]
        apart = timeline.time[last] - timeline.time[first] > 4 * timeline.activities.slack
        return Answers(
            cases,
            first,
            last,
            (last != first) * 1.0,
            np.where(last != first, apart, ~timeline.unfinished[cases]),
        )
    if asks == Asks.COUNT:
        cases = np.flatnonzero(first != NO_VALUE)
        counts = np.bincount(timeline.case[events])[cases].astype(np.float64)
        return Answers(
            cases, first[cases], timeline.last[activity, cases], counts, ~timeline.unfinished[cases]
        )
    if asks == Asks.PRECEDES:
        cases = np.flatnonzero((first != NO_VALUE) & (timeline.first[other] != NO_VALUE))
        first, anchor, clock = first[cases], timeline.first[other, cases], _clock(question, timeline)
        lead = clock[anchor] - clock[first]
        return Answers(cases, anchor, first, (lead > 0) * 1.0, lead > timeline.activities.slack)
    if question.has_anchor:
        return _following(question, timeline)
    log = timeline.log
    if asks == Asks.DURATION:
        events = events[log.end[timeline.source[events]] != NO_END]
        times = durations(log).take(timeline.source[events])
        events, value = (
            events[same := times.in_days == question.in_days(timeline.activities)],
            times.values[same],
        )
    elif asks == Asks.AMOUNT:
        numbers = log.result.measurements.value[log.result.codes[timeline.source[events]]]
        is_amount = (context.results[events] > 0) & (numbers > 0)
        events, value = events[is_amount], numbers[is_amount]
    elif asks == Asks.RESULT:
        events = events[log.result.codes[timeline.source[events]] != NO_VALUE]
        value = context.results[events] == other
    else:
        events = events[log.resource.codes[timeline.source[events]] != NO_VALUE]
        is_it = np.array([name == resources[other] for name in log.resource.names], bool)
        value = is_it[log.resource.codes[timeline.source[events]]]
    return Answers(timeline.case[events], events, events, value * 1.0, value > 0)


def _clock(question: Question, timeline: Timeline) -> Ints:
    return timeline.days if question.in_days(timeline.activities) else timeline.time


def _following(question: Question, timeline: Timeline) -> Answers:
    asks, activity, other = question
    anchors, clock = timeline.events_of[other], _clock(question, timeline)
    slack = 2 * int(max(timeline.activities.slack, timeline.activities.merged_within[other]))
    is_self = activity == other
    events, is_certain = _next_events(
        anchors, timeline.events_of[activity], is_self, timeline.case, clock, slack, timeline.unfinished
    )
    case, followed = timeline.case[anchors], events != NO_VALUE
    if asks == Asks.FOLLOWS:
        if not timeline.activities.repeats[activity]:  # If it came at another time, it is not missing.
            is_certain &= followed | (timeline.first[activity, case] == NO_VALUE)
        return Answers(case, anchors, events, followed * 1.0, is_certain)
    if timeline.log.has_dates and not question.in_days(timeline.activities):
        is_date = timeline.log.date_starts[timeline.source]
        followed &= ~is_date[anchors] & ~is_date[events]
    anchors, events = anchors[followed], events[followed]
    waits = clock[events] - clock[anchors]
    return Answers(case[followed], anchors, events, waits * 1.0, waits > 0)


@kernel
def _next_events(
    anchors: Ints, events: Ints, is_self: bool, case: Ints, time: Ints, slack: int, unfinished: Mask
) -> tuple[Ints, Mask]:
    """Find for each anchor the first event from its time on, and before the next anchor."""
    found, is_certain, ahead = np.full(len(anchors), NO_VALUE), np.ones(len(anchors), np.bool_), 0
    for row, anchor in enumerate(anchors):
        own, begin = case[anchor], time[anchor]
        is_last = row + 1 == len(anchors) or case[anchors[row + 1]] != own
        end = 1 << 62 if is_last else time[anchors[row + 1]]
        while ahead < len(events) and (case[events[ahead]], time[events[ahead]]) < (own, begin):
            ahead += 1
        has_later = ahead < len(events) and case[events[ahead]] == own
        if is_self and not is_last:
            found[row] = anchors[row + 1]
        elif not is_self and has_later and time[events[ahead]] < end:
            found[row], is_certain[row] = events[ahead], end - time[events[ahead]] > slack
        elif is_last and unfinished[own]:
            is_certain[row] = False
        elif not is_self:
            has_earlier = ahead > 0 and case[events[ahead - 1]] == own
            just_before = has_earlier and begin - time[events[ahead - 1]] <= slack
            is_certain[row] = not (just_before or (has_later and time[events[ahead]] - end <= slack))
    return found, is_certain
