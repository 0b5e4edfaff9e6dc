"""Cases in a model's own terms: its codes for names, and times that count from each case's start."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from mining.engines.logs.event_log import NO_END, NO_VALUE, EventLog, TextColumn

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]

EVENTS_AT_ONCE = 100_000


@dataclass(frozen=True)
class Names:
    """Those of the reference log. A name that it lacks gets the code after the last."""

    activities: list[str]
    results: list[str]  # Only those that are not numbers.
    resources: list[str]

    @classmethod
    def of(cls, log: EventLog) -> "Names":
        return cls(_in_use(log.activity), _in_use(_worded_results(log)), _in_use(log.resource))


@dataclass(frozen=True, eq=False)
class Courses:
    log: EventLog
    names: Names

    def take(self, cases: Ints) -> "Courses":
        return Courses(self.log.take(cases), self.names)

    def batches(self, cases: Ints) -> Iterator[Ints]:
        """These cases in runs that keep the work's memory small."""
        batch = np.cumsum(self.log.lengths[cases]) // EVENTS_AT_ONCE
        return filter(len, np.split(cases, np.flatnonzero(np.diff(batch)) + 1))

    @cached_property
    def activity(self) -> Ints:
        return _recoded(self.log.activity, self.names.activities)

    @cached_property
    def worded_result(self) -> Ints:
        return _recoded(_worded_results(self.log), self.names.results)

    @cached_property
    def resource(self) -> Ints:
        return _recoded(self.log.resource, self.names.resources)

    @cached_property
    def wait(self) -> Ints:
        """Since the start of the event before; 0 for a case's first."""
        return np.diff(self.log.elapsed, prepend=0).clip(0)

    @cached_property
    def duration(self) -> Floats:
        return np.where(self.log.end == NO_END, np.nan, self.log.finish - self.log.start)

    @cached_property
    def occurrence(self) -> Ints:
        return occurrences(self.log.case_of_event, self.activity)

    def line_up(self, seed: int) -> tuple[Ints, Ints]:
        """The cases in an order that only their content decides, and for each case the first one equal to it.

        Cases with the same activities stand together, so that dealing them out spreads them evenly.
        """
        log = self.log
        steps = _mixed(np.arange(log.event_count) - log.offsets[log.case_of_event] + seed, self.activity)
        details = [log.elapsed, self.duration, log.result.numbers, self.worded_result, self.resource]
        variant, content = (
            np.add.reduceat(hashes, log.offsets[:-1]) for hashes in (steps, _mixed(steps, *details))
        )
        line = np.lexsort((content, variant))
        _, first, group = np.unique(content[line], return_index=True, return_inverse=True)
        equal = np.empty_like(line)
        equal[line] = line[first[group]]
        return line, equal


def occurrences(group: Ints, activity: Ints) -> Ints:
    """How many earlier events of its group have each event's activity."""
    keys = group * (activity.max(initial=0) + 1) + activity
    order = np.argsort(keys, kind="stable")
    earlier = np.empty_like(order)
    earlier[order] = np.arange(len(keys)) - run_starts(np.diff(keys[order], prepend=-1) != 0)
    return earlier


def run_starts(begins: Mask) -> Ints:
    """For each place, the latest place up to it where a run begins."""
    return np.maximum.accumulate(np.arange(len(begins)) * begins)


def _worded_results(log: EventLog) -> TextColumn:
    return TextColumn(np.where(np.isnan(log.result.numbers), log.result.codes, NO_VALUE), log.result.names)


def _in_use(column: TextColumn) -> list[str]:
    return [column.names[code] for code in np.flatnonzero(np.bincount(column.codes + 1)[1:]).tolist()]


def _recoded(column: TextColumn, names: Sequence[str]) -> Ints:
    code_of = {name: code for code, name in enumerate(names)}
    used, place = np.unique(column.codes, return_inverse=True)
    codes = [NO_VALUE if code < 0 else code_of.get(column.names[code], len(names)) for code in used.tolist()]
    return np.array(codes, np.int64)[place]


def _mixed(*columns: NDArray[np.generic]) -> NDArray[np.uint64]:
    """A hash a row, of columns of 64-bit values."""
    hashes = np.zeros(len(columns[0]), np.uint64)
    for column in columns:
        hashes += column.view(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
        for _ in range(2):
            hashes ^= hashes >> np.uint64(31)
            hashes *= np.uint64(0xBF58476D1CE4E5B9)
    return hashes
