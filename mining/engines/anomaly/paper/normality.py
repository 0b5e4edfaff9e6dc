"""Models of what is normal, and the normality Δ of a trace under them.

Every sum runs in content order, whatever the blocks, threads or vectors, so its rounding never varies.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mining.engines.anomaly.paper.clusters import ABSENT, Clusterings, find_clusters
from mining.engines.anomaly.paper.neighbours import find_neighbours
from mining.engines.anomaly.paper.similarity import Block, Rows, Similarities
from mining.engines.kernels import in_threads, kernel
from mining.engines.progress import Progress, part_of

_TILE = 32  # Traces scored side by side.


class Models(NamedTuple):
    """One for each training set and k."""

    trained: NDArray[np.int32]  # [set, trace]: how many of the trace's cases the set holds.
    clusters: Clusterings
    closeness: NDArray[np.float64]  # [set, which k, trace]: summed similarity to its cluster's cases.


def fit(
    similarities: Similarities, trained: NDArray[np.int32], ks: Sequence[int], progress: Progress
) -> Models:
    neighbours = find_neighbours(similarities, trained, max(ks), part_of(progress, 0, 0.5))
    clusters = find_clusters(neighbours, similarities.rows.lengths, trained, ks, part_of(progress, 0.5, 0.55))
    models = Models(trained, clusters, np.zeros(clusters.of_trace.shape))
    weighing = part_of(progress, 0.55, 1)
    list(similarities.each_block(lambda block: _weigh(block, models), weighing, "Weighing clusters"))
    return models


def normality(
    similarities: Similarities, models: Models, tested: NDArray[np.int32], progress: Progress
) -> NDArray[np.float64]:
    """Δ for each k and row trace, of which `tested[set, trace]` cases are scored by that set's models.

    A trace whose cases lie in several folds gets their mean, since nothing tells those cases apart.
    """
    runs = [
        (training, traces)
        for training, cases in enumerate(tested)
        for traces in similarities.split(np.flatnonzero(cases))
    ]

    def score(run: tuple[int, Rows]) -> NDArray[np.float64]:
        return _score(similarities.block(run[1]), models, run[0])

    total = np.zeros((models.closeness.shape[1], tested.shape[1]))
    for (training, traces), scores in zip(
        runs, in_threads(score, runs, progress, "Scoring cases"), strict=True
    ):
        total[:, traces] += scores * tested[training, traces]
    # Rounded, so that a Δ which is exactly θ on paper does not fall below it by the last bit.
    return np.round(total / tested.sum(axis=0), 12)


@kernel
def _weigh(block: Block, models: Models) -> None:
    trained, (_, of_trace, members, offsets), closeness = models
    for index, trace in enumerate(block.traces):
        row = block.values[block.places[index]]
        for training in range(of_trace.shape[0]):
            for which in range(of_trace.shape[1]):
                cluster = of_trace[training, which, trace]
                if cluster == ABSENT:
                    continue
                total = 0.0
                for place in range(offsets[training, which, cluster], offsets[training, which, cluster + 1]):
                    member = members[training, which, place]
                    total += trained[training, member] * row[member]
                closeness[training, which, trace] = total


@kernel
def _score(block: Block, models: Models, training: int) -> NDArray[np.float64]:
    """The largest weighted mean similarity to a cluster. The cluster's size cancels out of the weights."""
    trained, (count, _, members, offsets), closeness = models
    best = np.zeros((count.shape[1], len(block.traces)))
    tile, sums = np.zeros((trained.shape[1], _TILE)), np.empty(_TILE)
    for first in range(0, len(block.traces), _TILE):
        places = block.places[first : first + _TILE]
        for member in range(len(tile)):
            for lane in range(len(places)):
                tile[member, lane] = block.values[places[lane], member]
        for which in range(len(best)):
            for cluster in range(count[training, which]):
                sums[:] = 0
                total = 0.0
                for place in range(offsets[training, which, cluster], offsets[training, which, cluster + 1]):
                    member = members[training, which, place]
                    weight = trained[training, member] * closeness[training, which, member]
                    total += weight
                    for lane in range(len(sums)):
                        sums[lane] += weight * tile[member, lane]
                if total > 0:
                    for lane in range(len(places)):
                        best[which, first + lane] = max(best[which, first + lane], sums[lane] / total)
    return best
