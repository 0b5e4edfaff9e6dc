"""The compiled A* search for one case's alignment.

A node is a position in the case and a state of the pathway. States are numbers here. When the search needs
moves that are not in its graph yet, it returns `NEEDS_MOVES`, and resumes at the next call. So only the
states that cases come near are ever listed, however wide the pathway's forks are.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mining.engines.kernels import inlined, view_kernel
from mining.engines.pathways.grouping import MIXER, Ints

Records = NDArray[np.void]
Record = Any  # One of them. Kernels read and write its fields as attributes.

FOUND, NOT_FOUND, NEEDS_MOVES, NEEDS_NODES, _CONTINUE = range(5)
INITIAL_STATE, FINAL_STATE = 0, 1
FINISH, ANY_SKIP = 0, 1  # The labels of the moves that follow a case's last event, and that skip any step.
LABEL_BITS = 24
NO_MOVE = NO_ITEM = NO_NODE = -1
# An item's place in its group: with the item before it, after the items before it, or anywhere. The last is
# for an event with only a date, and makes a group of its day. The others keep their order around it.
TIED, LATER, ANYWHERE = range(3)
MAX_GROUP = 62
MAX_NODES = 1 << 19


def record_type(*fields: str) -> np.dtype[np.void]:
    """Return the type of a record of integers."""
    return np.dtype([(field, np.int64) for field in fields], align=True)


# An event of the case. A group's items are taken in any order that `place` allows. `cost` is that of leaving
# it out.
# `bit` stands for its activity. Of the items from this one on, `once`, `twice` and `thrice` have the bits
# that come at least that often.
# `fills` numbers its activity if it can stand in for any skip of it, and `skips` that of a skipped step.
ITEM = record_type(
    "label", "skip_label", "cost", "bit", "once", "twice", "thrice", "group_end", "place", "fills"
)
MOVE = record_type("target", "cost", "aligned_move", "skips")
# The moves from `first` up to `stop` are those of one state and label. Some optimal alignment makes one that
# `is_forced`. Each case is charged the `work` of listing them, even if they were listed for another, so that
# its result does not depend on which cases came before.
MOVE_LIST = record_type("is_listed", "key", "first", "stop", "is_forced", "work", "charged_case")
# The activities that a state must still go through, and those that it can, as bits.
REACHABLE = record_type("must", "can")
# `taken` marks the items used of the group at `position`. `next` links the nodes of one estimate.
# `visit` is its place in `Workspace.visits`.
NODE = record_type(
    *("position", "taken", "state", "cost", "parent", "move", "item"),
    *("next", "is_deviating", "is_expanded", "visit"),
)
# A list of moves that the node at hand may make, the item that they match, and the items taken after them.
OPTION = record_type("first", "stop", "item", "taken")
SEARCH = record_type(
    "bound",  # Only an alignment cheaper than this is wanted.
    "floor",  # Estimates are raised to this. At the optimal cost, it makes the search wholly depth first.
    "beam",  # At most this many nodes are expanded for each number of items used.
    "work_left",
    "case_stamp",  # Differs for each case, to tell which move lists it has been charged for.
    "is_started",  # Set it to 0 to start again.
    "node_count",
    "queued",
    "estimate",  # The lowest of any queued node. Once the search has ended well, the alignment's cost.
    "option_count",
    "is_forced",  # Whether the only option is a forced one.
    "lowest_pruned",  # The lowest estimate of a node given up. An alignment no dearer than that is optimal.
    "missing_key",  # Of the move list that `NEEDS_MOVES` asks for.
    "goal",  # The node that was `FOUND`.
)


class StateGraph(NamedTuple):
    """The part of the pathway's state space that has been listed."""

    move_lists: Records  # A hash table of MOVE_LIST.
    moves: Records  # MOVE
    reachable: Records  # REACHABLE, by state.


class Workspace(NamedTuple):
    """The memory of a search."""

    search: Records  # One SEARCH.
    nodes: Records  # NODE
    # A hash table of the best node for each position and state. Its rows are small, to stay in the cache.
    visits: NDArray[np.int32]
    options: Records  # OPTION
    buckets: Ints  # The priority queue: for each estimate, the node queued last.
    expanded: Ints  # How many nodes have been, for each number of items used.


