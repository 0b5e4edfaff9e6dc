"""Keeps a total such as "S = #sum {…}" from wrapping round. Only the worker's process imports this.

Its size is not known before the rules run. So each total gets the highest limit at which no calculation with
it can wrap, and a rule that says when it passes that. clingo compares a sum with a limit exactly.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from clingo import Control, ast

from mining.engines.patterns.asp.syntax_tree import (
    assignments,
    is_extreme,
    plain_atoms,
    variables_in,
)

_HIGHEST = 2 * 10**9  # A comparison with the very largest number is never true.
_LIMITS = (*(10**power for power in range(1, 10)), _HIGHEST)


def highest_limits(rules: Sequence[Any], is_safe: Callable[[Mapping[Any, int]], bool]) -> dict[Any, int]:
    """Return the limit of each aggregate whose total is given to a variable."""
    rising = [it for rule in rules for _, it in assignments(rule) if not is_extreme(it)]
    if not rising or is_safe(dict.fromkeys(rising, _HIGHEST)):
        return dict.fromkeys(rising, _HIGHEST)
    limits = dict.fromkeys(rising, 1)
    for limit in _LIMITS:
        if is_safe(together := limits | dict.fromkeys(rising, limit)):
            limits = together
            continue
        for total in list(rising):
            if is_safe(limits | {total: limit}):
                limits[total] = limit
            else:
                rising.remove(total)
    return limits


def limit_rules(rule: Any, limits: Mapping[Any, int]) -> Iterator[str]:
    """Yield the rules that derive _too_large(LINE,LIMIT) if a total of this rule passes its limit."""
    known = variables_in(plain_atoms(rule.body))
    totals = [total for _, total in assignments(rule)]
    # A test of the total is left out, since one that has wrapped could fail it.
    body = [
        str(it)
        for it in rule.body
        if variables_in([it]) <= known or (it.kind == "Literal" and (it.atom in totals or _is_equality(it)))
    ]
    for total in totals:
        limit = limits.get(total)
        if limit and (limit < _HIGHEST or total.function != ast.AggregateFunction.Count):
            bare = total.raw.update(left_guard=None, right_guard=None)
            for test in (f"> {limit}", f"< -{limit}"):
                literals = "; ".join([*body, f"{bare} {test}"])
                yield f"_too_large({rule.location.begin.line},{limit}) :- {literals}."


def passed_limits(control: Control) -> Iterator[str]:
    """Yield an error, in the form of clingo's own, for each total of a ground program that is too large."""
    for atom in control.symbolic_atoms.by_signature("_too_large", 2):
        line, limit = (it.number for it in atom.symbol.arguments)
        yield (
            f"<block>:{line}:1: error: this total can pass {limit:,}, so it or a calculation with it could "
            "wrap round; divide its terms first"
        )


def _is_equality(literal: Any) -> bool:
    is_comparison = literal.sign == ast.Sign.NoSign and literal.atom.kind == "Comparison"
    return is_comparison and all(it.comparison == ast.ComparisonOperator.Equal for it in literal.atom.guards)
