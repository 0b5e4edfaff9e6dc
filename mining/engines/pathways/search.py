"""The shortest-path search behind alignments, compiled.

It runs over (place in the case, state of the pathway). States are numbers here: when the search needs
moves that it has not been told of, it returns to ask, and then resumes. So only the states that cases
come near are ever listed, however wide the pathway's forks are.
"""

import numpy as np
from numpy.typing import NDArray

from mining.engines.kernels import kernel

Ints = NDArray[np.int64]

FINISH = 0  # The label of the moves that follow a case's last event.
LABEL_BITS = 24
FOUND, NOTHING, ASKING = 0, 1, 2
NO_MOVE = -1

# Columns of `items`: a case's events, in groups that may be taken in any order.
# `BIT` stands for the item's activity, and `BITS_ON` for those of all items from this one on.
LABEL, SKIP_LABEL, PRICE, BIT, BITS_ON, GROUP_END = range(6)
# Columns of `outlooks`: for each state, the activities that must yet be done, and those that can be.
MUST, CAN = range(2)
# Columns of `moves`.
TARGET, COST = range(2)
# Columns of `trail`, the entries of the search. `TAKEN` marks the items used of the group at `PLACE`.
PLACE, TAKEN, STATE, SPENT, PARENT, MOVE, ITEM, NEXT, DEVIATING = range(9)
# Places in `status`.
SIZE, LEVEL, STAMP, LEAST_DROPPED, WANTED, ANSWER, TOLD_FROM, TOLD_TO, TOLD_SAFE, QUEUED = range(10)


@kernel
def _slot(table: Ints, stamp: int, first: int, second: int) -> int:
    """Open addressing. A row is (stamp, first, second, ...), and is free unless it has this stamp."""
    mixed = (first * 0x1E3779B97F4A7C15) ^ (second * 0x42B2AE3D27D4EB4F)
    slot = (mixed ^ (mixed >> 31) ^ (mixed >> 47)) & (len(table) - 1)
    while table[slot, 0] == stamp and (table[slot, 1] != first or table[slot, 2] != second):
        slot = (slot + 1) & (len(table) - 1)
    return slot


@kernel
def enlarged(known: Ints) -> Ints:
    larger = np.zeros((4 * len(known), known.shape[1]), np.int64)
    for row in range(len(known)):
        if known[row, 0]:
            slot = _slot(larger, 1, known[row, 1], 0)
            for column in range(known.shape[1]):
                larger[slot, column] = known[row, column]
    return larger


@kernel
def _least_to_come(items: Ints, outlooks: Ints, place: int, taken: int, state: int) -> int:
    """What must be done but will not come costs a skip; what comes but cannot be done, an extra."""
    end = items[place, GROUP_END] if place < len(items) else place
    coming = items[end, BITS_ON] if end < len(items) else 0
    for item in range(place, end):
        coming |= 0 if taken >> (item - place) & 1 else items[item, BIT]
    bits, count = (outlooks[state, MUST] & ~coming) | (coming & ~outlooks[state, CAN]), 0
    while bits:
        bits, count = bits & (bits - 1), count + 1
    return count


