"""The searches that are tried on each case in turn, from the quickest to the most thorough.

The loop over the cases is compiled too, since most searches take less time than a call from Python.
"""

from typing import NamedTuple

from mining.engines.kernels import inlined, view_kernel
from mining.engines.pathways.conformance.search import (
    ANY_SKIP,
    FOUND,
    MAX_GROUP,
    MAX_NODES,
    NEEDS_MOVES,
    NEEDS_NODES,
    NO_ITEM,
    NO_MOVE,
    NO_NODE,
    Record,
    Records,
    StateGraph,
    Workspace,
    find_alignment,
    record_type,
)
from mining.engines.pathways.grouping import Ints

# Ties are first taken in the order given, which is quick, and then in any order. The last search
# looks among the optimal alignments for the one that matches the earliest events.
IN_ORDER, NARROWLY, FITTING_IN_ORDER, ANY_ORDER, FITTING_IN_ANY_ORDER, EARLIEST, ATTEMPTS = range(7)
FINISHED, OUTPUT_FULL = -1, -2  # Outcomes, beside those of a search.
UNALIGNED = -1  # In place of a length, while no search has found an alignment.
MIN_BEAM = 8
MAX_WORK = 3_000_000  # Tokens moved in listing states, for a search that should not be cut short.

# `cost` begins as one more than that of matching nothing. `ties` is the mean size of the case's groups.
RESULT = record_type("beam", "ties", "cost", "length", "is_optimal")
# `lower_bound` is what the searches so far have proved of the case's cost. `written` counts rows of output.
CURSOR = record_type("case", "attempt", "is_searching", "lower_bound", "matched", "written")


class AlignmentTask(NamedTuple):
    """The cases to align, and the arrays for their results."""

    items: Records  # ITEM
    group_ends: Ints  # For each item, where in its case its ties end.
    offsets: Ints
    effort: int
    results: Records  # RESULT, by case.
    output: Ints  # Rows of (move, item). Each case's are written last first.
    cursor: Records  # One CURSOR.


@view_kernel
def align_cases(task: AlignmentTask, graph: StateGraph, space: Workspace) -> int:
    """Go on from the cursor until the cases end, or until moves, nodes or room for output are needed."""
    cursor, search = task.cursor[0], space.search[0]
    while cursor.case < len(task.results):
        rows = slice(task.offsets[cursor.case], task.offsets[cursor.case + 1])
        result = task.results[cursor.case]
        items, group_ends = task.items[rows], task.group_ends[rows]
        while cursor.attempt < ATTEMPTS:
            if cursor.is_searching or _begin_attempt(items, group_ends, task.effort, result, cursor, search):
                outcome = find_alignment(items, graph, space, search)
                cursor.is_searching = outcome in (NEEDS_MOVES, NEEDS_NODES)
                if cursor.is_searching:
                    return outcome
                if outcome == FOUND:
                    result.cost = search.estimate
                    result.length = _trace_back(space.nodes, search.goal, task.output[cursor.written :])
                    cursor.matched = 0
                    for row in range(cursor.written, cursor.written + result.length):
                        cursor.matched += task.output[row, 1] != NO_ITEM
                _update_lower_bound(cursor, search)
            cursor.attempt += 1
        _finish_case(result, cursor, search)
        if cursor.written + len(space.nodes) > len(task.output):
            return OUTPUT_FULL
    return FINISHED


@inlined
def _begin_attempt(
    items: Records, group_ends: Ints, effort: int, result: Record, cursor: Record, search: Record
) -> bool:
    """Set up the search for the cursor's attempt. Return False if the case has no need of it."""
    attempt, is_unaligned = cursor.attempt, result.length == UNALIGNED
    cost = result.cost - (is_unaligned and attempt > NARROWLY)
    may_fit = cost > 0 and cursor.lower_bound == 0
    search.bound, search.beam, search.work_left, search.is_started = cost, result.beam, effort, 0
    search.floor = 0
    if attempt == EARLIEST:
        search.bound, search.floor = cost + 1, cost
        return not is_unaligned and 0 < cost <= cursor.lower_bound and cursor.matched < len(items)
    if attempt == IN_ORDER:
        _keep_order(items)
        return True
    if attempt == NARROWLY:
        search.beam, search.work_left = MIN_BEAM, MAX_WORK
        return is_unaligned
    if attempt == FITTING_IN_ORDER:  # However narrow the beam, a case that fits must be found to.
        search.bound, search.beam, search.work_left = 1, MAX_NODES, MAX_WORK
        return may_fit
    if attempt == ANY_ORDER:
        return cost > 0 and _group_ties(items, group_ends, result)
    search.bound, search.beam = 1, result.beam * result.ties
    return may_fit and _group_ties(items, group_ends, result)


@inlined
def _keep_order(items: Records) -> None:
    """Make each item a group of its own."""
    once = twice = thrice = 0
    for place in range(len(items) - 1, -1, -1):
        item = items[place]
        once, twice, thrice = once | item.bit, twice | once & item.bit, thrice | twice & item.bit
        item.once, item.twice, item.thrice, item.group_end = once, twice, thrice, place + 1


@inlined
def _group_ties(items: Records, group_ends: Ints, result: Record) -> bool:
    """Let tied items be taken in any order. Return whether there are any."""
    has_ties = False
    for item in range(len(items)):
        if group_ends[item] > item + 1:
            items[item].group_end = min(group_ends[item], item + MAX_GROUP)
            items[item].skip_label, has_ties = ANY_SKIP, True
            result.is_optimal &= items[item].group_end == group_ends[item]
    return has_ties


@inlined
def _trace_back(nodes: Records, goal: int, output: Ints) -> int:
    """Write the moves that led to a node, and return their number."""
    node, length = nodes[goal], 0
    while node.parent != NO_NODE:
        if node.move != NO_MOVE:
            output[length, 0], output[length, 1] = node.move, node.item
            length += 1
        node = nodes[node.parent]
    return length


@inlined
def _update_lower_bound(cursor: Record, search: Record) -> None:
    if cursor.attempt == NARROWLY:
        cursor.lower_bound = max(cursor.lower_bound, search.lowest_pruned)
    elif cursor.attempt in (IN_ORDER, ANY_ORDER):
        cursor.lower_bound = search.lowest_pruned


@inlined
def _finish_case(result: Record, cursor: Record, search: Record) -> None:
    result.cost -= result.length == UNALIGNED
    result.is_optimal = result.cost == 0 or (result.is_optimal > 0 and result.cost <= cursor.lower_bound)
    cursor.written += max(result.length, 0)
    cursor.case, cursor.attempt = cursor.case + 1, IN_ORDER
    search.case_stamp += 1
