"""Models of what is normal, and the normality Δ of a trace under them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mining.engines.anomaly.paper.cluster_sums import (
    EMPTY,
    Chosen,
    ClusterMembers,
    cluster_members,
    members_of,
    sums,
)
from mining.engines.anomaly.paper.clusters import ABSENT, Clusterings, find_clusters
from mining.engines.anomaly.paper.neighbours import find_neighbours
from mining.engines.anomaly.paper.tiles import Pairs, Tile, TilePass, joined
from mining.engines.anomaly.paper.timed_similarity import LANES
from mining.engines.anomaly.paper.upper_bounds import BOUND_SCALE
from mining.engines.blocks import Arrays, in_blocks
from mining.engines.kernels import kernel
from mining.engines.progress import Progress, part_of


class ClusterModels(NamedTuple):
    """A model for each training set and k."""

    trained: NDArray[np.int32]  # [set, trace]: how many of the trace's cases the set holds.
    clusters: Clusterings
    closeness: NDArray[np.float64]  # [set, which k, trace]: summed similarity to its cluster's cases.


def fit(pairs: Pairs, trained: NDArray[np.int32], ks: Sequence[int], progress: Progress) -> ClusterModels:
    neighbours = find_neighbours(pairs, trained, max(ks), part_of(progress, 0, 0.5))
    clusters = find_clusters(neighbours, pairs.rows.lengths, trained, ks, part_of(progress, 0.5, 0.55))
    return sum_closeness(pairs, trained, clusters, part_of(progress, 0.55, 1))


def sum_closeness(
    pairs: Pairs, trained: NDArray[np.int32], clusters: Clusterings, progress: Progress
) -> ClusterModels:
    """Sum each trace's similarity to the cases of its cluster."""
    order = np.argsort(clusters.of_trace[-1, -1], kind="stable")
    work = _ClosenessPass(pairs, pairs.runs(order), trained, clusters)
    closeness, done = np.empty(clusters.of_trace.shape), 0
    for (part,) in in_blocks(work, progress, "Weighing clusters"):
        closeness[:, :, order[done : done + len(part)]] = part.transpose(1, 2, 0)
        done += len(part)
    return ClusterModels(trained, clusters, closeness)


def normality(
    pairs: Pairs, models: ClusterModels, tested: NDArray[np.int32], progress: Progress
) -> NDArray[np.float64]:
    """Return Δ for each k and row trace, of which `tested[set, trace]` cases are scored by that set's models.

    A trace whose cases lie in several folds gets their mean, since nothing tells those cases apart.
    """
    order = np.arange(len(pairs.rows))
    if pairs.others is None:
        order = np.lexsort((models.clusters.of_trace[-1, -1], pairs.rows.lengths))
    training, places = np.nonzero(tested[:, order])
    runs = pairs.runs(*np.split(order[places], np.flatnonzero(np.diff(training)) + 1))
    scoring = _ScoringPass(pairs, runs, models, training[runs.offsets[:-1]])
    (scores,) = joined(list(in_blocks(scoring, progress, "Scoring cases")))
    total = np.array([np.bincount(runs.rows, of_k * tested[training, runs.rows]) for of_k in scores.T])
    # Rounded, so that a Δ which is exactly θ on paper does not fall below it by the last bit.
    return np.round(total / tested.sum(axis=0), 12)


@dataclass(frozen=True, eq=False)
class _ClosenessPass(TilePass):
    """Sums similarities within clusters. It needs only the pairs that share a cluster in some model."""

    trained: NDArray[np.int32]
    clusters: Clusterings

    @cached_property
    def groups(self) -> ClusterMembers:
        copies = self.trained.astype(float)[:, None].repeat(self.clusters.counts.shape[1], axis=1)
        return cluster_members(self.clusters, copies, means=False)

    def compute(self, number: int) -> Arrays:
        return self.each_tile(number, self._closeness, bounded=False)

    def _closeness(self, tile: Tile) -> Arrays:
        cluster = self.clusters.of_trace[:, :, tile.rows[: tile.size]].transpose(2, 0, 1)
        own = np.where(cluster == ABSENT, EMPTY, self.groups.firsts + cluster)
        chosen, places = np.unique(own, return_inverse=True)
        return (_exact_sums(tile, self.groups, chosen)[places, np.arange(tile.size)[:, None, None]],)


@dataclass(frozen=True, eq=False)
class _ScoringPass(TilePass):
    """Finds the largest weighted mean similarity to a cluster, whose size cancels out of the weights."""

    models: ClusterModels
    training: NDArray[np.int64]  # The set that scores each block.

    @cached_property
    def groups(self) -> ClusterMembers:
        trained, clusters, closeness = self.models
        return cluster_members(clusters, trained[:, None] * closeness, means=True)

    def compute(self, number: int) -> Arrays:
        training = self.training[number]
        firsts = self.groups.firsts[training]
        every = np.arange(firsts[0], firsts[-1] + self.models.clusters.counts[training, -1])
        return self.each_tile(number, partial(self._best, firsts, every))

    def _best(self, firsts: Chosen, every: Chosen, tile: Tile) -> Arrays:
        """Return a tile's scores. The clusters of highest bound show how good any other must be."""
        bounds = sums(self.groups, every, tile.bounds)
        ends = np.append(firsts[1:] - every[0], len(every))
        floors = _largest(bounds, ends)
        for _ in range(2):
            chosen = every[_reaching(bounds, ends, floors * (1 - 1e-9))]
            best = _largest(_exact_sums(tile, self.groups, chosen), np.searchsorted(chosen, every[0] + ends))
            floors = BOUND_SCALE * best
        return (best.T[: tile.size],)


def _exact_sums(tile: Tile, groups: ClusterMembers, chosen: Chosen) -> NDArray[np.float64]:
    tile.require(members_of(groups, chosen, len(tile.known)))
    return sums(groups, chosen, tile.values)


@kernel
def _largest(means: NDArray[np.float64], ends: NDArray[np.int64]) -> NDArray[np.float64]:
    """Return the largest mean for each k, whose clusters stop at `ends`, and each lane."""
    largest = np.zeros((len(ends), LANES))
    for which, end in enumerate(ends):
        for cluster in range(ends[which - 1] if which else 0, end):
            for lane in range(LANES):
                largest[which, lane] = max(largest[which, lane], means[cluster, lane])
    return largest


@kernel
def _reaching(
    means: NDArray[np.float64], ends: NDArray[np.int64], floors: NDArray[np.float64]
) -> NDArray[np.bool_]:
    reaching = np.empty(len(means), np.bool_)
    for which, end in enumerate(ends):
        for cluster in range(ends[which - 1] if which else 0, end):
            reaches = False
            for lane in range(LANES):
                reaches |= means[cluster, lane] >= floors[which, lane]
            reaching[cluster] = reaches
    return reaching
