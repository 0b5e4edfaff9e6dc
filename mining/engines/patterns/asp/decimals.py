"""Keeps rules exact on results with decimals, although clingo has only whole numbers.

Wherever a result goes, it becomes a pair: the nearest whole number, and what rounding took off. Pairs sort
as the results do. Only the worker's process imports this.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any

from clingo import Number, SymbolType, ast

from mining.engines.patterns.asp.syntax_tree import (
    ARITHMETIC,
    alternatives,
    comparisons,
    plain_atoms,
    signature_of,
    variables_in,
)

Place = tuple[str, int]  # A predicate's signature, and the index of an argument.
Scope = tuple[list[Any], set[str]]  # Some nodes of a rule, and the variables that hold a result there.
_RESULT = ("result/4", 3)


class ResultFlow:
    """Where rules take results: from result/4, through variables, to their own predicates."""

    def __init__(self, rules: Sequence[Any], of_study: Collection[str], activities: Collection[str] | None):
        """Follow the results of these activities. With None, follow all, and whatever is matched to them."""
        self._rules, self._activities, self._places = rules, activities, {_RESULT}
        parts = [part for rule in rules for part in rule.parts]
        self._counted = {id(it) for part in parts if _is_count(part) for it in part.elements}
        in_heads = {id(part) for rule in rules for part in rule.head.parts}
        while found := {
            place
            for rule in rules
            for nodes, names in self._scopes(rule)
            for atom, place, term in _arguments(nodes)
            if str(term) in names and (activities is None or id(atom) in in_heads)
            if place not in self._places and place[0] not in of_study
        }:
            self._places |= found

    def calculations(self) -> Iterator[tuple[int, str]]:
        """Yield a refusal for each calculation with a result. No pair can make one exact."""
        for rule in self._rules:
            for nodes, names in self._scopes(rule):
                for name in names & variables_in(self._numbers_in(nodes)):
                    message = (
                        f"{name} is a result that can have decimals, and a calculation would round it. Use "
                        "milli_result(P,T,A,N), which gives it in thousandths."
                    )
                    yield rule.location.begin.line, message

    def make_exact(self) -> None:
        """Rewrite the rules so that "R > 2" is true of a result of 2.4, and "R = 2" is false."""
        for nodes, names in (scope for rule in self._rules for scope in self._scopes(rule)):
            for atom, place, term in _arguments(nodes):
                if place in self._places and str(term) != "_":
                    atom.raw.arguments[place[1]] = _pair(term.raw, names)
                if place == _RESULT:
                    atom.raw.name = "_exact"
            for node in nodes:
                if node.kind == "Comparison":
                    sides = [node.raw, *node.raw.guards]
                    for side in sides if any(str(it.term) in names for it in sides) else ():
                        side.term = _pair(side.term, names)
                elif node.kind == "BodyAggregateElement":  # So that 2.2 and 2.4 stay two elements.
                    for at, term in enumerate(node.terms):
                        if str(term) in names and (at or id(node) in self._counted):
                            node.raw.terms[at] = _pair(term.raw, names)

    def _scopes(self, rule: Any) -> Iterator[Scope]:
        """Yield the rule's top level, and then each part that has variables of its own."""
        inner = [it for it in rule.parts if it.kind == "ConditionalLiteral" or it.kind.endswith("Element")]
        is_inner = {id(part) for it in inner for part in it.parts}
        outer = [it for it in rule.parts if id(it) not in is_inner]
        names, bound = (
            self._holding(rule.body, set(), set()),
            {str(it) for it in outer if it.kind == "Variable"},
        )
        yield outer, names
        sets = (part for literal in rule.body for part in literal.parts if part.kind == "Aggregate")
        binding = {id(it) for part in sets for it in part.elements}
        for node in (
            it for it in inner if it.kind != "HeadAggregateElement"
        ):  # That holds a ConditionalLiteral.
            literals = [*node.condition, *([node.literal] if id(node) in binding else [])]
            yield node.parts, self._holding(literals, names, bound)

    def _holding(self, literals: list[Any], known: set[str], bound: set[str]) -> set[str]:
        """Return the variables that these literals give a result, with those `known` to hold one."""
        positive = [it.atom for it in literals if it.kind == "Literal" and it.sign == ast.Sign.NoSign]
        names = known | {
            term.name
            for atom, place, term in _arguments(positive)
            if place in self._places and term.kind == "Variable" and term.name not in {*bound, "_"}
            if place != _RESULT or self._is_followed(atom.arguments[2])
        }
        bound = bound | variables_in(plain_atoms(literals))
        equal = [pair for sign, *pair in comparisons(positive) if sign == ast.ComparisonOperator.Equal]
        for one, other in (pair[::way] for _ in equal for pair in equal for way in (1, -1)):
            if str(other) in names and one.kind == "Variable" and one.name not in bound:
                names.add(one.name)
        return names

    def _is_followed(self, activity: Any) -> bool:
        is_named = activity.kind == "SymbolicTerm" and activity.symbol.type == SymbolType.String
        return self._activities is None or not is_named or activity.symbol.string in self._activities

    def _numbers_in(self, nodes: Iterable[Any]) -> Iterator[Any]:
        for node in nodes:
            if node.kind in ARITHMETIC:
                yield node
            elif node.kind.endswith("Aggregate"):
                yield from filter(None, (node.left_guard, node.right_guard))
            elif node.kind == "BodyAggregateElement" and id(node) not in self._counted:
                yield from node.terms[:1]


def _is_count(node: Any) -> bool:
    return bool(node.kind == "BodyAggregate" and node.function == ast.AggregateFunction.Count)


def _arguments(nodes: Iterable[Any]) -> Iterator[tuple[Any, Place, Any]]:
    for atom in (it for node in nodes if node.kind == "SymbolicAtom" for it in alternatives(node.symbol)):
        yield from ((atom, (signature_of(atom), at), term) for at, term in enumerate(atom.arguments))


def _pair(term: ast.AST, results: Collection[str]) -> ast.AST:
    at = term.location
    rest = ast.Variable(at, f"_Rest_{term}") if str(term) in results else ast.SymbolicTerm(at, Number(0))
    return ast.Function(at, "", [term, rest], 0)
