"""Each case's nearest normal case, for every θ at once."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mining.engines.anomaly.paper.ceilings import TOP
from mining.engines.anomaly.paper.lanes import LANES
from mining.engines.anomaly.paper.sieves import above_all_before
from mining.engines.anomaly.paper.tiles import Pairs, Pass, Tile, Wanted, joined
from mining.engines.blocks import Arrays, in_blocks
from mining.engines.kernels import kernel
from mining.engines.progress import Progress


@dataclass(frozen=True, eq=False)
class Staircases:
    """Case `i` has steps `offsets[i]` up to `offsets[i + 1]`: other cases, ever less similar and more normal.

    Its nearest normal case is the first step whose normality reaches θ.
    """

    offsets: NDArray[np.int64]
    case: NDArray[np.int32]
    similarity: NDArray[np.float64]


def find_staircases(
    pairs: Pairs, normality: NDArray[np.float64], cases: NDArray[np.int64], progress: Progress
) -> Staircases:
    """`normality` is by trace. `cases` are grouped by trace, and each trace is shown by its first."""
    traces = pairs.rows
    climb = _Climb(
        pairs, pairs.runs(np.arange(len(traces))), normality, np.argsort(-normality, kind="stable")
    )
    sizes, other, similarity = joined(list(in_blocks(climb, progress, "Finding the nearest normal cases")))

    case_sizes = sizes[traces.of_case]
    offsets = np.concatenate([[0], np.cumsum(case_sizes)])
    owner = np.repeat(np.arange(len(cases)), case_sizes)
    # The steps were found from the top down.
    steps = np.cumsum(sizes)[traces.of_case[owner]] - 1 - (np.arange(offsets[-1]) - offsets[owner])
    shown = (np.cumsum(traces.copies) - traces.copies)[other[steps]]
    shown += cases[shown] == owner  # A case's twin, not the case itself.
    return Staircases(offsets, cases[shown].astype(np.int32), similarity[steps])


@dataclass(frozen=True, eq=False)
class _Climb(Pass):
    normality: NDArray[np.float64]
    most_normal_first: NDArray[np.int64]

    def compute(self, number: int) -> Arrays:
        return self.each_tile(number, self._steps)

    def _steps(self, tile: Tile) -> Arrays:
        """The steps that the ceilings suggest show how similar any other would have to be."""
        order = self.most_normal_first
        barred = np.where(self.pairs.rows.copies[tile.rows] == 1, tile.rows, -1)  # A trace with no twin.
        bars = tile.ceilings.copy()
        for lane in np.flatnonzero(barred >= 0):
            bars[barred[lane], lane] = 0
        tile.learn(above_all_before(tile.ceilings, bars, order))
        _lower(bars, tile.values, tile.known)
        tile.learn(above_all_before(tile.ceilings, bars, order))
        return _climb(tile.values, barred[: tile.size], order[tile.known[order]], self.normality)


@kernel
def _lower(bars: NDArray[np.uint8], values: NDArray[np.float64], known: Wanted) -> None:
    """To what each similarity is sure to reach."""
    for column in range(len(known)):
        if known[column]:
            for lane in range(LANES):
                bars[column, lane] = min(bars[column, lane], int(TOP * values[column, lane]))
        else:
            for lane in range(LANES):
                bars[column, lane] = 0


@kernel
def _climb(
    tile: NDArray[np.float64],
    barred: NDArray[np.int64],
    most_normal_first: NDArray[np.int64],
    normality: NDArray[np.float64],
) -> tuple[NDArray[np.int64], NDArray[np.int32], NDArray[np.float64]]:
    sizes, room = np.empty(len(barred), np.int64), len(barred) * len(most_normal_first)
    traces, values = np.empty(room, np.int32), np.empty(room)
    used = 0
    for lane, own in enumerate(barred):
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
