"""The clusters of all models in one numbering, and weighted sums over their members for a tile at a time.

Every sum runs in content order, whatever the blocks, threads or vectors, so its rounding never varies.
"""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from mining.engines.anomaly.paper.clusters import ABSENT, Clusterings
from mining.engines.anomaly.paper.lanes import LANES
from mining.engines.anomaly.paper.tiles import Wanted
from mining.engines.anomaly.paper.vectors import BYTE, INT, LONG, Vectors, every
from mining.engines.kernels import kernel

EMPTY = 0  # The group that has no members.

Chosen = NDArray[np.int64]


class Groups(NamedTuple):
    firsts: NDArray[np.int64]  # [set, which k]: the group that is that model's cluster 0.
    offsets: NDArray[np.int64]  # Into the next two.
    members: NDArray[np.int32]
    weights: NDArray[np.float64]
    divisors: NDArray[np.float64]  # Of each group's sum.


def groups_of(clusters: Clusterings, weights: NDArray[np.float64], *, means: bool) -> Groups:
    """`weights` is indexed like `clusters.of_trace`. A group with no weight has a mean of 0."""
    counts = clusters.counts.astype(np.int64)
    firsts = 1 + np.cumsum(counts).reshape(counts.shape) - counts
    size, count = np.count_nonzero(clusters.of_trace != ABSENT), 1 + counts.sum()
    offsets, totals = np.zeros(count + 2, np.int64), np.zeros(count)
    groups = Groups(firsts, offsets, np.empty(size, np.int32), np.empty(size), totals)
    _list_members(groups, clusters.of_trace, weights)
    return groups._replace(divisors=np.where(totals > 0, totals, np.inf) if means else np.ones(count))


@kernel
def _list_members(groups: Groups, of_trace: NDArray[np.int32], weights: NDArray[np.float64]) -> None:
    """A counting sort. Sizes are counted two places on, so that filling leaves each offset in its own."""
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
def members_of(groups: Groups, chosen: Chosen, columns: int) -> Wanted:
    wanted = np.zeros(columns, np.bool_)
    for group in chosen:
        for member in groups.members[groups.offsets[group] : groups.offsets[group + 1]]:
            wanted[np.uint32(member)] = True
    return wanted


@kernel
def sums(groups: Groups, chosen: Chosen, values: NDArray[np.float64 | np.uint8]) -> NDArray[np.float64]:
    """Of a tile's values or ceilings, as [chosen group, lane]."""
    _, offsets, members, weights, divisors = groups
    out = np.empty((len(chosen), LANES))
    for index, group in enumerate(chosen):
        _sum(  # type: ignore[call-arg]  # Numba supplies the first argument.
            values,
            np.int64(members.ctypes.data) + offsets[group] * members.itemsize,
            np.int64(weights.ctypes.data) + offsets[group] * weights.itemsize,
            offsets[group + 1] - offsets[group],
            divisors[group],
            np.int64(out.ctypes.data) + index * out.strides[0],
        )
    return out


@intrinsic
def _sum(typing: Any, values: Any, members: Any, weights: Any, count: Any, divisor: Any, out: Any) -> Any:
    doubles = ir.VectorType(ir.DoubleType(), LANES)
    kind = ir.VectorType(BYTE, LANES) if values.dtype == types.uint8 else doubles

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> None:
        array, members, weights, count, divisor, out = arguments
        code = Vectors(builder)
        address = code.address(context, values, array)
        total = cgutils.alloca_once_value(builder, every(doubles, 0))
        with cgutils.for_range(builder, count) as place:
            term = code.load(address, kind, builder.zext(code.load(members, INT, place.index), LONG))
            if kind != doubles:
                term = builder.uitofp(term, doubles)
            weight = code.spread(code.load(weights, ir.DoubleType(), place.index), LANES)
            builder.store(builder.fadd(builder.load(total), builder.fmul(weight, term)), total)
        code.store(builder.fdiv(builder.load(total), code.spread(divisor, LANES)), out)

    return types.void(values, *[types.int64] * 3, types.float64, types.int64), generate
