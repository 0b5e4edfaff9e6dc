"""Counts of each value in each group."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mining.engines.anomaly.context.encoding import Floats, Ints

BITS = 32
SIGN = 1 << (BITS - 1)


class GroupIndex(NamedTuple):
    """Value counts laid out for searching.

    The values of `numbers[i]` lie from `bounds[i]` to `bounds[i + 1]`.
    """

    numbers: Ints  # Rising.
    bounds: Ints
    values: Floats  # Rising within a group.
    before: Ints  # The sum of the counts before each value, and after the last.

    def quantiles(self, share: float) -> Floats:
        """Return, for each group, the smallest value that this share of it does not exceed."""
        edges = self.before[self.bounds]
        rank = edges[:-1] + np.ceil(share * np.diff(edges)).astype(np.int64)
        return self.values[np.searchsorted(self.before, rank) - 1]


@dataclass(frozen=True, eq=False)
class ValueCounts:
    """How often each value occurred in each group.

    A key is a group, then SIGN plus or minus the bits of a 32-bit float. So it sorts by both.
    """

    keys: Ints
    counts: Ints

    @classmethod
    def of(cls, keys: Ints) -> "ValueCounts":
        return cls(*np.unique(keys, return_counts=True))

    @classmethod
    def sum_of(cls, parts: Sequence["ValueCounts"]) -> tuple["ValueCounts", list["ValueCounts"]]:
        """Return the sum of the parts, and for each part the sum of the others."""
        keys, place = np.unique(np.concatenate([part.keys for part in parts]), return_inverse=True)
        counts = np.bincount(place, np.concatenate([part.counts for part in parts])).astype(np.int64)
        others = []
        for part, own in zip(parts, np.split(place, np.cumsum([len(it.keys) for it in parts])), strict=False):
            rest = counts.copy()
            rest[own] -= part.counts
            kept = np.flatnonzero(rest)
            others.append(cls(keys[kept], rest[kept]))
        return cls(keys, counts), others

    @cached_property
    def groups(self) -> GroupIndex:
        group, signed = self.keys >> BITS, (self.keys & (2 * SIGN - 1)) - SIGN
        begins = np.flatnonzero(np.diff(group, prepend=group[:1] - 1))
        values = np.copysign(np.abs(signed).astype(np.int32).view(np.float32), signed, dtype=np.float64)
        return GroupIndex(
            group[begins], np.append(begins, len(group)), values, np.append(0, np.cumsum(self.counts))
        )

    def group(self, number: int) -> "Distribution":
        numbers, bounds, values, before = self.groups
        place = numbers.searchsorted(number)
        begin, end = bounds[place : place + 2] if number in numbers[place : place + 1] else (0, 0)
        return Distribution(values[begin:end], before[begin : end + 1] - before[begin])


class Distribution(NamedTuple):
    """The values of one group, with their cumulative counts."""

    values: Floats
    before: Ints

    @property
    def total(self) -> int:
        return int(self.before[-1])

    def at_most(self, value: float) -> int:
        return int(self.before[self.values.searchsorted(value, "right")])

    def exactly(self, value: float) -> int:
        return self.at_most(value) - int(self.before[self.values.searchsorted(value)])

    def quantile(self, share: float) -> float:
        return float(self.values[self.before.searchsorted(share * self.total) - 1])
