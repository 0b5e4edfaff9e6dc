"""Inclusive gateways: which branches a split may take, and which a join must wait for."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations
from typing import TypeVar

from careweb.errors import Refusal
from mining.engines.graphs import reachable
from mining.engines.pathways.formats.bpmn_shapes import Flow, Shape
from mining.engines.pathways.formats.net import NetTransition
from mining.engines.words import quoted

MAX_LOOSE_BRANCHES = 8

Item = TypeVar("Item")


def subsets(gateway: Shape, items: Sequence[Item]) -> Iterator[tuple[Item, ...]]:
    """Yield every choice of one or more."""
    if len(items) > MAX_LOOSE_BRANCHES:
        raise Refusal(
            f"The inclusive gateway {quoted(gateway.title)} has over {MAX_LOOSE_BRANCHES} branches that "
            "do not run between one split and one join. Give it a matching gateway."
        )
    return (chosen for size in range(1, len(items) + 1) for chosen in combinations(items, size))


def matching_join(split: Shape) -> dict[Flow, list[Flow]]:
    """Return the arrows by which each branch enters the inclusive join that closes just these branches.

    Empty if there is no such join.
    """
    for join in reachable(split.onward(), Shape.onward):
        if join.is_inclusive and join is not split and len(join.incoming) >= len(split.outgoing):
            ends = {flow: _branch_ends(flow, join) for flow in split.outgoing}
            if all(ends.values()) and sum(map(len, ends.values())) == len(join.incoming):
                return ends
    return {}


def _branch_ends(first: Flow, join: Shape) -> list[Flow]:
    """Return the branch's arrows into the join, if it has no other way in or out and brings one token."""
    shapes = set(reachable([first.target], lambda shape: () if shape is join else shape.onward())) - {join}
    is_closed = first.source not in shapes and all(
        shape.outgoing and all(flow is first or flow.source in shapes for flow in shape.incoming)
        for shape in shapes
    )
    ends = [flow for flow in join.incoming if flow is first or flow.source in shapes]
    forks = any(
        len(shape.outgoing) > 1 and shape.kind not in ("exclusiveGateway", "eventBasedGateway")
        for shape in shapes
    )
    spawns = any(not event.interrupts for shape in shapes for event in shape.boundary)
    return ends if is_closed and not spawns and (len(ends) == 1 or not forks) else []


def waiting(
    transitions: list[NetTransition], entrances: Sequence[str], own: Sequence[int]
) -> Iterator[NetTransition]:
    """Yield a join's transitions with BPMN's rule for waiting.

    A token holds the join up if it could still come by an empty entrance, and not by one that is filled.
    """
    before, others = defaultdict[str, list[str]](list), set(range(len(transitions))).difference(own)
    for index in others:
        for place in transitions[index].gives:
            before[place] += transitions[index].takes
    upstream = {entrance: set(reachable([entrance], before.__getitem__)) for entrance in entrances}
    for transition in (transitions[index] for index in own):
        empty, filled = set[str](), set[str]()
        for entrance in entrances:
            (filled if entrance in transition.takes else empty).update(upstream[entrance])
        yield replace(transition, unless=frozenset(empty - filled))
