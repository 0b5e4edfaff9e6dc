"""Finds every pattern that enough patients have on either side, with its counts, a batch at a time."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mining.engines.patterns.calendar import Calendar
from mining.engines.patterns.growth import NO_LIMIT, SEQUENCE, extend, linked_events
from mining.engines.patterns.sequences import NO_ITEM, PatternSet, Sequences, moment_of
from mining.engines.progress import Progress
from mining.engines.spans import spans

MAX_PATTERNS = 2_000_000
MAX_MEMBERS = 40_000_000

Shape = Callable[[NDArray[np.int32]], NDArray[np.bool_]]


class SearchBounds(NamedTuple):
    floor: int
    length: int
    gap: int | None = None
    span: int | None = None


@dataclass(frozen=True, eq=False)
class SearchResult:
    patterns: PatternSet
    length: int  # Every pattern up to this length was looked at.
    frequent: int  # Those of any shape that reach the floor on the case side.


class _LimitReached(Exception):
    pass


def search(
    sequences: Sequences,
    usable: NDArray[np.bool_],
    bounds: SearchBounds,
    has_shape: Shape,
    *,
    with_members: bool,
    seconds: float,
    progress: Progress,
    calendar: Calendar | None = None,
) -> SearchResult:
    """Find the frequent patterns. Past a limit of size or CPU time, return all up to a shorter length."""
    events = _events(sequences, usable, bounds, calendar)
    day = calendar.day_length if calendar else 0
    attempt = partial(_PatternGrowth, events, day, len(usable), bounds, has_shape, with_members, progress)
    with suppress(_LimitReached):
        return attempt(bounds.length, time.thread_time() + seconds / 2).run()
    deadline = time.thread_time() + seconds / 2
    found = attempt(1, np.inf).run()
    with suppress(_LimitReached):
        for length in range(2, bounds.length):
            found = attempt(length, deadline).run()
    return found


def _events(
    sequences: Sequences, usable: NDArray[np.bool_], bounds: SearchBounds, calendar: Calendar | None
) -> NDArray[np.int32]:
    common = usable & (np.bincount(sequences.item, minlength=len(usable)) >= bounds.floor)
    kept = common[sequences.item]
    if calendar and bounds.gap is None and bounds.span is None:
        # Only an item's first event is tried, and one with a time matches wherever a date that day does.
        day, is_date = calendar.find(sequences.sequence >> 1, sequences.time)
        own_day = np.cumsum(np.diff(moment_of(sequences.sequence, day), prepend=0) != 0)
        key = moment_of(own_day, sequences.item)
        kept[is_date] &= ~np.isin(key[is_date], key[~is_date])
    sequence, times = sequences.sequence[kept], sequences.time[kept]
    days = calendar.find(sequence >> 1, times) if calendar else None
    return linked_events(sequence, times, sequences.item[kept], len(usable), days)


@dataclass
class _PatternGrowth:
    events: NDArray[np.int32]
    day_length: int  # 0 if no time is a date.
    item_count: int
    bounds: SearchBounds
    has_shape: Shape
    with_members: bool
    progress: Progress
    length: int
    deadline: float
    batches: list[PatternSet] = field(default_factory=list)
    seen: int = 0
    frequent: int = 0
    member_count: int = 0

    def run(self) -> SearchResult:
        starts = np.flatnonzero(np.diff(self.events[SEQUENCE], prepend=-1))
        entries = np.stack([starts, starts], axis=1).astype(np.int32)
        empty = np.full((1, self.bounds.length), NO_ITEM, np.int32)
        self._grow(empty, 0, entries, np.array([0, len(starts)]), 0, 1)
        items, counts = (
            np.concatenate([getattr(b, name) for b in self.batches]) for name in ("items", "counts")
        )
        lists = [batch.members for batch in self.batches if batch.members is not None]
        return SearchResult(
            PatternSet(items, counts, np.concatenate(lists) if lists else None), self.length, self.frequent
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
            done, children, new_entries, new_offsets = extend(
                self.events, entries, offsets, done, self.item_count, floor,
                NO_LIMIT if gap is None else gap, NO_LIMIT if span is None else span, self.day_length,
                depth == 0, goes_on or self.with_members,
            )  # fmt: skip
            items = parents[children[:, 0]]
            items[:, depth] = children[:, 1]
            self._keep(items, children[:, 2:], new_entries, new_offsets)
            if self.length > 1 and (
                self.seen > MAX_PATTERNS
                or self.member_count > MAX_MEMBERS
                or time.thread_time() > self.deadline
            ):
                raise _LimitReached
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
            sequence = self.events[SEQUENCE][entries[spans(offsets[rows], sizes), 0]]
            is_new = np.diff(sequence, prepend=np.int32(-1)) != 0
            is_new[np.cumsum(sizes) - sizes] = True
            members = sequence[is_new]
            self.member_count += len(members)
        self.batches.append(PatternSet(items[rows], counts[rows], members))
