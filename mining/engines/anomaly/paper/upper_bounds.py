"""Upper bounds on similarity, mostly within 0.02 of it, at a small part of its cost.

The table of `timed_similarity` is filled for 64 traces at once in bytes, with each gain rounded up. Events of
one activity at about one time share a bin, so gains are looked up rather than computed. Bounds that ignore
time, such as plain edit distance, are much too loose: timing is most of what sets cases apart.
"""

from typing import NamedTuple

import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numpy.typing import NDArray

from mining.engines.anomaly.paper.timed_similarity import COLUMNS, LANES, fill_cell, float_times
from mining.engines.anomaly.paper.traces import DistinctTraces
from mining.engines.anomaly.simd import (
    BYTE,
    INT,
    LONG,
    ArrayArgument,
    VectorBuilder,
    aligned_empty,
    constant,
    vector_function,
)
from mining.engines.kernels import kernel, view_kernel

ROWS = 64
BOUND_SCALE = 255  # A bound is above BOUND_SCALE times the similarity, or is BOUND_SCALE.
BINS = 1024  # More give tighter bounds, but gains that no longer fit in the cache.
MAX_GAINS = 128_000_000  # Bytes. Traces that would need more get no bound.

_UNIT = 127  # A step gains up to twice this.
_MARGIN = 1.01  # Rounds up, and covers all the rounding of floats, here and in `timed_similarity`.
_NOTHING = 0  # The bin that pads a trace, and gains nothing.


class EventBins(NamedTuple):
    """Bins of events by activity and time. Those of an activity are consecutive."""

    of_event: NDArray[np.int32]
    activity: NDArray[np.int32]
    earliest: NDArray[np.float64]
    latest: NDArray[np.float64]


