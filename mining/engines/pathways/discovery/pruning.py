"""What a simplified view keeps of a level: frequent nodes and arrows, and a way in and out for each node."""

import heapq
from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from mining.engines.pathways.grouping import Flags, Ints, ranks, traces_holding


@dataclass(frozen=True)
class Pruning:
    node_floor: float  # In traces.
    arrow_floor: float
    choice_share: float  # Of all that leaves the arrow's source.
    arrows_a_node: float
    key_steps: tuple[int, ...] = ()  # The activities that count as frequent, however rare they are.
    tolerance: float = 0.1  # A guard may turn away this share of what chance would send its way.

    def keeps_nodes(self, node: Ints, label: Ints, trace: Ints) -> Flags:
        """Return the nodes to keep. A frequent symbol keeps its commonest, even if it is spread thinly."""
        held = traces_holding(node, trace)
        label_of = np.zeros(len(held), np.int64)
        label_of[node] = label
        maximum = np.zeros(label.max(initial=0) + 1, np.int64)
        np.maximum.at(maximum, label_of, held)
        frequent = traces_holding(label, trace)[label_of] >= self.node_floor
        frequent |= np.isin(label_of, self.key_steps)
        return ((held >= self.node_floor) | (frequent & (held == maximum[label_of])))[node]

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
        kept[self._commonest_route(arrow, trace)] = True
        room = int(self.arrows_a_node * len(np.unique(sources)) - kept.sum())
        share = np.bincount(arrow) / np.bincount(source - lowest)[sources - lowest]
        others = np.flatnonzero(~kept & (weight >= self.arrow_floor) & (share >= self.choice_share))
        kept[others[np.argsort(-weight[others], kind="stable")][: max(room, 0)]] = True
        return set(zip(sources[kept].tolist(), targets[kept].tolist(), strict=True))

    def _commonest_route(self, arrow: Ints, trace: Ints) -> Ints:
        """Return the arrows of the commonest route, if as many traces take it as an arrow needs."""
        # A sum of random numbers, one for each arrow, tells the routes apart.
        routes = np.zeros(trace.max() + 1, np.uint64)
        np.add.at(
            routes,
            trace,
            np.random.default_rng(0).integers(1 << 63, size=arrow.max() + 1, dtype=np.uint64)[arrow],
        )
        has_step = np.flatnonzero(np.bincount(trace) > 1)
        _, firsts, counts = np.unique(routes[has_step], return_index=True, return_counts=True)
        if counts.max(initial=0) < max(self.arrow_floor, 2):
            return arrow[:0]
        return arrow[trace == has_step[firsts[counts.argmax()]]]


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
