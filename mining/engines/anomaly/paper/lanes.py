"""The time-aware similarity of one trace to many, with a trace in each vector lane.

The kernel maximises a gain: 0 for an insertion or deletion, 1 for a substitution, and 1 + min(a/b, b/a)
for a match at times a and b. Then similarity = (gain − shorter length) / longer length.

Each step's gain is rounded once to a whole number of 1/UNIT, and all else is integer arithmetic. So sums
do not depend on their order or on the CPU, and equal similarities come out equal. The table holds
differences between adjacent cells, at most 2 × UNIT, so that no length of trace overflows 32 bits.
"""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from mining.engines.anomaly.paper.traces import Traces
from mining.engines.kernels import kernel

LANES = 16
COLUMNS = 4  # Events of each lane's trace taken in one pass: independent work that hides latency.

# Divisible by 1 to 16, so ratios of small whole times are exact. Small enough that float32's four
# roundings on the way to a ratio stay under half a unit, so equal times give exactly 1.
UNIT = 1_441_440

_PADDING = -1
_START = 1e-9  # Stands for time 0: its ratio to itself is 1, and to any later time rounds to 0.
_ROUNDER = np.float32(2**23)  # Adding it rounds a float32 to a whole number, held in the low bits.

# An event is three 32-bit words: its activity, its time, and UNIT / time.
_WORDS = 3


class Batches(NamedTuple):
    """Traces side by side, LANES at a time, padded to the longest of each batch."""

    events: NDArray[np.int32]  # [position, word, lane]
    offsets: NDArray[np.int64]
    lengths: NDArray[np.float64]  # [batch, lane]


def packed_events(traces: Traces) -> NDArray[np.int32]:
    time = np.maximum(traces.time, _START)
    floats = [values.astype(np.float32).view(np.int32) for values in (time, UNIT / time)]
    return np.stack([traces.activity, *floats], axis=1)