def bin_events(traces: DistinctTraces) -> EventBins:
    """Put events into bins of about one size.

    None spans two activities, or both a trace's start and later times.
    """
    keys = traces.activity * 4.0 + (traces.time > 0) + np.log1p(traces.time) / 64
    ranked = np.sort(keys)
    begins = np.diff(ranked.astype(np.int64), prepend=-1) > 0
    begins[:: max(1, len(keys) // BINS)] = True
    firsts = np.unique(ranked[begins])
    of_event = np.searchsorted(firsts, keys, "right").astype(np.int32)
    earliest, latest, time = np.full(len(firsts) + 1, np.inf), np.zeros(len(firsts) + 1), float_times(traces)
    np.minimum.at(earliest, of_event, time)
    np.maximum.at(latest, of_event, time)
    return EventBins(of_event, np.append(-1, firsts // 4).astype(np.int32), earliest, latest)


class UpperBounds:
    """Computes bounds in a buffer of its own, so it serves one thread and a result lasts until the next."""

    def __init__(self, columns: DistinctTraces, bins: EventBins) -> None:
        self.columns, self.bins = columns, bins
        self.out = np.empty((ROWS // LANES, len(columns), LANES), np.uint8)

    def of(self, traces: DistinctTraces, rows: NDArray[np.int64]) -> NDArray[np.uint8]:
        """Return the bounds of ROWS traces, as [row

        LANES, column, row % LANES].
        """
        lengths, bins = traces.lengths[rows], self.bins
        shape = (len(bins.activity), lengths.max(), ROWS)
        if np.prod(shape) > MAX_GAINS:
            self.out[:] = BOUND_SCALE
            return self.out
        real = np.arange(lengths.max())[:, None] < lengths
        gains = aligned_empty(shape, np.uint8)
        gains[_NOTHING], gains[1:] = 0, real * np.uint8(_UNIT)
        events = (np.arange(lengths.max())[:, None] + traces.offsets[rows])[real]
        matching = [np.searchsorted(bins.activity, traces.activity[events] + step) for step in (0, 1)]
        _add_matches(gains, bins, np.flatnonzero(real), float_times(traces, events), *matching)
        scratch = _Scratch(aligned_empty(shape[1:], np.uint8), *np.empty((2, ROWS), np.float32))
        _fill(self.out, gains, lengths, bins.of_event, self.columns.offsets, scratch)
        return self.out


@kernel
def _add_matches(
    gains: NDArray[np.uint8],
    bins: EventBins,
    places: NDArray[np.int64],
    times: NDArray[np.float64],
    firsts: NDArray[np.int64],
    lasts: NDArray[np.int64],
) -> None:
    per_earliest = 1 / bins.earliest
    for event, place in enumerate(places):
        time, per_time = times[event], 1 / times[event]
        for event_bin in range(firsts[event], lasts[event]):
            ratio = min(1.0, time * per_earliest[event_bin], bins.latest[event_bin] * per_time)
            gains[event_bin, place // ROWS, place % ROWS] = _UNIT + np.ceil(_UNIT * ratio)


class _Scratch(NamedTuple):
    table: NDArray[np.uint8]  # [position, row]: one column of the table of differences.
    slope: NDArray[np.float32]  # With the intercept, this turns each row's gain into its bound.
    intercept: NDArray[np.float32]


@view_kernel
def _fill(
    out: NDArray[np.uint8],
    gains: NDArray[np.uint8],
    lengths: NDArray[np.int64],
    bins: NDArray[np.int32],
    offsets: NDArray[np.int64],
    scratch: _Scratch,
) -> None:
    (table, slope, intercept), width = scratch, -1
    for column in range(len(offsets) - 1):
        theirs = bins[offsets[column] : offsets[column + 1]]
        if len(theirs) != width:  # Seldom, since traces are sorted by length.
            width = len(theirs)
            for row, length in enumerate(lengths):
                slope[row] = BOUND_SCALE / _UNIT / max(length, width, 1)
                intercept[row] = _MARGIN - BOUND_SCALE * min(length, width) / max(length, width, 1)
        _bound_column(gains, theirs, table, slope, intercept, out, column)


_BYTES, _SHORTS, _INTS, _FLOATS = (
    ir.VectorType(kind, ROWS) for kind in (BYTE, ir.IntType(16), INT, ir.FloatType())
)


@vector_function()
def _bound_column(
    code: VectorBuilder,
    gains: ArrayArgument,
    bins: ArrayArgument,
    table: ArrayArgument,
    slope: ArrayArgument,
    intercept: ArrayArgument,
    out: ArrayArgument,
    column: ir.Value,
) -> None:
    """Write `out[:, column]`: the bounds of all the rows against one trace."""
    builder = code.builder
    gain = builder.sitofp(_total_gain(code, gains, bins, table), _FLOATS)
    bound = builder.fadd(builder.fmul(gain, code.load(slope, _FLOATS)), code.load(intercept, _FLOATS))
    bound = builder.trunc(builder.fptosi(code.minimum(bound, constant(_FLOATS, BOUND_SCALE)), _INTS), _BYTES)
    for tile in range(ROWS // LANES):
        place = builder.add(builder.mul(out.shape[1], LONG(tile)), column)
        code.store(code.part(bound, tile * LANES, LANES), out, place)


def _total_gain(
    code: VectorBuilder, gains: ArrayArgument, bins: ArrayArgument, table: ArrayArgument
) -> ir.Value:
    builder, zero, length = code.builder, constant(_BYTES, 0), gains.shape[1]
    total = cgutils.alloca_once_value(builder, constant(_INTS, 0))
    with cgutils.for_range(builder, length) as row:
        code.store(zero, table, row.index)
    with cgutils.for_range_slice(builder, LONG(0), bins.shape[0], LONG(COLUMNS)) as (first, _):
        places = [builder.add(first, LONG(step)) for step in range(COLUMNS)]
        starts = [builder.mul(_bin_or_padding(code, bins, place), length) for place in places]
        acrosses = [cgutils.alloca_once_value(builder, zero) for _ in places]
        with cgutils.for_range(builder, length) as row:
            down = code.load(table, _BYTES, row.index)
            for start, slot in zip(starts, acrosses, strict=True):
                down = fill_cell(code, code.load(gains, _BYTES, builder.add(start, row.index)), down, slot)
            code.store(down, table, row.index)
        gained = constant(_SHORTS, 0)
        for slot in acrosses:
            gained = builder.add(gained, builder.zext(builder.load(slot), _SHORTS))
        builder.store(builder.add(builder.load(total), builder.zext(gained, _INTS)), total)
    return builder.load(total)


def _bin_or_padding(code: VectorBuilder, bins: ArrayArgument, place: ir.Value) -> ir.Value:
    builder = code.builder
    real = builder.icmp_signed("<", place, bins.shape[0])
    event_bin = code.load(bins, INT, builder.select(real, place, LONG(0)))
    return builder.select(real, builder.zext(event_bin, LONG), LONG(_NOTHING))
