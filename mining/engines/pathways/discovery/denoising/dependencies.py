"""Finds distant choices that depend on each other, and makes the pathway remember the earlier one."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations

import numpy as np

from mining.engines.graphs import reachable
from mining.engines.logs.event_log import EventLog
from mining.engines.pathways.conformance.alignment import Alignments, align
from mining.engines.pathways.discovery.evidence import row_products
from mining.engines.pathways.grouping import Flags
from mining.engines.pathways.junctions import tidied
from mining.engines.pathways.model import END, START, Node, Pathway, Transition, TransitionSource
from mining.engines.pathways.simulation import simulate
from mining.engines.pathways.soundness import check_soundness

# Two sets of transitions, of which no case takes one from each.
Exclusion = tuple[tuple[int, ...], tuple[int, ...]]

MIN_EXPECTED = 12  # Cases that would take both by chance. That none does is then rarer than 1 in 100,000.
MIN_EXPECTED_A_PAIR = 2.5
MAX_EXCLUSIONS, MAX_TRIED = 10, 20
MAX_STATES = 20_000
# Each exclusion multiplies the states. Once checks keep reaching their cap, further ones will too.
MAX_UNFINISHED = 3
SIMULATED = 1000
EFFORT = 5000


def with_dependencies(pathway: Pathway, log: EventLog, tolerance: float) -> Pathway:
    """Exclude the pairs of choices that the pathway allows, but that the log's cases do not make.

    `tolerance` is the share of what chance would give that may still be noise.
    """
    choices = _choices(pathway)
    if len(choices) < 2:
        return pathway
    taken = _taken(align(pathway, log, effort=EFFORT))
    if not (candidates := list(dict.fromkeys(_exclusions(choices, taken, tolerance)))):
        return pathway
    # Many are already implied, by the arrows, the guards or each other. Simulated cases tell which.
    played = _taken(align(pathway, simulate(pathway, SIMULATED, 0), effort=EFFORT))
    broken = {each: played[:, each[0]].any(axis=1) & played[:, each[1]].any(axis=1) for each in candidates}
    allowed, chosen, unfinished = np.ones(len(played), bool), list[Exclusion](), 0
    for _ in range(MAX_TRIED):
        if not broken or len(chosen) == MAX_EXCLUSIONS or unfinished == MAX_UNFINISHED:
            break
        best = max(broken, key=lambda each: np.count_nonzero(broken[each] & allowed))
        rejected = broken.pop(best) & allowed
        if rejected.sum() * len(taken) < MIN_EXPECTED / 2 * allowed.sum() or rejected.sum() < 3:
            break
        soundness = check_soundness(_excluding(pathway, [*chosen, best]), MAX_STATES)
        unfinished += not soundness.complete
        if soundness.is_sound:
            chosen.append(best)
            allowed &= ~rejected
    return tidied(_excluding(pathway, chosen)) if chosen else pathway


def _choices(pathway: Pathway) -> list[tuple[int, ...]]:
    """Return the transitions of each choice that no case makes twice."""
    return list(
        dict.fromkeys(
            tuple(leaving)
            for node, leaving in enumerate(pathway.leaving)
            if len(leaving) > 1 and node not in reachable(pathway.adjacent(node), pathway.adjacent)
        )
    )


def _taken(alignments: Alignments) -> Flags:
    """Return a row for each case that fits, and a column for each transition."""
    fired = np.zeros((len(alignments.moves), len(alignments.pathway.transitions)), bool)
    for index, move in enumerate(alignments.moves):
        fired[index, list(move.fired)] = True
    taken = np.zeros((alignments.log.case_count, fired.shape[1]), bool)
    rows, transitions = np.nonzero(fired[alignments.move])
    taken[alignments.case[rows], transitions] = True
    return taken[alignments.fits]


def _exclusions(choices: list[tuple[int, ...]], taken: Flags, tolerance: float) -> Iterator[Exclusion]:
    together = row_products(np.ascontiguousarray(taken.T, np.float32))
    for one, other in combinations(choices, 2):
        seen = together[np.ix_(one, other)]
        if not set(one).isdisjoint(other) or not seen.any():
            continue
        expected = np.outer(seen.sum(axis=1), seen.sum(axis=0)) / seen.sum()
        unused = (seen <= tolerance * expected) & (expected >= MIN_EXPECTED_A_PAIR)
        for columns in unused[unused.any(axis=1)]:
            rows = unused[:, columns].all(axis=1)
            if expected[np.ix_(rows, columns)].sum() >= MIN_EXPECTED:
                yield tuple(np.array(one)[rows].tolist()), tuple(np.array(other)[columns].tolist())


def _excluding(pathway: Pathway, exclusions: list[Exclusion]) -> Pathway:
    """Give each case a token for each exclusion, which only one of its transitions can move.

    The end takes the token from wherever it lies, so that nothing is left behind.
    """
    nodes, transitions = list(pathway.nodes), list(pathway.transitions)
    count = pathway.nodes[START].count

    def junction() -> int:
        nodes.append(Node())
        return len(nodes) - 1

    first, last = junction(), junction()
    for index, each in enumerate(transitions):
        sources = tuple(source._replace(node=source.node or first) for source in each.sources)
        targets = tuple(last if target == END else target for target in each.targets)
        transitions[index] = replace(each, sources=sources, targets=targets)
    opened = [first]
    for one, other in exclusions:
        free, used, onward = junction(), junction(), junction()
        for index in (*one, *other):
            each = transitions[index]
            transitions[index] = replace(
                each, sources=(*each.sources, TransitionSource(free)), targets=(*each.targets, used)
            )
        transitions += [
            Transition((TransitionSource(last), TransitionSource(token)), (onward,), count)
            for token in (free, used)
        ]
        opened.append(free)
        last = onward
    transitions.append(Transition((TransitionSource(START),), tuple(opened), count))
    transitions.append(Transition((TransitionSource(last),), (END,), count))
    return replace(pathway, nodes=tuple(nodes), transitions=tuple(transitions))
