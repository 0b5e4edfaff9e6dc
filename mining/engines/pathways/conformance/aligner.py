"""Aligns cases, telling the compiled search of the pathway's moves as it asks for them."""

from collections import Counter
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from careweb.errors import Refusal
from mining.engines.pathways.conformance import search
from mining.engines.pathways.conformance.prospects import Prospects
from mining.engines.pathways.grouping import Flags, Ints, ranks
from mining.engines.pathways.machine import DONE, FINAL, INITIAL, RUNNING, Machine, Move, State, removed
from mining.engines.spans import spans

# An event that overlaps another is replayed in two halves. SKIP stands for steps skipped to make way for one.
WHOLE, BEGINS, ENDS, SKIP = range(4)
FIRST_TABLE, FIRST_ENTRIES = 1 << 12, 1 << 11


class Label(NamedTuple):
    kind: int
    activity: str
    unmet: int = 0
    copy: int = 0


class Cases(NamedTuple):
    """Each item's place among the labels, and where in its case the group of tied items ends."""

    label: Ints
    group_end: Ints
    offsets: Ints


class Step(NamedTuple):
    """A `Move`, whatever state it was made in."""

    node: int
    fired: tuple[int, ...]
    broken: tuple[tuple[int, int], ...]


class Routes(NamedTuple):
    """Each case has `length` rows of `step` and `item`. Items left out are extra."""

    cost: Ints
    optimal: Flags
    length: Ints
    step: Ints
    item: Ints  # -1 where the step matches none.


