"""Finds protected sections: parts of parallel branches that come in any order but never overlap."""

from dataclasses import dataclass
from functools import cache
from itertools import combinations, permutations

import numpy as np

from mining.engines.kernels import kernel
from mining.engines.pathways.grouping import Ints, RowGroups
from mining.engines.pathways.model import Pathway, Protection
from mining.engines.pathways.traces import Traces

MIN_NEAR_MISSES = 15
MIN_IN_EACH_ORDER = 3
NEAR, OVERLAPS = 2, 3  # Their places among the counts of meetings.

Chain = tuple[int, ...]


@dataclass(frozen=True)
class SectionRuns:
    """Runs of parallel sections, the places among them of one section's events, and each event's branch."""

    traces: Traces
    places: Ints
    branch: Ints


def find_protections(
    pathway: Pathway, sections: list[SectionRuns], node_of_event: Ints, tolerance: float
) -> tuple[Protection, ...]:
    found: list[list[Chain]] = []
    for runs in sections:
        pairs = _ProtectionFinder(pathway, runs, node_of_event, tolerance).exclusive_chains()
        cliques: list[list[Chain]] = []
        for pair in sorted(pairs):
            for clique in cliques:
                new = [chain for chain in pair if chain not in clique]
                if len(new) < 2 and all((min(a, b), max(a, b)) in pairs for a in new for b in clique):
                    clique += new
                    break
            else:
                cliques.append(list(pair))
        found += cliques
    return tuple(map(tuple, found))


class _ProtectionFinder:
    def __init__(self, pathway: Pathway, runs: SectionRuns, node_of_event: Ints, tolerance: float) -> None:
        self._tolerance = tolerance
        self.traces, self._unbranched = runs.traces, cache(pathway.is_unbranched)
        by_node = RowGroups(node_of_event[runs.traces.event[runs.places]]).split(runs.places)
        self.events = {node: events for node, events in by_node.items() if len(events) >= MIN_NEAR_MISSES}
        self.branch = {node: runs.branch[events[0]] for node, events in self.events.items()}

    def exclusive_chains(self) -> set[tuple[Chain, Chain]]:
        grown: set[tuple[Chain, Chain]] = set()
        # Two instants that are part of no longer section cannot nearly overlap.
        lasting = set(self.events) if self.traces.closes is not self.traces.opens else self._chained()
        for a, b in combinations(self.events, 2):
            if a not in lasting and b not in lasting:
                continue
            covered = any((a in x and b in y) or (a in y and b in x) for x, y in grown)
            if self.branch[a] != self.branch[b] and not covered and self._take_turns((a,), (b,)):
                first = self._extended((a,), (b,))
                second = self._extended((b,), first)
                if self._meetings(first, second)[NEAR] >= MIN_NEAR_MISSES:
                    grown.add((min(first, second), max(first, second)))
        return grown

    def _chained(self) -> set[int]:
        return {node for pair in permutations(self.events, 2) if self._unbranched(pair) for node in pair}

    def _extended(self, chain: Chain, other: Chain) -> Chain:
        for node in set(self.events) - set(chain):
            for longer in ((*chain, node), (node, *chain)):
                if self._unbranched(longer) and self._take_turns(longer, other):
                    return self._extended(longer, other)
        return chain

    def _take_turns(self, first: Chain, second: Chain) -> bool:
        return bool(self._meetings(first, second)[:NEAR].min() >= MIN_IN_EACH_ORDER)

    def _meetings(self, first: Chain, second: Chain) -> Ints:
        """Return how often the first was followed by the second, the second by the first, and either closely.

        All are 0 if the two overlap more often than is tolerated.
        """
        traces, counts = self.traces, np.zeros(4, np.int64)
        own, other = ((self.events[chain[0]], self.events[chain[-1]]) for chain in (first, second))
        whole = all(len(begins) == len(ends) for begins, ends in (own, other))
        most = int(self._tolerance * len(own[0]))
        apart = whole and _count_meetings(
            traces.trace, traces.opens, traces.closes, *own, *other, most, counts
        )
        # By chance, there is about one overlap for every two near misses.
        return counts * (
            apart and counts[OVERLAPS] <= self._tolerance * max(counts[NEAR] - MIN_NEAR_MISSES, 0) / 2
        )


@kernel
def _count_meetings(
    trace: Ints,
    opens: Ints,
    closes: Ints,
    begins: Ints,
    ends: Ints,
    other_begins: Ints,
    other_ends: Ints,
    most: int,
    counts: Ints,
) -> bool:
    """Count the orders and near misses of two parts, and return False after `most` overlaps.

    A near miss is so close that, by chance, they would often have overlapped.
    """
    own = other = last_begin = last_end = 0
    last_side = -1
    while own < len(begins) or other < len(other_begins):
        if other == len(other_begins) or (own < len(begins) and begins[own] < other_begins[other]):
            side, begin, end, own = 0, begins[own], ends[own], own + 1
        else:
            side, begin, end, other = 1, other_begins[other], other_ends[other], other + 1
        if last_side == 1 - side and trace[begin] == trace[last_begin]:
            gap = opens[begin] - closes[last_end]
            counts[last_side if gap > 0 else OVERLAPS] += 1
            if counts[OVERLAPS] > most:
                return False
            counts[NEAR] += 0 < gap < closes[end] - opens[begin] + closes[last_end] - opens[last_begin]
        last_side, last_begin, last_end = side, begin, end
    return True
