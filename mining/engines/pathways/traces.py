"""Sequences of a log's events: whole cases, or their parts within one parallel section or branch."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from mining.engines.kernels import kernel
from mining.engines.logs.event_log import EventLog
from mining.engines.logs.usual_order import in_usual_order
from mining.engines.pathways.grouping import MIXER, Flags, Ints, offsets_of, running_maximum, traces_holding
from mining.engines.spans import spans


@dataclass(frozen=True, eq=False)
class Traces:
    """Events in time order, trace by trace. One precedes another exactly when its `closes` < its `opens`.

    At one time, intervals end first, then instants happen (in no known order), then intervals start.
    """

    event: Ints  # Places in the log.
    trace: Ints  # Ascending. A trace may be empty.
    count: int
    activity: Ints
    opens: Ints
    closes: Ints

    @classmethod
    def of(cls, log: EventLog) -> "Traces":
        log, events = in_usual_order(log)
        lasts = log.end > log.start
        opens = 3 * log.start
        opens += lasts + np.int8(1)
        closes = np.where(lasts, 3 * log.end, opens) if lasts.any() else opens
        activity = log.activity.codes.astype(np.int64)
        traces = cls(events, log.case_of_event, log.case_count, activity, opens, closes)
        return traces.with_ties_by(np.arange(len(log.activity.names))) if lasts.any() else traces

    @cached_property
    def offsets(self) -> Ints:
        return offsets_of(self.trace, self.count)

    def with_ties_by(self, rank: Ints) -> "Traces":
        """Sort events that start together by their ends, then by their activities' ranks."""
        order = np.arange(len(self.event))
        if not _sort_ties(self.trace, self.opens, self.closes, self.activity, rank, order):
            return self
        return self.regrouped(order, self.trace, self.count)

    def where(self, chosen: Flags) -> "Traces":
        if chosen.all():
            return self
        places = np.flatnonzero(chosen)
        return self.regrouped(places, self.trace[places], self.count)

    def of_activities(self, activities: list[int]) -> "Traces":
        wanted = np.zeros(max([self.activity.max(initial=0), *activities]) + 1, bool)
        wanted[activities] = True
        return self.where(wanted[self.activity])

    def regrouped(self, places: Ints, trace: Ints, count: int) -> "Traces":
        opens = self.opens[places]
        closes = opens if self.closes is self.opens else self.closes[places]
        return Traces(self.event[places], trace, count, self.activity[places], opens, closes)

    def sample(self, maximum: int) -> "Traces":
        """Return at most this many traces, the same in whatever order they come."""
        if self.count <= maximum:
            return self
        drawn = np.random.default_rng(0).choice(self.count, maximum, replace=False)
        return self.take(self.by_content()[np.sort(drawn)])

    def by_content(self) -> Ints:
        """Return the traces in an order that depends only on what they hold."""
        content = np.zeros(self.count, np.uint64)
        _hash(self.offsets, self.activity, self.opens, self.closes, content)
        return np.argsort(content)

    def take(self, traces: Ints) -> "Traces":
        return self.regrouped(*self.places_of(traces), len(traces))

    def places_of(self, traces: Ints) -> tuple[Ints, Ints]:
        """Return the places of these traces' events, and each one's place among the traces."""
        lengths = self.offsets[traces + 1] - self.offsets[traces]
        return spans(self.offsets[traces], lengths), np.repeat(np.arange(len(traces)), lengths)

    @cached_property
    def overlaps_earlier(self) -> Flags:
        overlaps = np.zeros(len(self.event), bool)
        if self.closes is not self.opens:
            latest = running_maximum(self.closes, self.trace)
            overlaps[1:] = (self.trace[1:] == self.trace[:-1]) & (self.opens[1:] < latest[:-1])
        return overlaps


def patients_by_activity(log: EventLog) -> Ints:
    return traces_holding(log.activity.codes.astype(np.int64), log.case_of_event, len(log.activity.names))


def copy_numbers(traces: Traces) -> Ints:
    """Return 0 for each event, except that overlapping instances of one activity get different numbers."""
    copies = np.zeros(len(traces.event), np.int64)
    if traces.overlaps_earlier.any():
        latest = np.full(traces.activity.max() + 1, -1)
        under_way, taken_at = np.full((2, len(copies)), -1)
        columns = traces.trace, traces.activity, traces.opens, traces.closes
        _number_copies(*columns, latest, under_way, taken_at, copies)
    return copies


@kernel
def _hash(offsets: Ints, activity: Ints, opens: Ints, closes: Ints, content: NDArray[np.uint64]) -> None:
    for trace in range(len(content)):
        for event in range(offsets[trace], offsets[trace + 1]):
            began = opens[offsets[trace]]
            for value in (activity[event] + 1, opens[event] - began, closes[event] - began):
                mixed = (content[trace] ^ np.uint64(value)) * MIXER
                content[trace] = mixed ^ mixed >> np.uint64(29)


@kernel
def _number_copies(
    trace: Ints,
    activity: Ints,
    opens: Ints,
    closes: Ints,
    latest: Ints,
    under_way: Ints,
    taken_at: Ints,
    copies: Ints,
) -> None:
    """Give each event the lowest free number. `under_way` chains an activity's open instances."""
    for event in range(len(copies)):
        under_way[event], latest[activity[event]] = latest[activity[event]], event
        link = event
        while under_way[link] >= 0:
            other = under_way[link]
            if trace[other] == trace[event] and closes[other] > opens[event]:
                taken_at[copies[other]], link = event, other
            else:
                under_way[link] = under_way[other]
        while taken_at[copies[event]] == event:
            copies[event] += 1


@kernel
def _sort_ties(trace: Ints, opens: Ints, closes: Ints, activity: Ints, rank: Ints, order: Ints) -> bool:
    """Sort ties by Shell's sort, since most are of two or three events. Return whether any event moved."""
    begin, moved = 0, False
    for end in range(1, len(order) + 1):
        if end < len(order) and trace[end] == trace[begin] and opens[end] // 3 == opens[begin] // 3:
            continue
        gap = end - begin
        while gap > 1:
            gap = (gap + 1) // 3
            for place in range(begin + gap, end):
                while place - gap >= begin:
                    a, b = order[place - gap], order[place]
                    if (closes[a], rank[activity[a]], a) < (closes[b], rank[activity[b]], b):
                        break
                    order[place - gap], order[place], place, moved = b, a, place - gap, True
        begin = end
    return moved
