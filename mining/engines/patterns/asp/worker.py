"""Parses and runs users' rules. Only `sandbox` calls these functions, each in a process of its own."""

import json
import os
import re
import sys
from collections.abc import Iterator
from itertools import islice
from typing import Any

import clingo.ast

from mining.engines.patterns.asp import totals
from mining.engines.patterns.asp.decimals import ResultFlow
from mining.engines.patterns.asp.meaning import Meaning
from mining.engines.patterns.asp.syntax_tree import (
    LARGEST,
    Node,
    alternatives,
    atoms_in,
    plain_atoms,
    signature_of,
)
from mining.engines.subprocesses import OUT_OF_MEMORY

_ALLOWED = {
    "Aggregate", "BinaryOperation", "BodyAggregate", "BodyAggregateElement", "BooleanConstant", "Comparison",
    "ConditionalLiteral", "Definition", "Disjunction", "Function", "Guard", "HeadAggregate",
    "HeadAggregateElement", "Interval", "Literal", "Pool", "Rule", "SymbolicAtom", "SymbolicTerm",
    "UnaryOperation", "Variable",
}  # fmt: skip
_NUMBER = re.compile(rb"[1-9][0-9]*|0x[0-9A-Fa-f]+|0o[0-7]+|0b[01]+")
_IGNORED = {"Comment", "Defined", "ShowSignature", "ShowTerm"}


def solve(program: bytes, *arguments: str) -> None:
    """Run clingo as its command does, and say on standard error when grounding has ended."""

    class Solver(clingo.Application):
        def main(self, control: Any, files: Any) -> None:
            try:
                control.add(program.decode())
                control.ground()
                if errors := list(totals.passed_limits(control)):
                    print(*errors, sep="\n", file=sys.stderr, flush=True)
                    os._exit(os.EX_DATAERR)
                print("grounded", file=sys.stderr, flush=True)
                control.solve()
            except MemoryError:  # clingo would print it, and exit as for any other error.
                os._exit(OUT_OF_MEMORY)

    sys.exit(clingo.clingo_main(Solver(), arguments))


def parse(request: bytes) -> None:
    """Print, as JSON, a description of each statement, or what is wrong with the rules."""
    json.dump(_describe(*json.loads(request)), sys.stdout)


def _describe(program: str, known: dict[str, Any]) -> dict[str, Any]:
    # No logger is set: with one, a message that cuts a character in two aborts the process.
    nodes: list[Any] = []
    try:
        clingo.ast.parse_string(program, lambda raw: nodes.append(Node(raw)))
    except RuntimeError:
        return {"failed": True}
    nodes = [node for node in nodes if node.kind not in _IGNORED and str(node) != "#program base."]
    lines = program.encode().split(b"\n")
    errors = [[node.location.begin.line, *error] for node in nodes for error in _errors(node, lines)]
    if errors:
        return {"errors": errors}
    control = clingo.Control(["--warn=none"])
    try:
        with clingo.ast.ProgramBuilder(control) as builder:
            for node in nodes:
                builder.add(node.raw)
        control.ground([])  # Checks that variables are safe, and grounds nothing.
    except RuntimeError:
        return {"failed": True}
    rules = [node for node in nodes if node.kind == "Rule"]
    limits = totals.highest_limits(rules, lambda tried: not Meaning(nodes, known, tried).can_wrap())
    meaning = Meaning(nodes, known, limits)
    mistakes = list(islice(meaning.mistakes(), 20))
    meaning.compare_numbers_only()
    if known["with_decimals"]:
        mistakes += ResultFlow(rules, known["predicates"], known["with_decimals"]).calculations()
        ResultFlow(rules, known["predicates"], None).make_exact()
    return {"statements": [_statement(node, limits) for node in nodes], "mistakes": mistakes}


