"""Reads the nodes of clingo's syntax tree. Only the worker's process imports this."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import pairwise
from typing import Any

from clingo.ast import AST, AggregateFunction, ASTSequence, ComparisonOperator

LARGEST = (1 << 31) - 1
ARITHMETIC = ("BinaryOperation", "UnaryOperation", "Interval")


class Node:
    """A node that remembers its fields. Each read of clingo's own is a slow call into C."""

    def __init__(self, raw: AST) -> None:
        self.raw, self.kind = raw, raw.ast_type.name

    def __getattr__(self, name: str) -> Any:
        value = getattr(self.raw, name)
        if isinstance(value, ASTSequence):
            value = [Node(it) for it in value]
        self.__dict__[name] = Node(value) if isinstance(value, AST) else value
        return self.__dict__[name]

    def __str__(self) -> str:
        return str(self.name if self.kind == "Variable" else self.raw)

    @cached_property
    def parts(self) -> list[Any]:
        """This node and all below it."""
        found = [self]
        if self.kind not in _CHILD_KEYS:
            _CHILD_KEYS[self.kind] = self.raw.child_keys
        for value in filter(None, (getattr(self, key) for key in _CHILD_KEYS[self.kind])):
            for child in value if isinstance(value, list) else [value]:
                found += child.parts
        return found


_CHILD_KEYS: dict[str, list[str]] = {}


def alternatives(term: Any) -> list[Any]:
    return list(term.arguments) if term.kind == "Pool" else [term]


def atoms_in(node: Any) -> list[Any]:
    parts = (part for part in node.parts if part.kind == "SymbolicAtom")
    return [atom for part in parts for atom in alternatives(part.symbol)]


def plain_atoms(literals: Any) -> list[Any]:
    """Return the atoms that must hold, leaving out those that are negated, pooled or in aggregates."""
    atoms = (literal.atom for literal in literals if literal.kind == "Literal" and literal.sign == 0)
    return [atom.symbol for atom in atoms if atom.kind == "SymbolicAtom" and atom.symbol.kind == "Function"]


def variables_in(nodes: Iterable[Any]) -> set[str]:
    return {part.name for node in nodes for part in node.parts if part.kind == "Variable"}


def comparisons(nodes: Iterable[Any]) -> Iterator[tuple[int, Any, Any]]:
    """Yield each sign of the comparisons among the nodes, with the terms on its two sides."""
    for node in (it for it in nodes if it.kind == "Comparison"):
        terms = pairwise([node.term, *(guard.term for guard in node.guards)])
        yield from ((guard.comparison, *pair) for guard, pair in zip(node.guards, terms, strict=True))


def assignments(rule: Any) -> Iterator[tuple[str, Any]]:
    """Yield each variable that takes an aggregate's value, as in "S = #sum {…}", with the aggregate."""
    for atom in (it.atom for it in rule.body if it.kind == "Literal" and it.sign == 0):
        for guard in (atom.left_guard, atom.right_guard) if atom.kind == "BodyAggregate" else ():
            if guard and guard.comparison == ComparisonOperator.Equal and guard.term.kind == "Variable":
                yield guard.term.name, atom


def is_extreme(aggregate: Any) -> bool:
    return getattr(aggregate, "function", None) in (AggregateFunction.Min, AggregateFunction.Max)


def signature_of(atom: Any) -> str:
    return f"{atom.name}/{len(atom.arguments)}"
