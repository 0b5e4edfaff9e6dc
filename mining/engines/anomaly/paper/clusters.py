"""Density-based k-nearest-neighbour clustering, of each training set for each k.

Cases with one trace have the same neighbours and density and end in one cluster, so a trace stands for all.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mining.engines.anomaly.paper.neighbours import Neighbours
from mining.engines.anomaly.paper.timed_similarity import UNIT
from mining.engines.kernels import in_threads, kernel
from mining.engines.progress import Progress

ABSENT = -1


class Clusterings(NamedTuple):
    """The clusters of each model, indexed by training set and then by which k."""

    counts: NDArray[np.int32]
    of_trace: NDArray[np.int32]  # ABSENT for a trace that is not in the set.


def find_clusters(
    neighbours: Neighbours,
    lengths: NDArray[np.int64],
    trained: NDArray[np.int32],
    ks: Sequence[int],
    progress: Progress,
) -> Clusterings:
    """Cluster each training set for each k. `ks` must rise."""
    shape, traces = (len(trained), len(ks)), len(lengths)
    found = Clusterings(np.zeros(shape, np.int32), np.empty((*shape, traces), np.int32))

    scales = UNIT * np.maximum(lengths, 1)  # A similarity times the longer trace's scale is whole.

    def cluster(training: int) -> None:
        _cluster(found, training, neighbours, scales, trained[training], np.array(ks, np.int64))

    list(in_threads(cluster, range(len(trained)), progress, "Clustering"))
    return found


@kernel
def _cluster(
    found: Clusterings,
    training: int,
    neighbours: Neighbours,
    scales: NDArray[np.int64],
    copies: NDArray[np.int32],
    ks: NDArray[np.int64],
) -> None:
    densities, ends = _densities(neighbours, scales, copies, ks)
    for which in range(len(ks)):
        of_trace = found.of_trace[training, which]
        parent = _link(neighbours, densities[which], ends[which])
        found.counts[training, which] = _number(parent, copies, of_trace)


@kernel
def _densities(
    neighbours: Neighbours, scales: NDArray[np.int64], copies: NDArray[np.int32], ks: NDArray[np.int64]
) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    """Return, for each k, each trace's density (-1 if absent) and where its neighbours end in its list."""
    offsets, other, similarity = neighbours
    densities = np.full((len(ks), len(copies)), -1.0)
    ends = np.zeros((len(ks), len(copies)), np.int64)
    for trace in range(len(copies)):
        if copies[trace] == 0:
            continue
        place, stop = offsets[trace], offsets[trace + 1]
        cases, last = 0, place
        for which in range(len(ks)):
            while place < stop and (cases < ks[which] or similarity[place] == similarity[last]):
                more = copies[other[place]] - (other[place] == trace)
                if more > 0:
                    cases += more
                    last = place
                place += 1
            # One division of whole numbers, so that equal densities come out equal.
            scale = max(scales[trace], scales[other[last]])
            distance = np.rint((1 - similarity[last]) * scale)
            densities[which, trace] = cases * scale / distance if distance > 0 else np.inf
            ends[which, trace] = last + 1
    return densities, ends


@kernel
def _link(neighbours: Neighbours, density: NDArray[np.float64], ends: NDArray[np.int64]) -> NDArray[np.int64]:
    """Return a forest in which each tree is a cluster, and every parent comes before its children."""
    offsets, other, _ = neighbours
    parent = np.arange(len(density))
    for trace in range(len(density)):
        for place in range(offsets[trace], ends[trace]):
            if density[other[place]] > density[trace]:
                _join(parent, trace, other[place])
                break
        else:
            for place in range(offsets[trace], ends[trace]):
                if density[other[place]] == density[trace]:
                    _join(parent, trace, other[place])
    return parent


@kernel
def _join(parent: NDArray[np.int64], a: int, b: int) -> None:
    """Unite two trees by Rem's algorithm, which shortens both paths as it climbs them."""
    while parent[a] != parent[b]:
        if parent[a] < parent[b]:
            a, b = b, a
        above = parent[a]
        parent[a] = parent[b]
        a = above


@kernel
def _number(parent: NDArray[np.int64], copies: NDArray[np.int32], of_trace: NDArray[np.int32]) -> int:
    count = 0
    for trace in range(len(parent)):
        if copies[trace] == 0:
            of_trace[trace] = ABSENT
        elif parent[trace] == trace:
            of_trace[trace] = count
            count += 1
        else:
            of_trace[trace] = of_trace[parent[trace]]
    return count
