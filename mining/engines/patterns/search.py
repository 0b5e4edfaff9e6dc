"""Compiled pattern growth: every pattern that enough patients have on either side, with its counts.

A pattern is held as its entries: the events at which a match can end. With no limit on time, the earliest
in each sequence is enough. Under a gap or a span all are kept, each with the latest time at which its match
can start. That start never falls as the end moves on, so an event need only follow the last entry before it.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mining.engines.kernels import kernel
from mining.engines.patterns.sequences import NO_ITEM, Patterns, Sequences, ranges
from mining.engines.progress import Progress

MOST_PATTERNS = 2_000_000
MOST_MEMBERS = 40_000_000
NO_LIMIT = 1 << 40
_BATCH_ENTRIES = 1 << 20
_BATCH_PATTERNS = 1 << 16
_BATCH_STEPS = 100_000_000  # A fraction of a second, after which Python looks at the clock.

Shape = Callable[[NDArray[np.int32]], NDArray[np.bool_]]


class Bounds(NamedTuple):
    floor: int
    length: int
    gap: int | None = None
    span: int | None = None


@dataclass(frozen=True, eq=False)
class Found:
    patterns: Patterns
    length: int  # Every pattern up to this length was looked at.
    frequent: int  # Those of any shape that reach the floor on the case side.


class _TooMany(Exception):
    pass


def search(
    sequences: Sequences,
    usable: NDArray[np.bool_],
    bounds: Bounds,
    has_shape: Shape,
    *,
    with_members: bool,
    seconds: float,
    progress: Progress,
) -> Found:
    """Past the limits of size or time, the result is whole for shorter patterns, and says how long."""
    events = _events(sequences, usable, bounds.floor)

    def attempt(length: int, deadline: float) -> Found:
        return _Growth(events, len(usable), bounds, length, has_shape, with_members, deadline, progress).run()

    try:
        return attempt(bounds.length, time.monotonic() + seconds / 2)
    except _TooMany:
        pass
    deadline = time.monotonic() + seconds / 2
    found = attempt(1, np.inf)
    try:
        for length in range(2, bounds.length):
            found = attempt(length, deadline)
    except _TooMany:
        pass
    return found


def _events(sequences: Sequences, usable: NDArray[np.bool_], floor: int) -> NDArray[np.int32]:
    common = usable & (np.bincount(sequences.item, minlength=len(usable)) >= floor)
    kept = common[sequences.item]
    return _linked(sequences.sequence[kept], sequences.time[kept], sequences.item[kept], len(usable))


class _Growth:
    def __init__(
        self,
        events: NDArray[np.int32],
        item_count: int,
        bounds: Bounds,
        length: int,
        has_shape: Shape,
        with_members: bool,
        deadline: float,
        progress: Progress,
    ) -> None:
        self.events, self.item_count, self.bounds, self.length = events, item_count, bounds, length
        self.has_shape, self.with_members = has_shape, with_members
        self.deadline, self.progress = deadline, progress
        self.batches: list[Patterns] = []
        self.seen = self.frequent = self.member_count = 0

    def run(self) -> Found:
        starts = np.flatnonzero(np.diff(self.events[_SEQUENCE], prepend=-1))
        entries = np.stack([starts, starts], axis=1).astype(np.int32)
        empty = np.full((1, self.bounds.length), NO_ITEM, np.int32)
        self._grow(empty, 0, entries, np.array([0, len(starts)]), 0, 1)
        items, counts = (
            np.concatenate([getattr(b, name) for b in self.batches]) for name in ("items", "counts")
        )
        lists = [batch.members for batch in self.batches if batch.members is not None]
        return Found(
            Patterns(items, counts, np.concatenate(lists) if lists else None), self.length, self.frequent
        )

    def _grow(
        self,
        parents: NDArray[np.int32],
        depth: int,
        entries: NDArray[np.int32],
        offsets: NDArray[np.int64],
        begin: float,
        end: float,
    ) -> None:
        floor, _, gap, span = self.bounds
        goes_on = depth + 1 < self.length
        done = 0
        while done < len(parents):
            share = begin + (end - begin) * done / len(parents)
            self.progress(share, "Counting patterns")
            done, children, new_entries, new_offsets = _extend(
                self.events, entries, offsets, done, self.item_count, floor,
                NO_LIMIT if gap is None else gap, NO_LIMIT if span is None else span,
                depth == 0, goes_on or self.with_members,
            )  # fmt: skip
            items = parents[children[:, 0]]
            items[:, depth] = children[:, 1]
            self._keep(items, children[:, 2:], new_entries, new_offsets)
            if self.length > 1 and (
                self.seen > MOST_PATTERNS
                or self.member_count > MOST_MEMBERS
                or time.monotonic() > self.deadline
            ):
                raise _TooMany
            if goes_on:
                until = begin + (end - begin) * done / len(parents)
                self._grow(items, depth + 1, new_entries, new_offsets, share, until)

    def _keep(
        self,
        items: NDArray[np.int32],
        counts: NDArray[np.int32],
        entries: NDArray[np.int32],
        offsets: NDArray[np.int64],
    ) -> None:
        self.seen += len(items)
        self.frequent += int((counts[:, 0] >= self.bounds.floor).sum())
        rows = np.flatnonzero(self.has_shape(items))
        members = None
        if self.with_members:
            sizes = np.diff(offsets)[rows]
            sequence = self.events[_SEQUENCE][entries[ranges(offsets[rows], sizes), 0]]
            is_new = np.diff(sequence, prepend=np.int32(-1)) != 0
            is_new[np.cumsum(sizes) - sizes] = True
            members = sequence[is_new]
            self.member_count += len(members)
        self.batches.append(Patterns(items[rows], counts[rows], members))


# The rows of the table of events. The last three are indices of other events.
_SEQUENCE, _TIME, _ITEM, _SAME_BEFORE, _LATER, _END = range(6)


@kernel
def _linked(
    sequence: NDArray[np.int32], times: NDArray[np.int32], item: NDArray[np.int32], item_count: int
) -> NDArray[np.int32]:
    """With each event: the one before of its item, the first at a later time, and its sequence's end."""
    count = len(item)
    events = np.empty((6, count), np.int32)
    latest = np.full(item_count, -1, np.int32)
    for at in range(count):
        events[_SEQUENCE, at], events[_TIME, at], events[_ITEM, at] = sequence[at], times[at], item[at]
        events[_SAME_BEFORE, at] = latest[item[at]]
        latest[item[at]] = at
    later = end = count
    for at in range(count - 1, -1, -1):
        if at + 1 < count and sequence[at + 1] != sequence[at]:
            later = end = at + 1
        elif at + 1 < count and times[at + 1] != times[at]:
            later = at + 1
        events[_LATER, at], events[_END, at] = later, end
    return events


