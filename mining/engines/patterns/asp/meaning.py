"""Finds rules that clingo accepts but that cannot mean what they say, and keeps text out of comparisons.

It follows what each variable holds (a time, a result, a code or an activity) from the study's predicates
through the user's own. Only the worker's process imports this.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from difflib import get_close_matches
from typing import Any, NamedTuple

from clingo import SymbolType, ast

from mining.engines.patterns.asp.syntax_tree import (
    ARITHMETIC,
    LARGEST,
    alternatives,
    assignments,
    atoms_in,
    comparisons,
    is_extreme,
    signature_of,
    variables_in,
)

_ROUNDS = 6  # How far a value is followed through users' predicates and assignments.
_CODE = re.compile(r"[A-Z][0-9]{2}[0-9A-Z]{0,5}")
_NUMBER = re.compile(r"0|[1-9][0-9]{0,8}")
_LESS = (ast.ComparisonOperator.LessThan, ast.ComparisonOperator.LessEqual)
_GREATER = (ast.ComparisonOperator.GreaterThan, ast.ComparisonOperator.GreaterEqual)
# What each argument holds. An item is an activity or a term of claims, unless rules make the sequences.
_PLACES = {
    "activity": "- time activity", "result": "- time activity result", "deliv": "- time drug quantity",
    "days_supply": "- time drug supply", "disease": "- time code", "cip_atc": "drug code",
    "atc_at": "drug - code", "milli_result": "- time activity milli", "strength": "drug strength",
    "drug_class": "drug code", "is_a": "code code", "grs": "drug drug", "drug": "drug", "generic": "drug",
    "brand": "drug", "units": "drug units", "item_group": "item drug", "item": "item",
    "item_is": "item class", "item_status": "item -", "pat": "- item", "event": "- time item",
    "no_event": "- time item", "seq": "- time item", "neg_seq": "- time item", "occ": "- - time",
    "neg_occ": "- - time", "step": "- - time time", "span": "- time time",
}  # fmt: skip
_ITEM_PARTS = {"atc/1": ["code"], "drug/1": ["drug"], "deliv/3": ["code", "drug", "-"]}


class Held(NamedTuple):
    """What a variable or an argument holds, and the largest size that it can have if it is a number."""

    what: str = "-"
    size: float = 0


class Meaning:
    """The statements of a program, with what is known of the study's data."""

    def __init__(
        self, statements: Sequence[Any], known: Mapping[str, Any], limits: Mapping[Any, int]
    ) -> None:
        """`limits` has the largest size of each sum or count that is given to a variable."""
        self._limits = limits
        self._rules = [it for it in statements if it.kind == "Rule"]
        self._given = {it.name: it.value for it in statements if it.kind == "Definition"}
        self._numbers, self._activities = known["constants"], known["activities"]
        self._is_log = known["is_log"]
        own = {signature_of(atom) for rule in self._rules for atom in atoms_in(rule.head)}
        item = "-" if "seq/3" in own else "activity" if self._is_log else "item"
        names = {"item": item, "class": "activity" if self._is_log else "code"}
        names |= dict.fromkeys(("quantity", "supply", "units", "strength", "milli"), "-")  # Of a known size.
        self._held = {
            (f"{name}/{len(places.split())}", place): Held(names.get(what, what), known["sizes"].get(what, 0))
            for name, places in _PLACES.items()
            for place, what in enumerate(places.split())
            if f"{name}/{len(places.split())}" in known["predicates"]
        }
        self._of_study = set(self._held)
        self._joined: dict[tuple[str, int], str] = {}  # What users' arguments are matched against.
        for _ in range(_ROUNDS):
            before = dict(self._held)
            for rule in self._rules:
                self._follow(rule)
            if self._held == before:
                break

    def mistakes(self) -> Iterator[tuple[int, str]]:
        for rule in self._rules:
            variables = self._variables(rule)
            found = [*self._in_atoms(rule), *self._in_comparisons(rule, variables)]
            for message in [*found, *self._in_arithmetic(rule), *self._wrapping(rule, variables)]:
                yield rule.location.begin.line, message

    def can_wrap(self) -> bool:
        return any(any(self._wrapping(rule, self._variables(rule))) for rule in self._rules)

    def compare_numbers_only(self) -> None:
        """Rewrite the rules so that "R > 100" is false of text, which clingo sorts above every number."""
        for rule, node in ((own, it) for own in self._rules for it in own.parts if it.kind == "Comparison"):
            terms = [node.term, *(guard.term for guard in node.guards)]
            signs = [guard.comparison for guard in node.guards]
            if all(sign in _GREATER for sign in signs):
                terms, signs = terms[::-1], [_LESS[_GREATER.index(sign)] for sign in signs[::-1]]
            if not all(sign in _LESS for sign in signs) or terms[-1].kind != "Variable":
                continue
            variables = self._variables(rule)
            lesser, greater = (variables.get(str(it), Held()).what for it in terms[-2:])
            if greater != "time" and (self._is_number(terms[-2]) or lesser in ("result", "time")):
                # The empty tuple is the first of all terms that are not numbers.
                first, *others = [*(it.raw for it in terms), ast.Function(terms[0].location, "", [], 0)]
                guards = [ast.Guard(*it) for it in zip([*signs, _LESS[0]], others, strict=True)]
                node.raw.term, node.raw.guards = first, guards

    def _arguments(self, node: Any) -> Iterator[tuple[tuple[str, int], Held, Any]]:
        """Yield each argument of the node's atoms, with its place and what that holds."""
        for atom in atoms_in(node):
            for place, argument in enumerate(atom.arguments):
                key = signature_of(atom), place
                held = self._held.get(key, Held())
                for term in _pooled(argument):
                    yield key, held, term
                    if held.what == "item" and term.kind == "Function":
                        parts = zip(_ITEM_PARTS.get(signature_of(term), ()), term.arguments, strict=False)
                        yield from ((key, Held(what), it) for what, part in parts for it in _pooled(part))

    def _variables(self, rule: Any) -> dict[str, Held]:
        variables: dict[str, Held] = {}
        for _, held, term in (it for literal in rule.body for it in self._arguments(literal)):
            if term.kind == "Variable" and term.name != "_":
                variables[term.name] = _either(variables.get(term.name, Held()), held)
        for name, total in assignments(rule):
            sizes = (self._size(term, variables) for it in total.elements for term in it.terms[:1])
            size = self._limits.get(total) or max(sizes, default=0)
            variables[name] = _either(variables.get(name, Held()), Held(size=size))
        equal = [pair for sign, *pair in comparisons(rule.parts) if sign == ast.ComparisonOperator.Equal]
        for one, other in (pair[::way] for _ in range(2) for pair in equal for way in (1, -1)):
            if one.kind == "Variable" and variables.get(one.name, Held()) == Held():
                variables[one.name] = self._value(other, variables)
        return variables

    def _follow(self, rule: Any) -> None:
        variables = self._variables(rule)
        for key, held, term in self._arguments(rule.head):
            # A rule that counts upwards from its own head has a limit of its own, or never stops.
            if key not in self._of_study and all(
                key != it[0] for part in rule.body for it in self._arguments(part)
            ):
                self._held[key] = _either(held, self._value(term, variables))
        for key, held, term in (it for literal in rule.body for it in self._arguments(literal)):
            if key not in self._of_study and held.what == "-" and str(term) in variables:
                self._joined[key] = variables[str(term)].what

    def _value(self, term: Any, variables: Mapping[str, Held]) -> Held:
        if term.kind == "Variable":
            return variables.get(term.name, Held())
        return Held("-", self._size(term, variables))

    def _size(self, term: Any, variables: Mapping[str, Held], depth: int = 0) -> float:
        """Return the largest size that a term is known to reach, or 0."""
        kind = term.kind
        if kind == "Variable":
            return variables.get(term.name, Held()).size
        if kind == "SymbolicTerm" and term.symbol.type == SymbolType.Number:
            return abs(int(term.symbol.number))
        if name := _constant(term):
            if name in self._given and depth < _ROUNDS:
                return self._size(self._given[name], {}, depth + 1)
            return float(self._numbers.get(name, 0))
        if kind == "UnaryOperation":
            return self._size(term.argument, variables, depth)
        if kind == "Pool":
            return max(self._size(it, variables, depth) for it in term.arguments)
        if kind not in ARITHMETIC:
            return 0
        left, right = (min(self._size(it, variables, depth), 1e12) for it in (term.left, term.right))
        sign, is_fixed = getattr(term, "operator_type", None), not variables_in([term.right])
        if sign == ast.BinaryOperator.Division:
            return left // right if is_fixed and right else left
        sizes: dict[Any, float] = {
            ast.BinaryOperator.Plus: left + right,
            ast.BinaryOperator.Multiplication: left * right,
            ast.BinaryOperator.Power: float(min(left, 1e6)) ** min(right, 40),
            ast.BinaryOperator.Modulo: min(left, right),
        }
        return sizes.get(sign, max(left, right))

    def _is_number(self, term: Any) -> bool:
        term = self._resolved(term)
        is_literal = term.kind == "SymbolicTerm" and term.symbol.type == SymbolType.Number
        return is_literal or term.kind in ARITHMETIC or _constant(term) in self._numbers

    def _resolved(self, term: Any) -> Any:
        for _ in range(_ROUNDS):
            term = self._given.get(_constant(term), term)
        return term

    def _in_atoms(self, rule: Any) -> Iterator[str]:
        uses = [part.name for part in rule.parts if part.kind == "Variable"]
        for key, held, term in self._arguments(rule):
            if term.kind != "Variable":
                what = held.what if key in self._of_study else self._joined.get(key, held.what)
                yield from self._misspelled(term, what, must_exist=key in self._of_study)
            elif held.what in ("code", "drug", "item") and _CODE.fullmatch(term.name):
                yield f"{term.name} is a variable, and stands for any code. Write {term.name.lower()}."
            elif len(term.name) > 2 and uses.count(term.name) == 1 and (name := self._named(term.name)):
                yield f'{term.name} is a variable, and stands for anything. Write "{name}", in quotes.'

    def _named(self, text: str) -> str:
        return next((it for it in self._activities or () if _bare(it) == _bare(text)), "")

    def _misspelled(self, term: Any, what: str, *, must_exist: bool) -> Iterator[str]:
        """Yield what is wrong with a term that is matched against values of this kind."""
        term = self._resolved(term)
        name, text = _constant(term), _string(term)
        if what == "time" and (text is not None or (name and name not in self._numbers)):
            yield self._not_a_number(term)
        elif what == "result" and name and name not in self._numbers:
            yield f'{name} matches no result. Write text in quotes: "{name}".'
        elif what in ("code", "drug", "result") and text and _NUMBER.fullmatch(text):
            yield f"{term} matches nothing. Write it without quotes: {text}."
        elif what == "code" and text and _CODE.fullmatch(code := text.upper().replace(".", "").strip()):
            yield f"{term} matches nothing. Write it in lower case, with no quotes or dot: {code.lower()}."
        elif what == "code" and (name or text) in ("generic", "brand"):
            yield f"{term} matches nothing. Write item_status(E,1) for a generic, or item_status(E,0)."
        elif what == "item" and (name or text is not None):
            yield f"No item is {term}. To ask for a code, write item_is(E,CODE) beside the item E."
        elif what == "activity" and term.kind == "SymbolicTerm" and text is None:
            yield f'{term} matches no activity. Write one in quotes: "{self._named(str(term)) or term}".'
        elif what == "activity" and text and self._activities is not None and text not in self._activities:
            close = self._named(text) or next(iter(get_close_matches(text, self._activities, 1, 0.8)), "")
            if close or must_exist:
                yield f"The study has no activity {term}." + f' Did you mean "{close}"?' * bool(close)

    def _in_comparisons(self, rule: Any, variables: Mapping[str, Held]) -> Iterator[str]:
        for sign, *pair in comparisons(rule.parts):
            for one, other in (pair, pair[::-1]):
                what = variables.get(str(one), Held()).what
                if sign not in (*_LESS, *_GREATER):
                    for term in _pooled(other):
                        yield from self._misspelled(
                            term, what, must_exist=sign == ast.ComparisonOperator.Equal
                        )
                elif what == "activity" and self._is_number(other):
                    yield f"{one} is the name of an activity, not a number. Results are in result(P,T,A,R)."
                elif (
                    what in ("time", "result")
                    or self._is_number(one)
                    or (what == "-" and (name := _constant(other)) and not _CODE.fullmatch(name.upper()))
                ):
                    yield from self._needs_a_number(other)

    def _in_arithmetic(self, rule: Any) -> Iterator[str]:
        for node in rule.parts:
            kind = node.kind
            if kind in ARITHMETIC:
                for key in node.child_keys:
                    yield from self._needs_a_number(getattr(node, key))
            elif kind.endswith("Aggregate") and not is_extreme(node):
                for guard in filter(None, (node.left_guard, node.right_guard)):
                    yield from self._needs_a_number(guard.term)

    def _wrapping(self, rule: Any, variables: Mapping[str, Held]) -> Iterator[str]:
        for node in rule.parts:
            if (node.kind in ARITHMETIC or _constant(node)) and self._size(node, variables) > LARGEST:
                yield (
                    f"{str(node)[:60]} can pass {LARGEST:,}, where clingo's numbers wrap round. "
                    "Use smaller numbers, or divide the other side instead."
                )

    def _needs_a_number(self, term: Any) -> Iterator[str]:
        term = self._resolved(term)
        if _string(term) is not None or (_constant(term) and _constant(term) not in self._numbers):
            yield self._not_a_number(term)

    def _not_a_number(self, term: Any) -> str:
        if _string(term) is not None:
            return f"{term} is text, and a number is needed here. Numbers are whole, and have no quotes."
        unit = "times can use hour and day" if self._is_log else "times are in days"
        return f"Nothing gives {term} a value. Write a number, or define it with #const; {unit}."


def _either(one: Held, other: Held) -> Held:
    return Held(other.what if one.what == "-" else one.what, max(one.size, other.size))


def _pooled(term: Any) -> list[Any]:
    return [term] if term.kind != "Pool" else [it for part in alternatives(term) for it in _pooled(part)]


def _constant(term: Any) -> str:
    if term.kind == "SymbolicTerm" and term.symbol.type == SymbolType.Function:
        return str(term.symbol.name)
    return ""


def _string(term: Any) -> str | None:
    is_string = term.kind == "SymbolicTerm" and term.symbol.type == SymbolType.String
    return str(term.symbol.string) if is_string else None


def _bare(name: str) -> str:
    return re.sub(r"[\W_]", "", name).casefold()