def _errors(statement: Any, lines: list[bytes]) -> Iterator[list[str]]:
    for node in statement.parts:
        kind = node.kind
        if kind not in _ALLOWED or (kind == "Function" and node.external):
            yield ["forbidden", str(node)[:40].split("\n")[0]]
            return
        if kind == "SymbolicTerm":
            begin, end = node.location.begin, node.location.end
            written = lines[begin.line - 1][begin.column - 1 : end.column - 1]
            if _NUMBER.fullmatch(written) and (len(written) > 40 or int(written, 0) > LARGEST):
                yield ["long number", written[:40].decode()]
        elif kind == "SymbolicAtom":
            if any(atom.kind != "Function" for atom in alternatives(node.symbol)):
                yield ["classical negation", str(node)[:40]]
            elif len(set(_signatures(node))) > 1:
                first, *others = alternatives(node.symbol)
                pooled = ";".join(
                    [*map(str, list(first.arguments)[-1:]), *(_inside(atom) for atom in others)]
                )
                fixed = ",".join([*map(str, list(first.arguments)[:-1]), f"({pooled})"])
                yield ["pool", str(node), f"{first.name}({fixed})"]


def _inside(atom: Any) -> str:
    return ",".join(map(str, atom.arguments))


def _signatures(node: Any) -> list[str]:
    return [signature_of(atom) for atom in atoms_in(node)]


def _statement(node: Any, limits: dict[Any, int]) -> dict[str, Any]:
    described: dict[str, Any] = {"line": node.location.begin.line, "text": str(node)}
    if node.kind == "Definition":
        return described | {"constant": [node.name, str(node.value)]}
    described["text"] = " ".join([described["text"], *totals.limit_rules(node, limits)])
    defines: list[str] = []
    reads = [signature for literal in node.body for signature in _signatures(literal)]
    choices = [part for part in node.head.parts if part.kind == "ConditionalLiteral"]
    for literal in [choice.literal for choice in choices] or [node.head]:
        (defines if getattr(literal, "sign", 0) == 0 else reads).extend(_signatures(literal))
    reads += [signature for choice in choices for part in choice.condition for signature in _signatures(part)]
    described |= {"defines": defines, "reads": reads, "chooses": bool(choices)}
    return described | {"on_one_day": _on_one_day(node)} | _uses_of_deliveries(node)


def _on_one_day(rule: Any) -> list[str]:
    """Return the predicates whose atoms all begin with the head's first two variables, as in (P,T,...).

    There are none if the rule does anything else with those variables.
    """
    heads, atoms = plain_atoms([rule.head]), atoms_in(rule)
    first = heads[0].arguments[:2] if heads else []
    if len(first) < 2 or _same_variable(*first):
        return []
    sharing = [
        atom for atom in atoms if len(atom.arguments) > 1 and all(map(_same_variable, first, atom.arguments))
    ]
    if sum(_same_variable(one, part) for one in first for part in rule.parts) != 2 * len(sharing):
        return []
    others = {signature_of(atom) for atom in atoms if atom not in sharing}
    return sorted({*map(signature_of, sharing)} - others)


def _uses_of_deliveries(rule: Any) -> dict[str, Any]:
    """Describe how a rule uses deliv, so that the deliveries that cannot matter can be left out.

    For each deliv atom, this gives the places in other predicates where its drug must be. It also says
    whether the day only ever matters as that of an event.
    """
    deliveries = [atom for atom in atoms_in(rule) if _is(atom, "deliv/4")]
    needed = plain_atoms(rule.body)
    events = [atom for atom in needed if _is(atom, "event/3")]
    events += [atom for atom in plain_atoms([rule.head]) if _is(atom, "seq/3", "neg_seq/3", "no_event/3")]
    filters = [
        [
            (signature_of(other), place)
            for other in needed
            for place, argument in enumerate(other.arguments)
            if _same_variable(argument, delivery.arguments[2])
        ]
        for delivery in deliveries
    ]
    in_windows = all(
        any(_same_variable(event.arguments[1], delivery.arguments[1]) for event in events)
        for delivery in deliveries
    )
    return {"drug_filters": filters, "delivers_in_windows": in_windows}


def _is(atom: Any, *signatures: str) -> bool:
    return signature_of(atom) in signatures


def _same_variable(one: Any, other: Any) -> bool:
    return bool(one.kind == "Variable" and one.name != "_" and str(one) == str(other))