@inlined
def find_alignment(items: Records, graph: StateGraph, space: Workspace, search: Record) -> int:
    """Start or resume the search, and return its outcome.

    Among equal estimates it goes depth first: it matches an event, else skips a step, else leaves it out.
    """
    if not search.is_started:
        _start(items, graph, space, search)
    while search.queued:
        number = space.buckets[search.estimate]
        if number == NO_NODE:
            search.estimate += 1
            continue
        node = space.nodes[number]
        if node.position == len(items) and node.state == FINAL_STATE:
            search.goal = number
            return FOUND
        used, cost_of_rest = _measure_group(items, node)
        is_expanded = _should_expand(items, space, search, number, used)
        # The node stays queued until its moves are known, so that the search can resume with it.
        outcome = _list_options(items, graph, space, search, node) if is_expanded else _CONTINUE
        if outcome != _CONTINUE:
            return outcome
        space.buckets[search.estimate] = node.next
        search.queued -= 1
        if is_expanded:
            if not node.is_deviating:
                space.expanded[used] += 1
                node.is_expanded = 1
            if not _expand(items, graph, space, search, number, cost_of_rest):
                _prune(search)
                search.is_started = 0
                return NEEDS_NODES if len(space.nodes) < MAX_NODES else NOT_FOUND
    return NOT_FOUND


@view_kernel
def add_move_list(move_lists: Records, key: int, first: int, stop: int, is_forced: bool, work: int) -> None:
    """Give the search the moves that it asked for."""
    row = move_lists[_move_list_of(move_lists, key)]
    row.is_listed, row.key, row.first = 1, key, first
    row.stop, row.is_forced, row.work = stop, is_forced, work


@view_kernel
def rehash(move_lists: Records, into: Records) -> None:
    """Copy the move lists to a larger table."""
    for row in move_lists:
        if row.is_listed:
            into[_move_list_of(into, row.key)] = row


@inlined
def _start(items: Records, graph: StateGraph, space: Workspace, search: Record) -> None:
    for number in range(search.node_count):
        space.visits[space.nodes[number].visit] = NO_NODE
    search.is_started, search.node_count, search.queued, search.lowest_pruned = 1, 0, 0, search.bound
    search.estimate = max(_heuristic(items, graph, 0, 0, INITIAL_STATE), search.floor)
    space.buckets[: search.bound] = NO_NODE
    space.expanded[: len(items) + 1] = 0
    _push(items, graph, space, search, (0, 0, INITIAL_STATE), 0, (NO_NODE, NO_MOVE, NO_ITEM), False)


@inlined
def _measure_group(items: Records, node: Record) -> tuple[int, int]:
    """Return how many items the node has used, and the cost of leaving out the rest of its group."""
    used, cost = node.position, 0
    for item in range(node.position, _group_end(items, node.position)):
        is_taken = node.taken >> (item - node.position) & 1
        used += is_taken
        cost += items[item].cost * (1 - is_taken)
    return used, cost


@inlined
def _should_expand(items: Records, space: Workspace, search: Record, number: int, used: int) -> bool:
    """Return False for a node that has since been reached in a better way, or that falls outside the beam."""
    node = space.nodes[number]
    if node.is_deviating:
        return True
    if space.visits[node.visit] != number:
        return False
    if node.position < len(items) and space.expanded[used] >= search.beam:
        _prune(search)
        return False
    return True


@inlined
def _list_options(items: Records, graph: StateGraph, space: Workspace, search: Record, node: Record) -> int:
    """Fill `space.options` with the moves that finish the case, skip a step, or match an item."""
    search.option_count = search.is_forced = 0
    position, taken = node.position, node.taken
    if position == len(items) or node.is_deviating:
        label = FINISH if position == len(items) else items[position].skip_label
        return _add_option(graph, space, search, node.state, label, NO_ITEM, taken, True)
    blocked_from, _, _ = _earliest_instant(items, position, taken)
    for item in range(items[position].group_end - 1, position - 1, -1):
        bit, label, is_free = 1 << (item - position), items[item].label, items[item].place == ANYWHERE
        if taken & bit or (item >= blocked_from and not is_free):
            continue
        # Equal items are taken in the order given.
        is_second = item > position and items[item - 1].label == label and not taken & bit >> 1
        if is_second and is_free == (items[item - 1].place == ANYWHERE):
            continue
        may_force = not (is_free and _has_fixed_twin(items, position, label))
        outcome = _add_option(graph, space, search, node.state, label, item, taken | bit, may_force)
        if outcome != _CONTINUE or search.is_forced:
            return outcome
    return _CONTINUE


