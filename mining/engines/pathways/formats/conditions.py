"""Turns a file's conditions into guards, where they are about the result of the step before."""

import math
import re
from collections import defaultdict
from collections.abc import Container, Mapping
from contextlib import suppress
from dataclasses import replace

from careweb.errors import Refusal
from mining.engines.graphs import reachable
from mining.engines.pathways.editor.guard_text import read_guard
from mining.engines.pathways.formats.net import Condition, Net
from mining.engines.pathways.model import START, Guard, Pathway, Transition, TransitionSource
from mining.engines.pathways.names import spelling, words_of
from mining.engines.words import listed, quoted

MAX_TEXT = 2000
_COMPARISON = re.compile(
    r"([\w .]*?) ?(<=|>=|==|=<|=>|[<>≤≥=]) ?(?:([-+]?[0-9.]+[^\"'<>=]*)|\"([^\"]+)\"|'([^']+)')"
)
_WORDED = {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "=="}
_DEADLINE = re.compile(r"(\w+)'<=?(\w+)\+([0-9.]+)")
_FILLERS = {"result", "value", "level", "the", "of", "is"}


def with_guards(pathway: Pathway, conditions: Mapping[int, Condition], net: Net) -> tuple[Pathway, list[str]]:
    """Return the pathway with the conditions of these transitions as guards, and notes on them."""
    transitions, notes = list(pathway.transitions), list[str]()
    unread: dict[int, Condition] = {}
    for index, condition in conditions.items():
        guarded = None
        with suppress(Refusal):  # A guard that cannot be read is named below.
            if max(len(condition.expression), len(condition.label)) <= MAX_TEXT:
                guarded = _as_exported(pathway, transitions[index], condition) if net.is_own else None
                if not guarded and (guarded := _on_result(pathway, index, conditions, net)):
                    notes.append(f"{quoted(_said(condition))} is read as: {pathway.condition(guarded)}.")
        if guarded:
            transitions[index] = guarded
        else:
            unread[index] = condition
    unchecked = defaultdict(list)
    for index, condition in unread.items():
        if rest := _otherwise(pathway, transitions, index, condition):
            transitions[index] = rest
        elif deadline := _deadline(condition, net):
            notes.append(deadline)
        elif condition.expression or condition.label:
            unchecked[condition.question].append(condition.expression or condition.label)
        elif any(
            i in conditions and i not in unread for i in pathway.leaving[transitions[index].source_nodes[0]]
        ):
            after = pathway.names(pathway.steps_behind(transitions[index].source_nodes), "or")
            notes.append(f"The default way after {quoted(after)} is open whatever the result.")
    for question, texts in unchecked.items():
        at = f" at {quoted(question)}" if question else ""
        notes.append(f"These conditions{at} are not checked, so their ways are open to all: {listed(texts)}.")
    return replace(pathway, transitions=tuple(transitions)), notes


def _said(condition: Condition) -> str:
    return condition.expression or f"{condition.question} {condition.label}".strip()


def _exported_guard(text: str) -> Guard | None:
    """Read a guard as it is shown. Whatever is not shown as a range is a named result."""
    named = [part for part in text.split(" or ") if not re.match(r"[<>≤≥=] |any number|no result$", part)]
    return read_guard(text, named)


def _drawn_from(pathway: Pathway, transition: Transition, conditional: Container[int]) -> tuple[int, ...]:
    """Return the nodes that the transition could as well take its tokens from, such as those of a join."""
    nodes, passed = transition.source_nodes, set[int]()
    while len(nodes) == 1 and pathway.routes_only(nodes[0]) and nodes[0] not in passed:
        passed.add(nodes[0])
        entering = pathway.entering[nodes[0]]
        if (
            len(entering) == 1
            and entering[0] not in conditional
            and pathway.transitions[entering[0]].targets == nodes
        ):
            nodes = pathway.transitions[entering[0]].source_nodes
    return nodes


def _as_exported(pathway: Pathway, transition: Transition, condition: Condition) -> Transition | None:
    """Read Careweb's own "Echo is reduced and BNP is ≥ 400". Guards that follow a join go back onto it."""
    expression, label = condition.expression, condition.label
    if label and label != expression and f" is {label}" in expression:
        return replace(
            transition, sources=(TransitionSource(transition.source_nodes[0], _exported_guard(label)),)
        )
    nodes = _drawn_from(pathway, transition, ()) if label else transition.source_nodes
    guards: list[Guard | None] = [None] * len(nodes)
    names = ["|".join(re.escape(pathway.name(step)) for step in pathway.steps_behind([n])) for n in nodes]
    subjects = [f"(?:{name})(?: or (?:{name}))*" for name in names]
    before, *clauses = re.split(f"(?:^| and )({'|'.join(f'(?:{it})' for it in subjects)}) is ", expression)
    for subject, text in zip(clauses[::2], clauses[1::2], strict=True):
        free = (
            place for place, own in enumerate(subjects) if not guards[place] and re.fullmatch(own, subject)
        )
        if (place := next(free, None)) is None:
            return None
        guards[place] = _exported_guard(text)
    return (
        None
        if before or not clauses
        else replace(transition, sources=tuple(map(TransitionSource, nodes, guards)))
    )


