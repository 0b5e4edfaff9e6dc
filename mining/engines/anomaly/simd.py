"""Writes vector instructions, for loops that Numba does not vectorise. LLVM fits them to any CPU.

Numba's cache does not notice a change here: touch the files that use this one.
"""

from typing import Any

from llvmlite import ir

BYTE, INT, LONG = ir.IntType(8), ir.IntType(32), ir.IntType(64)


def every(kind: ir.VectorType, value: float) -> ir.Constant:
    return ir.Constant(kind, [value] * kind.count)


class Vectors:
    """Whole numbers are unsigned, and addresses are whole numbers."""

    def __init__(self, builder: ir.IRBuilder) -> None:
        self.builder = builder

    def least(self, a: ir.Value, b: ir.Value) -> ir.Value:
        return self.builder.select(self.less(a, b), a, b)

    def most(self, a: ir.Value, b: ir.Value) -> ir.Value:
        return self.builder.select(self.less(b, a), a, b)

    def less(self, a: ir.Value, b: ir.Value) -> ir.Value:
        whole = isinstance(a.type.element, ir.IntType)
        return (self.builder.icmp_unsigned if whole else self.builder.fcmp_ordered)("<", a, b)

    def spread(self, value: ir.Value, lanes: int) -> ir.Value:
        empty = ir.Constant(ir.VectorType(value.type, lanes), ir.Undefined)
        first = self.builder.insert_element(empty, value, INT(0))
        return self.builder.shuffle_vector(first, empty, every(ir.VectorType(INT, lanes), 0))

    def part(self, vector: ir.Value, first: int, lanes: int) -> ir.Value:
        places = ir.Constant(ir.VectorType(INT, lanes), list(range(first, first + lanes)))
        return self.builder.shuffle_vector(vector, vector, places)

    def address(self, context: Any, kind: Any, array: ir.Value) -> ir.Value:
        """Of the data of a contiguous array, whose Numba type is `kind`."""
        return self.builder.ptrtoint(context.make_array(kind)(context, self.builder, array).data, LONG)

    def load(self, address: ir.Value, kind: ir.Type, index: ir.Value | None = None) -> ir.Value:
        return self.builder.load(self.pointer(address, kind, index), align=1)

    def store(self, value: ir.Value, address: ir.Value, index: ir.Value | None = None) -> None:
        self.builder.store(value, self.pointer(address, value.type, index), align=1)

    def pointer(self, address: ir.Value, kind: ir.Type, index: ir.Value | None) -> ir.Value:
        start = self.builder.inttoptr(address, kind.as_pointer())
        return start if index is None else self.builder.gep(start, [index])

    def advance(self, gain: ir.Value, down: ir.Value, slot: ir.Value) -> ir.Value:
        """One cell of an alignment's table, held as differences. Gives the next `down`.

        The cells to the left and above exceed the diagonal one by `down` and by what `slot` holds.
        """
        across = self.builder.load(slot)
        best = self.most(self.most(gain, down), across)
        self.builder.store(self.builder.sub(best, down), slot)
        return self.builder.sub(best, across)