@inlined
def _earliest_instant(items: Records, position: int, taken: int) -> tuple[int, int, int]:
    """Return where a group's first instant with untaken items ends, those items as bits, and their cost."""
    bits = cost = 0
    for item in range(position, _group_end(items, position)):
        if bits and items[item].place == LATER:
            return item, bits, cost
        if items[item].place != ANYWHERE and not taken >> (item - position) & 1:
            bits, cost = bits | 1 << (item - position), cost + items[item].cost
    return _group_end(items, position), bits, cost


@inlined
def _has_fixed_twin(items: Records, position: int, label: int) -> bool:
    """Tell whether the group has such an item with a place of its own, which may need the step first."""
    found = False
    for item in range(position, items[position].group_end):
        found |= items[item].label == label and items[item].place != ANYWHERE
    return found


@inlined
def _add_option(
    graph: StateGraph,
    space: Workspace,
    search: Record,
    state: int,
    label: int,
    item: int,
    taken: int,
    may_force: bool,
) -> int:
    key = state << LABEL_BITS | label
    moves = graph.move_lists[_move_list_of(graph.move_lists, key)]
    if moves.charged_case != search.case_stamp:
        if search.work_left < 0:
            _prune(search)
            return NOT_FOUND
        if not moves.is_listed:
            search.missing_key = key
            return NEEDS_MOVES
        moves.charged_case = search.case_stamp
        search.work_left -= moves.work
    if moves.is_forced and may_force:
        search.option_count, search.is_forced = 0, 1
    option = space.options[search.option_count]
    option.first, option.stop, option.item, option.taken = moves.first, moves.stop, item, taken
    search.option_count += 1
    return _CONTINUE


@inlined
def _expand(
    items: Records, graph: StateGraph, space: Workspace, search: Record, number: int, cost_of_rest: int
) -> bool:
    """Queue a node's successors. Return False if there is no room for them."""
    node = space.nodes[number]
    parent, end = node.parent if node.is_deviating else number, _group_end(items, node.position)
    may_deviate = cost_of_rest > 0 and not search.is_forced
    if may_deviate and not _queue_deviations(items, graph, space, search, node, parent, cost_of_rest):
        return False
    for place in range(search.option_count):
        option = space.options[place]
        is_group_done = option.taken == (1 << (end - node.position)) - 1
        position, taken = (end, 0) if is_group_done else (node.position, option.taken)
        for move in range(option.first, option.stop):
            if node.is_deviating and _can_fill(items, node, graph.moves[move].skips):
                continue
            target, cost = (position, taken, graph.moves[move].target), node.cost + graph.moves[move].cost
            if not _push(items, graph, space, search, target, cost, (parent, move, option.item), False):
                return False
    return True


@inlined
def _can_fill(items: Records, node: Record, activity: int) -> bool:
    """Tell whether a tied item could match a step now. Skipping the step is then never cheaper.

    Wherever else in its group the item would have matched, the skip can be made there instead.
    """
    position, found = node.position, False
    blocked_from, _, _ = _earliest_instant(items, position, node.taken)
    for item in range(position, _group_end(items, position)):
        is_open = item < blocked_from or items[item].place == ANYWHERE
        found |= items[item].fills == activity and is_open and not node.taken >> (item - position) & 1
    return found and _group_end(items, position) > position + 1


