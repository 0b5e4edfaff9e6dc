"""The paper's scores: how many of a known pathway's workflow patterns a model has, and at what size."""

from itertools import combinations
from typing import NamedTuple

from careweb.errors import Refusal
from mining.engines.graphs import reachable
from mining.engines.pathways.model import END, START, Pathway
from mining.engines.pathways.succession import following

MAX_STEPS = 2000
Neighbours = dict[int, set[int]]
_SPLITS = ("exclusive choice", "parallel split", "multi-choice")
_MERGES = ("simple merge", "synchronisation", "synchronising merge")


class WorkflowPattern(NamedTuple):
    kind: str
    steps: tuple[object, ...]
    guards: frozenset[tuple[str, str]] = frozenset()

    def __str__(self) -> str:
        first, last = (_words(part, self.kind) for part in (self.steps[0], self.steps[-1]))
        ends = (last, first) if self.kind in _MERGES else (first, last)
        guards = "; ".join(f"{step} if {guard}" for step, guard in sorted(self.guards))
        return f"{self.kind.capitalize()}: {' → '.join(ends[: len(self.steps)])}" + f" ({guards})" * bool(
            guards
        )


class QualityScores(NamedTuple):
    nodes: int
    arcs: int
    patterns: int
    efficacy: float
    understandability: float  # CfRU. Near-empty models do well on it, so read it beside efficacy.


class Comparison(NamedTuple):
    """A score, with the patterns and sizes that it comes from."""

    scores: QualityScores
    found: list[str]
    missed: list[str]
    original_nodes: int
    original_arcs: int
    absent: list[str]  # The original's activities that the model lacks.

    @property
    def wanted(self) -> int:
        return len(self.found) + len(self.missed)

    def as_json(self) -> dict[str, object]:
        return {
            "eff": self.scores.efficacy,
            "cfru": self.scores.understandability if self.found else None,
            "nodes": self.scores.nodes,
            "arcs": self.scores.arcs,
            "original_nodes": self.original_nodes,
            "original_arcs": self.original_arcs,
            "found": self.found,
            "missed": self.missed,
        }


def score(model: Pathway, original: Pathway, *, with_guards: bool = True) -> QualityScores:
    return compared(model, original, with_guards=with_guards).scores


def compared(model: Pathway, original: Pathway, *, with_guards: bool = True) -> Comparison:
    """Score a model against the original. As in the paper, miners can be excused the guards."""
    if max(len(model.steps), len(original.steps)) > MAX_STEPS:
        raise Refusal(f"A pathway of over {MAX_STEPS:,} steps cannot be scored. Choose a lower detail.")
    # An original with no guards at all, as most imported ones are, says nothing against those of the model.
    with_guards = with_guards and any(guard for each in original.transitions for _, guard in each.sources)
    wanted, present = (
        {pattern if with_guards else pattern._replace(guards=frozenset()) for pattern in patterns(each)}
        for each in (original, model)
    )
    if not wanted or not size(original)[1]:
        raise Refusal("The pathway to score against has no sequence, choice or loop. Give it a second step.")
    return Comparison(
        paper_scores(*size(model), len(wanted & present), (*size(original), len(wanted))),
        sorted(map(str, wanted & present)),
        sorted(map(str, wanted - present)),
        *size(original),
        sorted(set(original.activities) - set(model.activities)),
    )


def paper_scores(nodes: int, arcs: int, found: int, original: tuple[int, int, int]) -> QualityScores:
    original_nodes, original_arcs, wanted = original
    overhead = nodes * arcs / found / (original_nodes * original_arcs / wanted) if found else float("inf")
    return QualityScores(nodes, arcs, found, found / wanted, overhead)


def size(pathway: Pathway) -> tuple[int, int]:
    """Count the steps with start and end, and the arcs between them. Routing nodes, like places, are free."""
    after, _ = _arcs(pathway)
    return len(after), sum(map(len, after.values()))


def patterns(pathway: Pathway) -> set[WorkflowPattern]:
    """Return the sequences, choices, merges, splits, synchronisations, loops and protections, by activity."""
    found, (after, before) = set(), _arcs(pathway)
    for node in [START, END, *pathway.steps]:
        name, ahead, behind = pathway.name(node), after[node], before[node]
        if len(ahead) == 1 and before[min(ahead)] == {node}:
            found.add(WorkflowPattern("sequence", (name, pathway.name(min(ahead)))))
        for others, forwards, kinds in (
            (ahead, True, _SPLITS),
            (behind, False, _MERGES),
        ):
            if len(others) > 1:
                together = [_together(pathway, node, pair, forwards) for pair in combinations(others, 2)]
                kind = kinds[1] if all(together) else kinds[2] if any(together) else kinds[0]
                guards = _guards(pathway, node) if forwards else frozenset()
                found.add(WorkflowPattern(kind, (name, _named(pathway, others)), guards))
    found |= {WorkflowPattern("loop", (_named(pathway, cycle),)) for cycle in _cycles(after, before)}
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


def _arcs(pathway: Pathway) -> tuple[Neighbours, Neighbours]:
    """Return the steps directly after each step, and those directly before it, with the start and the end."""
    after = {node: {to for to, _ in following(pathway, node)} for node in (START, END, *pathway.steps)}
    before: Neighbours = {node: set() for node in after}
    for node, targets in after.items():
        for target in targets:
            before[target].add(node)
    return after, before


def _cycles(ahead: Neighbours, behind: Neighbours) -> list[set[int]]:
    """Return the largest sets of steps that all lead to one another."""
    cycles, placed = [], set[int]()
    for step in (step for step in ahead if step not in placed):
        later, earlier = (set(reachable(near[step], near.__getitem__)) for near in (ahead, behind))
        placed |= (cycle := later & earlier)
        cycles += [cycle] if cycle else []
    return cycles


def _words(part: object, kind: str) -> str:
    if not isinstance(part, frozenset):
        return str(part)
    joint = " or " if kind in (_SPLITS[0], _MERGES[0]) else ", "
    return joint.join(sorted(each if isinstance(each, str) else " then ".join(each) for each in part))


def _named(pathway: Pathway, nodes: set[int]) -> frozenset[str]:
    return frozenset(map(pathway.name, nodes))
