"""What a simplified view keeps of a level: frequent nodes and arrows, and a way in and out for each node."""

import heapq
from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from mining.engines.pathways.grouping import Flags, Ints, changes, ranks, traces_holding

COMPANIONS = 0.25  # Two steps are no alternatives if this share of the rarer one's patients have both.
MAX_ROUTES = 2000


@dataclass(frozen=True)
class Pruning:
    node_floor: float  # In traces.
    arrow_floor: float
    choice_share: float  # Of all that leaves the arrow's source.
    arrows_a_node: float
    key_steps: tuple[int, ...] = ()  # The activities that count as frequent, however rare they are.

    def keeps_nodes(self, node: Ints, label: Ints, trace: Ints) -> Flags:
        """Return the nodes to keep. A frequent symbol keeps its commonest, even if it is spread thinly."""
        held = traces_holding(node, trace)
        label_of = np.zeros(len(held), np.int64)
        label_of[node] = label
        maximum = np.zeros(label.max(initial=0) + 1, np.int64)
        np.maximum.at(maximum, label_of, held)
        frequent = traces_holding(label, trace) >= self.node_floor
        frequent[[step for step in self.key_steps if step < len(frequent)]] = True
        return ((held >= self.node_floor) | (frequent[label_of] & (held == maximum[label_of])))[node]

    def kept_arrows(self, source: Ints, target: Ints, trace: Ints) -> set[tuple[int, int]]:
        """Return the arrows to keep. Lane ends are the nodes below zero."""
        lowest = int(min(source.min(), target.min()))
        size = int(max(source.max(), target.max())) - lowest + 1
        cells, arrow = ranks((source - lowest) * size + target - lowest)
        sources, targets = (ends + lowest for ends in np.divmod(cells, size))
        weight = traces_holding(arrow, trace)
        # Going straight from a lane's entry to its exit must earn its place, unless it is the only way.
        needed = (sources >= 0) | (targets >= 0) | (np.bincount(sources - lowest)[sources - lowest] == 1)
        kept = _widest_tree(sources, targets, weight * needed) | _widest_tree(
            targets, sources, weight * needed
        )
        taken, cases = _commonest_routes(arrow, trace)
        if len(cases) and cases[0] >= max(self.arrow_floor, 2):
            kept |= taken[0]
        room = int(self.arrows_a_node * np.count_nonzero(changes(sources)) - kept.sum())
        share = np.bincount(arrow) / np.bincount(source - lowest)[sources - lowest]
        others = np.flatnonzero(~kept & (weight >= self.arrow_floor) & (share >= self.choice_share))
        kept[others[np.argsort(-weight[others], kind="stable")][: max(room, 0)]] = True
        # Whatever the room, or a step that many patients go without would read as compulsory.
        kept[others[~needed[others] | (weight[others] >= self.node_floor)]] = True
        if len(cases):
            self._connect_companions(sources, targets, weight, taken, cases, kept)
        return set(zip(sources[kept].tolist(), targets[kept].tolist(), strict=True))

    def _connect_companions(
        self, sources: Ints, targets: Ints, weight: Ints, taken: Flags, cases: Ints, kept: Flags
    ) -> None:
        """Keep more arrows, until no two nodes that many traces have both of are drawn as alternatives.

        `taken` tells the arrows of each route, and `cases` its traces.
        """
        size = int(targets.max()) + 1
        inner = np.flatnonzero((sources >= 0) & (targets >= 0))
        holds = (taken.astype(np.float32) @ (targets[:, None] == np.arange(size)) > 0).astype(np.float32)
        both = holds.T * cases @ holds
        rarer = np.minimum.outer(both.diagonal(), both.diagonal())
        companions = (both >= COMPANIONS * rarer) & (both >= self.arrow_floor / 2)
        leads = np.eye(size, dtype=bool)

        def through(arrow: int) -> Flags:
            return leads[:, sources[arrow], None] & leads[targets[arrow]]

        for arrow in inner[kept[inner]]:
            leads |= through(arrow)
        for arrow in inner[np.argsort(-weight[inner], kind="stable")]:
            if not (apart := companions & ~leads & ~leads.T).any():
                break
            # An arrow that closes a loop would let nearly anything follow anything.
            if not leads[targets[arrow], sources[arrow]] and (through(arrow) & apart).any():
                kept[arrow] = True
                leads |= through(arrow)


def _commonest_routes(arrow: Ints, trace: Ints) -> tuple[Flags, Ints]:
    """Return the arrows of each of the commonest routes that have a step, and how many traces take it."""
    # A sum of random numbers, one for each arrow, tells the routes apart.
    routes, size = np.zeros(trace.max() + 1, np.uint64), arrow.max() + 1
    np.add.at(routes, trace, np.random.default_rng(0).integers(1 << 63, size=size, dtype=np.uint64)[arrow])
    has_step = np.flatnonzero(np.bincount(trace) > 1)
    _, firsts, counts = np.unique(routes[has_step], return_index=True, return_counts=True)
    commonest = np.argsort(-counts, kind="stable")[:MAX_ROUTES]
    row = np.full(len(routes), -1)
    row[has_step[firsts[commonest]]] = np.arange(len(commonest))
    taken = np.zeros((len(commonest) + 1, size), bool)
    taken[row[trace], arrow] = True
    return taken[:-1], counts[commonest]


def _widest_tree(sources: Ints, targets: Ints, weight: Ints) -> Flags:
    """Grow a tree from the lanes' ends by the heaviest arrow to a new node, as Prim's algorithm does."""
    leaving = defaultdict(list)
    for index, (source, heft) in enumerate(zip(sources.tolist(), weight.tolist(), strict=True)):
        leaving[source].append((-heft, index))
    frontier = sorted(arrow for source, arrows in leaving.items() if source < 0 for arrow in arrows)
    kept, reached = np.zeros(len(sources), bool), set()
    while frontier:
        _, index = heapq.heappop(frontier)
        if (node := int(targets[index])) not in reached:
            reached.add(node)
            kept[index] = True
            for arrow in leaving[node] if node >= 0 else ():
                heapq.heappush(frontier, arrow)
    return kept
