"""Tells whether a step can be left out."""

from collections import Counter
from collections.abc import Iterable

from mining.engines.pathways.model import Pathway

MAX_STATES = 300

Tokens = tuple[tuple[int, bool], ...]  # Sorted. Each is a node, and whether its step is still to come.


def is_optional(pathway: Pathway, step: int) -> bool:
    """Tell whether, from wherever the step can be taken, all that follows it can be reached without it."""
    ways_in, ways_out = (
        [
            t
            for t in map(pathway.transitions.__getitem__, indices)
            if (t.source_nodes, t.targets) != ((step,),) * 2
        ]
        for indices in (pathway.entering[step], pathway.leaving[step])
    )
    for way_in in ways_in:
        for way_out in ways_out:
            held = [*way_in.source_nodes, *(node for node in way_out.source_nodes if node != step)]
            given = [*(node for node in way_in.targets if node != step), *way_out.targets]
            without = _routed(pathway, tuple(sorted((node, False) for node in held)))
            after = _routed(pathway, _arrived(pathway, given))
            if (
                not all(state in without for state, onward in after.items() if not onward)
                or not after.keys() & without
            ):
                return False
    return bool(ways_in and ways_out)


def _arrived(pathway: Pathway, nodes: Iterable[int]) -> Tokens:
    return tuple(sorted((node, bool(pathway.nodes[node].activity)) for node in nodes))


def _routed(pathway: Pathway, first: Tokens) -> dict[Tokens, bool]:
    """Return where the tokens can go with no step taken, and whether they can go on from there."""
    states, found = [first], dict[Tokens, bool]()
    for state in states:
        if state in found or len(found) >= MAX_STATES:
            continue
        tokens, found[state] = Counter(state), False
        for index in sorted({index for node, waits in state if not waits for index in pathway.leaving[node]}):
            transition = pathway.transitions[index]
            if (taken := Counter((node, False) for node in transition.source_nodes)) <= tokens:
                found[state] = True
                states.append(
                    tuple(sorted((*(tokens - taken).elements(), *_arrived(pathway, transition.targets))))
                )
    return found
