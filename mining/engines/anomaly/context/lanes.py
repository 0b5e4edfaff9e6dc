"""A value for kernels: LANES floats that stay in vector registers. LLVM fits them to any CPU.

Arithmetic works between two such values, or between one and a number.
Numba's cache does not notice a change here: touch the files that use this one.
"""

import math
import operator
from collections.abc import Callable
from functools import partial
from itertools import product
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable
from numpy.typing import NDArray

from mining.engines.anomaly.paper.vectors import INT, Vectors, every
from mining.engines.kernels import kernel

LANES = 32
ROWS_AT_ONCE = 4
CACHE_LINE = 64

Lanes = Any
Rows = NDArray[np.float32]  # [row, lane]

_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_TILE = 16  # A square of this side fits in the registers.
_FUSED = ("contract",)  # A product and a sum may be one instruction.


class _LanesType(types.Type):
    pass


_lanes = _LanesType("Lanes")
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _FLOATS))


# For one that only kernels call. With no counting of references, it must not make arrays.
inner_kernel = partial(
    kernel, error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True, _nrt=False
)


def zeros(*shape: int) -> Rows:
    """With a last axis of LANES. It begins on a cache line, which halves the cost of reading a row."""
    size = math.prod(shape) * LANES
    spare = np.zeros(size + CACHE_LINE, np.float32)
    skip = -spare.ctypes.data % CACHE_LINE // spare.itemsize
    return spare[skip : skip + size].reshape(*shape, LANES)


def _instructions(writer: Callable[..., Any]) -> Any:
    """A function for kernels, which takes the arguments of `writer` after its first."""
    return intrinsic(writer)


def _as_lanes(context: Any, builder: ir.IRBuilder, kind: Any, value: ir.Value) -> ir.Value:
    if kind == _lanes:
        return value
    return Vectors(builder).spread(context.cast(builder, value, kind, types.float32), LANES)


def _row(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> ir.Value:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    number = context.cast(builder, arguments[1], signature.args[1], types.intp)
    return builder.gep(builder.bitcast(data, _FLOATS.as_pointer()), [number])


def _is_rows(kind: Any) -> bool:
    return kind.dtype == types.float32 and kind.layout == "C"


@_instructions
def row(_: Any, rows: Any, number: Any) -> Any:
    """Of a contiguous array. The number is not checked."""

    def build(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> ir.Value:
        return builder.load(_row(context, builder, signature, arguments), align=4)

    return (_lanes(rows, number), build) if _is_rows(rows) else None


@_instructions
def put(_: Any, rows: Any, number: Any, value: Any) -> Any:
    def build(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> None:
        lanes = _as_lanes(context, builder, value, arguments[2])
        builder.store(lanes, _row(context, builder, signature, arguments), align=4)

    return (types.none(rows, number, value), build) if _is_rows(rows) else None


@_instructions
def transpose(_: Any, square: Any, into: Any) -> Any:
    """Of LANES rows."""

    def build(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> None:
        vectors, kind = Vectors(builder), ir.VectorType(ir.FloatType(), _TILE)
        source, target = map(partial(vectors.address, context), signature.args, arguments)
        tiles, half = LANES // _TILE, _TILE // 2
        woven = [[place // 2 + first + place % 2 * _TILE for place in range(_TILE)] for first in (0, half)]
        orders = [ir.Constant(ir.VectorType(INT, _TILE), order) for order in woven]
        for down, along in product(range(tiles), repeat=2):
            rows = [
                vectors.load(source, kind, INT((down * _TILE + at) * tiles + along)) for at in range(_TILE)
            ]
            for _ in range(half.bit_length()):
                rows = [
                    builder.shuffle_vector(a, b, it)
                    for a, b in zip(rows[:half], rows[half:], strict=True)
                    for it in orders
                ]
            for at, value in enumerate(rows):
                vectors.store(value, target, INT((along * _TILE + at) * tiles + down))

    return (types.none(square, into), build) if _is_rows(square) and _is_rows(into) else None


@_instructions
def prefetch(_: Any, array: Any, place: Any) -> Any:
    """Has the CPU fetch an item that will soon be read."""

    def build(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> None:
        data = context.make_array(array)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [address.type, INT, INT, INT])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, INT(0), INT(3), INT(1)])  # To read, to keep near, as data.

    return types.none(array, place), build


def _lanewise(build: Callable[..., ir.Value], result: Any = _lanes) -> Any:
    """A function for kernels, from one that writes its instructions."""

    def function(*values: Lanes) -> Lanes:
        raise NotImplementedError("This works only inside a kernel.")

    def lower(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> ir.Value:
        pairs = zip(signature.args, arguments, strict=True)
        return build(builder, *(_as_lanes(context, builder, *pair) for pair in pairs))

    type_callable(function)(lambda _: lambda a, b=None, c=None, d=None: result)
    lower_builtin(function, types.VarArg(types.Any))(lower)
    return function


def _arithmetic(instruction: str, *operators: Any) -> None:
    def lower(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> ir.Value:
        a, b = (_as_lanes(context, builder, *pair) for pair in zip(signature.args, arguments, strict=True))
        return getattr(builder, instruction)(a, b, flags=_FUSED)

    for one in operators:
        type_callable(one)(lambda _: lambda a, b: _lanes if _lanes in (a, b) else None)
        for kinds in ((_lanes, _lanes), (_lanes, types.Number), (types.Number, _lanes)):
            lower_builtin(one, *kinds)(lower)


def _call(builder: ir.IRBuilder, name: str, result: ir.Type, *values: ir.Value) -> ir.Value:
    kind = ir.FunctionType(result, [value.type for value in values])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{LANES}f32")
    return builder.call(function, values, fastmath=("fast",))


_arithmetic("fadd", operator.add, operator.iadd)
_arithmetic("fsub", operator.sub, operator.isub)
_arithmetic("fmul", operator.mul, operator.imul)
_arithmetic("fdiv", operator.truediv)
spread = _lanewise(lambda builder, a: a)
most = _lanewise(lambda builder, a, b: Vectors(builder).most(a, b))
least = _lanewise(lambda builder, a, b: Vectors(builder).least(a, b))
over_root = _lanewise(
    lambda builder, a: builder.fdiv(every(_FLOATS, 1), _call(builder, "sqrt", _FLOATS, a), flags=("fast",))
)
# if_above(a, b, c, d) is c where a > b, and d elsewhere.
if_above = _lanewise(lambda builder, a, b, c, d: builder.select(Vectors(builder).less(b, a), c, d))
total = _lanewise(
    lambda builder, a: _call(builder, "vector.reduce.fadd", _FLOATS.element, _FLOATS.element(0), a),
    types.float32,
)


@inner_kernel
def exp(x: Lanes) -> Lanes:
    """As (1 + x/256)^256: near enough, and unlike a call to the library it runs in vector lanes."""
    power = 1 + x * (1 / 256)
    for _ in range(8):
        power *= power
    return power


@inner_kernel
def multiply(left: Rows, right: Rows, into: Rows) -> None:
    """Fills `into`, whose rows are a multiple of ROWS_AT_ONCE, with the first rows of the matrix product."""
    for i in range(0, len(into), ROWS_AT_ONCE):
        a = b = c = d = spread(0)
        for k in range(left.shape[1]):
            factor = row(right, k)
            a += left[np.uint64(i), k] * factor
            b += left[np.uint64(i + 1), k] * factor
            c += left[np.uint64(i + 2), k] * factor
            d += left[np.uint64(i + 3), k] * factor
        put(into, i, a)
        put(into, i + 1, b)
        put(into, i + 2, c)
        put(into, i + 3, d)
