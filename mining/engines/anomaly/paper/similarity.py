"""Whole rows of similarities, a few at a time."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from mining.engines.anomaly.paper import lanes
from mining.engines.anomaly.paper.traces import Traces
from mining.engines.blocks import Arrays, Blocks, in_blocks
from mining.engines.kernels import kernel
from mining.engines.progress import Progress, silent

BLOCK_PAIRS = 1_000_000
BLOCK_CELLS = 2_000_000_000  # Well under a second's work, so that progress shows and cancelling is quick.
TRIANGLE_ROWS = 32  # Few, because a block of the triangle also computes its square on the diagonal.

Rows = NDArray[np.int64]


@dataclass(frozen=True, eq=False)
class Similarities:
    """Of each trace of `rows` to each of `columns`."""

    rows: Traces
    columns: Traces

    def of(self, traces: Rows, columns: int | None = None) -> NDArray[np.float64]:
        """To all columns, or to the first few."""
        count = len(self.columns) if columns is None else columns
        values = np.empty((len(traces), count + -count % lanes.LANES))
        self._fill(values, traces, count)
        return values[:, :count]

    def split(self, traces: Rows, most: int | None = None) -> list[Rows]:
        """Into runs that are small in both memory and time."""
        starts = np.arange(len(traces)) % (most or max(1, BLOCK_PAIRS // len(self.columns))) == 0
        cells = np.cumsum(self.rows.lengths[traces]) * len(self.columns.activity)
        starts[1:] |= np.diff(cells // BLOCK_CELLS) > 0
        return np.split(traces, np.flatnonzero(starts))[1:]

    @cached_property
    def _fill(self) -> "Fill":
        return (_time_aware if self.rows.measure == "paper" else _edit)(self.rows, self.columns)


def whole_matrix(traces: Traces, progress: Progress = silent) -> NDArray[np.float64]:
    """Each pair is computed once."""
    matrix, done = np.empty((len(traces), len(traces))), 0
    for (strip,) in in_blocks(_Triangle(traces), progress, "Comparing cases"):
        matrix[done : done + len(strip), : done + len(strip)] = strip
        matrix[:done, done : done + len(strip)] = strip[:, :done].T
        done += len(strip)
    return matrix


@dataclass(frozen=True, eq=False)
class _Triangle(Blocks):
    traces: Traces

    @cached_property
    def similarities(self) -> Similarities:
        return Similarities(self.traces, self.traces)

    @cached_property
    def runs(self) -> list[Rows]:
        return self.similarities.split(np.arange(len(self.traces)), TRIANGLE_ROWS)

    def __len__(self) -> int:
        return len(self.runs)

    def compute(self, number: int) -> Arrays:
        return (self.similarities.of(self.runs[number], int(self.runs[number][-1]) + 1),)


Fill = Callable[[NDArray[np.float64], Rows, int], None]


def _time_aware(rows: Traces, columns: Traces) -> Fill:
    ours = lanes.pack(rows)
    batches = lanes.batches_of(ours if columns is rows else lanes.pack(columns), np.arange(len(columns)))
    return lambda out, traces, count: lanes.fill_rows(out, np.arange(len(out)), traces, ours, batches, count)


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
