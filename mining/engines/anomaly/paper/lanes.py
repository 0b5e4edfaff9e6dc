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
from mining.engines.anomaly.paper.vectors import INT, LONG, Vectors, every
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


class Packed(NamedTuple):
    """Traces one after another."""

    events: NDArray[np.int32]  # [event, word]
    offsets: NDArray[np.int64]


def float_times(traces: Traces, events: NDArray[np.int64] | slice = slice(None)) -> NDArray[np.float64]:
    return np.maximum(traces.time[events], _START)


def pack(traces: Traces) -> Packed:
    time = float_times(traces)
    floats = [values.astype(np.float32).view(np.int32) for values in (time, UNIT / time)]
    return Packed(np.stack([traces.activity, *floats], axis=1), traces.offsets)


@kernel
def batches_of(packed: Packed, traces: NDArray[np.int64]) -> Batches:
    count = (len(traces) + LANES - 1) // LANES
    lengths, offsets = np.zeros((count, LANES)), np.zeros(count + 1, np.int64)
    for index, trace in enumerate(traces):
        batch, length = index // LANES, packed.offsets[trace + 1] - packed.offsets[trace]
        lengths[batch, index % LANES] = length
        offsets[batch + 1] = max(offsets[batch + 1], offsets[batch] + length + -length % COLUMNS)
    events = np.zeros((offsets[-1], _WORDS, LANES), np.int32)
    for position in range(len(events)):
        for lane in range(LANES):
            events[position, 0, lane] = _PADDING
    for index, trace in enumerate(traces):
        first, begin = offsets[index // LANES], packed.offsets[trace]
        for position in range(packed.offsets[trace + 1] - begin):
            for word in range(_WORDS):
                events[first + position, word, index % LANES] = packed.events[begin + position, word]
    return Batches(events, offsets, lengths)


@kernel
def fill_rows(
    out: NDArray[np.float64],
    places: NDArray[np.int64],
    rows: NDArray[np.int64],
    packed: Packed,
    batches: Batches,
    columns: int,
) -> None:
    """Compare the traces `rows` with the first `columns` batched ones, rounded up to a whole batch.

    Trace `rows[i]` gets `out[places[i]]`.
    """
    events, offsets = packed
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
                np.int64(out.ctypes.data) + places[index] * out.strides[0] + batch * LANES * out.itemsize,
            )
    space[0] = 0  # Numba frees an array after its last use, and an address does not count as one.


_INTS, _FLOATS, _DOUBLES = (ir.VectorType(kind, LANES) for kind in (INT, ir.FloatType(), ir.DoubleType()))


@intrinsic
def _compare(
    typing: Any, trace: Any, length: Any, batch: Any, width: Any, lengths: Any, table: Any, out: Any
) -> Any:
    """One trace against one batch; all but `length` and `width` are addresses."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> None:
        trace, length, batch, width, lengths, table, out = arguments
        code = _Table(builder)
        gain = code.total_gain(trace, length, batch, width, table)
        own, theirs = (
            code.spread(builder.sitofp(length, ir.DoubleType()), LANES),
            code.load(lengths, _DOUBLES),
        )
        unit = every(_DOUBLES, UNIT)
        alike = builder.fsub(gain, builder.fmul(code.least(own, theirs), unit))
        longer = code.most(code.most(own, theirs), every(_DOUBLES, 1))
        code.store(builder.fdiv(alike, builder.fmul(longer, unit)), out)

    return types.void(*[types.int64] * 7), generate


class _Table(Vectors):
    def total_gain(
        self, trace: ir.Value, length: ir.Value, batch: ir.Value, width: ir.Value, table: ir.Value
    ) -> ir.Value:
        """The table's last cell, as the sum of the differences along its last row."""
        builder, zero = self.builder, every(_INTS, 0)
        total = cgutils.alloca_once_value(builder, every(_DOUBLES, 0))
        with cgutils.for_range(builder, length) as row:
            self.store(zero, table, row.index)
        with cgutils.for_range_slice(builder, LONG(0), width, LONG(COLUMNS)) as (first, _):
            columns = [self.event(batch, builder.add(first, LONG(step)), _INTS) for step in range(COLUMNS)]
            acrosses = [cgutils.alloca_once_value(builder, zero) for _ in columns]
            # Events often share their time with the one before, and then what a match would gain too.
            matches = [cgutils.alloca_once_value(builder, zero) for _ in columns]
            previous = cgutils.alloca_once_value(builder, INT(-(2**31)))
            with cgutils.for_range(builder, length) as row:
                activity, time, per_time = self.event(trace, row.index, INT)
                # As time rises its reciprocal falls, so this changes if either of them does.
                moment = builder.sub(time, per_time)
                with builder.if_then(builder.icmp_signed("!=", moment, builder.load(previous))):
                    builder.store(moment, previous)
                    for column, match in zip(columns, matches, strict=True):
                        builder.store(self.match_gain(time, per_time, column), match)
                down = self.load(table, _INTS, row.index)
                for column, match, slot in zip(columns, matches, acrosses, strict=True):
                    same = builder.icmp_signed("==", self.spread(activity, LANES), column[0])
                    gain = builder.select(same, builder.load(match), every(_INTS, UNIT))
                    down = self.advance(gain, down, slot)
                self.store(down, table, row.index)
            gained = zero
            for column, slot in zip(columns, acrosses, strict=True):
                real = builder.icmp_signed("!=", column[0], every(_INTS, _PADDING))
                gained = builder.add(gained, builder.select(real, builder.load(slot), zero))
            builder.store(builder.fadd(builder.load(total), builder.sitofp(gained, _DOUBLES)), total)
        return builder.load(total)

    def match_gain(self, time: ir.Value, per_time: ir.Value, theirs: list[ir.Value]) -> ir.Value:
        builder = self.builder
        ours = (self.spread(word, LANES) for word in (time, per_time))
        a, per_a, b, per_b = (builder.bitcast(word, _FLOATS) for word in (*ours, *theirs[1:]))
        ratio = self.least(builder.fmul(a, per_b), builder.fmul(b, per_a))
        rounded = builder.bitcast(builder.fadd(ratio, every(_FLOATS, float(_ROUNDER))), _INTS)
        return builder.add(rounded, every(_INTS, UNIT - int(_ROUNDER.view(np.int32))))

    def event(self, address: ir.Value, position: ir.Value, kind: ir.Type) -> list[ir.Value]:
        first = self.builder.mul(position, LONG(_WORDS))
        return [self.load(address, kind, self.builder.add(first, LONG(word))) for word in range(_WORDS)]
