"""Upper bounds on similarity, mostly within 0.02 of it, at a small part of its cost.

The table of `lanes` is filled for 64 traces at once in bytes, with each gain rounded up. Events of one
activity at about one time share a letter, so gains are looked up rather than computed. Bounds that ignore
time, such as plain edit distance, are much too loose: timing is most of what sets cases apart.
"""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from mining.engines.anomaly.paper.lanes import COLUMNS, LANES, float_times
from mining.engines.anomaly.paper.traces import Traces
from mining.engines.anomaly.paper.vectors import BYTE, INT, LONG, Vectors, every
from mining.engines.kernels import kernel

ROWS = 64
TOP = 255  # A ceiling is above TOP times the similarity, or is TOP.
LETTERS = 1024  # More give tighter bounds, but gains that no longer fit in the cache.
MOST_GAINS = 128_000_000  # Bytes. Traces that would need more get no bound.

_UNIT = 127  # A step gains up to twice this.
_MARGIN = 1.01  # Rounds up, and covers all the rounding of floats, here and in `lanes`.
_NOTHING = 0  # The letter that pads a trace, and gains nothing.


class Letters(NamedTuple):
    """Those of an activity are consecutive."""

    of_event: NDArray[np.int32]
    activity: NDArray[np.int32]
    earliest: NDArray[np.float64]
    latest: NDArray[np.float64]


