"""Parses and runs users' rules. Only `sandbox` calls these functions, each in a process of its own."""

import json
import os
import sys
from collections.abc import Iterator
from typing import Any

import clingo.ast

from mining.engines.subprocesses import OUT_OF_MEMORY

_ALLOWED = {
    "Aggregate", "BinaryOperation", "BodyAggregate", "BodyAggregateElement", "BooleanConstant", "Comparison",
    "ConditionalLiteral", "Definition", "Disjunction", "Function", "Guard", "HeadAggregate",
    "HeadAggregateElement", "Interval", "Literal", "Pool", "Rule", "SymbolicAtom", "SymbolicTerm",
    "UnaryOperation", "Variable",
}  # fmt: skip
_IGNORED = {"Comment", "Defined", "ShowSignature", "ShowTerm"}


def solve(program: bytes, *arguments: str) -> None:
    """Run clingo as its command does, and say on standard error when grounding has ended."""

    class Solver(clingo.Application):
        def main(self, control: Any, files: Any) -> None:
            try:
                control.add(program.decode())
                control.ground()
                print("grounded", file=sys.stderr, flush=True)
                control.solve()
            except MemoryError:  # clingo would print it, and exit as for any other error.
                os._exit(OUT_OF_MEMORY)

    sys.exit(clingo.clingo_main(Solver(), arguments))


def parse(rules: bytes) -> None:
    """Print, as JSON, a description of each statement, or what is wrong with the rules."""
    json.dump(_describe(rules.decode()), sys.stdout)


def _describe(program: str) -> dict[str, Any]:
    # No logger is set: with one, a message that cuts a character in two aborts the process.
    nodes: list[Any] = []
    try:
        clingo.ast.parse_string(program, nodes.append)
    except RuntimeError:
        return {"failed": True}
    nodes = [node for node in nodes if _kind(node) not in _IGNORED and str(node) != "#program base."]
    lines = program.encode().split(b"\n")
    errors = [[node.location.begin.line, *error] for node in nodes for error in _errors(node, lines)]
    if errors:
        return {"errors": errors}
    control = clingo.Control(["--warn=none"])
    try:
        with clingo.ast.ProgramBuilder(control) as builder:
            for node in nodes:
                builder.add(node)
        control.ground([])  # Checks that variables are safe, and grounds nothing.
    except RuntimeError:
        return {"failed": True}
    return {"statements": [_statement(node) for node in nodes]}


def _kind(node: Any) -> str:
    return str(node.ast_type.name)


def _walk(node: Any) -> Iterator[Any]:
    yield node
    for key in node.child_keys:
        value = getattr(node, key)
        for child in [] if value is None else [value] if hasattr(value, "ast_type") else value:
            yield from _walk(child)


def _errors(statement: Any, lines: list[bytes]) -> Iterator[list[str]]:
    for node in _walk(statement):
        kind = _kind(node)
        if kind not in _ALLOWED or (kind == "Function" and node.external):
            yield ["forbidden", str(node)[:40].split("\n")[0]]
            return
        if kind == "SymbolicTerm":
            begin, end = node.location.begin, node.location.end
            written = lines[begin.line - 1][begin.column - 1 : end.column - 1]
            if written.isdigit() and (len(written) > 10 or int(written) >= 1 << 31):
                yield ["long number", written[:40].decode()]
        elif kind == "SymbolicAtom":
            if any(_kind(atom) != "Function" for atom in _alternatives(node.symbol)):
                yield ["classical negation", str(node)[:40]]
            elif len(set(_signatures(node))) > 1:
                first, *others = _alternatives(node.symbol)
                pooled = ";".join(
                    [*map(str, list(first.arguments)[-1:]), *(_inside(atom) for atom in others)]
                )
                fixed = ",".join([*map(str, list(first.arguments)[:-1]), f"({pooled})"])
                yield ["pool", str(node), f"{first.name}({fixed})"]


def _inside(atom: Any) -> str:
    return ",".join(map(str, atom.arguments))


def _alternatives(term: Any) -> list[Any]:
    return list(term.arguments) if _kind(term) == "Pool" else [term]


def _signatures(node: Any) -> list[str]:
    atoms = (part for part in _walk(node) if _kind(part) == "SymbolicAtom")
    return [f"{atom.name}/{len(atom.arguments)}" for part in atoms for atom in _alternatives(part.symbol)]


def _statement(node: Any) -> dict[str, Any]:
    described = {"line": node.location.begin.line, "text": str(node)}
    if _kind(node) == "Definition":
        return described | {"constant": [node.name, str(node.value)]}
    defines: list[str] = []
    reads = [signature for literal in node.body for signature in _signatures(literal)]
    choices = [part for part in _walk(node.head) if _kind(part) == "ConditionalLiteral"]
    for literal in [choice.literal for choice in choices] or [node.head]:
        (defines if getattr(literal, "sign", 0) == 0 else reads).extend(_signatures(literal))
    reads += [signature for choice in choices for part in choice.condition for signature in _signatures(part)]
    return (
        described | {"defines": defines, "reads": reads, "chooses": bool(choices)} | _uses_of_deliveries(node)
    )


def _uses_of_deliveries(rule: Any) -> dict[str, Any]:
    """Describe how a rule uses deliv, so that the deliveries that cannot matter can be left out.

    For each deliv atom, this gives the places in other predicates where its drug must be. It also says
    whether the day only ever matters as that of an event.
    """
    atoms = (part for part in _walk(rule) if _kind(part) == "SymbolicAtom")
    deliveries = [atom for part in atoms for atom in _alternatives(part.symbol) if _is(atom, "deliv/4")]
    needed = _plain_atoms(rule.body)
    events = [atom for atom in needed if _is(atom, "event/3")]
    events += [atom for atom in _plain_atoms([rule.head]) if _is(atom, "seq/3", "neg_seq/3", "no_event/3")]
    filters = [
        [
            (f"{other.name}/{len(other.arguments)}", place)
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


def _plain_atoms(literals: Any) -> list[Any]:
    atoms = (literal.atom for literal in literals if _kind(literal) == "Literal" and literal.sign == 0)
    return [
        atom.symbol for atom in atoms if _kind(atom) == "SymbolicAtom" and _kind(atom.symbol) == "Function"
    ]


def _is(atom: Any, *signatures: str) -> bool:
    return f"{atom.name}/{len(atom.arguments)}" in signatures


def _same_variable(one: Any, other: Any) -> bool:
    return bool(_kind(one) == "Variable" and one.name != "_" and one == other)