def _deciding(pathway: Pathway, source: int) -> set[str]:
    """Return the activities whose result comes to a node, if one always does."""
    passed = reachable(
        [source], lambda node: pathway.adjacent(node, True) if pathway.routes_only(node) else ()
    )
    feeding = (pathway.transitions[i] for n in passed if pathway.routes_only(n) for i in pathway.entering[n])
    if START in passed or any(len(each.sources) > 1 for each in feeding):
        return set()
    return {pathway.name(node) for node in passed if not pathway.routes_only(node)}


def _on_result(
    pathway: Pathway, index: int, conditions: Mapping[int, Condition], net: Net
) -> Transition | None:
    """Read comparisons of one variable, which a step directly before sets or is named after."""
    transition, condition = pathway.transitions[index], conditions[index]
    is_yes = not condition.expression and condition.label.casefold() in ("yes", "true")
    text = " ".join((condition.expression or (condition.question if is_yes else condition.label)).split())
    text = re.sub(r"^[$#]\{(.*)\}$|^= ?(?=[^\W\d])|\?$", lambda found: found[1] or "", text)
    text = re.sub(r" (lt|le|gt|ge|eq) ", lambda found: _WORDED[found[1]], text)
    ways = [re.split(r"&&| and ", way) for way in re.split(r"\|\|| or ", text)]
    if len(ways) > 1 and any(len(way) > 1 for way in ways) and "(" in text:
        return None
    variables, values, ranges = set(), set(), []
    for way in ways:
        found = [each for part in way if (each := _COMPARISON.fullmatch(part.strip("() ")))]
        if len(found) < len(way):
            return None
        variables |= {each[1].strip() for each in found}
        if all(each[3] for each in found):
            ranges.append(" and ".join(f"{each[2]} {each[3]}" for each in found))
        elif len(found) == 1 and found[0][2] in ("=", "=="):
            values.add(found[0][4] or found[0][5])
        else:
            return None
    variable, *others = sorted(variables - {""}) or [condition.question]
    joined = _drawn_from(pathway, transition, conditions)
    nodes = joined if len(joined) > 1 else transition.source_nodes
    giving = [
        node
        for node in nodes
        if (names := _deciding(pathway, node)) and all(_is_result_of(variable, name, net) for name in names)
    ]
    if others or len(giving) != 1:
        return None
    guard = replace(read_guard(" or ".join(ranges)) or Guard(), values=frozenset(values))
    return replace(
        transition, sources=tuple(TransitionSource(n, guard if n in giving else None) for n in nodes)
    )


def _is_result_of(variable: str, activity: str, net: Net) -> bool:
    if net.writers:
        written = [name for name, writers in net.writers.items() if activity in writers]
        return written == [variable] and "time" not in variable.casefold()
    wanted = set(words_of(variable))
    is_named = bool(wanted) and wanted - _FILLERS <= set(words_of(activity))
    return is_named or spelling(variable) == spelling(activity)


def _otherwise(
    pathway: Pathway, transitions: list[Transition], index: int, condition: Condition
) -> Transition | None:
    """Guard a default way, or a "no", by the numbers that the other ways leave."""
    if not condition.is_default and (
        condition.expression or condition.label.casefold() not in ("no", "false")
    ):
        return None
    ways = [
        transitions[other] for other in pathway.leaving[transitions[index].source_nodes[0]] if other != index
    ]
    others = [guard for way in ways for _, guard in way.sources if guard and not guard.values]
    alike = {tuple((node, guard and (guard.unit,)) for node, guard in way.sources) for way in ways}
    if len(alike) != 1 or len(others) != len(ways):
        return None
    gaps, covered = [], -math.inf
    for low, high in [*sorted(ends for guard in others for ends in guard.ranges), (math.inf, math.inf)]:
        gaps += [(covered, low)] if covered < low else []
        covered = max(covered, high)
    rest = Guard(frozenset([""] * condition.is_default), tuple(gaps), others[0].unit)
    sources = tuple(TransitionSource(node, guard and rest) for node, guard in ways[0].sources)
    return replace(transitions[index], sources=sources) if gaps or condition.is_default else None


def _deadline(condition: Condition, net: Net) -> str:
    """Describe a data net's limit on the time between two steps. Its unit is in no file."""
    found = _DEADLINE.fullmatch(re.sub(r"[\s()]", "", condition.expression[:MAX_TEXT]))
    if not found or not all(name in net.writers for name in found.groups()[:2]):
        return ""
    step, after = (listed(sorted(net.writers[name])) for name in found.groups()[:2])
    return (
        f"The condition {quoted(condition.expression)} is not checked. It looks like a time limit, "
        f"{step} within {found[3]} of {after}, but the file gives no unit. Add it in the editor."
    )
