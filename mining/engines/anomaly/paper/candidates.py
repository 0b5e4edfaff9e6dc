"""The columns of a tile whose upper bounds are high enough in any lane."""

import numpy as np
from llvmlite import ir
from numba import types
from numpy.typing import NDArray

from mining.engines.anomaly.paper.tiles import ColumnMask
from mining.engines.anomaly.paper.timed_similarity import LANES
from mining.engines.anomaly.simd import (
    BYTE,
    ArrayArgument,
    VectorBuilder,
    vector_function,
)
from mining.engines.kernels import kernel

Bytes = NDArray[np.uint8]


@kernel
def above(bounds: Bytes, thresholds: Bytes) -> ColumnMask:
    """Return the columns with a bound above its lane's threshold."""
    wanted = np.empty(len(bounds), np.bool_)
    for column in range(len(bounds)):
        wanted[column] = _any_above(bounds, column, thresholds)
    return wanted


@kernel
def above_all_before(bounds: Bytes, thresholds: Bytes, order: NDArray[np.int64]) -> ColumnMask:
    """Return the columns with a bound above the thresholds of all before them in this order.

    A column's thresholds are no higher than its bounds.
    """
    wanted, highest = np.empty(len(order), np.bool_), np.zeros(LANES, np.uint8)
    for column in order:
        wanted[column] = _any_above(bounds, column, highest)
        if wanted[column]:
            for lane in range(LANES):
                highest[lane] = max(highest[lane], thresholds[column, lane])
    return wanted


@vector_function(types.boolean)
def _any_above(
    code: VectorBuilder, bounds: ArrayArgument, column: ir.Value, thresholds: ArrayArgument
) -> ir.Value:
    kind, bits = ir.VectorType(BYTE, LANES), ir.IntType(LANES)
    higher = code.less(code.load(thresholds, kind), code.load(bounds, kind, column))
    return code.builder.icmp_unsigned("!=", code.builder.bitcast(higher, bits), bits(0))
