"""Each trace's nearest traces: one short list that serves every k and every fold."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mining.engines.anomaly.paper.similarity import Block, Similarities
from mining.engines.errors import Refusal
from mining.engines.kernels import kernel
from mining.engines.progress import Progress

MAX_NEIGHBOURS = 30_000_000  # In all lists together. Only ties on a vast scale come near it.


class Neighbours(NamedTuple):
    """A trace's list runs from most to least similar, ties in content order. It holds the trace itself."""

    offsets: NDArray[np.int64]
    trace: NDArray[np.int32]
    similarity: NDArray[np.float64]


def find_neighbours(
    similarities: Similarities, trained: NDArray[np.int32], k: int, progress: Progress
) -> Neighbours:
    """Enough for `k` neighbours, and all that tie with the last, in each training set.

    `trained[set, trace]` counts the trace's cases in that set.
    """
    parts, total = [], 0
    for part in similarities.each_block(
        lambda block: _lists(block, trained, k), progress, "Finding neighbours"
    ):
        parts.append(part)
        total += len(part[1])
        if total > MAX_NEIGHBOURS:
            raise Refusal(
                "Too many cases are exactly as similar to each other for neighbours to be told apart. "
                "Check that the activity column holds kinds of step, not free text or identifiers."
            )
    sizes, trace, similarity = map(np.concatenate, zip(*parts, strict=True))
    return Neighbours(np.concatenate([[0], np.cumsum(sizes)]), trace, similarity)


@kernel
def _lists(
    block: Block, trained: NDArray[np.int32], k: int
) -> tuple[NDArray[np.int64], NDArray[np.int32], NDArray[np.float64]]:
    count = trained.shape[1]
    sizes = np.empty(len(block.traces), np.int64)
    # Room for the worst case: pages that are never written cost nothing.
    traces, values = np.empty(len(sizes) * count, np.int32), np.empty(len(sizes) * count)
    used = 0
    for index, own in enumerate(block.traces):
        row = block.values[block.places[index]][:count]
        wanted, size = k + k // 2 + 3, 0
        while size == 0:
            found = _collect(row, _nth_largest(row, own, wanted), traces[used:], values[used:])
            size = _needed(traces[used : used + found], values[used:], trained, k)
            if size == 0 and found == count:
                size = count
            wanted *= 2
        sizes[index] = size
        used += size
    return sizes, traces[:used].copy(), values[:used].copy()


@kernel
def _nth_largest(row: NDArray[np.float64], own: int, n: int) -> float:
    """-1 if there are too few. Starts at the trace itself, since traces of like length are the likeliest."""
    largest = np.full(n, -1.0)
    floor = -1.0
    for side in (row[own::-1], row[own + 1 :: 1]):
        for value in side:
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
    row: NDArray[np.float64], floor: float, traces: NDArray[np.int32], values: NDArray[np.float64]
) -> int:
    found = 0
    for trace, value in enumerate(row):
        if value >= floor:
            place = found
            while place > 0 and values[place - 1] < value:
                traces[place], values[place] = traces[place - 1], values[place - 1]
                place -= 1
            traces[place], values[place] = trace, value
            found += 1
    return found


@kernel
def _needed(
    traces: NDArray[np.int32], values: NDArray[np.float64], trained: NDArray[np.int32], k: int
) -> int:
    """How much of the list the training sets need; 0 if it is too short for one of them."""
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
