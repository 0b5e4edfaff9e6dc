"""Similarities between traces, a block of rows at a time, so that no log needs the whole matrix."""

from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from mining.engines.anomaly.paper import lanes
from mining.engines.anomaly.paper.traces import Traces
from mining.engines.kernels import in_threads, kernel, thread_count
from mining.engines.progress import Progress, silent

KEPT_TRACES = 10_000  # Up to here the matrix is computed once and kept: 800 MB at most.
WORKING_PAIRS = 16_000_000  # In the blocks of all threads together.
BLOCK_CELLS = 4_000_000_000  # Well under a second's work, so that progress shows and cancelling is quick.
TRIANGLE_ROWS = 32  # Few, because a block of the triangle also computes its square on the diagonal.

Result = TypeVar("Result")
Rows = NDArray[np.int64]


class Block(NamedTuple):
    """Trace `traces[i]` has its similarities in `values[places[i]]`, which may end in padding."""

    traces: Rows
    values: NDArray[np.float64]
    places: Rows


class Similarities:
    """Of each trace of `rows` to each of `columns`. Blocks are independent of each other."""

    def __init__(self, rows: Traces, columns: Traces) -> None:
        self.rows, self.columns = rows, columns
        self._fill = (_time_aware if rows.measure == "paper" else _edit)(rows, columns)
        self._width = len(columns) + -len(columns) % lanes.LANES
        self._kept: NDArray[np.float64] | None = None

    @classmethod
    def within(cls, traces: Traces, progress: Progress = silent) -> "Similarities":
        """Of a log's traces to each other. If they can be kept, each pair is computed now, and once."""
        similarities = cls(traces, traces)
        if len(traces) <= KEPT_TRACES:
            similarities._keep(progress)
        return similarities

    def block(self, traces: Rows) -> Block:
        if self._kept is not None:
            return Block(traces, self._kept, traces)
        values = np.empty((len(traces), self._width))
        self._fill(values, traces, len(self.columns))
        return Block(traces, values, np.arange(len(traces)))

    def split(self, traces: Rows, most: int | None = None) -> list[Rows]:
        """Into runs that are small in both memory and time."""
        most = most or max(1, WORKING_PAIRS // thread_count() // self._width)
        starts = np.arange(len(traces)) % most == 0
        if self._kept is None:
            cells = np.cumsum(self.rows.lengths[traces]) * len(self.columns.activity)
            starts[1:] |= np.diff(cells // BLOCK_CELLS) > 0
        return np.split(traces, np.flatnonzero(starts))[1:]

    def each_block(self, work: Callable[[Block], Result], progress: Progress, stage: str) -> Iterator[Result]:
        runs = self.split(np.arange(len(self.rows)))
        return in_threads(lambda traces: work(self.block(traces)), runs, progress, stage)

    def _keep(self, progress: Progress) -> None:
        matrix = np.empty((len(self.rows), self._width))

        def fill_to_diagonal(traces: Rows) -> None:
            self._fill(matrix[traces[0] : traces[-1] + 1], traces, int(traces[-1]) + 1)

        runs = self.split(np.arange(len(self.rows)), TRIANGLE_ROWS)
        list(in_threads(fill_to_diagonal, runs, progress, "Comparing cases"))
        _mirror(matrix)
        self._kept = matrix


Fill = Callable[[NDArray[np.float64], Rows, int], None]


def _time_aware(rows: Traces, columns: Traces) -> Fill:
    events, batches = lanes.packed_events(rows), lanes.batches_of(columns)
    return lambda out, traces, count: lanes.fill_rows(out, traces, events, rows.offsets, batches, count)


def _edit(rows: Traces, columns: Traces) -> Fill:
    from rapidfuzz.distance import Levenshtein
    from rapidfuzz.process import cdist

    # RapidFuzz is quickest on the first 256 characters, so the commonest activities get those.
    uses = np.bincount(columns.activity, minlength=rows.activity.max(initial=0) + 1)
    letters = np.argsort(np.argsort(-uses)).astype("<u4")

    def words(traces: Traces) -> list[str]:
        text = letters[traces.activity].tobytes().decode("utf-32-le", "surrogatepass")
        offsets = traces.offsets.tolist()
        return [text[offsets[trace] : offsets[trace + 1]] for trace in range(len(traces))]

    ours = words(rows)
    theirs = ours if columns is rows else words(columns)

    def fill(out: NDArray[np.float64], traces: Rows, count: int) -> None:
        chosen = [ours[trace] for trace in traces.tolist()]
        distances = cdist(chosen, theirs[:count], scorer=Levenshtein.distance, dtype=np.int32)
        _from_distances(out, distances, rows.lengths[traces], columns.lengths)

    return fill


@kernel
def _from_distances(out: NDArray[np.float64], distances: NDArray[np.int32], ours: Rows, theirs: Rows) -> None:
    for row in range(distances.shape[0]):
        for column in range(distances.shape[1]):
            longer = max(ours[row], theirs[column])
            out[row, column] = (longer - distances[row, column]) / max(longer, 1)


@kernel
def _mirror(matrix: NDArray[np.float64]) -> None:
    """Copy the lower triangle to the upper, in strips that stay in the cache."""
    size = len(matrix)
    for first in range(0, size, 32):
        last = min(first + 32, size)
        for column in range(last):
            for row in range(max(first, column + 1), last):
                matrix[column, row] = matrix[row, column]
