"""Vector instructions for loops that numba does not vectorise. LLVM fits them to any CPU."""

import math
from collections.abc import Callable
from functools import wraps
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic
from numpy.typing import DTypeLike, NDArray

BYTE, INT, LONG = ir.IntType(8), ir.IntType(32), ir.IntType(64)
CACHE_LINE = 64


class ArrayArgument(NamedTuple):
    """A contiguous array, as a `vector_function` sees it."""

    data: ir.Value
    shape: list[ir.Value]
    element: ir.Type


def vector_function(result: Any = types.none) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Make a function for kernels to call, from one that writes its instructions.

    That one takes a `VectorBuilder` and then the call's arguments. `result` is the numba type of its value.
    """

    def decorate(write: Callable[..., Any]) -> Callable[..., Any]:
        def generate(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> Any:
            def argument(kind: Any, value: ir.Value) -> Any:
                if not isinstance(kind, types.Array):
                    return value
                array = context.make_array(kind)(context, builder, value)
                shape = [builder.extract_value(array.shape, axis) for axis in range(kind.ndim)]
                return ArrayArgument(array.data, shape, context.get_data_type(kind.dtype))

            return write(VectorBuilder(builder), *map(argument, signature.args, values))

        @wraps(write)
        def resolve(_: Any, *kinds: Any) -> Any:
            if any(isinstance(kind, types.Array) and kind.layout != "C" for kind in kinds):
                return None
            return result(*kinds), generate

        return intrinsic(resolve)

    return decorate


class VectorBuilder:
    """Writes the instructions that llvmlite has no one call for. Integers are unsigned."""

    def __init__(self, builder: ir.IRBuilder) -> None:
        self.builder = builder

    def minimum(self, a: ir.Value, b: ir.Value) -> ir.Value:
        return self.builder.select(self.less(a, b), a, b)

    def maximum(self, a: ir.Value, b: ir.Value) -> ir.Value:
        return self.builder.select(self.less(b, a), a, b)

    def less(self, a: ir.Value, b: ir.Value) -> ir.Value:
        is_integer = isinstance(a.type.element, ir.IntType)
        return (self.builder.icmp_unsigned if is_integer else self.builder.fcmp_ordered)("<", a, b)

    def broadcast(self, value: ir.Value, lanes: int) -> ir.Value:
        empty = ir.Constant(ir.VectorType(value.type, lanes), ir.Undefined)
        first = self.builder.insert_element(empty, value, INT(0))
        return self.builder.shuffle_vector(first, empty, constant(ir.VectorType(INT, lanes), 0))

    def part(self, vector: ir.Value, first: int, lanes: int) -> ir.Value:
        places = ir.Constant(ir.VectorType(INT, lanes), list(range(first, first + lanes)))
        return self.builder.shuffle_vector(vector, vector, places)

    def load(self, array: ArrayArgument, kind: ir.Type, index: ir.Value | int = 0) -> ir.Value:
        """Read the array as a flat one of `kind`. The index is not checked."""
        return self.builder.load(self.pointer(array, kind, index), align=1)

    def store(self, value: ir.Value, array: ArrayArgument, index: ir.Value | int = 0) -> None:
        self.builder.store(value, self.pointer(array, value.type, index), align=1)

    def pointer(self, array: ArrayArgument, kind: ir.Type, index: ir.Value | int) -> ir.Value:
        if isinstance(index, int):
            index = LONG(index)
        elif index.type != LONG:
            index = self.builder.zext(index, LONG)
        return self.builder.gep(self.builder.bitcast(array.data, kind.as_pointer()), [index])


def constant(kind: ir.VectorType, value: float) -> ir.Constant:
    return ir.Constant(kind, [value] * kind.count)


def aligned_empty(shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    """Return an array that begins on a cache line. A vector that straddles two is slow to read."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.empty(size + CACHE_LINE, np.uint8)
    return memory[-memory.ctypes.data % CACHE_LINE :][:size].view(dtype).reshape(shape)
