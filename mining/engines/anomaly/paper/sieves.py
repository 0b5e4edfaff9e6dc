"""Picks the columns of a tile whose ceilings are high enough in any lane."""

import numpy as np
from llvmlite import ir
from numba import types
from numpy.typing import NDArray

from mining.engines.anomaly.paper.lanes import LANES
from mining.engines.anomaly.paper.tiles import Wanted
from mining.engines.anomaly.simd import (
    BYTE,
    ArrayArgument,
    VectorBuilder,
    vector_function,
)
from mining.engines.kernels import kernel

Bytes = NDArray[np.uint8]


@kernel
def above(ceilings: Bytes, bars: Bytes) -> Wanted:
    """`bars` has one for each lane."""
    wanted = np.empty(len(ceilings), np.bool_)
    for column in range(len(ceilings)):
        wanted[column] = _any_above(ceilings, column, bars)
    return wanted


@kernel
def above_all_before(ceilings: Bytes, bars: Bytes, order: NDArray[np.int64]) -> Wanted:
    """Each column has `bars`, no higher than its ceilings, for those that follow it in this order."""
    wanted, highest = np.empty(len(order), np.bool_), np.zeros(LANES, np.uint8)
    for column in order:
        wanted[column] = _any_above(ceilings, column, highest)
        if wanted[column]:
            for lane in range(LANES):
                highest[lane] = max(highest[lane], bars[column, lane])
    return wanted


@vector_function(types.boolean)
def _any_above(
    code: VectorBuilder, ceilings: ArrayArgument, column: ir.Value, bars: ArrayArgument
) -> ir.Value:
    kind, bits = ir.VectorType(BYTE, LANES), ir.IntType(LANES)
    higher = code.less(code.load(bars, kind), code.load(ceilings, kind, column))
    return code.builder.icmp_unsigned("!=", code.builder.bitcast(higher, bits), bits(0))