def batches_of(traces: Traces) -> Batches:
    lengths = np.pad(traces.lengths, (0, -len(traces) % LANES)).reshape(-1, LANES)
    longest = lengths.max(axis=1)
    offsets = np.concatenate([[0], np.cumsum(longest + -longest % COLUMNS)])
    events = np.zeros((offsets[-1], _WORDS, LANES), np.int32)
    events[:, 0] = _PADDING
    trace = np.repeat(np.arange(len(traces)), traces.lengths)
    position = offsets[trace // LANES] + np.arange(len(trace)) - traces.offsets[trace]
    events[position, :, trace % LANES] = packed_events(traces)
    return Batches(events, offsets, lengths.astype(np.float64))


@kernel
def fill_rows(
    out: NDArray[np.float64],
    rows: NDArray[np.int64],
    events: NDArray[np.int32],
    offsets: NDArray[np.int64],
    batches: Batches,
    columns: int,
) -> None:
    """Compare the traces `rows` with the first `columns` batched ones, rounded up to a whole batch."""
    longest = 0
    for row in rows:
        longest = max(longest, offsets[row + 1] - offsets[row])
    space = np.empty((longest + 1) * LANES, np.int32)
    table = (np.int64(space.ctypes.data) + 63) & -64  # A vector that straddles cache lines is slow.
    for batch in range((columns + LANES - 1) // LANES):
        first, last = batches.offsets[batch], batches.offsets[batch + 1]
        for index in range(len(rows)):
            begin, end = offsets[rows[index]], offsets[rows[index] + 1]
            _compare(  # type: ignore[call-arg]  # Numba supplies the first argument.
                np.int64(events.ctypes.data) + begin * events.strides[0],
                end - begin,
                np.int64(batches.events.ctypes.data) + first * batches.events.strides[0],
                last - first,
                np.int64(batches.lengths.ctypes.data) + batch * batches.lengths.strides[0],
                table,
                np.int64(out.ctypes.data) + index * out.strides[0] + batch * LANES * out.itemsize,
            )
    space[0] = 0  # Numba frees an array after its last use, and an address does not count as one.


_INT, _LONG = ir.IntType(32), ir.IntType(64)
_INTS, _FLOATS, _DOUBLES = (ir.VectorType(kind, LANES) for kind in (_INT, ir.FloatType(), ir.DoubleType()))


@intrinsic
def _compare(
    typing: Any, trace: Any, length: Any, batch: Any, width: Any, lengths: Any, table: Any, out: Any
) -> Any:
    """One trace against one batch; all but `length` and `width` are addresses.

    Numba does not vectorise this from loops. The vectors are LLVM's own, which it fits to any CPU.
    """

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> None:
        trace, length, batch, width, lengths, table, out = arguments
        code = _Vectors(builder)
        gain = code.total_gain(trace, length, batch, width, table)
        own, theirs = code.spread(builder.sitofp(length, ir.DoubleType())), code.load(lengths, _DOUBLES)
        unit = _all(_DOUBLES, UNIT)
        alike = builder.fsub(gain, builder.fmul(code.least(own, theirs), unit))
        longer = code.most(code.most(own, theirs), _all(_DOUBLES, 1))
        code.store(builder.fdiv(alike, builder.fmul(longer, unit)), out)

    return types.void(*[types.int64] * 7), generate


def _all(kind: ir.VectorType, value: float) -> ir.Constant:
    return ir.Constant(kind, [value] * LANES)


class _Vectors:
    """Writes the kernel's instructions."""

    def __init__(self, builder: ir.IRBuilder) -> None:
        self.builder = builder

    def total_gain(
        self, trace: ir.Value, length: ir.Value, batch: ir.Value, width: ir.Value, table: ir.Value
    ) -> ir.Value:
        """The table's last cell, as the sum of the differences along its last row."""
        builder, zero = self.builder, _all(_INTS, 0)
        total = cgutils.alloca_once_value(builder, _all(_DOUBLES, 0))
        with cgutils.for_range(builder, length) as row:
            self.store(zero, table, row.index)
        with cgutils.for_range_slice(builder, _LONG(0), width, _LONG(COLUMNS)) as (first, _):
            columns = [self.event(batch, builder.add(first, _LONG(step)), _INTS) for step in range(COLUMNS)]
            acrosses = [cgutils.alloca_once_value(builder, zero) for _ in columns]
            with cgutils.for_range(builder, length) as row:
                event = [self.spread(word) for word in self.event(trace, row.index, _INT)]
                down = self.load(table, _INTS, row.index)
                for column, slot in zip(columns, acrosses, strict=True):
                    # The cells to the left and above exceed the diagonal one by `down` and `across`.
                    across = builder.load(slot)
                    best = self.most(self.most(self.step_gain(event, column), down), across)
                    builder.store(builder.sub(best, down), slot)
                    down = builder.sub(best, across)
                self.store(down, table, row.index)
            gained = zero
            for column, slot in zip(columns, acrosses, strict=True):
                real = builder.icmp_signed("!=", column[0], _all(_INTS, _PADDING))
                gained = builder.add(gained, builder.select(real, builder.load(slot), zero))
            builder.store(builder.fadd(builder.load(total), builder.sitofp(gained, _DOUBLES)), total)
        return builder.load(total)

    def step_gain(self, ours: list[ir.Value], theirs: list[ir.Value]) -> ir.Value:
        builder = self.builder
        a, per_a, b, per_b = (builder.bitcast(word, _FLOATS) for word in (*ours[1:], *theirs[1:]))
        ratio = self.least(builder.fmul(a, per_b), builder.fmul(b, per_a))
        bonus = builder.select(builder.icmp_signed("==", ours[0], theirs[0]), ratio, _all(_FLOATS, 0))
        rounded = builder.bitcast(builder.fadd(bonus, _all(_FLOATS, float(_ROUNDER))), _INTS)
        return builder.add(rounded, _all(_INTS, UNIT - int(_ROUNDER.view(np.int32))))

    def event(self, address: ir.Value, position: ir.Value, kind: ir.Type) -> list[ir.Value]:
        first = self.builder.mul(position, _LONG(_WORDS))
        return [self.load(address, kind, self.builder.add(first, _LONG(word))) for word in range(_WORDS)]

    def least(self, a: ir.Value, b: ir.Value) -> ir.Value:
        return self.builder.select(self.less(a, b), a, b)

    def most(self, a: ir.Value, b: ir.Value) -> ir.Value:
        return self.builder.select(self.less(b, a), a, b)

    def less(self, a: ir.Value, b: ir.Value) -> ir.Value:
        compare = self.builder.icmp_signed if a.type == _INTS else self.builder.fcmp_ordered
        return compare("<", a, b)

    def spread(self, value: ir.Value) -> ir.Value:
        empty = ir.Constant(ir.VectorType(value.type, LANES), ir.Undefined)
        first = self.builder.insert_element(empty, value, _INT(0))
        return self.builder.shuffle_vector(first, empty, _all(_INTS, 0))

    def load(self, address: ir.Value, kind: ir.Type, index: ir.Value | None = None) -> ir.Value:
        return self.builder.load(self.pointer(address, kind, index), align=4)

    def store(self, value: ir.Value, address: ir.Value, index: ir.Value | None = None) -> None:
        self.builder.store(value, self.pointer(address, value.type, index), align=4)

    def pointer(self, address: ir.Value, kind: ir.Type, index: ir.Value | None) -> ir.Value:
        start = self.builder.inttoptr(address, kind.as_pointer())
        return start if index is None else self.builder.gep(start, [index])