class Aligner:
    """For one thread at a time."""

    def __init__(self, machine: Machine, labels: Sequence[Label], effort: int) -> None:
        self.machine, self.effort, pathway = machine, effort, machine.pathway
        self._labels: list[Label] = []
        self._label_numbers: dict[Label, int] = {}
        self._plain_activities = _plain_activities(machine)
        self._states: list[State] = []
        self._numbers: dict[State, int] = {}
        self._prospects, self._outlooks = Prospects(pathway), np.zeros((1024, 2), np.int64)
        # The search knows these by their numbers.
        self._state_number(INITIAL)
        self._state_number(FINAL)
        self._number(Label(SKIP, ""))
        self._steps: dict[Step, int] = {}
        self._table, self._move_count = np.zeros((1024, 3), np.int64), 0
        self._known, self._lookups = np.zeros((FIRST_TABLE, search.PAID_BY + 1), np.int64), 0
        self._status = np.zeros(search.PLACES, np.int64)
        self._status[[search.WANTED, search.CASE_STAMP]] = search.NEW_ATTEMPT, 1
        self._written = np.empty((1 << 14, 2), np.int64)
        self._reserve(FIRST_ENTRIES)
        self._ways = max(1, len(pathway.transitions) / len(pathway.nodes))
        self._is_wide = sum(len(each.targets) - 1 for each in pathway.transitions) > 3
        self._leading_to = cache(self._steps_leading_to)
        self._rows = np.array([self._row(label) for label in labels], np.int64).reshape(-1, 6)
        empty = Cases(np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(2, np.int64))
        shortest = np.array([[1, 1, 4 * len(pathway.nodes) + 4, search.WORST, 1]])
        self._shortest_steps = self._searched(self._rows[:0], empty, shortest, search.MOST_WORK)
        if shortest[0, search.LENGTH] == search.WORST:
            raise Refusal("No way was found from this pathway's start to its end. Check its transitions.")
        self.shortest_run = int(shortest[0, search.BEST_COST])

    def align(self, cases: Cases) -> tuple[Routes, list[Step]]:
        items, counts = self._rows[cases.label], np.diff(cases.offsets)
        case = np.repeat(np.arange(len(counts)), counts)
        # A position costs more where many ways lead on, and where many events tie.
        ties = cases.group_end - (np.arange(len(case)) - cases.offsets[case] + 1)
        tied = np.bincount(case, ties, len(counts)).astype(np.int64) // np.maximum(counts, 1) + 1
        routes = np.empty((len(counts), search.OPTIMAL + 1), np.int64)
        routes[:, search.BEAM] = np.maximum(
            search.NARROWEST_BEAM, self.effort / (counts + 1) / tied**2 / self._ways
        )
        routes[:, search.TIED], routes[:, search.LENGTH], routes[:, search.OPTIMAL] = tied, search.WORST, 1
        routes[:, search.BEST_COST] = (
            self.shortest_run + np.bincount(case, items[:, search.PRICE], len(counts)) + 1
        )
        written = self._searched(items, cases, routes, self.effort)

        found = routes[:, search.LENGTH] != search.WORST
        length = np.where(found, routes[:, search.LENGTH], len(self._shortest_steps))
        ends = np.where(found, np.cumsum(length * found), len(written) + length)
        move, item = np.concatenate([written, self._shortest_steps])[-spans(1 - ends, length)].T
        used, step = ranks(self._table[move, search.STEP])
        cost, optimal = routes[:, search.BEST_COST], routes[:, search.OPTIMAL] > 0
        steps = list(self._steps)
        return Routes(cost, optimal, length, step, item), [steps[each] for each in used.tolist()]

    def _searched(self, items: Ints, cases: Cases, routes: Ints, effort: int) -> Ints:
        status, written = self._status, []
        status[[search.CASE, search.WRITTEN]] = 0
        heads = np.empty(routes[:, search.BEST_COST].max(initial=1), np.int64)
        visits = np.empty(np.diff(cases.offsets).max(initial=0) + 1, np.int64)
        given, outcome = (items, cases.group_end, cases.offsets, effort, routes), None
        while outcome != search.FOUND:
            tables = self._written, self._known, self._table, self._outlooks, self._trail, self._seen
            outcome = search.align_cases(*given, *tables, heads, visits, status)
            if outcome == search.ASKING:
                self._answer(int(status[search.WANTED]))
            elif outcome == search.CRAMPED:
                self._reserve(min(4 * len(self._trail), search.MOST_ENTRIES))
            else:
                written.append(self._written[: status[search.WRITTEN]].copy())
                status[search.WRITTEN] = 0
        return np.concatenate(written)

    def _reserve(self, entries: int) -> None:
        self._trail = np.empty((entries, search.DEVIATING + 1), np.int64)
        self._seen = np.zeros((2 * entries, 4), np.int64)
        self._written = np.concatenate([self._written, np.empty((entries, 2), np.int64)])

    def _number(self, label: Label) -> int:
        if label not in self._label_numbers:
            self._label_numbers[label] = len(self._labels) + search.FINISH + 1
            self._labels.append(label)
        return self._label_numbers[label]

    def _row(self, label: Label) -> tuple[int, ...]:
        """Of the search's `items`."""
        # Among many branches, it pays to skip only in those that lead to the event at hand.
        skip = self._number(Label(SKIP, label.activity)) if self._is_wide else search.ANY_SKIP
        counts = label.kind != ENDS
        return self._number(label), skip, counts, self._prospects.bit.get(label.activity, 0) * counts, 0, 0

    def _state_number(self, state: State) -> int:
        if state not in self._numbers:
            if len(self._states) == len(self._outlooks):
                self._outlooks = np.concatenate([self._outlooks, self._outlooks])
            self._outlooks[len(self._states)] = self._prospects.of(state)
            self._numbers[state] = len(self._states)
            self._states.append(state)
        return self._numbers[state]

    def _answer(self, key: int) -> None:
        first, (state, number) = self._move_count, divmod(key, 1 << search.LABEL_BITS)
        label = None if number == search.FINISH else self._labels[number - search.FINISH - 1]
        moves = self._moves(self._states[state], label)
        is_plain = label and label.kind == WHOLE and label.activity in self._plain_activities
        safe = [pair for pair in moves if is_plain and not pair[0].fired]
        for move, cost in safe or moves:
            if self._move_count == len(self._table):
                self._table = np.concatenate([self._table, self._table])
            step = self._steps.setdefault(Step(move.node, move.fired, move.broken), len(self._steps))
            self._table[self._move_count] = self._state_number(move.state), cost + len(move.broken), step
            self._move_count += 1
        work = len(self._states[state]) * (1 + len(moves))
        rows = np.array([[search.USED, key, 0, first, self._move_count, len(safe), work, 0]])
        self._lookups += 1
        if 2 * self._lookups > len(self._known):
            rows = np.concatenate([rows, self._known[self._known[:, 0] > 0]])
            self._known = np.zeros((4 * len(self._known), rows.shape[1]), np.int64)
        search.learn(self._known, rows)

    def _moves(self, state: State, label: Label | None) -> list[tuple[Move, int]]:
        """With what each costs beside its broken guards. A skipped step has whatever result suits."""
        machine = self.machine

        def taking(move: Move, phase: int, unmet: int = 0) -> Move:
            return Move(machine.placed(move.state, move.node, phase, unmet), *move[1:])

        if not label:
            return [
                (taking(move, DONE), 1) if move.node >= 0 else (move, 0) for move in machine.next_moves(state)
            ]
        kind, activity, unmet, copy = label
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
