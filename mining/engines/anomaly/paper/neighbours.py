"""Each trace's nearest traces: one short list that serves every k and every fold."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from careweb.errors import Refusal
from mining.engines.anomaly.paper.candidates import above
from mining.engines.anomaly.paper.tiles import Pairs, Tile, TilePass, joined
from mining.engines.anomaly.paper.timed_similarity import LANES
from mining.engines.anomaly.paper.upper_bounds import BOUND_SCALE
from mining.engines.blocks import Arrays, in_blocks
from mining.engines.kernels import kernel
from mining.engines.progress import Progress

MAX_NEIGHBOURS = 30_000_000  # In all lists together. Only ties on a vast scale come near it.


class Neighbours(NamedTuple):
    """Each trace's neighbours, itself included, from most to least similar and ties in content order."""

    offsets: NDArray[np.int64]
    trace: NDArray[np.int32]
    similarity: NDArray[np.float64]


def find_neighbours(pairs: Pairs, trained: NDArray[np.int32], k: int, progress: Progress) -> Neighbours:
    """List enough traces for `k` neighbours, and all that tie with the last, in each training set.

    `trained[set, trace]` counts the trace's cases in that set.
    """
    parts, total = [], 0
    search = _NeighbourSearch(pairs, pairs.runs(np.arange(len(pairs.rows))), trained, k)
    for part in in_blocks(search, progress, "Finding neighbours"):
        parts.append(part)
        total += len(part[1])
        if total > MAX_NEIGHBOURS:
            raise Refusal(
                "Too many cases are exactly as similar to each other for neighbours to be told apart. "
                "Check that the activity column holds kinds of step, not free text or identifiers."
            )
    sizes, trace, similarity = joined(parts)
    return Neighbours(np.concatenate([[0], np.cumsum(sizes)]), trace, similarity)


@dataclass(frozen=True, eq=False)
class _NeighbourSearch(TilePass):
    trained: NDArray[np.int32]
    k: int

    def compute(self, number: int) -> Arrays:
        return self.each_tile(number, self._search)

    def _search(self, tile: Tile) -> Arrays:
        """Return a tile's lists. Those from the likeliest columns show how similar any other must be."""
        tile.require(above(tile.bounds, _high_bounds(tile.bounds, 2 * self.k + 4) - 1))
        while True:
            columns = np.flatnonzero(tile.known)
            sizes, traces, values, floors = _lists(tile.values, tile.size, columns, self.trained, self.k)
            if not tile.require(
                above(tile.bounds, np.minimum(BOUND_SCALE * floors, BOUND_SCALE - 1).astype(np.uint8))
            ):
                return sizes, traces, values


def _high_bounds(bounds: NDArray[np.uint8], count: int) -> NDArray[np.uint8]:
    """Return, for each lane, a bound that `count` columns reach, and seldom many more.

    Maxima are quicker than a sort.
    """
    groups = 4 * count
    if len(bounds) < groups:
        return np.ones(LANES, np.uint8)
    maxima = bounds[: len(bounds) // groups * groups].reshape(-1, groups, LANES).max(axis=0)
    return np.asarray(np.sort(maxima, axis=0, kind="stable")[-count])


@kernel
def _lists(
    tile: NDArray[np.float64], lanes: int, columns: NDArray[np.int64], trained: NDArray[np.int32], k: int
) -> tuple[NDArray[np.int64], NDArray[np.int32], NDArray[np.float64], NDArray[np.float64]]:
    """Return the lists drawn from these columns alone.

    Last comes each list's lowest similarity, or 0 if it is too short.
    """
    sizes, floors, row = np.empty(lanes, np.int64), np.ones(LANES), np.empty(len(columns))
    traces, values = np.empty(lanes * len(columns), np.int32), np.empty(lanes * len(columns))
    used = 0
    for lane in range(lanes):
        for place, column in enumerate(columns):
            row[place] = tile[column, lane]
        wanted, size = k + k // 2 + 3, 0
        while size == 0:
            found = _collect(row, columns, _nth_largest(row, wanted), traces[used:], values[used:])
            size = _needed(traces[used : used + found], values[used:], trained, k)
            floors[lane] = values[used + size - 1] if size else 0
            if size == 0 and found == len(columns):
                size = found
            wanted *= 2
        sizes[lane] = size
        used += size
    return sizes, traces[:used].copy(), values[:used].copy(), floors


@kernel
def _nth_largest(row: NDArray[np.float64], n: int) -> float:
    """Return the nth largest value, or -1 if there are too few."""
    largest = np.full(n, -1.0)
    floor = -1.0
    for value in row:
        if value > floor:
            place = n - 1
            while place > 0 and largest[place - 1] < value:
                largest[place] = largest[place - 1]
                place -= 1
            largest[place] = value
            floor = largest[n - 1]
    return floor


@kernel
def _collect(
    row: NDArray[np.float64],
    columns: NDArray[np.int64],
    floor: float,
    traces: NDArray[np.int32],
    values: NDArray[np.float64],
) -> int:
    found = 0
    for index, value in enumerate(row):
        if value >= floor:
            place = found
            while place > 0 and values[place - 1] < value:
                traces[place], values[place] = traces[place - 1], values[place - 1]
                place -= 1
            traces[place], values[place] = columns[index], value
            found += 1
    return found


@kernel
def _needed(
    traces: NDArray[np.int32], values: NDArray[np.float64], trained: NDArray[np.int32], k: int
) -> int:
    """Return how much of the list the training sets need, or 0 if it is too short for one of them."""
    needed = 0
    for copies in trained:
        size, cases = 0, 0
        while cases <= k:  # One of them may be the case itself.
            if size == len(traces):
                return 0
            cases += copies[traces[size]]
            size += 1
        needed = max(needed, size)
    while needed < len(traces) and values[needed] == values[needed - 1]:
        needed += 1
    return needed
