"""Whole rows of similarities, a few at a time."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from mining.engines.anomaly.paper import timed_similarity
from mining.engines.anomaly.paper.traces import DistinctTraces
from mining.engines.blocks import Arrays, Blocks, in_blocks
from mining.engines.kernels import kernel
from mining.engines.progress import Progress, silent

BLOCK_PAIRS = 1_000_000
BLOCK_CELLS = 2_000_000_000  # Well under a second's work, so that progress shows and cancelling is quick.
TRIANGLE_ROWS = 32  # Few, because a block of the triangle also computes its square on the diagonal.

Rows = NDArray[np.int64]


@dataclass(frozen=True, eq=False)
class Similarities:
    """The similarity of each trace of `rows` to each of `columns`."""

    rows: DistinctTraces
    columns: DistinctTraces

    def of(self, traces: Rows, columns: int | None = None) -> NDArray[np.float64]:
        """Return the similarities of these traces to all columns, or to the first few."""
        count = len(self.columns) if columns is None else columns
        values = np.empty((len(traces), count + -count % timed_similarity.LANES))
        self._fill(values, traces, count)
        return values[:, :count]

    def split(self, traces: Rows, maximum: int | None = None) -> list[Rows]:
        """Split traces into runs that are small in both memory and time."""
        starts = np.arange(len(traces)) % (maximum or max(1, BLOCK_PAIRS // len(self.columns))) == 0
        cells = np.cumsum(self.rows.lengths[traces]) * len(self.columns.activity)
        starts[1:] |= np.diff(cells // BLOCK_CELLS) > 0
        return np.split(traces, np.flatnonzero(starts))[1:]

    @cached_property
    def _fill(self) -> "Fill":
        return (_time_aware if self.rows.measure == "paper" else _edit)(self.rows, self.columns)


def whole_matrix(traces: DistinctTraces, progress: Progress = silent) -> NDArray[np.float64]:
    """Return the matrix of all pairs, computing each once."""
    matrix, done = np.empty((len(traces), len(traces))), 0
    for (strip,) in in_blocks(_Triangle(traces), progress, "Comparing cases"):
        matrix[done : done + len(strip), : done + len(strip)] = strip
        matrix[:done, done : done + len(strip)] = strip[:, :done].T
        done += len(strip)
    return matrix


@dataclass(frozen=True, eq=False)
class _Triangle(Blocks):
    traces: DistinctTraces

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


def _time_aware(rows: DistinctTraces, columns: DistinctTraces) -> Fill:
    ours = timed_similarity.pack(rows)
    batches = timed_similarity.batches_of(
        ours if columns is rows else timed_similarity.pack(columns), np.arange(len(columns))
    )
    return lambda out, traces, count: timed_similarity.fill_rows(
        out, np.arange(len(out)), traces, ours, batches, count
    )


def _edit(rows: DistinctTraces, columns: DistinctTraces) -> Fill:
    from rapidfuzz.distance import Levenshtein
    from rapidfuzz.process import cdist

    # RapidFuzz is quickest on the first 256 characters, so the commonest activities get those.
    uses = np.bincount(columns.activity, minlength=rows.activity.max(initial=0) + 1)
    letters = np.argsort(np.argsort(-uses)).astype("<u4")

    def words(traces: DistinctTraces) -> list[str]:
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
