"""What changed between two versions of a pathway, in words."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from mining.engines.graphs import reachable
from mining.engines.pathways.editor.skipping import is_optional
from mining.engines.pathways.model import START, Node, Pathway
from mining.engines.words import duration

MAX_CONDITIONS = 2  # Of one way through junctions. It bounds the number of ways.


class VersionDifference(NamedTuple):
    added: list[str]
    removed: list[str]
    steps: list[int]  # Of the newer version: those that are new, or have other ways on.


class _Way(NamedTuple):
    node: int
    conditions: tuple[str, ...] = ()
    has_forked: bool = False
    is_first: bool = False


def difference(old: Pathway, new: Pathway) -> VersionDifference:
    before, after = (Counter(text for text, _ in _statements(each)) for each in (old, new))
    added, removed = after - before, before - after
    touched = {node for text, node in _statements(new) if text in added and node > START}
    return VersionDifference(list(added), list(removed), sorted(touched))


def _statements(pathway: Pathway) -> list[tuple[str, int]]:
    """Describe a pathway in statements, each with the step that it is about.

    Junctions are looked through, since edits renumber them.
    """
    said = [(f"Step: {pathway.name(step)}", step) for step in pathway.steps]
    said += [(f"Optional: {pathway.name(s)}", s) for s in pathway.steps if is_optional(pathway, s)]
    said += [(text, step) for step in pathway.steps if (text := _times(pathway.nodes[step]))]
    ways = {}
    for source in (START, *pathway.steps):
        for target, conditions in _following(pathway, source):
            condition = f", if {' and '.join(conditions)}" if conditions else ""
            ways[f"Transition: {pathway.name(source)} → {pathway.name(target)}{condition}"] = source
    for transition in pathway.transitions:
        if len(arms := sorted(filter(None, (_first_steps(pathway, n) for n in transition.targets)))) > 1:
            ways[f"In parallel: {'; '.join(arms)}"] = START
    said += ways.items()
    said += [(f"Time limit: {limit}", START) for limit in pathway.limits]
    return said + [(text, START) for text in pathway.protection_words()]


def _times(step: Node) -> str:
    """Describe the times of a step that was drawn. Those of an inferred step differ with every log."""
    if step.count or not (step.wait or step.duration):
        return ""
    return f"Usual times of {step.activity}: waits {duration(step.wait)}, lasts {duration(step.duration)}"


def _following(pathway: Pathway, source: int) -> list[tuple[int, tuple[str, ...]]]:
    """Return the steps that the source can lead to with none between, and the guards on the way.

    A way that begins parallel branches passes their join only if every branch can be left out.
    """
    empty = {source}
    while fresh := {
        target
        for node in empty
        for each in (pathway.transitions[index] for index in pathway.leaving[node])
        if empty.issuperset(each.source_nodes)
        for target in each.targets
        if pathway.routes_only(target) and target not in empty
    }:
        empty |= fresh

    def onward(way: _Way) -> Iterator[_Way]:
        if way.is_first or pathway.routes_only(way.node):
            for each in (pathway.transitions[index] for index in pathway.leaving[way.node]):
                if way.has_forked and not empty.issuperset(each.source_nodes):
                    continue
                has_forked = len(each.targets) > 1 or (way.has_forked and len(each.sources) == 1)
                text = pathway.condition(each)
                conditions = tuple(dict.fromkeys(filter(None, (*way.conditions, text))))[:MAX_CONDITIONS]
                yield from (_Way(target, conditions, has_forked) for target in each.targets)

    ways = reachable([_Way(source, is_first=True)], onward)[1:]
    return [(way.node, way.conditions) for way in ways if not pathway.routes_only(way.node)]


def _first_steps(pathway: Pathway, node: int) -> str:
    """Name the steps that a parallel branch can begin with, short of its join."""

    def onward(each: int) -> list[int]:
        leaving = (pathway.transitions[index] for index in pathway.leaving[each] if pathway.routes_only(each))
        return [
            target for transition in leaving if len(transition.sources) == 1 for target in transition.targets
        ]

    return " or ".join(sorted({pathway.nodes[each].activity for each in reachable([node], onward)} - {""}))
