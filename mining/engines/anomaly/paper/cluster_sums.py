"""The clusters of all models in one numbering, and weighted sums over their members for a tile at a time.

Every sum runs in content order, whatever the blocks, threads or vectors, so its rounding never varies.
"""

from typing import NamedTuple

import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numpy.typing import NDArray

from mining.engines.anomaly.paper.clusters import ABSENT, Clusterings
from mining.engines.anomaly.paper.tiles import ColumnMask
from mining.engines.anomaly.paper.timed_similarity import LANES
from mining.engines.anomaly.simd import (
    BYTE,
    INT,
    ArrayArgument,
    VectorBuilder,
    constant,
    vector_function,
)
from mining.engines.kernels import kernel, view_kernel

EMPTY = 0  # The group that has no members.

Chosen = NDArray[np.int64]


class ClusterMembers(NamedTuple):
    """The weighted members of each cluster of every model."""

    firsts: NDArray[np.int64]  # [set, which k]: the group that is that model's cluster 0.
    offsets: NDArray[np.int64]  # Into the next two.
    members: NDArray[np.int32]
    weights: NDArray[np.float64]
    divisors: NDArray[np.float64]  # Of each group's sum.


def cluster_members(clusters: Clusterings, weights: NDArray[np.float64], *, means: bool) -> ClusterMembers:
    """List each cluster's members.

    `weights` is indexed like `clusters.of_trace`. A cluster with no weight has a mean of 0.
    """
    counts = clusters.counts.astype(np.int64)
    firsts = 1 + np.cumsum(counts).reshape(counts.shape) - counts
    size, count = np.count_nonzero(clusters.of_trace != ABSENT), 1 + counts.sum()
    offsets, totals = np.zeros(count + 2, np.int64), np.zeros(count)
    groups = ClusterMembers(firsts, offsets, np.empty(size, np.int32), np.empty(size), totals)
    _list_members(groups, clusters.of_trace, weights)
    return groups._replace(divisors=np.where(totals > 0, totals, np.inf) if means else np.ones(count))


@kernel
def _list_members(groups: ClusterMembers, of_trace: NDArray[np.int32], weights: NDArray[np.float64]) -> None:
    """Sort the traces by cluster, by counting.

    Sizes are counted two places on, so that filling leaves each offset in its own.
    """
    firsts, offsets, members, placed_weights, totals = groups
    for model in np.ndindex(firsts.shape):
        for cluster in of_trace[model]:
            if cluster != ABSENT:
                offsets[firsts[model] + cluster + 2] += 1
    for group in range(len(offsets) - 1):
        offsets[group + 1] += offsets[group]
    for model in np.ndindex(firsts.shape):
        model_weights = weights[model]
        for trace, cluster in enumerate(of_trace[model]):
            if cluster != ABSENT:
                group = firsts[model] + cluster
                members[offsets[group + 1]] = trace
                placed_weights[offsets[group + 1]] = model_weights[trace]
                offsets[group + 1] += 1
                totals[group] += model_weights[trace]


@kernel
def members_of(groups: ClusterMembers, chosen: Chosen, columns: int) -> ColumnMask:
    wanted = np.zeros(columns, np.bool_)
    for group in chosen:
        for member in groups.members[groups.offsets[group] : groups.offsets[group + 1]]:
            wanted[np.uint32(member)] = True
    return wanted


def sums(
    groups: ClusterMembers, chosen: Chosen, values: NDArray[np.float64 | np.uint8]
) -> NDArray[np.float64]:
    """Return the weighted sums of a tile's values or bounds, as [chosen cluster, lane]."""
    out = np.empty((len(chosen), LANES))
    _sum_each(groups, chosen, values, out)
    return out


@view_kernel
def _sum_each(
    groups: ClusterMembers, chosen: Chosen, values: NDArray[np.float64 | np.uint8], out: NDArray[np.float64]
) -> None:
    for index, group in enumerate(chosen):
        begin, end = groups.offsets[group], groups.offsets[group + 1]
        _sum(values, groups.members[begin:end], groups.weights[begin:end], groups.divisors[group], out[index])


@vector_function()
def _sum(
    code: VectorBuilder,
    values: ArrayArgument,
    members: ArrayArgument,
    weights: ArrayArgument,
    divisor: ir.Value,
    out: ArrayArgument,
) -> None:
    builder, doubles = code.builder, ir.VectorType(ir.DoubleType(), LANES)
    total = cgutils.alloca_once_value(builder, constant(doubles, 0))
    with cgutils.for_range(builder, members.shape[0]) as place:
        term = code.load(values, ir.VectorType(values.element, LANES), code.load(members, INT, place.index))
        if values.element == BYTE:
            term = builder.uitofp(term, doubles)
        weight = code.broadcast(code.load(weights, ir.DoubleType(), place.index), LANES)
        builder.store(builder.fadd(builder.load(total), builder.fmul(weight, term)), total)
    code.store(builder.fdiv(builder.load(total), code.broadcast(divisor, LANES)), out)
