"""Aligns one case at a time, telling the compiled search of the pathway's moves as it asks for them."""

from collections import Counter
from functools import cache
from typing import NamedTuple

import numpy as np

from mining.engines.errors import Refusal
from mining.engines.pathways import search
from mining.engines.pathways.grouping import Ints
from mining.engines.pathways.machine import DONE, FINAL, INITIAL, RUNNING, Machine, Move, State, removed
from mining.engines.pathways.prospects import Prospects

# An event that overlaps another is replayed in two halves. SKIP stands for steps skipped to make way for one.
WHOLE, BEGINS, ENDS, SKIP = range(4)
LARGEST_GROUP = 62
MOST_ENTRIES = 1 << 19
NARROWEST_BEAM = 8
MOST_WORK = 3_000_000  # Tokens moved in listing new states, for a search that should not be cut short.


class Label(NamedTuple):
    kind: int
    activity: str
    unmet: int = 0
    copy: int = 0


class Route(NamedTuple):
    """Rows of (move, item); the item is -1 where the move matches none. Items left out are extra."""

    steps: Ints
    cost: int
    optimal: bool


class Aligner:
    def __init__(self, machine: Machine, effort: int) -> None:
        self.machine, self.effort = machine, effort
        self.labels: list[Label] = []
        self.moves: list[Move] = []
        self._label_numbers: dict[Label, int] = {}
        self._plain_activities, self._plain_labels = _plain_activities(machine), set[int]()
        self._states: list[State] = []
        self._numbers: dict[State, int] = {}
        self._prospects, self._outlooks = Prospects(machine.pathway), np.zeros((1024, 2), np.int64)
        _, self._final = self._state_number(INITIAL), self._state_number(FINAL)
        self._table = np.zeros((1024, 2), np.int64)
        self._known, self._lookups = np.zeros((1 << 12, 6), np.int64), 0
        self._status = np.zeros(10, np.int64)
        self._reserve(1 << 12)
        self._ways = max(1, len(machine.pathway.transitions) / len(machine.pathway.nodes))
        self._any_skip = self._number(Label(SKIP, ""))
        self._is_wide = sum(len(each.targets) - 1 for each in machine.pathway.transitions) > 3
        self._leading_to = cache(self._steps_leading_to)
        shortest = self._search(np.zeros((0, 6), np.int64), 4 * len(machine.pathway.nodes) + 4, 1)[0]
        if shortest is None:
            raise Refusal("No way was found from this pathway's start to its end. Check its transitions.")
        self.shortest = shortest

    def _number(self, label: Label) -> int:
        if label not in self._label_numbers:
            self._label_numbers[label] = len(self.labels) + search.FINISH + 1
            self.labels.append(label)
            if label.kind == WHOLE and label.activity in self._plain_activities:
                self._plain_labels.add(self._label_numbers[label])
        return self._label_numbers[label]

    def event_row(self, label: Label) -> tuple[int, int, int, int]:
        """The first columns of the search's `items`."""
        # Among many branches, it pays to skip only in those that lead to the event at hand.
        skip = self._number(Label(SKIP, label.activity)) if self._is_wide else self._any_skip
        counts = label.kind != ENDS
        return self._number(label), skip, counts, self._prospects.bit.get(label.activity, 0) * counts

    def align(self, events: Ints, group_ends: Ints) -> Route:
        """First with ties in the order given, which is quick; then in any order, to look for better."""
        count, prices = len(events), events[:, search.PRICE]
        alone = np.arange(1, count + 1)
        items = np.column_stack([events, np.bitwise_or.accumulate(events[::-1, search.BIT])[::-1], alone])
        # A position costs more where many ways lead on, and where many events tie.
        tied = int((group_ends - alone).sum()) // max(count, 1) + 1
        beam = max(NARROWEST_BEAM, int(self.effort / (count + 1) / tied**2 / self._ways))
        worst = Route(self.shortest.steps, self.shortest.cost + int(prices.sum()), False)
        best, dropped = self._search(items, worst.cost + 1, beam, self.effort)
        if not best:
            best, again = self._search(items, worst.cost + 1, NARROWEST_BEAM)
            dropped = max(dropped, again)
        if dropped == 0:  # However narrow the beam, a case that fits must be found to.
            best = self._search(items, 1, MOST_ENTRIES)[0] or best
        best = best or worst
        if best.cost and (group_ends != alone).any():
            items[:, search.GROUP_END] = np.minimum(group_ends, alone - 1 + LARGEST_GROUP)
            items[group_ends != alone, search.SKIP_LABEL] = self._any_skip
            better, dropped = self._search(items, best.cost, beam, self.effort)
            if dropped == 0 and (not better or better.cost):
                better = self._search(items, 1, beam * tied, self.effort)[0] or better
            best = better or best
            if (items[:, search.GROUP_END] != group_ends).any():
                dropped = 0
        return Route(best.steps, best.cost, best.cost <= dropped)

    def _search(self, items: Ints, bound: int, beam: int, work: int = MOST_WORK) -> tuple[Route | None, int]:
        status = self._status
        heads, visits = np.empty(bound, np.int64), np.empty(len(items) + 1, np.int64)
        status[search.WANTED] = -1
        while True:
            tables = self._known, self._table, self._outlooks, self._trail, self._seen, heads, visits
            outcome = search.search(items, self._final, bound, beam, *tables, status, self._path)
            if outcome == search.FOUND:
                steps = self._path[: status[search.ANSWER]][::-1]
                return Route(steps[steps[:, 0] >= 0], int(status[search.LEVEL]), True), status[
                    search.LEAST_DROPPED
                ]
            if outcome == search.NOTHING:
                if status[search.SIZE] < len(self._trail) or len(self._trail) >= MOST_ENTRIES:
                    return None, status[search.LEAST_DROPPED]
                self._reserve(4 * len(self._trail))
            elif work < 0:
                return None, min(status[search.LEAST_DROPPED], status[search.LEVEL])
            else:
                work -= self._answer(int(status[search.WANTED]))

    def _state_number(self, state: State) -> int:
        if state not in self._numbers:
            if len(self._states) == len(self._outlooks):
                self._outlooks = np.concatenate([self._outlooks, self._outlooks])
            self._outlooks[len(self._states)] = self._prospects.of(state)
            self._numbers[state] = len(self._states)
            self._states.append(state)
        return self._numbers[state]

    def _reserve(self, entries: int) -> None:
        self._trail, self._path = np.empty((entries, 9), np.int64), np.empty((entries, 2), np.int64)
        self._seen = np.zeros((2 * entries, 4), np.int64)

    def _answer(self, key: int) -> int:
        """Gives the work that it took."""
        first, (state, number) = len(self.moves), divmod(key, 1 << search.LABEL_BITS)
        moves = self._moves(self._states[state], number)
        safe = [pair for pair in moves if number in self._plain_labels and not pair[0].fired]
        self._status[search.TOLD_SAFE] = len(safe)
        for move, cost in safe or moves:
            if len(self.moves) == len(self._table):
                self._table = np.concatenate([self._table, self._table])
            self._table[len(self.moves)] = self._state_number(move.state), cost + len(move.broken)
            self.moves.append(move)
        self._status[search.TOLD_FROM], self._status[search.TOLD_TO] = first, len(self.moves)
        self._lookups += 1
        if 2 * self._lookups > len(self._known):
            self._known = search.enlarged(self._known)
        return len(self._states[state]) * (1 + len(moves))

    def _moves(self, state: State, number: int) -> list[tuple[Move, int]]:
        """With what each costs beside its broken guards. A skipped step has whatever result suits."""
        machine = self.machine

        def taking(move: Move, phase: int, unmet: int = 0) -> Move:
            return Move(machine.placed(move.state, move.node, phase, unmet), *move[1:])

        if number == search.FINISH:
            return [
                (taking(move, DONE), 1) if move.node >= 0 else (move, 0) for move in machine.next_moves(state)
            ]
        kind, activity, unmet, copy = self.labels[number - search.FINISH - 1]
        if kind == SKIP:
            steps = [step for alike in machine.candidates(state).values() for step in alike]
            steps = [step for step in steps if not activity or step in self._leading_to(activity)]
            return [(taking(move, DONE), 1) for step in steps for move in machine.openings(state, step)]
        if kind != ENDS:
            phase, steps = (
                DONE if kind == WHOLE else RUNNING + copy,
                machine.candidates(state).get(activity, []),
            )
            return [
                (taking(move, phase, unmet), 0) for step in steps for move in machine.openings(state, step)
            ]
        for token in state:
            if token[1] == RUNNING + copy and machine.pathway.nodes[token[0]].activity == activity:
                return [(Move(machine.placed(removed(state, token), token[0], DONE, token[2])), 0)]
        return [(Move(state), 0)]  # Its beginning was extra.

    def _steps_leading_to(self, activity: str) -> set[int]:
        """Protected steps count too, since skipping one can free the way."""
        pathway = self.machine.pathway
        waiting = [step for step in pathway.steps if pathway.nodes[step].activity == activity]
        found = {node for runs in pathway.protections for run in runs for node in run}
        waiting += found
        for node in waiting:
            behind = {
                source for index in pathway.entering[node] for source, _ in pathway.transitions[index].sources
            }
            waiting += behind - found
            found |= behind
        return found


def _plain_activities(machine: Machine) -> set[str]:
    """Those with one step, unguarded and unprotected. When it is ready, it is best matched at once."""
    pathway = machine.pathway
    steps = Counter(map(pathway.name, pathway.steps))
    protected = {node for runs in pathway.protections for run in runs for node in run}
    plain = (step for step in pathway.steps if not machine.guards_ahead[step] and step not in protected)
    return {name for name in map(pathway.name, plain) if steps[name] == 1}
