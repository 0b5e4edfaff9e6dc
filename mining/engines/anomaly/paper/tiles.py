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

from mining.engines.anomaly.paper import lanes
from mining.engines.anomaly.paper.ceilings import ROWS, TOP, Ceilings, Letters, letters_of
from mining.engines.anomaly.paper.lanes import LANES
from mining.engines.anomaly.paper.similarity import Rows, whole_matrix
from mining.engines.anomaly.paper.traces import Traces
from mining.engines.blocks import Arrays, Blocks
from mining.engines.kernels import kernel
from mining.engines.progress import Progress

KEPT_TRACES = 3_000  # Up to here the matrix is kept: 72 MB at most.
BLOCK_CELLS = 6_000_000_000  # In the shortest block: 40 ms of work when the bounds serve well.
_LEAST_CELLS = 200  # What a pair costs even when it is short, or kept.

Wanted = NDArray[np.bool_]  # For each column.


@dataclass(frozen=True, eq=False)
class Tile:
    """Its arrays are indexed by column, then by lane, and last until the next tile is made."""

    rows: Rows  # A trace a lane. The last is repeated to fill the lanes.
    size: int  # How many lanes are not such repeats.
    ceilings: NDArray[np.uint8]
    values: NDArray[np.float64]  # Where `known`.
    known: Wanted
    compute: Callable[[Rows], None]

    def learn(self, wanted: Wanted) -> bool:
        """Make these columns known. False if they were."""
        new = np.flatnonzero(wanted > self.known)
        self.known[new] = True
        self.compute(new)
        return len(new) > 0


class Runs(NamedTuple):
    """The rows of each block."""

    rows: Rows
    offsets: NDArray[np.int64]


@dataclass(frozen=True, eq=False)
class Pairs:
    """Each trace of `rows` with each of `columns`."""

    columns: Traces
    letters: Letters
    others: Traces | None = None  # The rows, unless they are the columns.
    matrix: NDArray[np.float64] | None = None

    @classmethod
    def within(cls, traces: Traces, progress: Progress) -> "Pairs":
        matrix = whole_matrix(traces, progress) if len(traces) <= KEPT_TRACES else None
        return cls(traces, letters_of(traces), matrix=matrix)

    @property
    def rows(self) -> Traces:
        return self.columns if self.others is None else self.others

    def runs(self, *lines: Rows) -> Runs:
        """No run spans two lines. Tiles are quickest when traces next to each other in a line are alike.

        Handing a block to another worker has a price, so the first are long. The last are short, so that
        workers end together.
        """
        cells, sizes = self._cells(), []
        left = sum(int(cells[line].sum()) for line in lines)
        for line in lines:
            room = 0
            for first in range(0, len(line), ROWS):
                if room <= 0:
                    room = BLOCK_CELLS * min(max(left // (32 * BLOCK_CELLS), 1), 8)
                    sizes.append(0)
                rows = line[first : first + ROWS]
                work = int(cells[rows].sum())
                sizes[-1] += len(rows)
                room, left = room - work, left - work
        return Runs(np.concatenate(lines), np.cumsum([0, *sizes]))

    def tiles(self, rows: Rows, *, bounded: bool) -> Iterator[Tile]:
        """Unless `bounded`, the ceilings mean nothing."""
        values = np.empty((len(self.columns), LANES))
        bounds = Ceilings(self.columns, self.letters)
        for first in range(0, len(rows), ROWS):
            filled = rows[np.minimum(np.arange(first, first + ROWS), len(rows) - 1)]
            ceilings = bounds.of(self.rows, filled) if bounded and self.matrix is None else bounds.out
            for place, left in enumerate(range(len(rows) - first, 0, -LANES)[: ROWS // LANES]):
                own = filled[place * LANES :][:LANES]
                compute = self._computer(own, values, ceilings[place])
                yield Tile(
                    own, min(left, LANES), ceilings[place], values, np.zeros(len(values), bool), compute
                )

    def _computer(
        self, own: Rows, values: NDArray[np.float64], ceilings: NDArray[np.uint8]
    ) -> Callable[[Rows], None]:
        if self.matrix is not None:
            _look_up(self.matrix, own, values, ceilings)
            return lambda columns: None
        ours, theirs = self._packed
        batch = lanes.batches_of(ours, own)
        return lambda columns: lanes.fill_rows(values, columns, columns, theirs, batch, LANES)

    @cached_property
    def _packed(self) -> tuple[lanes.Packed, lanes.Packed]:
        theirs = lanes.pack(self.columns)
        return theirs if self.others is None else lanes.pack(self.others), theirs

    def _cells(self) -> NDArray[np.int64]:
        """The work for each row."""
        compared = len(self.columns.activity) if self.matrix is None else 0
        return _LEAST_CELLS * len(self.columns) + self.rows.lengths * compared


@dataclass(frozen=True, eq=False)
class Pass(Blocks):
    """Work on each tile of some rows."""

    pairs: Pairs
    runs: Runs

    def __len__(self) -> int:
        return len(self.runs.offsets) - 1

    def each_tile(self, number: int, work: Callable[[Tile], Arrays], *, bounded: bool = True) -> Arrays:
        rows = self.runs.rows[self.runs.offsets[number] : self.runs.offsets[number + 1]]
        return joined([work(tile) for tile in self.pairs.tiles(rows, bounded=bounded)])


def joined(parts: Sequence[Arrays]) -> Arrays:
    return tuple(map(np.concatenate, zip(*parts, strict=True)))


@kernel
def _look_up(
    matrix: NDArray[np.float64], rows: Rows, values: NDArray[np.float64], ceilings: NDArray[np.uint8]
) -> None:
    for column in range(len(values)):
        for lane in range(LANES):
            values[column, lane] = matrix[rows[lane], column]
    exact, rounded = values.ravel(), ceilings.ravel()
    for place in range(len(exact)):
        rounded[place] = min(TOP, int(TOP * exact[place]) + 1)
