"""How often each value occurred in each group, with many groups looked up at once."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mining.engines.anomaly.context.courses import Floats, Ints

_BITS = 32
_SIGN = 1 << (_BITS - 1)


@dataclass(frozen=True, eq=False)
class Tally:
    """A key is a group and then a 32-bit float, so that keys sort by group and then by value."""

    keys: Ints
    counts: Ints

    @classmethod
    def of(cls, group: Ints, value: Floats) -> "Tally":
        return cls(*np.unique(_keys(group, value), return_counts=True))

    @classmethod
    def sum_of(cls, parts: Sequence["Tally"]) -> "Tally":
        keys, place = np.unique(np.concatenate([part.keys for part in parts]), return_inverse=True)
        return cls(keys, np.bincount(place, np.concatenate([part.counts for part in parts])).astype(np.int64))

    def without(self, part: "Tally") -> "Tally":
        counts = self.counts.copy()
        counts[np.searchsorted(self.keys, part.keys)] -= part.counts
        return Tally(self.keys[counts > 0], counts[counts > 0])

    def size(self, group: Ints) -> Ints:
        return self._before((group + 1) << _BITS) - self._before(group << _BITS)

    def below(self, group: Ints, value: Floats) -> Ints:
        return self._before(_keys(group, value)) - self._before(group << _BITS)

    def at_most(self, group: Ints, value: Floats) -> Ints:
        return self._before(_keys(group, value) + 1) - self._before(group << _BITS)

    def quantile(self, group: Ints, share: float) -> Floats:
        """The least value that this share of the group does not exceed. The groups must not be empty."""
        rank = self._before(group << _BITS) + np.ceil(share * self.size(group)).clip(1)
        bits = self.keys[np.searchsorted(self._running, rank.astype(np.int64)) - 1] & ((1 << _BITS) - 1)
        magnitude = np.abs(bits - _SIGN).astype(np.int32).view(np.float32)
        return np.where(bits < _SIGN, -magnitude, magnitude).astype(np.float64)

    def variety(self, group: Ints) -> tuple[Ints, Floats]:
        """How many different values each group has, and the sum of their counts squared."""
        begin, end = (np.searchsorted(self.keys, edge << _BITS) for edge in (group, group + 1))
        squares = np.append(0, np.cumsum(self.counts**2))
        return end - begin, (squares[end] - squares[begin]).astype(np.float64)

    @cached_property
    def _running(self) -> Ints:
        return np.append(0, np.cumsum(self.counts))

    def _before(self, keys: Ints) -> Ints:
        return self._running[np.searchsorted(self.keys, keys)]


def distinct(group: Ints, value: Floats) -> tuple[Ints, Ints]:
    """A place for each different pair, in order, and for each pair its number among those."""
    _, first, same = np.unique(_keys(group, value), return_index=True, return_inverse=True)
    return first, same


def _keys(group: Ints, value: Floats) -> Ints:
    magnitude = np.abs(value).clip(max=np.finfo(np.float32).max).astype(np.float32).view(np.int32)
    return (group << _BITS) + _SIGN + np.where(value < 0, -magnitude, magnitude)
