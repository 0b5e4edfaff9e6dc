"""The Python side of the alignment search, which lists the pathway's moves as the search asks for them."""

from collections import Counter
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from careweb.errors import Refusal
from mining.engines.graphs import reachable
from mining.engines.pathways.conformance import attempts, search
from mining.engines.pathways.conformance.attempts import UNALIGNED
from mining.engines.pathways.conformance.reachability import Reachability
from mining.engines.pathways.conformance.search import Records
from mining.engines.pathways.conformance.visits import copy_bits
from mining.engines.pathways.grouping import Flags, Ints, ranks
from mining.engines.pathways.machine import DONE, FINAL, INITIAL, RUNNING, Machine, Move, State, removed
from mining.engines.spans import spans

# An event that overlaps another is replayed in two halves. SKIP stands for steps skipped to make way for one.
WHOLE, BEGINS, ENDS, SKIP = range(4)
INITIAL_INDEX, INITIAL_NODES = 1 << 12, 1 << 11
MAX_KEPT_WORK = 1_000_000  # Listed moves are dropped between cases once they hold this many tokens.


class ItemLabel(NamedTuple):
    """All that the pathway can tell of an item."""

    kind: int
    activity: str
    unmet: int = 0
    copy: int = 0
    place: int = search.TIED  # In its group. The pathway's moves do not depend on it.
    barred: int = 0  # The `copy_bits` of the steps that it may not match.
    cost: int = 1  # Of leaving it out.


class ItemSequences(NamedTuple):
    """Cases as items: each one's place among the labels, and where in its case its ties end."""

    label: Ints
    group_end: Ints
    offsets: Ints


class AlignedMove(NamedTuple):
    """A `Move`, whatever state it was made in."""

    node: int
    fired: tuple[int, ...]
    broken: tuple[tuple[int, int], ...]


class Solutions(NamedTuple):
    """The alignments found. Each case has `length` rows of `move` and `item`. Items left out are extra."""

    cost: Ints
    optimal: Flags
    length: Ints
    move: Ints
    item: Ints  # -1 where the move matches none.


