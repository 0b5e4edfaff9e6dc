"""Which steps can come directly after a step, looking through junctions."""

from collections.abc import Iterator
from typing import NamedTuple

from mining.engines.graphs import reachable
from mining.engines.pathways.model import Pathway

MAX_CONDITIONS = 2  # Of one way through junctions. It bounds the number of ways.


class _Way(NamedTuple):
    node: int
    conditions: tuple[str, ...] = ()
    has_forked: bool = False
    is_first: bool = False


def following(pathway: Pathway, source: int) -> list[tuple[int, tuple[str, ...]]]:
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


def surroundings(pathway: Pathway, node: int) -> set[tuple[bool, str]]:
    """Return the names around a step, each with whether it lies ahead."""
    return {
        (ahead, pathway.name(other))
        for ahead in (True, False)
        for other in pathway.neighbours(node, ahead=ahead)
    }
