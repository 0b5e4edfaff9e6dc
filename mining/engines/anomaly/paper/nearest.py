"""Each case's nearest normal case, for every θ at once."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mining.engines.anomaly.paper.similarity import Block, Similarities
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
    similarities: Similarities, normality: NDArray[np.float64], cases: NDArray[np.int64], progress: Progress
) -> Staircases:
    """`normality` is by trace. `cases` are grouped by trace, and each trace is shown by its first."""
    traces = similarities.rows
    most_normal_first = np.argsort(-normality, kind="stable")

    def climb(block: Block) -> tuple[NDArray[np.int64], NDArray[np.int32], NDArray[np.float64]]:
        return _climb(block, most_normal_first, normality, traces.copies)

    parts = similarities.each_block(climb, progress, "Finding the nearest normal cases")
    sizes, other, similarity = map(np.concatenate, zip(*parts, strict=True))

    case_sizes = sizes[traces.of_case]
    offsets = np.concatenate([[0], np.cumsum(case_sizes)])
    owner = np.repeat(np.arange(len(cases)), case_sizes)
    # The steps were found from the top down.
    steps = np.cumsum(sizes)[traces.of_case[owner]] - 1 - (np.arange(offsets[-1]) - offsets[owner])
    shown = (np.cumsum(traces.copies) - traces.copies)[other[steps]]
    shown += cases[shown] == owner  # A case's twin, not the case itself.
    return Staircases(offsets, cases[shown].astype(np.int32), similarity[steps])


@kernel
def _climb(
    block: Block,
    most_normal_first: NDArray[np.int64],
    normality: NDArray[np.float64],
    copies: NDArray[np.int64],
) -> tuple[NDArray[np.int64], NDArray[np.int32], NDArray[np.float64]]:
    sizes = np.empty(len(block.traces), np.int64)
    # Room for the worst case: pages that are never written cost nothing.
    traces, values = np.empty(len(sizes) * len(copies), np.int32), np.empty(len(sizes) * len(copies))
    used = 0
    for index, own in enumerate(block.traces):
        row = block.values[block.places[index]]
        first, closest = used, -1.0
        for other in most_normal_first:
            if row[other] > closest and (other != own or copies[own] > 1):
                if used > first and normality[traces[used - 1]] == normality[other]:
                    used -= 1
                closest = row[other]
                traces[used], values[used] = other, closest
                used += 1
        sizes[index] = used - first
    return sizes, traces[:used].copy(), values[:used].copy()
