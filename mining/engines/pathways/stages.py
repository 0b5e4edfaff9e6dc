"""PALIA's stages on one level of nesting, where a parallel section counts as a single symbol.

After the first, each stage only fuses nodes, so whatever replayed before it replays after it.
"""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from mining.engines.pathways.traces import Ints, changes, distinct_sequences, spans, traces_holding

ENTRY, EXIT = -1, -2  # Labels of the two ends of a lane: the whole pathway, or one branch of one section.
SPRAWL = 300


@dataclass(frozen=True)
class Symbols:
    """Traces as labels. `outcome` is a symbol's result, where results are names and not measurements."""

    label: Ints
    outcome: Ints
    trace: Ints
    lane_of_trace: Ints


class Acceptor:
    """A tree that accepts just the traces given, with a record of which nodes have since been fused."""

    def __init__(self, symbols: Symbols) -> None:
        """Stage 1, the parallel acceptor tree. Equal traces are walked once."""
        self.label: list[int] = []
        self.lane: list[int] = []
        self.arcs: list[tuple[int, int, int]] = []  # (node, its outcome, next node), parents first.
        lanes = symbols.lane_of_trace[symbols.trace]
        outcomes = int(symbols.outcome.max(initial=0)) + 1
        coded = (lanes * (symbols.label.max(initial=0) + 1) + symbols.label) * outcomes + symbols.outcome
        kind, examples, offsets = distinct_sequences(coded, symbols.trace, len(symbols.lane_of_trace))
        child: dict[tuple[int, int, int], int] = {}
        ends: dict[int, tuple[int, int]] = {}
        walked = []
        for trace in examples.tolist():
            lane, part = int(symbols.lane_of_trace[trace]), slice(offsets[trace], offsets[trace + 1])
            if lane not in ends:
                ends[lane] = self._added(ENTRY, lane), self._added(EXIT, lane)
            node, last_outcome = ends[lane][0], 0
            for label, outcome in zip(
                symbols.label[part].tolist(), symbols.outcome[part].tolist(), strict=True
            ):
                key = node, last_outcome, label
                if key not in child:
                    child[key] = self._added(label, lane)
                    self.arcs.append((node, last_outcome, child[key]))
                node, last_outcome = child[key], outcome
                walked.append(node)
            self.arcs.append((node, last_outcome, ends[lane][1]))
        lengths = np.diff(offsets)
        begins = np.cumsum(lengths[examples]) - lengths[examples]
        self._node_of_symbol = np.array(walked, np.int64)[spans(begins[kind], lengths)]
        self._fused_into = list(range(len(self.label)))

    def find(self, node: int) -> int:
        into = self._fused_into
        while into[node] != node:
            into[node] = node = into[into[node]]
        return node

    def fuse(self, kept: int, other: int) -> None:
        self._fused_into[self.find(other)] = self.find(kept)

    def distinct_arcs(self) -> set[tuple[int, int, int]]:
        """Stage 4: delete repeated transitions."""
        return {(self.find(node), outcome, self.find(after)) for node, outcome, after in self.arcs}

    def node_of_symbol(self) -> Ints:
        """Stage 5: delete unused nodes, numbering the rest from 0."""
        fused = np.array([self.find(node) for node in range(len(self.label))], np.int64)
        used = np.zeros(len(fused), bool)
        used[fused[self._node_of_symbol]] = True
        return (np.cumsum(used) - 1)[fused][self._node_of_symbol]

    def _added(self, label: int, lane: int) -> int:
        self.label.append(label)
        self.lane.append(lane)
        return len(self.label) - 1


def onward_merge(tree: Acceptor) -> None:
    """Stage 2: fuse nodes with the same activity and the same future. In a tree, one pass from the leaves."""
    onward: list[list[tuple[int, int]]] = [[] for _ in tree.label]
    for node, outcome, after in tree.arcs:
        onward[node].append((outcome, after))
    first_with: dict[Hashable, int] = {}
    for node in reversed(range(len(onward))):
        if tree.label[node] >= 0:
            future = frozenset([(outcome, tree.find(after)) for outcome, after in onward[node]])
            tree.fuse(first_with.setdefault((tree.label[node], future), node), node)


def parallel_merge(tree: Acceptor) -> None:
    """Stage 3: fuse consecutive nodes of one activity into a loop."""
    for node, _, after in tree.arcs:
        if tree.label[node] == tree.label[after]:
            tree.fuse(node, after)


def neighbour_merge(tree: Acceptor) -> None:
    """Fuse a node's successors of one activity (after one result), and its predecessors, to a fixpoint."""
    neighbours: list[dict[tuple[int, int], int]] = [{} for _ in tree.label]
    waiting = []

    def note(node: int, key: tuple[int, int], neighbour: int) -> None:
        if (known := neighbours[node].setdefault(key, neighbour)) != neighbour:
            waiting.append((known, neighbour))

    for node, outcome, after in tree.distinct_arcs():
        note(node, (outcome, tree.label[after]), after)
        note(after, (-1, tree.label[node]), node)
    while waiting:
        kept, other = map(tree.find, waiting.pop())
        if kept != other:
            if len(neighbours[kept]) < len(neighbours[other]):
                kept, other = other, kept
            tree.fuse(kept, other)
            for key, neighbour in neighbours[other].items():
                note(kept, key, neighbour)


def activity_merge(tree: Acceptor) -> None:
    """One node for each activity of a lane."""
    first_with: dict[tuple[int, int], int] = {}
    for node, key in enumerate(zip(tree.lane, tree.label, strict=True)):
        tree.fuse(first_with.setdefault(key, node), node)


def sprawl_merge(tree: Acceptor) -> None:
    """Cases that share too little for their nodes to meet would leave a copy of the log, not a pathway."""
    nodes = {tree.find(node) for node in range(len(tree.label))}
    if len(nodes) > max(SPRAWL, 4 * len({(tree.lane[node], tree.label[node]) for node in nodes})):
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


def nodes_by_milestone(symbols: Symbols) -> Ints:
    """For simplified views: one node for each symbol, but a recurring one gets one after each milestone.

    A milestone comes about once in many traces. So tests on the ward stay apart from those at the door.
    """
    size = int(symbols.label.max(initial=0)) + 1
    holding = traces_holding(symbols.label, symbols.trace, size)
    once = np.bincount(symbols.label, minlength=size) <= 1.5 * holding
    milestone = (once & (holding >= 0.5 * len(symbols.lane_of_trace)))[symbols.label]
    latest = np.maximum.accumulate(np.arange(len(milestone)) * (milestone | changes(symbols.trace)))
    phase = np.where(milestone[latest] & ~once[symbols.label], symbols.label[latest], size)
    key = (symbols.lane_of_trace[symbols.trace] * size + symbols.label) * (size + 1) + phase
    return np.unique(key, return_inverse=True)[1]
