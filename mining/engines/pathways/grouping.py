"""Grouping and counting whole numbers in linear time, where numpy would sort."""

import numpy as np
from numpy.typing import NDArray

from mining.engines.kernels import kernel

Ints = NDArray[np.int64]
Flags = NDArray[np.bool_]
# Hashes multiply without a sign. The compiler assumes that signed numbers never overflow, and where they
# do, two calls of one function may disagree.
MIXER = np.uint64(0x9E3779B97F4A7C15)


def changes(*columns: NDArray[np.generic]) -> Flags:
    """Return True at the first row, and where any column differs from the row before."""
    changed = np.zeros(len(columns[0]), bool)
    changed[:1] = True
    for column in columns:
        changed[1:] |= column[1:] != column[:-1]
    return changed


def offsets_of(group: Ints, count: int) -> Ints:
    """Return where each of `count` groups begins when they are put in order, and where the last ends."""
    return np.append(0, np.cumsum(np.bincount(group, minlength=count)))


def value_counts(values: NDArray[np.integer]) -> tuple[Ints, Ints]:
    """Return the distinct values in ascending order, and how often each comes."""
    values = np.ascontiguousarray(values, np.int64)
    distinct, counts, _ = _tabulated(values, False)
    return (distinct, counts) if len(distinct) else np.unique(values, return_counts=True)


def ranks(values: NDArray[np.integer]) -> tuple[Ints, Ints]:
    """Return the distinct values in ascending order, and each value's place among them."""
    values = np.ascontiguousarray(values, np.int64)
    distinct, _, places = _tabulated(values, True)
    return (distinct, places) if len(distinct) else np.unique(values, return_inverse=True)


class RowGroups:
    """Rows gathered by key, in their own order. Those with a key below zero are left out."""

    def __init__(self, keys: Ints) -> None:
        self._keys = np.ascontiguousarray(keys)
        self._offsets = _offsets(self._keys, np.zeros(keys.max(initial=-1) + 2, np.int64))
        self.keys: list[int] = (self._offsets[1:] > self._offsets[:-1]).nonzero()[0].tolist()

    def gathered(self, column: Ints) -> Ints:
        gathered = np.empty(self._offsets[-1], np.int64)
        _gather(self._keys, np.ascontiguousarray(column), self._offsets.copy(), gathered)
        return gathered

    def split(self, column: Ints) -> dict[int, Ints]:
        gathered, offsets = self.gathered(column), self._offsets.tolist()
        return {key: gathered[offsets[key] : offsets[key + 1]] for key in self.keys}


def groups(keys: Ints) -> list[tuple[int, Ints]]:
    """Return each distinct key, with the places that hold it in ascending order."""
    distinct, places = ranks(keys)
    return list(zip(distinct.tolist(), RowGroups(places).split(np.arange(len(keys))).values(), strict=True))


def traces_holding(value: Ints, trace: Ints, size: int = 0) -> Ints:
    """Return, for each value from 0 up, how many traces hold it."""
    if (trace[1:] < trace[:-1]).any():
        value, trace = map(RowGroups(trace).gathered, (value, trace))
    holding = np.zeros(max(size, int(value.max(initial=0)) + 1), np.int64)
    _count_holders(value, trace, np.full(len(holding), -1), holding)
    return holding


def distinct_sequences(values: Ints, offsets: Ints) -> tuple[Ints, Ints]:
    """Return the kind of each sequence, numbered as they first come, and the first of each kind."""
    count = len(offsets) - 1
    kind, firsts = np.empty((2, count), np.int64)
    table = np.zeros(2 << count.bit_length(), np.int64)
    return kind, firsts[: _number_sequences(values, np.array(offsets), table, kind, firsts)]


def running_maximum(values: Ints, group: Ints) -> Ints:
    """Return the running maximum, which starts anew in each group."""
    return _raise_to_earlier(values.copy(), changes(group))


@kernel
def _tabulated(values: Ints, with_places: bool) -> tuple[Ints, Ints, Ints]:
    """Return the distinct values, their counts and each value's place; none if too spread for a table."""
    lowest = highest = values[0] if len(values) else 0
    for row in range(len(values)):
        lowest, highest = min(lowest, values[row]), max(highest, values[row])
    if float(highest) - float(lowest) > 4 * len(values) + 4096:
        nothing = np.empty(0, np.int64)
        return nothing, nothing, nothing
    table, kinds = np.zeros(highest - lowest + 1, np.int64), 0
    for value in values:
        table[value - lowest] += 1
    room = min(len(table), len(values))
    distinct, counts = np.empty(room, np.int64), np.empty(room, np.int64)
    for cell in range(len(table)):
        if table[cell]:
            distinct[kinds], counts[kinds], table[cell] = lowest + cell, table[cell], kinds
            kinds += 1
    places = np.empty(len(values) if with_places else 0, np.int64)
    for row in range(len(places)):
        places[row] = table[values[row] - lowest]
    return distinct[:kinds], counts[:kinds], places


@kernel
def _offsets(keys: Ints, offsets: Ints) -> Ints:
    for key in keys:
        if key >= 0:
            offsets[key + 1] += 1
    for key in range(1, len(offsets)):
        offsets[key] += offsets[key - 1]
    return offsets


@kernel
def _gather(keys: Ints, column: Ints, free: Ints, gathered: Ints) -> None:
    for row, key in enumerate(keys):
        if key >= 0:
            gathered[free[key]] = column[row]
            free[key] += 1


@kernel
def _count_holders(value: Ints, trace: Ints, last_holder: Ints, holding: Ints) -> None:
    for row, each in enumerate(value):
        holding[each] += last_holder[each] != trace[row]
        last_holder[each] = trace[row]


@kernel
def _number_sequences(values: Ints, offsets: Ints, table: Ints, kind: Ints, firsts: Ints) -> int:
    """Number the distinct sequences. `table` holds kinds, plus one, by open addressing."""
    kinds = 0
    for sequence in range(len(kind)):
        begin, length = offsets[sequence], offsets[sequence + 1] - offsets[sequence]
        mixed = np.uint64(length)
        for place in range(begin, begin + length):
            mixed = (mixed ^ np.uint64(values[place])) * MIXER
            mixed ^= mixed >> np.uint64(29)
        slot = int(np.int64(mixed >> np.uint64(1)) & (len(table) - 1))
        while True:
            slot = (slot + 1) & (len(table) - 1)
            if not table[slot]:
                firsts[kinds], table[slot] = sequence, kinds + 1
                kinds += 1
                break
            other, alike = firsts[table[slot] - 1], 0
            if offsets[other + 1] - offsets[other] == length:
                while alike < length and values[begin + alike] == values[offsets[other] + alike]:
                    alike += 1
                if alike == length:
                    break
        kind[sequence] = table[slot] - 1
    return kinds


@kernel
def _raise_to_earlier(values: Ints, begins: Flags) -> Ints:
    for row in range(1, len(values)):
        if not begins[row] and values[row - 1] > values[row]:
            values[row] = values[row - 1]
    return values
