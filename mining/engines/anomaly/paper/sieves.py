"""Picks the columns of a tile whose ceilings are high enough in any lane."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from mining.engines.anomaly.paper.lanes import LANES
from mining.engines.anomaly.paper.tiles import Wanted
from mining.engines.anomaly.paper.vectors import BYTE, Vectors
from mining.engines.kernels import kernel

Bytes = NDArray[np.uint8]


@kernel
def above(ceilings: Bytes, bars: Bytes) -> Wanted:
    """`bars` has one for each lane."""
    wanted = np.empty(len(ceilings), np.bool_)
    for column in range(len(ceilings)):
        wanted[column] = _any_above(ceilings, column, bars)  # type: ignore[call-arg]
    return wanted


@kernel
def above_all_before(ceilings: Bytes, bars: Bytes, order: NDArray[np.int64]) -> Wanted:
    """Each column has `bars`, no higher than its ceilings, for those that follow it in this order."""
    wanted, highest = np.empty(len(order), np.bool_), np.zeros(LANES, np.uint8)
    for column in order:
        wanted[column] = _any_above(ceilings, column, highest)  # type: ignore[call-arg]
        if wanted[column]:
            for lane in range(LANES):
                highest[lane] = max(highest[lane], bars[column, lane])
    return wanted


@intrinsic
def _any_above(typing: Any, ceilings: Any, column: Any, bars: Any) -> Any:
    """Numba supplies the first argument."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> ir.Value:
        code, kind, bits = Vectors(builder), ir.VectorType(BYTE, LANES), ir.IntType(LANES)
        ours = code.load(code.address(context, ceilings, arguments[0]), kind, arguments[1])
        higher = code.less(code.load(code.address(context, bars, arguments[2]), kind), ours)
        return builder.icmp_unsigned("!=", builder.bitcast(higher, bits), bits(0))

    return types.boolean(ceilings, types.int64, bars), generate