@kernel
def search(
    items: Ints,
    final: int,
    bound: int,
    beam: int,
    known: Ints,
    moves: Ints,
    outlooks: Ints,
    trail: Ints,
    seen: Ints,
    heads: Ints,
    visits: Ints,
    status: Ints,
    path: Ints,
) -> int:
    """A* search for an alignment cheaper than `bound`, from state 0; depth first among equal costs.

    At most `beam` entries go on for each number of items used. `LEAST_DROPPED` is the lowest estimate of any
    that did not, so an answer no dearer than that is optimal.
    """
    count = len(items)
    if status[WANTED] >= 0:
        slot = _slot(known, 1, status[WANTED], 0)
        known[slot, 0], known[slot, 1] = 1, status[WANTED]
        known[slot, 3], known[slot, 4] = status[TOLD_FROM], status[TOLD_TO]
        known[slot, 5], status[WANTED] = status[TOLD_SAFE], -1
    else:
        status[STAMP] += 1
        status[SIZE], status[LEAST_DROPPED], status[QUEUED] = 1, bound, 1
        status[LEVEL] = _least_to_come(items, outlooks, 0, 0, 0)
        if status[LEVEL] >= bound:
            return NOTHING
        trail[0, :] = 0
        trail[0, PARENT] = trail[0, NEXT] = -1
        heads[:bound] = -1
        heads[status[LEVEL]] = 0
        visits[: count + 1] = 0
    stamp, lookups = status[STAMP], np.empty((64, 4), np.int64)

    while status[QUEUED]:
        level = status[LEVEL]
        entry = heads[level]
        if entry < 0:
            status[LEVEL] += 1
            continue
        place, taken, state = trail[entry, PLACE], trail[entry, TAKEN], trail[entry, STATE]
        deviating, end = trail[entry, DEVIATING], items[place, GROUP_END] if place < count else count
        if place == count and state == final:
            length = 0
            while trail[entry, PARENT] >= 0:
                path[length, 0], path[length, 1] = trail[entry, MOVE], trail[entry, ITEM]
                entry, length = trail[entry, PARENT], length + 1
            status[ANSWER] = length
            return FOUND

        used, price = place, 0
        for item in range(place, end):
            used += taken >> (item - place) & 1
            price += items[item, PRICE] * (1 - (taken >> (item - place) & 1))
        live = deviating or entry == 0 or seen[_slot(seen, stamp, place << 32 | state, taken), 3] == level
        if live and not deviating and place < count and visits[used] >= beam:
            status[LEAST_DROPPED], live = min(status[LEAST_DROPPED], level), False

        # What can happen next: (first move, last move, item, items taken). Nothing changes before asking.
        wanted, safe = 0, False
        for item in range(end - 1 if live and not deviating and place < count else place, place - 1, -1):
            if safe or not live:
                break
            bit, label = 0, FINISH if place == count else items[place, SKIP_LABEL]
            if place < count and not deviating:
                bit, label = 1 << (item - place), items[item, LABEL]
                if taken & bit or (item > place and items[item - 1, LABEL] == label and not taken & bit >> 1):
                    continue
            key = state << LABEL_BITS | label
            slot = _slot(known, 1, key, 0)
            if not known[slot, 0]:
                status[WANTED] = key
                return ASKING
            safe = known[slot, 5] > 0  # Some optimal alignment makes this move, so no other need be tried.
            wanted = 0 if safe else wanted
            lookups[wanted, 0], lookups[wanted, 1] = known[slot, 3], known[slot, 4]
            lookups[wanted, 2], lookups[wanted, 3] = item if bit else -1, taken | bit
            wanted += 1
        heads[level] = trail[entry, NEXT]
        status[QUEUED] -= 1
        if not live:
            continue
        visits[used] += 1 - deviating

        # Deviations wait in an entry of their own, so that a case that fits never lists them.
        parent, spent = trail[entry, PARENT] if deviating else entry, trail[entry, SPENT]
        if place < count and not safe:
            lookups[wanted, 0], lookups[wanted, 1], lookups[wanted, 2] = NO_MOVE, NO_MOVE + 1, -1
            lookups[wanted, 3] = (1 << (end - place)) - 1 if deviating else taken
            wanted += 1
        for lookup in range(wanted):
            to_place, to_taken = place, lookups[lookup, 3]
            if place < count and to_taken == (1 << (end - place)) - 1:
                to_place, to_taken = end, 0
            for move in range(lookups[lookup, 0], lookups[lookup, 1]):
                postponed = move == NO_MOVE and not deviating
                to_state = state if move == NO_MOVE else moves[move, TARGET]
                to_spent = spent + (0 if postponed else price if move == NO_MOVE else moves[move, COST])
                cost = to_spent + max(
                    _least_to_come(items, outlooks, to_place, to_taken, to_state), postponed
                )
                if cost >= bound or (move == NO_MOVE and not price):
                    continue
                if status[SIZE] == len(trail):
                    status[LEAST_DROPPED] = min(status[LEAST_DROPPED], level)
                    return NOTHING
                if not postponed:
                    slot = _slot(seen, stamp, to_place << 32 | to_state, to_taken)
                    if seen[slot, 0] == stamp and seen[slot, 3] <= cost:
                        continue
                    seen[slot, 0], seen[slot, 1] = stamp, to_place << 32 | to_state
                    seen[slot, 2], seen[slot, 3] = to_taken, cost
                new = status[SIZE]
                trail[new, PLACE], trail[new, TAKEN], trail[new, STATE] = to_place, to_taken, to_state
                trail[new, PARENT], trail[new, MOVE], trail[new, ITEM] = parent, move, lookups[lookup, 2]
                trail[new, NEXT], trail[new, DEVIATING] = heads[cost], postponed
                trail[new, SPENT], heads[cost] = to_spent, new
                status[SIZE] += 1
                status[QUEUED] += 1
    return NOTHING
