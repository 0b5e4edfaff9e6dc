"""The sequences that are mined, and the patterns found in them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mining.engines.spans import spans

NO_ITEM = -1
CASE, CONTROL = 0, 1
Integers = NDArray[np.integer[Any]]


class Item(NamedTuple):
    text: str  # As a pattern prints it.
    term: str  # As ASP knows it.
    label: str  # As a page names it, before its generic status.
    codes: frozenset[str] = frozenset()  # The terms by which a study can require or forbid it.
    group: str | None = None
    generic: bool | None = None


@dataclass(frozen=True, eq=False)
class Sequences:
    """The patients' sequences. Patient `p` has `2p` on the case side and `2p + 1` on the control side.

    Either may be empty. Events are distinct, and ordered by sequence, time and item.
    """

    patient_count: int
    items: Sequence[Item]
    sequence: NDArray[np.int32]
    time: NDArray[np.int32]
    item: NDArray[np.int32]

    @classmethod
    def of(
        cls, patient_count: int, items: Sequence[Item], sequence: Integers, time: Integers, item: Integers
    ) -> "Sequences":
        """Build sequences from events in any order. Items are renumbered, so unused ones leave no trace."""
        in_use = np.flatnonzero(np.bincount(item, minlength=len(items))).tolist()
        in_use.sort(key=lambda number: items[number][:2])
        renumbered = np.zeros(len(items), np.int32)
        renumbered[in_use] = np.arange(len(in_use))
        # Most inputs are nearly in order, which a stable sort of one key is quick to see.
        order = np.argsort(moment_of(sequence, time), kind="stable")
        sequence, time = (column.astype(np.int32)[order] for column in (sequence, time))
        item = renumbered[item][order]
        del order
        is_later = np.ones(len(item), np.bool_)
        is_later[1:] = (sequence[1:] != sequence[:-1]) | (time[1:] != time[:-1])
        # This sorts the items within each moment, so every row keeps its sequence and time.
        key = np.cumsum(is_later) << 32
        key += item
        key.sort(kind="stable")
        item = key.astype(np.int32)
        is_new = is_later | (item != np.roll(item, 1))
        columns = sequence[is_new], time[is_new], item[is_new]
        return cls(patient_count, [items[number] for number in in_use], *columns)

    @cached_property
    def by_item(self) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """The events' moments, one item after another, and where each item's begin."""
        # Numpy sorts 16-bit numbers by their digits, which is several times faster.
        order = np.argsort(self.item.astype(np.min_scalar_type(len(self.items))), kind="stable")
        moments = moment_of(self.sequence, self.time)[order] + (1 << 31)
        return moments, np.append(0, np.cumsum(np.bincount(self.item, minlength=len(self.items))))


@dataclass(frozen=True, eq=False)
class PatternSet:
    """Patterns, a row each. Pattern `i` is in the sequences `members[offsets[i]:offsets[i + 1]]`."""

    items: NDArray[np.int32]  # Padded with NO_ITEM.
    counts: NDArray[np.int32]  # Patients who have it on the case side, on the control side, and on both.
    members: NDArray[np.int32] | None = None

    @classmethod
    def of_members(cls, items: NDArray[np.int32], row: Integers, member: Integers) -> "PatternSet":
        """Build a set from distinct pairs of a pattern's row and a sequence that has it, in any order."""
        pairs = np.sort(row.astype(np.int64) << 32 | member)
        row, on_control_side = pairs >> 32, pairs & 1 == CONTROL
        kinds = ~on_control_side, on_control_side, np.diff(pairs >> 1, prepend=-1) == 0
        counts = np.stack([np.bincount(row[kind], minlength=len(items)) for kind in kinds], axis=1)
        return cls(items, counts.astype(np.int32), (pairs & 0xFFFFFFFF).astype(np.int32))

    def __len__(self) -> int:
        return len(self.items)

    @property
    def case(self) -> NDArray[np.int64]:
        return self.counts[:, 0].astype(np.int64)

    @property
    def control(self) -> NDArray[np.int64]:
        return self.counts[:, 1].astype(np.int64)

    @property
    def both(self) -> NDArray[np.int64]:
        return self.counts[:, 2].astype(np.int64)

    @property
    def lengths(self) -> NDArray[np.int64]:
        return (self.items != NO_ITEM).sum(axis=1)

    @property
    def offsets(self) -> NDArray[np.int64]:
        return np.concatenate([[0], np.cumsum(self.case + self.control)])

    def rows(self) -> list[tuple[int, ...]]:
        return [
            tuple(row[:length])
            for row, length in zip(self.items.tolist(), self.lengths.tolist(), strict=True)
        ]

    def take(self, rows: Integers) -> "PatternSet":
        members = None
        if self.members is not None:
            members = self.members[spans(self.offsets[rows], (self.case + self.control)[rows])]
        return PatternSet(self.items[rows], self.counts[rows], members)

    def rows_of(self, others: "PatternSet") -> NDArray[np.int64]:
        """Return where each of the others is among these, which are in item order; -1 if it is not."""
        own, wanted = (
            np.ascontiguousarray(table + 1, ">u4").view(f"V{4 * table.shape[1]}").ravel()
            for table in (self.items, others.items)
        )
        rows = np.searchsorted(own, wanted)
        return np.where(np.searchsorted(own, wanted, "right") > rows, rows, -1)

    def in_item_order(self) -> "PatternSet":
        return self.take(np.lexsort(self.items.T[::-1]))


def moment_of(sequence: Integers, time: Integers) -> NDArray[np.int64]:
    """Return one number that sorts by sequence and then by time."""
    return (sequence.astype(np.int64) << 32) + time


def sequence_of(moment: NDArray[np.int64]) -> NDArray[np.int64]:
    return (moment + (1 << 31)) >> 32


def time_of(moment: NDArray[np.int64]) -> NDArray[np.int64]:
    return moment - (sequence_of(moment) << 32)
