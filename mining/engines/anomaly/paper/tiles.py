"""A study's view of the similarities: 16 traces at a time, bounded for every pair and exact only where asked.

So no pass holds a matrix, and most pairs are never computed in full. A small log is the exception: computing
each pair once and keeping it is quicker.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mining.engines.anomaly.paper import timed_similarity
from mining.engines.anomaly.paper.similarity import Rows, whole_matrix
from mining.engines.anomaly.paper.timed_similarity import LANES
from mining.engines.anomaly.paper.traces import DistinctTraces
from mining.engines.anomaly.paper.upper_bounds import BOUND_SCALE, ROWS, EventBins, UpperBounds, bin_events
from mining.engines.blocks import Arrays, Blocks
from mining.engines.kernels import kernel
from mining.engines.progress import Progress

MAX_MATRIX_TRACES = 3_000  # Up to here the matrix is kept: 72 MB at most.
BLOCK_CELLS = 6_000_000_000  # In the shortest block: 40 ms of work when the bounds serve well.
_MIN_CELLS = 200  # What a pair costs even when it is short, or kept.

ColumnMask = NDArray[np.bool_]  # For each column.


@dataclass(frozen=True, eq=False)
class Tile:
    """The similarities of LANES traces, by [column, lane]. Its arrays last until the next tile is made."""

    rows: Rows  # A trace a lane. The last is repeated to fill the lanes.
    size: int  # How many lanes are not such repeats.
    bounds: NDArray[np.uint8]
    values: NDArray[np.float64]  # Where `known`.
    known: ColumnMask
    compute: Callable[[Rows], None]

    def require(self, wanted: ColumnMask) -> bool:
        """Compute these columns exactly. Return False if they were known already."""
        new = np.flatnonzero(wanted > self.known)
        self.known[new] = True
        self.compute(new)
        return len(new) > 0


class BlockRows(NamedTuple):
    """The rows of each block."""

    rows: Rows
    offsets: NDArray[np.int64]


@dataclass(frozen=True, eq=False)
class Pairs:
    """Each trace of `rows` with each of `columns`."""

    columns: DistinctTraces
    bins: EventBins
    others: DistinctTraces | None = None  # The rows, unless they are the columns.
    matrix: NDArray[np.float64] | None = None

    @classmethod
    def within(cls, traces: DistinctTraces, progress: Progress) -> "Pairs":
        matrix = whole_matrix(traces, progress) if len(traces) <= MAX_MATRIX_TRACES else None
        return cls(traces, bin_events(traces), matrix=matrix)

    @property
    def rows(self) -> DistinctTraces:
        return self.columns if self.others is None else self.others

    def runs(self, *orders: Rows) -> BlockRows:
        """Split rows into blocks, of which none spans two of the `orders`.

        Tiles are quickest when neighbours in an order are alike.

        Handing a block to another worker has a price, so the first are long. The last are short, so that
        workers end together.
        """
        cells, sizes = self._cells(), []
        left = sum(int(cells[order].sum()) for order in orders)
        for order in orders:
            room = 0
            for first in range(0, len(order), ROWS):
                if room <= 0:
                    room = BLOCK_CELLS * min(max(left // (32 * BLOCK_CELLS), 1), 8)
                    sizes.append(0)
                rows = order[first : first + ROWS]
                work = int(cells[rows].sum())
                sizes[-1] += len(rows)
                room, left = room - work, left - work
        return BlockRows(np.concatenate(orders), np.cumsum([0, *sizes]))

    def tiles(self, rows: Rows, *, bounded: bool) -> Iterator[Tile]:
        """Yield the tiles of these rows. Unless `bounded`, their bounds mean nothing."""
        values = np.empty((len(self.columns), LANES))
        bounder = UpperBounds(self.columns, self.bins)
        for first in range(0, len(rows), ROWS):
            filled = rows[np.minimum(np.arange(first, first + ROWS), len(rows) - 1)]
            bounds = bounder.of(self.rows, filled) if bounded and self.matrix is None else bounder.out
            for place, left in enumerate(range(len(rows) - first, 0, -LANES)[: ROWS // LANES]):
                own = filled[place * LANES :][:LANES]
                compute = self._computer(own, values, bounds[place])
                yield Tile(own, min(left, LANES), bounds[place], values, np.zeros(len(values), bool), compute)

    def _computer(
        self, own: Rows, values: NDArray[np.float64], bounds: NDArray[np.uint8]
    ) -> Callable[[Rows], None]:
        if self.matrix is not None:
            _look_up(self.matrix, own, values, bounds)
            return lambda columns: None
        ours, theirs = self._packed
        batch = timed_similarity.batches_of(ours, own)
        return lambda columns: timed_similarity.fill_rows(values, columns, columns, theirs, batch, LANES)

    @cached_property
    def _packed(self) -> tuple[timed_similarity.PackedTraces, timed_similarity.PackedTraces]:
        theirs = timed_similarity.pack(self.columns)
        return theirs if self.others is None else timed_similarity.pack(self.others), theirs

    def _cells(self) -> NDArray[np.int64]:
        """Return the work for each row."""
        compared = len(self.columns.activity) if self.matrix is None else 0
        return _MIN_CELLS * len(self.columns) + self.rows.lengths * compared


@dataclass(frozen=True, eq=False)
class TilePass(Blocks):
    """Work on each tile of some rows."""

    pairs: Pairs
    runs: BlockRows

    def __len__(self) -> int:
        return len(self.runs.offsets) - 1

    def each_tile(self, number: int, work: Callable[[Tile], Arrays], *, bounded: bool = True) -> Arrays:
        rows = self.runs.rows[self.runs.offsets[number] : self.runs.offsets[number + 1]]
        return joined([work(tile) for tile in self.pairs.tiles(rows, bounded=bounded)])


def joined(parts: Sequence[Arrays]) -> Arrays:
    return tuple(map(np.concatenate, zip(*parts, strict=True)))


@kernel
def _look_up(
    matrix: NDArray[np.float64], rows: Rows, values: NDArray[np.float64], bounds: NDArray[np.uint8]
) -> None:
    for column in range(len(values)):
        for lane in range(LANES):
            values[column, lane] = matrix[rows[lane], column]
    exact, rounded = values.ravel(), bounds.ravel()
    for place in range(len(exact)):
        rounded[place] = min(BOUND_SCALE, int(BOUND_SCALE * exact[place]) + 1)