class Aligner:
    """Aligns cases with one pathway, for one thread at a time. It keeps moves for the cases to come."""

    def __init__(self, machine: Machine, labels: Sequence[ItemLabel], effort: int) -> None:
        self.machine, self.effort, pathway = machine, effort, machine.pathway
        self._labels: list[ItemLabel] = []
        self._label_numbers: dict[ItemLabel, int] = {}
        self._aligned_moves: dict[tuple[Any, ...], int] = {}  # By the fields of an AlignedMove.
        self._plain_activities, self._reachability = _plain_activities(machine), Reachability(pathway)
        self._leading_to, self._copy_bits = cache(self._steps_leading_to), copy_bits(pathway)
        self._branching = max(1, len(pathway.transitions) / len(pathway.nodes))
        self._is_wide = sum(len(each.targets) - 1 for each in pathway.transitions) > 3
        self._free_activities = _free_activities(machine)
        self._empty_graph()
        self._search = np.zeros(1, search.SEARCH)
        self._search["case_stamp"] = 1
        self._output = np.empty((1 << 14, 2), np.int64)
        self._reserve(INITIAL_NODES)
        self._label_number(ItemLabel(SKIP, ""))
        self._items = np.array([self._item(label) for label in labels], search.ITEM)
        empty = ItemSequences(np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(2, np.int64))
        shortest = np.array([(1, 1, 4 * len(pathway.nodes) + 4, UNALIGNED, 1)], attempts.RESULT)
        self._shortest_moves = self._run(self._items[:0], empty, shortest, attempts.MAX_WORK)
        if shortest["length"][0] == UNALIGNED:
            raise Refusal("No way was found from this pathway's start to its end. Check its transitions.")
        self.shortest_run = int(shortest["cost"][0])

    def align(self, cases: ItemSequences) -> tuple[Solutions, list[AlignedMove]]:
        """Return the cases' alignments, and the moves that they refer to."""
        items, counts = self._items.take(cases.label), np.diff(cases.offsets)
        case = np.repeat(np.arange(len(counts)), counts)
        # A position costs more where many ways lead on, and where many events tie.
        tied_after = cases.group_end - (np.arange(len(case)) - cases.offsets[case] + 1)
        ties = np.bincount(case, tied_after, len(counts)).astype(np.int64) // np.maximum(counts, 1) + 1
        results = np.empty(len(counts), attempts.RESULT)
        results["beam"] = np.maximum(attempts.MIN_BEAM, self.effort / (counts + 1) / ties / self._branching)
        results["ties"], results["length"], results["is_optimal"] = ties, UNALIGNED, 1
        results["cost"] = self.shortest_run + np.bincount(case, items["cost"], len(counts)) + 1
        output = self._run(items, cases, results, self.effort)

        found = results["length"] != UNALIGNED
        length = np.where(found, results["length"], len(self._shortest_moves))
        ends = np.where(found, np.cumsum(length * found), len(output) + length)
        move, item = np.concatenate([output, self._shortest_moves])[-spans(1 - ends, length)].T
        used, aligned_move = ranks(move)
        solutions = Solutions(results["cost"], results["is_optimal"] > 0, length, aligned_move, item)
        moves = list(self._aligned_moves)
        return solutions, [AlignedMove(*moves[each]) for each in used.tolist()]

    def _empty_graph(self) -> None:
        self._states: list[State] = []
        self._state_numbers: dict[State, int] = {}
        self._graph = search.StateGraph(
            np.zeros(INITIAL_INDEX, search.MOVE_LIST),
            np.zeros(1024, search.MOVE),
            np.zeros(1024, search.REACHABLE),
        )
        self._move_count = self._list_count = self._kept_work = 0
        self.machine.forget_states()
        # The search knows these by their numbers.
        self._state_number(INITIAL)
        self._state_number(FINAL)

    def _run(self, items: Records, cases: ItemSequences, results: Records, effort: int) -> Ints:
        """Run the compiled search, giving it what it asks for, and return rows of aligned move and item."""
        cursor, parts, outcome = np.zeros(1, attempts.CURSOR), [], None
        options = np.empty(search.MAX_GROUP, search.OPTION)
        buckets = np.empty(results["cost"].max(initial=1), np.int64)
        expanded = np.empty(np.diff(cases.offsets).max(initial=0) + 1, np.int64)
        missing_key, case = self._search["missing_key"], cursor["case"]  # Views.
        untried, listed_for = results.copy(), -1
        while outcome != attempts.FINISHED:
            task = attempts.AlignmentTask(
                items, cases.group_end, cases.offsets, effort, results, self._output, cursor
            )
            space = search.Workspace(self._search, self._nodes, self._visits, options, buckets, expanded)
            while (outcome := attempts.align_cases(task, self._graph, space)) == search.NEEDS_MOVES:
                if self._kept_work > MAX_KEPT_WORK and listed_for != case.item():
                    break
                listed_for = case.item()
                self._list_moves(missing_key.item())
            if outcome == search.NEEDS_NODES:
                self._reserve(min(4 * len(self._nodes), search.MAX_NODES))
                continue
            parts.append(written := self._output[: cursor["written"].item()].copy())
            written[:, 0], cursor["written"] = self._graph.moves["aligned_move"][written[:, 0]], 0
            if outcome == search.NEEDS_MOVES:  # The case starts again, with none of the others' moves.
                self._empty_graph()
                own = slice(*cases.offsets[case.item() : case.item() + 2])
                items[own], results[case] = self._items.take(cases.label[own]), untried[case]
                cursor["attempt"], cursor["is_searching"] = attempts.IN_ORDER, 0
        return np.concatenate(parts)

    def _reserve(self, nodes: int) -> None:
        self._nodes, self._visits = np.zeros(nodes, search.NODE), np.full(2 * nodes, search.NO_NODE, np.int32)
        self._output = np.concatenate([self._output, np.empty((nodes, 2), np.int64)])

    def _label_number(self, label: ItemLabel) -> int:
        if label not in self._label_numbers:
            self._label_numbers[label] = len(self._labels) + search.FINISH + 1
            self._labels.append(label)
        return self._label_numbers[label]

    def _item(self, label: ItemLabel) -> tuple[int, ...]:
        """Return the fields of a `search.ITEM`."""
        # Among many branches, it pays to skip only in those that lead to the event at hand.
        skip = self._label_number(ItemLabel(SKIP, label.activity)) if self._is_wide else search.ANY_SKIP
        cost = label.cost * (label.kind != ENDS)
        bit = self._reachability.bit.get(label.activity, 0) * bool(cost)
        fills = self._free_activities.get(label.activity, 0) * (label.kind == WHOLE and not label.barred)
        own = self._label_number(label._replace(place=search.TIED))
        return own, skip, cost, bit, 0, 0, 0, 0, label.place, fills

    def _state_number(self, state: State) -> int:
        number = self._state_numbers.setdefault(state, len(self._states))
        if number == len(self._states):
            if number == len(self._graph.reachable):
                self._graph = self._graph._replace(reachable=np.tile(self._graph.reachable, 2))
            self._graph.reachable[number] = self._reachability.of(state)
            self._states.append(state)
        return number

    def _list_moves(self, key: int) -> None:
        """Add the moves of one state and label to the graph."""
        first, (state, number) = self._move_count, divmod(key, 1 << search.LABEL_BITS)
        label = None if number == search.FINISH else self._labels[number - search.FINISH - 1]
        moves = self._moves(self._states[state], label)
        is_plain = label and label.kind == WHOLE and label.activity in self._plain_activities
        forced = [pair for pair in moves if is_plain and not pair[0].fired]
        for move, cost in forced or moves:
            if self._move_count == len(self._graph.moves):
                self._graph = self._graph._replace(moves=np.tile(self._graph.moves, 2))
            aligned = self._aligned_moves.setdefault(move[1:], len(self._aligned_moves))
            target = self._state_number(move.state)
            skips = self._free_activities.get(self.machine.pathway.name(move.node), -1) if cost else -1
            self._graph.moves[self._move_count] = target, cost + len(move.broken), aligned, skips
            self._move_count += 1
        self._list_count += 1
        if 2 * self._list_count > len(index := self._graph.move_lists):
            self._graph = self._graph._replace(move_lists=np.zeros(4 * len(index), search.MOVE_LIST))
            search.rehash(index, self._graph.move_lists)
        work = len(self._states[state]) * (1 + len(moves))
        self._kept_work += work
        search.add_move_list(self._graph.move_lists, key, first, self._move_count, bool(forced), work)

    def _moves(self, state: State, label: ItemLabel | None) -> list[tuple[Move, int]]:
        """Return the moves for a label, each with its cost beside that of its broken guards.

        A skipped step has whatever result suits.
        """
        machine = self.machine

        def taking(move: Move, phase: int, unmet: int = 0) -> Move:
            return Move(machine.placed(move.state, move.node, phase, unmet), *move[1:])

        if not label:
            return [
                (taking(move, DONE), 1) if move.node >= 0 else (move, 0) for move in machine.next_moves(state)
            ]
        kind, activity, unmet, copy, *_ = label
        if kind == SKIP:
            steps = [step for alike in machine.candidates(state).values() for step in alike]
            steps = [step for step in steps if not activity or step in self._leading_to(activity)]
            return [(taking(move, DONE), 1) for step in steps for move in machine.openings(state, step)]
        if kind != ENDS:
            phase = DONE if kind == WHOLE else RUNNING + copy
            steps = machine.candidates(state).get(activity, [])
            steps = [step for step in steps if not label.barred & self._copy_bits[step]]
            return [
                (taking(move, phase, unmet), 0) for step in steps for move in machine.openings(state, step)
            ]
        for token in state:
            if token[1] == RUNNING + copy and machine.pathway.nodes[token[0]].activity == activity:
                return [(Move(machine.placed(removed(state, token), token[0], DONE, token[2])), 0)]
        return [(Move(state), 0)]  # Its beginning was extra.

    def _steps_leading_to(self, activity: str) -> set[int]:
        """Return the nodes from which an activity can be reached.

        Protected steps count too, since skipping one can free the way.
        """
        pathway = self.machine.pathway
        origins = [node for runs in pathway.protections for run in runs for node in run]
        steps = (step for step in pathway.steps if pathway.nodes[step].activity == activity)
        origins += (node for step in steps for node in pathway.adjacent(step, backwards=True))
        return set(reachable(origins, lambda node: pathway.adjacent(node, backwards=True)))


def _free_activities(machine: Machine) -> dict[str, int]:
    """Number from 1 the activities whose results no guard reads."""
    names = (name for name in machine.pathway.activities if not machine.guards_by_activity.get(name))
    return {name: number for number, name in enumerate(names, 1)}


def _plain_activities(machine: Machine) -> set[str]:
    """Return the activities with one step, unguarded and unprotected.

    When such a step is ready, it is best matched at once.
    """
    pathway = machine.pathway
    steps = Counter(map(pathway.name, pathway.steps))
    protected = {node for runs in pathway.protections for run in runs for node in run}
    plain = (step for step in pathway.steps if not machine.guards_ahead[step] and step not in protected)
    return {name for name in map(pathway.name, plain) if steps[name] == 1}
