"""PALIA's stages on one level of nesting, where a parallel section counts as a single symbol.

After the first, each stage only fuses nodes, so whatever replayed before it replays after it.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from mining.engines.pathways.discovery import fusing
from mining.engines.pathways.discovery.fusing import LABEL, OUTCOME, PARENT
from mining.engines.pathways.grouping import Ints, changes, ranks, traces_holding

SPRAWL = 300


@dataclass(frozen=True)
class Symbols:
    """Traces as labels. `outcome` is a symbol's result, where results are names and not measurements.

    A lane is the whole pathway, or one branch of one section. No node is shared by two lanes.
    """

    label: Ints
    outcome: Ints
    trace: Ints
    lane_of_trace: Ints


class Acceptor:
    """A tree that accepts just the traces given, with a record of which nodes have since been fused.

    Arcs are implied by the nodes at their ends, so fusing also does stage 4, deleting repeated transitions.
    """

    def __init__(self, symbols: Symbols) -> None:
        """Build the parallel acceptor tree (stage 1). Parents come before their children."""
        capacity = len(symbols.label) + 2 * len(symbols.lane_of_trace)
        nodes, lane = np.empty((capacity + 1, 4), np.int64), np.empty(capacity, np.int64)
        self._node_of_symbol = np.empty(len(symbols.label), np.int64)
        given = symbols.label, symbols.outcome, symbols.trace, symbols.lane_of_trace
        count = fusing.grow_tree(*given, fusing.buckets(capacity), nodes, lane, self._node_of_symbol)
        self.parent, self.outcome, self.label = (nodes[:count, at].copy() for at in (PARENT, OUTCOME, LABEL))
        self.lane, self.fused_into = lane[:count], np.arange(count)
        self.arcs = np.flatnonzero(self.parent >= 0)  # Each is named by the node that it leads to.
        self.fuse_alike(np.flatnonzero(self.label == fusing.EXIT))

    def fuse(self, nodes: Ints, others: Ints) -> None:
        fusing.fuse_pairs(self.fused_into, nodes, others)

    def fuse_alike(self, nodes: Ints) -> None:
        """Fuse those of these nodes that have one label, in one lane."""
        kinds, kind = self.kinds(nodes)
        example = np.empty(len(kinds), np.int64)
        example[kind] = nodes
        self.fuse(example[kind], nodes)

    def kinds(self, nodes: Ints) -> tuple[Ints, Ints]:
        return ranks(self.lane[nodes] * (self.label.max(initial=0) + 3) + self.label[nodes])

    def node_of_symbol(self) -> Ints:
        """Delete unused nodes (stage 5), and number the rest from 0 as the traces first come to them."""
        fused, inner = fusing.roots(self.fused_into), np.flatnonzero(self.label >= 0)
        first = np.full(len(fused), len(fused))
        np.minimum.at(first, fused[inner], inner)
        number = np.zeros(len(fused), np.int64)
        number[inner] = ranks(first[fused[inner]])[1]
        return number[self._node_of_symbol]


def onward_merge(tree: Acceptor) -> None:
    """Fuse nodes with the same activity and the same future (stage 2), in one pass from the leaves."""
    arcs = tree.arcs[np.lexsort((tree.label[tree.arcs], tree.outcome[tree.arcs], -tree.parent[tree.arcs]))]
    futures, first_with = np.empty((len(arcs) + 1, 4), np.int64), np.full(len(arcs), -1)
    columns = tree.parent, tree.outcome, tree.label
    fusing.fuse_futures(tree.fused_into, arcs, *columns, fusing.buckets(len(arcs)), futures, first_with)


def parallel_merge(tree: Acceptor) -> None:
    """Fuse consecutive nodes of one activity into a loop (stage 3)."""
    repeats = tree.arcs[tree.label[tree.arcs] == tree.label[tree.parent[tree.arcs]]]
    tree.fuse(tree.parent[repeats], repeats)


def neighbour_merge(tree: Acceptor) -> None:
    """Fuse a node's successors of one activity (after one result), and its predecessors, to a fixpoint."""
    fused, after = fusing.roots(tree.fused_into), tree.arcs
    before = tree.parent[after]
    ends = np.empty((2 * len(after), 4), np.int64)
    ends[:, PARENT] = fused[np.append(before, after)]
    ends[:, OUTCOME] = np.append(tree.outcome[after], np.full(len(after), -1))
    ends[:, LABEL] = tree.label[far := np.append(after, before)]
    lists = np.full(len(fused), -1), np.zeros(len(fused), np.int64), np.empty(len(ends), np.int64)
    waiting = np.empty((len(ends), 2), np.int64)
    fusing.fuse_neighbours(tree.fused_into, fusing.buckets(len(ends)), ends, far, *lists, waiting)


def activity_merge(tree: Acceptor) -> None:
    """Fuse all the nodes of each activity of a lane."""
    tree.fuse_alike(np.arange(len(tree.label)))


def sprawl_merge(tree: Acceptor) -> None:
    """Fuse further where cases share so little that the nodes would be a copy of the log, not a pathway."""
    nodes = np.flatnonzero(tree.fused_into == np.arange(len(tree.label)))
    if len(nodes) > max(SPRAWL, 4 * len(tree.kinds(nodes)[0])):
        activity_merge(tree)


Merge = Callable[[Acceptor], None]
MERGES: dict[str, Sequence[Merge]] = {
    "literal": (onward_merge, parallel_merge),
    "strict": (onward_merge, parallel_merge, neighbour_merge, sprawl_merge),
    "activity": (onward_merge, parallel_merge, activity_merge),
}


def nodes_by_merging(symbols: Symbols, merges: Iterable[Merge]) -> Ints:
    tree = Acceptor(symbols)
    for merge in merges:
        merge(tree)
    return tree.node_of_symbol()


def nodes_by_label(symbols: Symbols) -> Ints:
    """Return one node for each label of a lane, as `activity_merge` would leave them."""
    return ranks(symbols.lane_of_trace[symbols.trace] * (symbols.label.max(initial=0) + 1) + symbols.label)[1]


def nodes_by_milestone(symbols: Symbols) -> Ints:
    """Return a simplified view's nodes: one a symbol, but a recurring one gets one after each milestone.

    A milestone comes about once in many traces. So tests on the ward stay apart from those at the door.
    """
    size = int(symbols.label.max(initial=0)) + 1
    holding = traces_holding(symbols.label, symbols.trace, size)
    once = np.bincount(symbols.label, minlength=size) <= 1.5 * holding
    milestone = (once & (holding >= 0.5 * len(symbols.lane_of_trace)))[symbols.label]
    latest = np.maximum.accumulate(np.arange(len(milestone)) * (milestone | changes(symbols.trace)))
    phase = np.where(milestone[latest] & ~once[symbols.label], symbols.label[latest], size)
    key = (symbols.lane_of_trace[symbols.trace] * size + symbols.label) * (size + 1) + phase
    return ranks(key)[1]
