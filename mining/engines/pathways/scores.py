"""The paper's scores: how many of a known pathway's workflow patterns a model has, and at what size."""

from itertools import combinations
from typing import NamedTuple

from mining.engines.pathways.model import END, START, Pathway


class WorkflowPattern(NamedTuple):
    kind: str
    steps: tuple[object, ...]
    guards: frozenset[tuple[str, str]] = frozenset()


class QualityScores(NamedTuple):
    nodes: int
    arcs: int
    patterns: int
    efficacy: float
    understandability: float  # CfRU. Near-empty models do well on it, so read it beside efficacy.


def score(model: Pathway, original: Pathway, *, with_guards: bool = True) -> QualityScores:
    """Score a model against the original. As in the paper, miners can be excused the guards."""
    wanted, present = (
        {pattern if with_guards else pattern._replace(guards=frozenset()) for pattern in patterns(each)}
        for each in (original, model)
    )
    return paper_scores(*size(model), len(wanted & present), (*size(original), len(wanted)))


def paper_scores(nodes: int, arcs: int, found: int, original: tuple[int, int, int]) -> QualityScores:
    original_nodes, original_arcs, wanted = original
    overhead = nodes * arcs / found / (original_nodes * original_arcs / wanted) if found else float("inf")
    return QualityScores(nodes, arcs, found, found / wanted, overhead)


def size(pathway: Pathway) -> tuple[int, int]:
    """Count the steps with start and end, and the arcs between them. Routing nodes, like places, are free."""
    nodes = [START, END, *pathway.steps]
    return len(nodes), sum(len(pathway.neighbours(node, ahead=True)) for node in nodes)


def patterns(pathway: Pathway) -> set[WorkflowPattern]:
    """Return the sequences, choices, merges, splits, synchronisations, loops and protections, by activity."""
    found = set()
    for node in [START, END, *pathway.steps]:
        name, ahead, behind = pathway.name(node), *(pathway.neighbours(node, ahead=a) for a in (True, False))
        if len(ahead) == 1 and pathway.neighbours(min(ahead), ahead=False) == {node}:
            found.add(WorkflowPattern("sequence", (name, pathway.name(min(ahead)))))
        for others, forwards, kinds in (
            (ahead, True, ("exclusive choice", "parallel split", "multi-choice")),
            (behind, False, ("simple merge", "synchronisation", "synchronising merge")),
        ):
            if len(others) > 1:
                together = [_together(pathway, node, pair, forwards) for pair in combinations(others, 2)]
                kind = kinds[1] if all(together) else kinds[2] if any(together) else kinds[0]
                guards = _guards(pathway, node) if forwards else frozenset()
                found.add(WorkflowPattern(kind, (name, _named(pathway, others)), guards))
        if cycle := {other for other in _reach(pathway, node) if node in _reach(pathway, other)}:
            found.add(WorkflowPattern("loop", (_named(pathway, cycle),)))
    for runs in pathway.protections:
        found.add(
            WorkflowPattern("protected sections", (frozenset(tuple(map(pathway.name, run)) for run in runs),))
        )
    return {pattern for pattern in found if not _is_mere_end(pattern)}


def _is_mere_end(pattern: WorkflowPattern) -> bool:
    return pattern.kind == "sequence" and bool({"the start", "the end"} & set(pattern.steps))


def _together(pathway: Pathway, node: int, pair: tuple[int, int], forwards: bool) -> bool:
    """Return whether some fork after the node (or join before it) has the two on different arms."""
    beyond = pathway.steps_ahead if forwards else pathway.steps_behind
    back = pathway.steps_behind if forwards else pathway.steps_ahead
    for transition in pathway.transitions:
        near, far = (transition.source_nodes, transition.targets)[:: 1 if forwards else -1]
        if len(far) > 1 and node in back(near):
            arms = [set(beyond([arm])) & set(pair) for arm in far]
            if {pair[0]} in arms and {pair[1]} in arms:
                return True
    return False


def _guards(pathway: Pathway, node: int) -> frozenset[tuple[str, str]]:
    leaving = (pathway.transitions[index] for index in pathway.leaving[node])
    return frozenset(
        (pathway.name(ahead), str(guard))
        for transition in leaving
        for source, guard in transition.sources
        if source == node and guard
        for ahead in pathway.steps_ahead(transition.targets)
    )


def _reach(pathway: Pathway, node: int) -> set[int]:
    found = list(pathway.neighbours(node, ahead=True))
    for other in found:
        found += pathway.neighbours(other, ahead=True) - set(found)
    return set(found)


def _named(pathway: Pathway, nodes: set[int]) -> frozenset[str]:
    return frozenset(map(pathway.name, nodes))
