"""The time-aware similarity of one trace to many, with a trace in each vector lane.

The kernel maximises a gain: 0 for an insertion or deletion, 1 for a substitution, and 1 + min(a/b, b/a)
for a match at times a and b. Then similarity = (gain − shorter length) / longer length.

Each step's gain is rounded once to a whole number of 1/UNIT, and all else is integer arithmetic. So sums
do not depend on their order or on the CPU, and equal similarities come out equal. The table holds
differences between adjacent cells, at most 2 × UNIT, so that no length of trace overflows 32 bits.
"""

from typing import NamedTuple

import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numpy.typing import NDArray

from mining.engines.anomaly.paper.traces import DistinctTraces
from mining.engines.anomaly.simd import (
    CACHE_LINE,
    INT,
    LONG,
    ArrayArgument,
    VectorBuilder,
    constant,
    vector_function,
)
from mining.engines.kernels import inlined, kernel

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


class TraceBatches(NamedTuple):
    """Traces side by side, LANES at a time, padded to the longest of each batch."""

    events: NDArray[np.int32]  # [position, word, lane]
    offsets: NDArray[np.int64]
    lengths: NDArray[np.float64]  # [batch, lane]


class PackedTraces(NamedTuple):
    """Traces one after another."""

    events: NDArray[np.int32]  # [event, word]
    offsets: NDArray[np.int64]


def float_times(
    traces: DistinctTraces, events: NDArray[np.int64] | slice = slice(None)
) -> NDArray[np.float64]:
    return np.maximum(traces.time[events], _START)


def pack(traces: DistinctTraces) -> PackedTraces:
    time = float_times(traces)
    floats = [values.astype(np.float32).view(np.int32) for values in (time, UNIT / time)]
    return PackedTraces(np.stack([traces.activity, *floats], axis=1), traces.offsets)


@kernel
def batches_of(packed: PackedTraces, traces: NDArray[np.int64]) -> TraceBatches:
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
    return TraceBatches(events, offsets, lengths)


