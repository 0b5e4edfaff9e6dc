"""Sequences of a log's events: whole cases, or their parts within one parallel section or branch."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from mining.engines.logs.event_log import EventLog

Ints = NDArray[np.int64]
Flags = NDArray[np.bool_]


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
        lasts = log.finish > log.start
        opens = 3 * log.start + 1 + lasts
        closes = np.where(lasts, 3 * log.finish, opens)
        activity = log.activity.codes.astype(np.int64)
        traces = cls(np.arange(log.event_count), log.case_of_event, log.case_count, activity, opens, closes)
        return traces.with_ties_by(np.arange(len(log.activity.names))) if lasts.any() else traces

    def with_ties_by(self, rank: Ints) -> "Traces":
        """Events that start together go by their ends, then by their activities' ranks."""
        moment = np.cumsum(changes(self.trace, self.opens // 3))
        order = np.arange(len(moment))
        tied = np.flatnonzero(np.bincount(moment)[moment] > 1)
        order[tied] = tied[np.lexsort((rank[self.activity[tied]], self.closes[tied], moment[tied]))]
        return self.where(order)

    def where(self, chosen: Flags | Ints) -> "Traces":
        return self.regrouped(chosen, self.trace[chosen], self.count)

    def of_activities(self, activities: list[int]) -> "Traces":
        return self.where(np.isin(self.activity, activities))

    def regrouped(self, chosen: Flags | Ints, trace: Ints, count: int) -> "Traces":
        return Traces(
            self.event[chosen], trace, count, self.activity[chosen], self.opens[chosen], self.closes[chosen]
        )

    def sample(self, most: int) -> "Traces":
        """At most this many traces, the same every time."""
        if self.count <= most:
            return self
        drawn = np.zeros(self.count, bool)
        drawn[np.random.default_rng(0).choice(self.count, most, replace=False)] = True
        chosen = drawn[self.trace]
        return self.regrouped(chosen, (np.cumsum(drawn) - 1)[self.trace[chosen]], most)

    @cached_property
    def overlaps_earlier(self) -> Flags:
        if not (self.closes > self.opens).any():
            return np.zeros(len(self.event), bool)
        latest = running_maximum(self.closes, self.trace)
        return ~changes(self.trace) & (self.opens < np.roll(latest, 1))


def changes(*columns: NDArray[np.generic]) -> Flags:
    """True at the first row, and where any column differs from the row before."""
    changed = np.zeros(len(columns[0]), bool)
    changed[:1] = True
    for column in columns:
        changed[1:] |= column[1:] != column[:-1]
    return changed


def running_maximum(values: Ints, group: Ints) -> Ints:
    """Starts anew in each group. Doubling the reach takes as many passes as the longest group has bits."""
    best, reach = values.copy(), 1
    while (behind := (group[reach:] == group[:-reach]) & (best[:-reach] > best[reach:])).any():
        best[reach:] = np.where(behind, best[:-reach], best[reach:])
        reach *= 2
    return best


def copy_numbers(traces: Traces) -> Ints:
    """0 for each event, except that overlapping instances of one activity get different numbers."""
    copies = np.zeros(len(traces.event), np.int64)
    if not traces.overlaps_earlier.any():
        return copies
    order = np.lexsort((traces.activity, traces.trace))
    group: Ints = np.cumsum(changes(traces.trace[order], traces.activity[order]), dtype=np.int64)
    alike = traces.regrouped(order, group, len(order))
    busy_until: list[int] = []
    for place in np.flatnonzero(alike.overlaps_earlier).tolist():
        if not alike.overlaps_earlier[place - 1]:
            busy_until = [alike.closes[place - 1]]
        free = (copy for copy, until in enumerate(busy_until) if until <= alike.opens[place])
        copy = copies[order[place]] = next(free, len(busy_until))
        busy_until[copy : copy + 1] = [alike.closes[place]]
    return copies


def distinct_sequences(values: Ints, group: Ints, count: int) -> tuple[Ints, Ints, Ints]:
    """The kind of each of `count` ascending groups, the first group of each kind, and their offsets."""
    offsets = np.searchsorted(group, np.arange(count + 1))
    data, bounds = values.astype(np.int64).tobytes(), (offsets * 8).tolist()
    kinds: dict[bytes, int] = {}
    kind = np.array(
        [kinds.setdefault(data[begin:end], len(kinds)) for begin, end in pairwise(bounds)],
        np.int64,
    )
    return kind, np.unique(kind, return_index=True)[1], offsets


def spans(begins: Ints, lengths: Ints) -> Ints:
    """The ranges `begin` to `begin + length`, one after another."""
    return np.arange(lengths.sum()) + np.repeat(begins - (np.cumsum(lengths) - lengths), lengths)


def groups(keys: Ints) -> list[tuple[int, Ints]]:
    """Each distinct key, with the places that hold it in ascending order."""
    if not len(keys):
        return []
    narrow = np.abs(keys).max() < 2**15  # numpy sorts 16-bit numbers in linear time.
    order = np.argsort(keys.astype(np.int16) if narrow else keys, kind="stable")
    begins = np.flatnonzero(changes(keys[order]))
    return list(zip(keys[order[begins]].tolist(), np.split(order, begins[1:]), strict=True))


def traces_holding(value: Ints, trace: Ints, size: int = 0) -> Ints:
    """For each value from 0 up, how many traces hold it."""
    size = max(size, int(value.max(initial=0)) + 1)
    cells = np.sort(trace * size + value)
    return np.bincount(cells[changes(cells)] % size, minlength=size)