def letters_of(traces: Traces) -> Letters:
    """Each has about as many events. None spans two activities, or both a trace's start and later times."""
    keys = traces.activity * 4.0 + (traces.time > 0) + np.log1p(traces.time) / 64
    ranked = np.sort(keys)
    begins = np.diff(ranked.astype(np.int64), prepend=-1) > 0
    begins[:: max(1, len(keys) // LETTERS)] = True
    firsts = np.unique(ranked[begins])
    of_event = np.searchsorted(firsts, keys, "right").astype(np.int32)
    earliest, latest, time = np.full(len(firsts) + 1, np.inf), np.zeros(len(firsts) + 1), float_times(traces)
    np.minimum.at(earliest, of_event, time)
    np.maximum.at(latest, of_event, time)
    return Letters(of_event, np.append(-1, firsts // 4).astype(np.int32), earliest, latest)


class Ceilings:
    """Works in buffers of its own, so it serves one thread, and each result lasts until the next."""

    def __init__(self, columns: Traces, letters: Letters) -> None:
        self.columns, self.letters = columns, letters
        self.out = np.empty((ROWS // LANES, len(columns), LANES), np.uint8)

    def of(self, traces: Traces, rows: NDArray[np.int64]) -> NDArray[np.uint8]:
        """For ROWS traces, as [row // LANES, column, row % LANES]."""
        lengths, letters = traces.lengths[rows], self.letters
        shape = (len(letters.activity), lengths.max(), ROWS)
        if np.prod(shape) > MOST_GAINS:
            self.out[:] = TOP
            return self.out
        real = np.arange(lengths.max())[:, None] < lengths
        gains = _aligned(shape)
        gains[_NOTHING], gains[1:] = 0, real * np.uint8(_UNIT)
        events = (np.arange(lengths.max())[:, None] + traces.offsets[rows])[real]
        matching = [np.searchsorted(letters.activity, traces.activity[events] + step) for step in (0, 1)]
        _add_matches(gains, letters, np.flatnonzero(real), float_times(traces, events), *matching)
        _fill(self.out, gains, lengths, letters.of_event, self.columns.offsets, _aligned(shape[1:]))
        return self.out


def _aligned(shape: tuple[int, ...]) -> NDArray[np.uint8]:
    """A vector that straddles cache lines is slow."""
    size = int(np.prod(shape))
    space = np.empty(size + ROWS, np.uint8)
    return space[-space.ctypes.data % ROWS :][:size].reshape(shape)


@kernel
def _add_matches(
    gains: NDArray[np.uint8],
    letters: Letters,
    places: NDArray[np.int64],
    times: NDArray[np.float64],
    firsts: NDArray[np.int64],
    lasts: NDArray[np.int64],
) -> None:
    per_earliest = 1 / letters.earliest
    for event, place in enumerate(places):
        time, per_time = times[event], 1 / times[event]
        for letter in range(firsts[event], lasts[event]):
            ratio = min(1.0, time * per_earliest[letter], letters.latest[letter] * per_time)
            gains[letter, place // ROWS, place % ROWS] = _UNIT + np.ceil(_UNIT * ratio)


@kernel
def _fill(
    out: NDArray[np.uint8],
    gains: NDArray[np.uint8],
    lengths: NDArray[np.int64],
    letters: NDArray[np.int32],
    offsets: NDArray[np.int64],
    table: NDArray[np.uint8],
) -> None:
    line, width = np.empty((2, ROWS), np.float32), -1  # From gain to ceiling: its slope and its intercept.
    for column in range(len(offsets) - 1):
        if offsets[column + 1] - offsets[column] != width:
            width = offsets[column + 1] - offsets[column]
            for row, length in enumerate(lengths):
                line[0, row] = TOP / _UNIT / max(length, width, 1)
                line[1, row] = _MARGIN - TOP * min(length, width) / max(length, width, 1)
        _bound(  # type: ignore[call-arg]  # Numba supplies the first argument.
            np.int64(gains.ctypes.data),
            gains.shape[1],
            np.int64(letters.ctypes.data) + offsets[column] * letters.itemsize,
            width,
            np.int64(table.ctypes.data),
            np.int64(line.ctypes.data),
            np.int64(out.ctypes.data) + column * LANES,
            len(offsets) - 1,
        )
    line[0, 0] = 0  # Numba frees an array after its last use, and an address does not count as one.


_BYTES, _SHORTS, _INTS, _FLOATS = (
    ir.VectorType(kind, ROWS) for kind in (BYTE, ir.IntType(16), INT, ir.FloatType())
)


@intrinsic
def _bound(
    typing: Any,
    gains: Any,
    length: Any,
    letters: Any,
    width: Any,
    table: Any,
    line: Any,
    out: Any,
    columns: Any,
) -> Any:
    """All the rows against one trace; all but `length`, `width` and `columns` are addresses."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> None:
        *inputs, line, out, columns = arguments
        code = _Table(builder)
        gain = builder.sitofp(code.total_gain(*inputs), _FLOATS)
        slope, intercept = (code.load(line, _FLOATS, LONG(index)) for index in range(2))
        ceiling = code.least(builder.fadd(builder.fmul(gain, slope), intercept), every(_FLOATS, TOP))
        ceiling = builder.trunc(builder.fptosi(ceiling, _INTS), _BYTES)
        for tile in range(ROWS // LANES):
            code.store(code.part(ceiling, tile * LANES, LANES), out, builder.mul(columns, LONG(tile)))

    return types.void(*[types.int64] * 8), generate


class _Table(Vectors):
    def total_gain(
        self, gains: ir.Value, length: ir.Value, letters: ir.Value, width: ir.Value, table: ir.Value
    ) -> ir.Value:
        builder, zero = self.builder, every(_BYTES, 0)
        total = cgutils.alloca_once_value(builder, every(_INTS, 0))
        with cgutils.for_range(builder, length) as row:
            self.store(zero, table, row.index)
        with cgutils.for_range_slice(builder, LONG(0), width, LONG(COLUMNS)) as (first, _):
            places = [builder.add(first, LONG(step)) for step in range(COLUMNS)]
            starts = [builder.mul(self.letter(letters, place, width), length) for place in places]
            acrosses = [cgutils.alloca_once_value(builder, zero) for _ in places]
            with cgutils.for_range(builder, length) as row:
                down = self.load(table, _BYTES, row.index)
                for start, slot in zip(starts, acrosses, strict=True):
                    down = self.advance(self.load(gains, _BYTES, builder.add(start, row.index)), down, slot)
                self.store(down, table, row.index)
            gained = every(_SHORTS, 0)
            for slot in acrosses:
                gained = builder.add(gained, builder.zext(builder.load(slot), _SHORTS))
            builder.store(builder.add(builder.load(total), builder.zext(gained, _INTS)), total)
        return builder.load(total)

    def letter(self, letters: ir.Value, place: ir.Value, width: ir.Value) -> ir.Value:
        builder = self.builder
        real = builder.icmp_signed("<", place, width)
        letter = self.load(letters, INT, builder.select(real, place, LONG(0)))
        return builder.select(real, builder.zext(letter, LONG), LONG(_NOTHING))
