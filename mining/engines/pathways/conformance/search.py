"""The shortest-path search behind alignments, compiled.

It runs over (place in the case, state of the pathway). States are numbers here: when the search needs
moves that it has not been told of, it returns to ask, and then resumes. So only the states that cases
come near are ever listed, however wide the pathway's forks are.
"""

import numpy as np

from mining.engines.kernels import inlined, kernel
from mining.engines.pathways.grouping import MIXER, Ints

FINISH = 0  # The label of the moves that follow a case's last event.
LABEL_BITS = 24
FOUND, NOTHING, ASKING, CRAMPED, FULL = range(5)
NEW_ATTEMPT, RESTART = -1, -2  # In place of the key of the moves wanted.
NO_MOVE = -1
LARGEST_GROUP = 62
MOST_ENTRIES = 1 << 19
NARROWEST_BEAM = 8
MOST_WORK = 3_000_000  # Tokens moved in listing states, for a search that should not be cut short.

# Columns of `items`: a case's events, in groups that may be taken in any order.
# `BIT` stands for the item's activity, and `BITS_ON` for those of all items from this one on.
LABEL, SKIP_LABEL, PRICE, BIT, BITS_ON, GROUP_END = range(6)
# Columns of `outlooks`: for each state, the activities that must yet be done, and those that can be.
MUST, CAN = range(2)
# Columns of `moves`.
TARGET, COST, STEP = range(3)
# Columns of `known`, after those of `_slot`: a state's moves for one label. Each case pays the work of
# listing them, even if another did it, so that its result does not depend on which cases came before.
FIRST_MOVE, LAST_MOVE, SAFE, WORK, PAID_BY = range(3, 8)
# Columns of `trail`, the entries of the search. `TAKEN` marks the items used of the group at `PLACE`.
PLACE, TAKEN, STATE, SPENT, PARENT, MOVE, ITEM, NEXT, DEVIATING = range(9)
# Places in `status`: of one search, and then of the cases.
SIZE, LEVEL, STAMP, LEAST_DROPPED, WANTED, ANSWER, QUEUED, WORK_LEFT = range(8)
CASE, CASE_STAMP, ATTEMPT, DROPPED, WRITTEN, PLACES = range(8, 14)
# Columns of `routes`: a row for each case.
BEAM, TIED, BEST_COST, LENGTH, OPTIMAL = range(5)
# The attempts on a case: first with ties in the order given, which is quick; then in any order.
IN_ORDER, NARROWLY, FITTING_IN_ORDER, ANY_ORDER, FITTING_IN_ANY_ORDER, ATTEMPTS = range(6)
INITIAL_STATE, FINAL_STATE, ANY_SKIP = 0, 1, FINISH + 1
USED = 1  # The stamp of `known`.
WORST = -1  # The length of a route that matches nothing.


@inlined
def _slot(table: Ints, stamp: int, first: int, second: int) -> int:
    """Open addressing. A row is (stamp, first, second, ...), and is free unless it has this stamp."""
    mixed = (np.uint64(first) * MIXER + np.uint64(second)) * MIXER
    slot = int(np.int64((mixed ^ mixed >> np.uint64(31)) * MIXER >> np.uint64(32)) & (len(table) - 1))
    while table[slot, 0] == stamp and (table[slot, 1] != first or table[slot, 2] != second):
        slot = (slot + 1) & (len(table) - 1)
    return slot


@kernel
def learn(known: Ints, rows: Ints) -> None:
    for row in range(len(rows)):
        slot = _slot(known, USED, rows[row, 1], 0)
        for column in range(known.shape[1]):
            known[slot, column] = rows[row, column]


@inlined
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
def _search(
    items: Ints,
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
) -> int:
    """A* search for an alignment cheaper than `bound`; depth first among equal costs.

    At most `beam` entries go on for each number of items used. `LEAST_DROPPED` is the lowest estimate of any
    that did not, so an answer no dearer than that is optimal.
    """
    count = len(items)
    if status[WANTED] < 0:
        status[STAMP] += 1
        status[SIZE], status[LEAST_DROPPED], status[QUEUED] = 1, bound, 1
        status[LEVEL] = _least_to_come(items, outlooks, 0, 0, INITIAL_STATE)
        if status[LEVEL] >= bound:
            return NOTHING
        trail[0, :] = 0
        trail[0, PARENT] = trail[0, NEXT] = -1
        heads[:bound] = -1
        heads[status[LEVEL]] = 0
        visits[: count + 1] = 0
    stamp, lookups, status[WANTED] = status[STAMP], np.empty((64, 4), np.int64), NEW_ATTEMPT

    while status[QUEUED]:
        level = status[LEVEL]
        entry = heads[level]
        if entry < 0:
            status[LEVEL] += 1
            continue
        place, taken, state = trail[entry, PLACE], trail[entry, TAKEN], trail[entry, STATE]
        deviating, end = trail[entry, DEVIATING], items[place, GROUP_END] if place < count else count
        if place == count and state == FINAL_STATE:
            status[ANSWER] = entry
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
            slot = _slot(known, USED, key, 0)
            if known[slot, PAID_BY] != status[CASE_STAMP]:
                if status[WORK_LEFT] < 0:
                    status[LEAST_DROPPED] = min(status[LEAST_DROPPED], level)
                    return NOTHING
                if not known[slot, 0]:
                    status[WANTED] = key
                    return ASKING
                known[slot, PAID_BY] = status[CASE_STAMP]
                status[WORK_LEFT] -= known[slot, WORK]
            safe = known[slot, SAFE] > 0  # Some optimal alignment makes this move, so no other is tried.
            wanted = 0 if safe else wanted
            lookups[wanted, 0], lookups[wanted, 1] = known[slot, FIRST_MOVE], known[slot, LAST_MOVE]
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
                    return CRAMPED if len(trail) < MOST_ENTRIES else NOTHING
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