@kernel
def fill_rows(
    out: NDArray[np.float64],
    places: NDArray[np.int64],
    rows: NDArray[np.int64],
    packed: PackedTraces,
    batches: TraceBatches,
    columns: int,
) -> None:
    """Compare the traces `rows` with the first `columns` batched ones, rounded up to a whole batch.

    Trace `rows[i]` gets `out[places[i]]`.
    """
    longest = 0
    for row in rows:
        longest = max(longest, packed.offsets[row + 1] - packed.offsets[row])
    memory = np.empty(longest * LANES + CACHE_LINE, np.int32)
    table = memory[-np.int64(memory.ctypes.data) % CACHE_LINE // memory.itemsize :]  # As `aligned_empty`.
    _fill_rows(out, places, rows, packed, batches, columns, table)


@inlined
def _fill_rows(
    out: NDArray[np.float64],
    places: NDArray[np.int64],
    rows: NDArray[np.int64],
    packed: PackedTraces,
    batches: TraceBatches,
    columns: int,
    table: NDArray[np.int32],
) -> None:
    for batch in range((columns + LANES - 1) // LANES):
        theirs = batches.events[batches.offsets[batch] : batches.offsets[batch + 1]]
        for index, row in enumerate(rows):
            ours = packed.events[packed.offsets[row] : packed.offsets[row + 1]]
            _compare(ours, theirs, batches.lengths[batch], table, out[places[index]][batch * LANES :])


_INTS, _FLOATS, _DOUBLES = (ir.VectorType(kind, LANES) for kind in (INT, ir.FloatType(), ir.DoubleType()))


@vector_function()
def _compare(
    code: VectorBuilder,
    trace: ArrayArgument,
    batch: ArrayArgument,
    lengths: ArrayArgument,
    table: ArrayArgument,
    out: ArrayArgument,
) -> None:
    """Write the similarities of one trace to one batch."""
    builder, unit = code.builder, constant(_DOUBLES, UNIT)
    gain = _total_gain(code, trace, batch, table)
    ours = code.broadcast(builder.sitofp(trace.shape[0], ir.DoubleType()), LANES)
    theirs = code.load(lengths, _DOUBLES)
    alike = builder.fsub(gain, builder.fmul(code.minimum(ours, theirs), unit))
    longer = code.maximum(code.maximum(ours, theirs), constant(_DOUBLES, 1))
    code.store(builder.fdiv(alike, builder.fmul(longer, unit)), out)


def _total_gain(
    code: VectorBuilder, trace: ArrayArgument, batch: ArrayArgument, table: ArrayArgument
) -> ir.Value:
    """Return the table's last cell, as the sum of the differences along its last row."""
    builder, zero, length = code.builder, constant(_INTS, 0), trace.shape[0]
    total = cgutils.alloca_once_value(builder, constant(_DOUBLES, 0))
    with cgutils.for_range(builder, length) as row:
        code.store(zero, table, row.index)
    with cgutils.for_range_slice(builder, LONG(0), batch.shape[0], LONG(COLUMNS)) as (first, _):
        columns = [_event(code, batch, builder.add(first, LONG(step)), _INTS) for step in range(COLUMNS)]
        acrosses = [cgutils.alloca_once_value(builder, zero) for _ in columns]
        # Events often share their time with the one before, and then what a match would gain too.
        matches = [cgutils.alloca_once_value(builder, zero) for _ in columns]
        previous = cgutils.alloca_once_value(builder, INT(-(2**31)))
        with cgutils.for_range(builder, length) as row:
            activity, time, per_time = _event(code, trace, row.index, INT)
            # As time rises its reciprocal falls, so this changes if either of them does.
            moment = builder.sub(time, per_time)
            with builder.if_then(builder.icmp_signed("!=", moment, builder.load(previous))):
                builder.store(moment, previous)
                for column, match in zip(columns, matches, strict=True):
                    builder.store(_match_gain(code, time, per_time, column), match)
            down = code.load(table, _INTS, row.index)
            for column, match, slot in zip(columns, matches, acrosses, strict=True):
                same = builder.icmp_signed("==", code.broadcast(activity, LANES), column[0])
                gain = builder.select(same, builder.load(match), constant(_INTS, UNIT))
                down = fill_cell(code, gain, down, slot)
            code.store(down, table, row.index)
        gained = zero
        for column, slot in zip(columns, acrosses, strict=True):
            real = builder.icmp_signed("!=", column[0], constant(_INTS, _PADDING))
            gained = builder.add(gained, builder.select(real, builder.load(slot), zero))
        builder.store(builder.fadd(builder.load(total), builder.sitofp(gained, _DOUBLES)), total)
    return builder.load(total)


def fill_cell(code: VectorBuilder, gain: ir.Value, down: ir.Value, slot: ir.Value) -> ir.Value:
    """Fill one cell of the table of differences, and return the next `down`.

    The cells to the left and above exceed the diagonal one by `down` and by what `slot` holds.
    """
    across = code.builder.load(slot)
    best = code.maximum(code.maximum(gain, down), across)
    code.builder.store(code.builder.sub(best, down), slot)
    return code.builder.sub(best, across)


def _match_gain(code: VectorBuilder, time: ir.Value, per_time: ir.Value, theirs: list[ir.Value]) -> ir.Value:
    builder, ours = code.builder, (code.broadcast(word, LANES) for word in (time, per_time))
    a, per_a, b, per_b = (builder.bitcast(word, _FLOATS) for word in (*ours, *theirs[1:]))
    ratio = code.minimum(builder.fmul(a, per_b), builder.fmul(b, per_a))
    rounded = builder.bitcast(builder.fadd(ratio, constant(_FLOATS, float(_ROUNDER))), _INTS)
    return builder.add(rounded, constant(_INTS, UNIT - int(_ROUNDER.view(np.int32))))


def _event(code: VectorBuilder, events: ArrayArgument, position: ir.Value, kind: ir.Type) -> list[ir.Value]:
    first = code.builder.mul(position, LONG(_WORDS))
    return [code.load(events, kind, code.builder.add(first, LONG(word))) for word in range(_WORDS)]