@inlined
def _queue_deviations(
    items: Records,
    graph: StateGraph,
    space: Workspace,
    search: Record,
    node: Record,
    parent: int,
    cost_of_rest: int,
) -> bool:
    """Deviations wait in a node of their own, so that a case that fits never lists them."""
    target, cost, end = (node.position, node.taken, node.state), node.cost, _group_end(items, node.position)
    origin = parent, NO_MOVE, NO_ITEM
    if node.is_deviating:
        blocked_from, left, cost_of_left = _earliest_instant(items, node.position, node.taken)
        passed, may_pass = (
            (node.position, node.taken | left, node.state),
            blocked_from < end and cost_of_left > 0,
        )
        if may_pass and not _push(items, graph, space, search, passed, cost + cost_of_left, origin, False):
            return False
        target, cost = (end, 0, node.state), cost + cost_of_rest
    return _push(items, graph, space, search, target, cost, origin, not node.is_deviating)


@inlined
def _push(
    items: Records,
    graph: StateGraph,
    space: Workspace,
    search: Record,
    target: tuple[int, int, int],
    cost: int,
    origin: tuple[int, int, int],
    is_deviating: bool,
) -> bool:
    """Queue a node, unless it is too dear or no cheaper than before. Return False if there is no room."""
    position, taken, state = target
    estimate = cost + max(_heuristic(items, graph, position, taken, state), is_deviating)
    estimate = max(estimate, search.floor)
    if estimate >= search.bound:
        return True
    if search.node_count == len(space.nodes):
        return False
    node = space.nodes[search.node_count]
    if not is_deviating:
        node.visit = _visit_of(space, position, taken, state)
        if space.visits[node.visit] != NO_NODE:
            # Depth first, an equally cheap way that is found later has matched an event that this left out.
            earlier = space.nodes[space.visits[node.visit]]
            if earlier.cost + (search.floor > 0 and not earlier.is_expanded) <= cost:
                return True
        space.visits[node.visit] = search.node_count
    node.position, node.taken, node.state = target
    node.parent, node.move, node.item = origin
    node.cost, node.is_deviating, node.is_expanded = cost, is_deviating, 0
    node.next, space.buckets[estimate] = space.buckets[estimate], search.node_count
    search.node_count += 1
    search.queued += 1
    return True


@inlined
def _prune(search: Record) -> None:
    search.lowest_pruned = min(search.lowest_pruned, search.estimate)


@inlined
def _heuristic(items: Records, graph: StateGraph, position: int, taken: int, state: int) -> int:
    """Return a lower bound on the cost to come.

    What must be done but will not come costs a skip; what comes but cannot be done, an extra.
    """
    end, reachable = _group_end(items, position), graph.reachable[state]
    coming = extras = 0
    if end < len(items):
        later = items[end]
        coming = later.once
        for bits in (later.once, later.twice, later.thrice):
            extras += _bit_count(bits & ~reachable.can)
    for item in range(position, end):
        bit = 0 if taken >> (item - position) & 1 else items[item].bit
        coming |= bit
        extras += bit & ~reachable.can != 0
    # Every extra event costs the same, and a case's first item is never the second half of one.
    return _bit_count(reachable.must & ~coming) + (extras * items[0].cost if extras else 0)


@inlined
def _bit_count(bits: int) -> int:
    count = 0
    while bits:
        bits, count = bits & (bits - 1), count + 1
    return count


@inlined
def _group_end(items: Records, position: int) -> int:
    return items[position].group_end if position < len(items) else position


@inlined
def _move_list_of(move_lists: Records, key: int) -> int:
    """Return the key's row, or the free one where it belongs."""
    slot = _hash(key, 0) & (len(move_lists) - 1)
    while move_lists[slot].is_listed and move_lists[slot].key != key:
        slot = (slot + 1) & (len(move_lists) - 1)
    return slot


@inlined
def _visit_of(space: Workspace, position: int, taken: int, state: int) -> int:
    """Return their place among the visits, or the free one where they belong."""
    slot = _hash(position << 32 | state, taken) & (len(space.visits) - 1)
    while space.visits[slot] != NO_NODE:
        node = space.nodes[space.visits[slot]]
        if (node.position == position) & (node.taken == taken) & (node.state == state):
            break
        slot = (slot + 1) & (len(space.visits) - 1)
    return slot


@inlined
def _hash(key: int, subkey: int) -> int:
    mixed = (np.uint64(key) * MIXER + np.uint64(subkey)) * MIXER
    return int(np.int64((mixed ^ mixed >> np.uint64(31)) * MIXER >> np.uint64(32)))