@kernel
def align_cases(
    all_items: Ints,
    group_ends: Ints,
    offsets: Ints,
    effort: int,
    routes: Ints,
    steps: Ints,
    known: Ints,
    moves: Ints,
    outlooks: Ints,
    trail: Ints,
    seen: Ints,
    heads: Ints,
    visits: Ints,
    status: Ints,
) -> int:
    """Goes on from where `status` says, until the cases end or it needs moves or room.

    A case's `BEST_COST` begins as one more than that of matching nothing. Its steps, (move, item), are
    written last first.
    """
    while status[CASE] < len(routes):
        case, attempt = status[CASE], status[ATTEMPT]
        first, route = offsets[case], routes[case]
        items = all_items[first : offsets[case + 1]]
        if attempt == ATTEMPTS:
            route[BEST_COST] -= route[LENGTH] == WORST
            route[OPTIMAL] *= route[BEST_COST] <= status[DROPPED]
            route[OPTIMAL] |= route[BEST_COST] == 0
            status[CASE], status[ATTEMPT], status[CASE_STAMP] = case + 1, IN_ORDER, status[CASE_STAMP] + 1
            status[WRITTEN] += max(route[LENGTH], 0)
            if status[WRITTEN] + len(trail) > len(steps):
                return FULL
            continue
        cost = route[BEST_COST] - (route[LENGTH] == WORST and attempt > NARROWLY)
        bound, beam, work, needed = cost, route[BEAM], effort, True
        if attempt == IN_ORDER and status[WANTED] < 0:
            bits = 0
            for item in range(len(items) - 1, -1, -1):
                bits |= items[item, BIT]
                items[item, BITS_ON], items[item, GROUP_END] = bits, item + 1
        elif attempt == NARROWLY:
            beam, work, needed = NARROWEST_BEAM, MOST_WORK, route[LENGTH] == WORST
        elif attempt == FITTING_IN_ORDER:  # However narrow the beam, a case that fits must be found to.
            bound, beam, work, needed = 1, MOST_ENTRIES, MOST_WORK, cost > 0 and status[DROPPED] == 0
        elif attempt == ANY_ORDER and status[WANTED] < 0:
            needed = False
            for item in range(len(items) if cost else 0):
                if group_ends[first + item] > item + 1:
                    items[item, GROUP_END] = min(group_ends[first + item], item + LARGEST_GROUP)
                    items[item, SKIP_LABEL], needed = ANY_SKIP, True
                    route[OPTIMAL] &= items[item, GROUP_END] == group_ends[first + item]
            if not needed:
                status[ATTEMPT] = ATTEMPTS
                continue
        elif attempt == FITTING_IN_ANY_ORDER:
            bound, beam, needed = 1, beam * route[TIED], cost > 0 and status[DROPPED] == 0
        if not needed:
            status[ATTEMPT] += 1
            continue

        if status[WANTED] == NEW_ATTEMPT:
            status[WORK_LEFT] = work
        outcome = _search(items, bound, beam, known, moves, outlooks, trail, seen, heads, visits, status)
        if outcome == CRAMPED:
            status[WANTED] = RESTART
        if outcome in (ASKING, CRAMPED):
            return outcome
        if outcome == FOUND:
            route[BEST_COST], route[LENGTH], entry = status[LEVEL], 0, status[ANSWER]
            while trail[entry, PARENT] >= 0:
                if trail[entry, MOVE] != NO_MOVE:
                    row = status[WRITTEN] + route[LENGTH]
                    steps[row, 0], steps[row, 1] = trail[entry, MOVE], trail[entry, ITEM]
                    route[LENGTH] += 1
                entry = trail[entry, PARENT]
        if attempt == NARROWLY:
            status[DROPPED] = max(status[DROPPED], status[LEAST_DROPPED])
        elif attempt in (IN_ORDER, ANY_ORDER):
            status[DROPPED] = status[LEAST_DROPPED]
        status[ATTEMPT] += 1
    return FOUND
