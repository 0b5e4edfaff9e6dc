"""Each case's nearest normal case, for every θ at once."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mining.engines.anomaly.paper.candidates import above_all_before
from mining.engines.anomaly.paper.tiles import ColumnMask, Pairs, Tile, TilePass, joined
from mining.engines.anomaly.paper.timed_similarity import LANES
from mining.engines.anomaly.paper.upper_bounds import BOUND_SCALE
from mining.engines.blocks import Arrays, in_blocks
from mining.engines.kernels import kernel
from mining.engines.progress import Progress


@dataclass(frozen=True, eq=False)
class ParetoFronts:
    """For each case, the other cases that none beats in both similarity and normality.

    Case `i` has steps `offsets[i]` up to `offsets[i + 1]`, ever less similar and more normal. Its nearest
    normal case is the first step whose normality reaches θ.
    """

    offsets: NDArray[np.int64]
    case: NDArray[np.int32]
    similarity: NDArray[np.float64]


def find_fronts(
    pairs: Pairs, normality: NDArray[np.float64], cases: NDArray[np.int64], progress: Progress
) -> ParetoFronts:
    """Find each case's Pareto front.

    `normality` is by trace. `cases` are grouped by trace, and each trace is shown by its first.
    """
    traces = pairs.rows
    search = _FrontSearch(
        pairs, pairs.runs(np.arange(len(traces))), normality, np.argsort(-normality, kind="stable")
    )
    sizes, other, similarity = joined(list(in_blocks(search, progress, "Finding the nearest normal cases")))

    case_sizes = sizes[traces.of_case]
    offsets = np.concatenate([[0], np.cumsum(case_sizes)])
    owner = np.repeat(np.arange(len(cases)), case_sizes)
    # The steps were found from the top down.
    steps = np.cumsum(sizes)[traces.of_case[owner]] - 1 - (np.arange(offsets[-1]) - offsets[owner])
    shown = (np.cumsum(traces.copies) - traces.copies)[other[steps]]
    shown += cases[shown] == owner  # A case's twin, not the case itself.
    return ParetoFronts(offsets, cases[shown].astype(np.int32), similarity[steps])


@dataclass(frozen=True, eq=False)
class _FrontSearch(TilePass):
    normality: NDArray[np.float64]
    most_normal_first: NDArray[np.int64]

    def compute(self, number: int) -> Arrays:
        return self.each_tile(number, self._steps)

    def _steps(self, tile: Tile) -> Arrays:
        """Return a tile's fronts. The steps that the bounds suggest show how similar any other must be."""
        order = self.most_normal_first
        excluded = np.where(self.pairs.rows.copies[tile.rows] == 1, tile.rows, -1)  # A trace with no twin.
        thresholds = tile.bounds.copy()
        for lane in np.flatnonzero(excluded >= 0):
            thresholds[excluded[lane], lane] = 0
        tile.require(above_all_before(tile.bounds, thresholds, order))
        _lower(thresholds, tile.values, tile.known)
        tile.require(above_all_before(tile.bounds, thresholds, order))
        return _fronts(tile.values, excluded[: tile.size], order[tile.known[order]], self.normality)


@kernel
def _lower(thresholds: NDArray[np.uint8], values: NDArray[np.float64], known: ColumnMask) -> None:
    """Lower the thresholds to what each similarity is sure to reach."""
    for column in range(len(known)):
        if known[column]:
            for lane in range(LANES):
                thresholds[column, lane] = min(
                    thresholds[column, lane], int(BOUND_SCALE * values[column, lane])
                )
        else:
            for lane in range(LANES):
                thresholds[column, lane] = 0


@kernel
def _fronts(
    tile: NDArray[np.float64],
    excluded: NDArray[np.int64],
    most_normal_first: NDArray[np.int64],
    normality: NDArray[np.float64],
) -> tuple[NDArray[np.int64], NDArray[np.int32], NDArray[np.float64]]:
    sizes, room = np.empty(len(excluded), np.int64), len(excluded) * len(most_normal_first)
    traces, values = np.empty(room, np.int32), np.empty(room)
    used = 0
    for lane, own in enumerate(excluded):
        first, closest = used, -1.0
        for other in most_normal_first:
            if tile[other, lane] > closest and other != own:
                if used > first and normality[traces[used - 1]] == normality[other]:
                    used -= 1
                closest = tile[other, lane]
                traces[used], values[used] = other, closest
                used += 1
        sizes[lane] = used - first
    return sizes, traces[:used].copy(), values[:used].copy()
