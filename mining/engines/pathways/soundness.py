"""Checks that every case on a pathway can reach its end, and explains how one gets stuck if not."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import permutations

from mining.engines.graphs import reachable
from mining.engines.pathways.machine import DONE, FINAL, INITIAL, READY, Machine, State
from mining.engines.pathways.model import END, Pathway, TimeLimit

MAX_STATES = 50_000
MAX_ON_ONE_NODE = 16
MAX_EXPLAINED = 5
_UNFORESEEN = "\0"  # No guard names it.


@dataclass(frozen=True)
class SoundnessProblem:
    text: str
    nodes: tuple[int, ...]
    route: tuple[str, ...] = ()  # Steps, with their results, that lead into the problem.

    def __str__(self) -> str:
        return self.text + (f" This happens after: {' → '.join(self.route)}." if self.route else "")


@dataclass(frozen=True)
class Soundness:
    problems: list[SoundnessProblem]
    complete: bool  # False if the check reached its limit, so that other problems may remain.

    @property
    def is_sound(self) -> bool:
        return self.complete and not self.problems

    @property
    def can_stick(self) -> bool:
        """Whether a problem lies on the routes, and not only in a time limit."""
        return any(problem.nodes for problem in self.problems)


def check_soundness(pathway: Pathway, max_states: int = MAX_STATES) -> Soundness:
    machine = Machine(pathway)
    results = {step: _telling_results(machine, step) for step in pathway.steps}
    came_from: dict[State, tuple[State, str]] = {INITIAL: (INITIAL, "")}
    before: dict[State, list[State]] = defaultdict(list)
    states, taken, halted = [INITIAL], set(), []
    for state in states:
        if len(states) > max_states:
            break
        onward: list[tuple[State, str]] = []
        for move in [] if _piled_up(state) else machine.next_moves(state):
            if move.node >= 0:
                taken.add(move.node)
                onward += [
                    (machine.placed(move.state, move.node, DONE, u), said) for u, said in results[move.node]
                ]
            elif not move.broken:
                onward.append((move.state, ""))
        if not onward and state != FINAL:
            halted.append(state)
        for after, said in onward:
            before[after].append(state)
            if after not in came_from:
                came_from[after] = state, said
                states.append(after)
    complete = len(states) <= max_states
    explained: dict[str, SoundnessProblem] = {}
    for state in halted:
        text, nodes = _why_halted(pathway, state)
        if text not in explained and len(explained) < MAX_EXPLAINED:
            explained[text] = SoundnessProblem(text, nodes, _route(came_from, state))
    problems = list(explained.values()) + _loose_sections(pathway)
    finishing = set(reachable([FINAL], before.__getitem__))
    if complete and not problems and (endless := [state for state in states if state not in finishing]):
        nodes = tuple(pathway.steps_behind(node for node, _, _ in endless[-1]))
        text = (
            f"A patient can go round for ever at {pathway.names(nodes)}: no way leads from there to the end."
        )
        problems.append(SoundnessProblem(text, nodes, _route(came_from, endless[-1])))
    unreached = [
        s for s in pathway.steps if not pathway.entering[s] or (complete and not halted and s not in taken)
    ]
    if unreached:
        text = f"No patient can reach {pathway.names(unreached[:10])}. Add a transition to it, or remove it."
        problems.append(SoundnessProblem(text, tuple(unreached)))
    return Soundness(problems, complete)


def limit_fault(pathway: Pathway, limit: TimeLimit) -> str:
    """Say why no patient on the pathway could meet a time limit, if none could."""
    if limit.activity == limit.after:
        return f"A time limit needs two different steps, but both are {limit.after}."
    firsts, seconds = (
        {s for s in pathway.steps if pathway.name(s) == it} for it in (limit.after, limit.activity)
    )

    def ahead(nodes: Iterable[int]) -> set[int]:
        return set(reachable(nodes, pathway.adjacent))

    if seconds & ahead(firsts):
        return ""
    if firsts & ahead(seconds):
        return f"{limit.activity} comes before {limit.after} on this pathway, so it cannot be due after it."
    for fork in (each.targets for each in pathway.transitions if len(each.targets) > 1):
        arms = [ahead([target]) for target in fork]
        if any(firsts & one and seconds & other for one, other in permutations(arms, 2)):
            return ""
    return f"No route has both {limit.after} and {limit.activity}, so one cannot be due after the other."


def _telling_results(machine: Machine, step: int) -> list[tuple[int, str]]:
    """Return one result of each kind that guards tell apart: the guards it fails, and the step in words."""
    activity, guards = machine.pathway.name(step), machine.guards_ahead[step]
    kinds: dict[int, str] = {}
    for result in machine.possible_results(step):
        kinds.setdefault(
            machine.unmet(guards, result), f"{activity} ({result or 'no result'})" if guards else activity
        )
    # A guard that every known result passes is there because of some other result.
    is_observed = machine.pathway.nodes[step].count and machine.pathway.nodes[step].results
    if guards and list(kinds) == [0] and not is_observed:
        kinds.setdefault(machine.unmet(guards, _UNFORESEEN), f"{activity} (any other result)")
    return list(kinds.items())


def _piled_up(state: State) -> list[int]:
    beyond = state[MAX_ON_ONE_NODE:]
    return [token[0] for token, later in zip(state, beyond, strict=False) if token[0] == later[0]]


def _why_halted(pathway: Pathway, state: State) -> tuple[str, tuple[int, ...]]:
    held = [node for node, _, _ in state if node != END]
    nodes = tuple(pathway.steps_behind(held))
    if piled := pathway.steps_behind(_piled_up(state)):
        return (
            f"A loop starts parallel branches that never join: they pile up at {pathway.names(piled)}.",
            nodes,
        )
    if not held:
        return "Parallel branches reach the end separately. Join them before the end.", (END,)
    if blocked := [node for node, phase, _ in state if phase == READY]:
        return f"{pathway.names(blocked)} waits for a protected section that cannot finish.", tuple(blocked)
    for node in held:
        if not pathway.leaving[node]:
            behind = pathway.steps_behind([node])
            return f"Nothing follows {pathway.names(behind, 'or')}. Add a transition from it.", tuple(behind)
    leaving = [pathway.transitions[index] for node in held for index in pathway.leaving[node]]
    for transition in leaving:
        if all(held.count(node) >= transition.source_nodes.count(node) for node in transition.source_nodes):
            behind = pathway.steps_behind(node for node, guard in transition.sources if guard)
            text = (
                f"One result of {pathway.names(behind)} passes no guard. Widen a guard or add a transition."
            )
            return text, tuple(behind)
    missing = pathway.steps_behind(set(leaving[0].source_nodes) - set(held) or held)
    text = (
        f"A patient who has had {pathway.names(nodes)} waits for ever for {pathway.names(missing)}, "
        "which the join needs but which does not come on this route."
    )
    return text, (*nodes, *missing)


def _loose_sections(pathway: Pathway) -> list[SoundnessProblem]:
    return [
        SoundnessProblem(
            f"The protected section {pathway.names(run, 'then')} must be one unbranched run of steps.", run
        )
        for runs in pathway.protections
        for run in runs
        if not pathway.is_unbranched(run)
    ]


def _route(came_from: dict[State, tuple[State, str]], state: State) -> tuple[str, ...]:
    route = []
    while state != INITIAL:
        state, said = came_from[state]
        route += [said] if said else []
    return tuple(reversed(route))