@kernel
def _extend(
    events: NDArray[np.int32],
    entries: NDArray[np.int32],
    offsets: NDArray[np.int64],
    parent: int,
    item_count: int,
    floor: int,
    gap: int,
    span: int,
    is_root: bool,
    with_entries: bool,
) -> tuple[int, NDArray[np.int32], NDArray[np.int32], NDArray[np.int64]]:
    """Extend parents, from `parent` on, until a batch is full.

    Gives the next parent; a row (parent, item, case, control, both) a child; and the children's entries,
    each (event, start time), with their offsets.
    """
    sequence, times, item = events[_SEQUENCE], events[_TIME], events[_ITEM]
    same_before, later, end = events[_SAME_BEFORE], events[_LATER], events[_END]
    is_timed = gap != NO_LIMIT or span != NO_LIMIT
    children = np.empty((_BATCH_PATTERNS + item_count, 5), np.int32)
    new_offsets = np.zeros(len(children) + 1, np.int64)
    new_entries = np.empty((_BATCH_ENTRIES + len(item) if with_entries else 0, 2), np.int32)
    hits = np.empty((len(item) + 1, 2), np.int32)
    tally = np.zeros((item_count, 5), np.int32)  # Case, control, both, entries, and last sequence + 2.
    touched = np.empty(item_count, np.int32)
    place = np.empty(item_count, np.int64)
    made = steps = 0
    while parent < len(offsets) - 1:
        hit_count = touched_count = 0
        for entry in range(offsets[parent], offsets[parent + 1]):
            last, start = entries[entry, 0], entries[entry, 1]
            first, stop = (last if is_root else later[last]), end[last]
            steps += stop - first + 1
            if not is_timed:
                for at in range(np.uint32(first), np.uint32(stop)):
                    hits[np.uint32(hit_count), 0] = at
                    hit_count += same_before[at] < first
                continue
            if entry + 1 < offsets[parent + 1] and entries[entry + 1, 0] < stop:
                stop = later[entries[entry + 1, 0]]
            latest = NO_LIMIT if is_root else min(times[last] + gap, start + span)
            for at in range(first, stop):
                if times[at] > latest:
                    break
                hits[hit_count, 0], hits[hit_count, 1] = at, times[at] if is_root else start
                hit_count += 1
        for hit in range(hit_count):
            event = np.uint32(hits[hit, 0])
            which, mark = np.uint32(item[event]), sequence[event] + 2
            if tally[which, 3] == 0:
                touched[touched_count] = which
                touched_count += 1
            tally[which, 3] += 1
            tally[which, mark & 1] += tally[which, 4] != mark
            tally[which, 2] += mark & 1 & (tally[which, 4] == mark - 1)
            tally[which, 4] = mark
        made_before = made
        for which in touched[:touched_count]:
            place[which] = -1
            if tally[which, 0] + tally[which, 1] - tally[which, 2] >= floor:
                children[made, 0], children[made, 1] = parent, which
                for column in range(3):
                    children[made, 2 + column] = tally[which, column]
                place[which] = new_offsets[made]
                new_offsets[made + 1] = new_offsets[made] + (tally[which, 3] if with_entries else 0)
                made += 1
            for column in range(5):
                tally[which, column] = 0
        if with_entries and made > made_before:
            for hit in range(hit_count):
                which = np.uint32(item[np.uint32(hits[hit, 0])])
                if place[which] >= 0:
                    new_entries[place[which], 0], new_entries[place[which], 1] = hits[hit, 0], hits[hit, 1]
                    place[which] += 1
        parent += 1
        if made >= _BATCH_PATTERNS or new_offsets[made] >= _BATCH_ENTRIES or steps >= _BATCH_STEPS:
            break
    return parent, children[:made], new_entries[: new_offsets[made]], new_offsets[: made + 1]
