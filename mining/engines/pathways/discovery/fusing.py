"""The loops of PALIA's stages, compiled. `into` gives the node that each was fused into, or itself."""

import numpy as np
from numpy.typing import NDArray

from mining.engines.kernels import inlined, kernel
from mining.engines.pathways.grouping import MIXER, Ints

ENTRY, EXIT = -1, -2  # Labels of the two ends of a lane.
# Rows are looked up by their first three columns. The fourth chains the rows of one bucket.
PARENT, OUTCOME, LABEL, CHAIN = range(4)
Buckets = NDArray[np.int32]  # Each holds its first row plus one, so that an empty table costs no time.


def buckets(rows: int) -> Buckets:
    return np.zeros(1 << rows.bit_length(), np.int32)


def roots(into: Ints) -> Ints:
    """Return, for each node, the one that stands for all that are fused with it."""
    while ((further := into[into]) != into).any():
        into = further
    return into


@inlined
def _bucket(table: Buckets, rows: Ints, row: int) -> int:
    mixed = (np.uint64(rows[row, 0]) * MIXER + np.uint64(rows[row, 1])) * MIXER + np.uint64(rows[row, 2])
    return int(np.int64(mixed * MIXER >> np.uint64(32)) & (len(table) - 1))


@inlined
def _entered(table: Buckets, rows: Ints, row: int) -> int:
    """Return the row of the table that equals this one. If there is none, put this one in."""
    bucket = _bucket(table, rows, row)
    other = table[bucket] - 1
    while other >= 0:
        if (
            rows[other, 0] == rows[row, 0]
            and rows[other, 1] == rows[row, 1]
            and rows[other, 2] == rows[row, 2]
        ):
            return int(other)
        other = rows[other, CHAIN]
    rows[row, CHAIN], table[bucket] = table[bucket] - 1, row + 1
    return row


@inlined
def _take_out(table: Buckets, rows: Ints, row: int) -> None:
    bucket = _bucket(table, rows, row)
    other = table[bucket] - 1
    if other == row:
        table[bucket] = rows[row, CHAIN] + 1
        return
    while rows[other, CHAIN] != row:
        other = rows[other, CHAIN]
    rows[other, CHAIN] = rows[row, CHAIN]


@inlined
def _root(into: Ints, node: int) -> int:
    while into[node] != node:
        into[node] = into[into[node]]
        node = into[node]
    return node


@kernel
def fuse_pairs(into: Ints, nodes: Ints, others: Ints) -> None:
    for pair in range(len(nodes)):
        into[_root(into, others[pair])] = _root(into, nodes[pair])


@kernel
def grow_tree(
    label: Ints,
    outcome: Ints,
    trace: Ints,
    lane_of_trace: Ints,
    table: Buckets,
    nodes: Ints,
    lane: Ints,
    node_of_symbol: Ints,
) -> int:
    """Build the prefix tree, and return its size. A node is its parent, the parent's outcome, and a label."""
    count = symbol = 0
    for each in range(len(lane_of_trace)):
        node, last_outcome, next_label = -1 - lane_of_trace[each], 0, ENTRY
        while True:
            nodes[count, PARENT], nodes[count, OUTCOME], nodes[count, LABEL] = node, last_outcome, next_label
            node = _entered(table, nodes, count)
            if node == count:
                lane[count] = lane_of_trace[each]
                count += 1
            if next_label == EXIT:
                break
            if next_label != ENTRY:
                node_of_symbol[symbol], last_outcome = node, outcome[symbol]
                symbol += 1
            next_label = label[symbol] if symbol < len(label) and trace[symbol] == each else EXIT
    return count


@kernel
def fuse_futures(
    into: Ints,
    arcs: Ints,
    parent: Ints,
    outcome: Ints,
    label: Ints,
    table: Buckets,
    futures: Ints,
    first_with: Ints,
) -> None:
    """Fuse the nodes that have equal futures.

    `arcs` come node by node from the leaves. A future is a shorter one with one more arc.
    """
    count = future = 0
    for place, arc in enumerate(arcs):
        node = parent[arc]
        if label[node] < 0:
            continue
        if place == 0 or parent[arcs[place - 1]] != node:
            future = -1 - label[node]
        futures[count, 0], futures[count, 1], futures[count, 2] = future, outcome[arc], _root(into, arc)
        future = _entered(table, futures, count)
        count += future == count
        if place + 1 == len(arcs) or parent[arcs[place + 1]] != node:
            if first_with[future] < 0:
                first_with[future] = node
            into[_root(into, node)] = _root(into, first_with[future])


@kernel
def fuse_neighbours(
    into: Ints,
    table: Buckets,
    ends: Ints,
    far: Ints,
    first_end: Ints,
    end_count: Ints,
    next_end: Ints,
    waiting: Ints,
) -> None:
    """Fuse the far nodes of equal ends. `ends` are arcs as seen from one node, and `far` their other nodes.

    The node with fewer ends hands them to the other, so no end moves more than log(n) times.
    """
    for end in range(len(ends)):
        next_end[end] = end - 1
    end, kept, pairs = len(ends) - 1, -1, 0
    while end >= 0 or pairs:
        if end < 0:
            pairs -= 1
            kept, other = _root(into, waiting[pairs, 0]), _root(into, waiting[pairs, 1])
            if kept != other:
                if end_count[kept] < end_count[other]:
                    kept, other = other, kept
                into[other], end = kept, first_end[other]
            continue
        if kept >= 0:
            _take_out(table, ends, end)
            ends[end, PARENT] = kept
        node, following, equal = ends[end, PARENT], next_end[end], _entered(table, ends, end)
        if equal == end:
            next_end[end], first_end[node] = first_end[node], end
            end_count[node] += 1
        else:
            waiting[pairs, 0], waiting[pairs, 1] = far[equal], far[end]
            pairs += 1
        end = following
