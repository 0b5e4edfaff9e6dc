"""A type for the network's kernels: LANES floats that stay in vector registers.

Arithmetic works between two such values, or between one and a number.
The same network in plain numba loops and BLAS takes three times as long to train.

No instruction has a fast-math flag. Numba compiles a helper both alone and within its caller, and which copy
runs depends on whether it was cached. With flags the two round differently, so one seed gave two results.
"""

import operator
from collections.abc import Callable
from itertools import product
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable
from numpy.typing import NDArray

from mining.engines.anomaly.simd import (
    INT,
    ArrayArgument,
    VectorBuilder,
    aligned_empty,
    constant,
    vector_function,
)
from mining.engines.kernels import inner_kernel

LANES = 32
ROW_BLOCK = 4

Vector = Any
Rows = NDArray[np.float32]  # [row, lane]

_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_TILE = 16  # A square of this side fits in the registers.


class _VectorType(types.Type):
    pass


_vector = _VectorType("Vector")
register_model(_VectorType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _FLOATS))


def zeros(*shape: int) -> Rows:
    """Return an array of zeros with a further axis of LANES."""
    rows = aligned_empty((*shape, LANES), np.float32)
    rows.fill(0)
    return rows


@vector_function(_vector)
def row(code: VectorBuilder, rows: ArrayArgument, number: ir.Value) -> ir.Value:
    """Return `rows[number]`."""
    return code.load(rows, ir.VectorType(rows.element, LANES), number)


@vector_function()
def put(code: VectorBuilder, rows: ArrayArgument, number: ir.Value, value: ir.Value) -> None:
    """Set `rows[number]`."""
    code.store(value, rows, number)


@vector_function()
def transpose(code: VectorBuilder, square: ArrayArgument, into: ArrayArgument) -> None:
    """Transpose LANES rows."""
    kind, tiles, half = ir.VectorType(ir.FloatType(), _TILE), LANES // _TILE, _TILE // 2
    woven = [[place // 2 + first + place % 2 * _TILE for place in range(_TILE)] for first in (0, half)]
    orders = [ir.Constant(ir.VectorType(INT, _TILE), order) for order in woven]
    for down, along in product(range(tiles), repeat=2):
        rows = [code.load(square, kind, (down * _TILE + at) * tiles + along) for at in range(_TILE)]
        for _ in range(half.bit_length()):
            pairs = zip(rows[:half], rows[half:], strict=True)
            rows = [code.builder.shuffle_vector(a, b, order) for a, b in pairs for order in orders]
        for at, value in enumerate(rows):
            code.store(value, into, (along * _TILE + at) * tiles + down)


@vector_function()
def prefetch(code: VectorBuilder, array: ArrayArgument, place: ir.Value) -> None:
    """Have the CPU fetch an item that will soon be read."""
    address = code.builder.bitcast(code.pointer(array, array.element, place), cgutils.voidptr_t)
    kind = ir.FunctionType(ir.VoidType(), [address.type, INT, INT, INT])
    function = cgutils.get_or_insert_function(code.builder.module, kind, "llvm.prefetch.p0")
    code.builder.call(function, [address, INT(0), INT(3), INT(1)])  # To read, to keep near, as data.


def _as_vector(context: Any, builder: ir.IRBuilder, kind: Any, value: ir.Value) -> ir.Value:
    if kind == _vector:
        return value
    return VectorBuilder(builder).broadcast(context.cast(builder, value, kind, types.float32), LANES)


def _lanewise(build: Callable[..., ir.Value], result: Any = _vector) -> Any:
    """Make a function of vectors and numbers for kernels, from one that writes its instructions."""

    def function(*values: Vector) -> Vector:
        raise NotImplementedError("This works only inside a kernel.")

    def lower(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> ir.Value:
        pairs = zip(signature.args, arguments, strict=True)
        return build(builder, *(_as_vector(context, builder, *pair) for pair in pairs))

    type_callable(function)(lambda _: lambda a, b=None, c=None, d=None: result)
    lower_builtin(function, types.VarArg(types.Any))(lower)
    return function


def _arithmetic(instruction: str, *operators: Any) -> None:
    def lower(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> ir.Value:
        a, b = (_as_vector(context, builder, *pair) for pair in zip(signature.args, arguments, strict=True))
        return getattr(builder, instruction)(a, b)

    for one in operators:
        type_callable(one)(lambda _: lambda a, b: _vector if _vector in (a, b) else None)
        for kinds in ((_vector, _vector), (_vector, types.Number), (types.Number, _vector)):
            lower_builtin(one, *kinds)(lower)


def _call(builder: ir.IRBuilder, name: str, *values: ir.Value) -> ir.Value:
    kind = ir.FunctionType(_FLOATS, [_FLOATS] * len(values))
    return builder.call(
        cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{LANES}f32"), values
    )


def _sum_by_halves(builder: ir.IRBuilder, vector: ir.Value) -> ir.Value:
    code = VectorBuilder(builder)
    while half := vector.type.count // 2:
        vector = builder.fadd(code.part(vector, 0, half), code.part(vector, half, half))
    return builder.extract_element(vector, INT(0))


_arithmetic("fadd", operator.add, operator.iadd)
_arithmetic("fsub", operator.sub, operator.isub)
_arithmetic("fmul", operator.mul, operator.imul)
_arithmetic("fdiv", operator.truediv)
broadcast = _lanewise(lambda builder, a: a)
maximum = _lanewise(lambda builder, a, b: VectorBuilder(builder).maximum(a, b))
minimum = _lanewise(lambda builder, a, b: VectorBuilder(builder).minimum(a, b))
rsqrt = _lanewise(lambda builder, a: builder.fdiv(constant(_FLOATS, 1), _call(builder, "sqrt", a)))
# multiply_add(a, b, c) is a * b + c, in one instruction where the CPU has one.
multiply_add = _lanewise(lambda builder, a, b, c: _call(builder, "fmuladd", a, b, c))
# where_greater(a, b, c, d) is c where a > b, and d elsewhere.
where_greater = _lanewise(lambda builder, a, b, c, d: builder.select(VectorBuilder(builder).less(b, a), c, d))
sum_lanes = _lanewise(_sum_by_halves, types.float32)


@inner_kernel
def exp(x: Vector) -> Vector:
    """Approximate exp as (1 + x/256)^256, which unlike a call to the library runs in vector lanes."""
    power = 1 + x * (1 / 256)
    for _ in range(8):
        power *= power
    return power


@inner_kernel
def matmul(left: Rows, right: Rows, into: Rows) -> None:
    """Fill `into`, whose rows are a multiple of ROW_BLOCK, with the first rows of the matrix product."""
    for i in range(0, len(into), ROW_BLOCK):
        a = b = c = d = broadcast(0)
        for k in range(left.shape[1]):
            factor = row(right, k)
            a = multiply_add(left[np.uint64(i), k], factor, a)
            b = multiply_add(left[np.uint64(i + 1), k], factor, b)
            c = multiply_add(left[np.uint64(i + 2), k], factor, c)
            d = multiply_add(left[np.uint64(i + 3), k], factor, d)
        put(into, i, a)
        put(into, i + 1, b)
        put(into, i + 2, c)
        put(into, i + 3, d)
