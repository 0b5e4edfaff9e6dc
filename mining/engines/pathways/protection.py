"""Finds protected sections: parts of parallel branches that come in any order but never overlap."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from mining.engines.pathways.model import Pathway, Protection
from mining.engines.pathways.traces import Ints, Traces, changes, groups

FEWEST_NEAR_MISSES = 15
FEWEST_IN_EACH_ORDER = 3

Chain = tuple[int, ...]


@dataclass(frozen=True)
class Runs:
    """Every run of one parallel section, and the branch of each event."""

    traces: Traces
    branch: Ints


def find_protections(pathway: Pathway, sections: list[Runs], node_of_event: Ints) -> tuple[Protection, ...]:
    found: list[list[Chain]] = []
    for runs in sections:
        pairs = _Section(pathway, runs, node_of_event).exclusive_chains()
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


class _Section:
    def __init__(self, pathway: Pathway, runs: Runs, node_of_event: Ints) -> None:
        self.pathway, self.traces = pathway, runs.traces
        by_node = groups(node_of_event[runs.traces.event])
        self.events = {
            node: events for node, events in by_node if node >= 0 and len(events) >= FEWEST_NEAR_MISSES
        }
        self.branch = {node: runs.branch[events[0]] for node, events in self.events.items()}

    def exclusive_chains(self) -> set[tuple[Chain, Chain]]:
        grown: set[tuple[Chain, Chain]] = set()
        for a, b in combinations(self.events, 2):
            covered = any((a in x and b in y) or (a in y and b in x) for x, y in grown)
            if self.branch[a] != self.branch[b] and not covered and self._take_turns((a,), (b,)):
                first = self._extended((a,), (b,))
                second = self._extended((b,), first)
                if self._near_misses(first, second) >= FEWEST_NEAR_MISSES:
                    grown.add((min(first, second), max(first, second)))
        return grown

    def _extended(self, chain: Chain, other: Chain) -> Chain:
        for node in set(self.events) - set(chain):
            for longer in ((*chain, node), (node, *chain)):
                if self.pathway.is_unbranched(longer) and self._take_turns(longer, other):
                    return self._extended(longer, other)
        return chain

    def _take_turns(self, first: Chain, second: Chain) -> bool:
        # The first few runs rule most pairs out, at a cost that does not grow with the log.
        for most in (200, None):
            if (meetings := self._meetings(first, second, most)) is None or (meetings[0] <= 0).any():
                return False
        return meetings is not None and np.bincount(meetings[2], minlength=2).min() >= FEWEST_IN_EACH_ORDER

    def _near_misses(self, first: Chain, second: Chain) -> int:
        """Times that they came so close that, by chance, they would often have overlapped."""
        meetings = self._meetings(first, second, None)
        return int((meetings[0] < meetings[1]).sum()) if meetings else 0

    def _meetings(self, first: Chain, second: Chain, most: int | None) -> tuple[Ints, Ints, Ints] | None:
        """Where one chain follows the other: the gap, their two lengths together, and which came first."""
        traces, chains = self.traces, (first, second)
        if any(len(self.events[chain[0]]) != len(self.events[chain[-1]]) for chain in chains):
            return None
        begin = np.concatenate([self.events[chain[0]][:most] for chain in chains])
        end = np.concatenate([self.events[chain[-1]][:most] for chain in chains])
        order = np.argsort(begin, kind="stable")
        side = (order >= len(self.events[first[0]][:most])).astype(np.int64)
        opens, closes = traces.opens[begin[order]], traces.closes[end[order]]
        later = np.flatnonzero(~changes(traces.trace[begin[order]]) & changes(side))
        lengths = closes - opens
        return opens[later] - closes[later - 1], lengths[later] + lengths[later - 1], side[later - 1]
