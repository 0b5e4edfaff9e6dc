"""Generates a synthetic log by running a pathway with random results, choices and times."""

import heapq
from array import array
from bisect import bisect
from functools import cache
from itertools import accumulate
from math import exp
from random import Random
from typing import TypeVar

import numpy as np

from careweb.errors import Refusal
from mining.engines.logs.editing import rearranged
from mining.engines.logs.event_log import NO_END, NO_VALUE, EventLog, TextColumn
from mining.engines.pathways.machine import (
    DONE,
    FINAL,
    INITIAL,
    READY,
    RUNNING,
    Machine,
    Move,
    State,
    removed,
)
from mining.engines.pathways.model import Node, Pathway
from mining.engines.time_units import DAY, MINUTE, SECOND

T = TypeVar("T")
_Choice = tuple[int, int, int]  # The next state, the transition fired or -1, and the node that waits.

MAX_CASES = 1_000_000
MAX_EVENTS = 20_000_000
MAX_MOVES = 200_000  # For one case.
MAX_TOKENS = 1000
FIRST_DAY = 19_723 * DAY  # 1 January 2024.
DEFAULT_WAIT = 30 * MINUTE  # Before a step that was drawn or imported, and has been given no times.
SPREAD = 0.6  # Times are log-normal around the pathway's medians.


def simulate(pathway: Pathway, cases: int, seed: int = 0, max_events: int = MAX_EVENTS) -> EventLog:
    """Return a log whose cases all fit the pathway. Time limits are not enforced, so some may be late."""
    if not 1 <= cases <= MAX_CASES:
        raise Refusal(f"The number of cases must be from 1 to {MAX_CASES:,}.")
    simulator = _Simulator(pathway, Random(seed))
    events, offsets = array("q"), [0]
    for case in range(cases):
        events.fromlist(simulator.case(FIRST_DAY + case * 365 * 86_400 // cases * SECOND))
        offsets.append(len(events) // 4)
        if offsets[-1] > max_events:
            raise Refusal(f"That would be more than {max_events:,} events. Ask for at most {case:,} cases.")
    step, start, end, result = np.frombuffer(events, np.int64).reshape(-1, 4).T
    log = EventLog(
        case_ids=[f"synthetic-{case + 1}" for case in range(cases)],
        offsets=np.array(offsets, np.int64),
        activity=TextColumn.of([node.activity for node in pathway.nodes]).take(step),
        start=start,
        end=end,
        result=TextColumn.of(list(simulator.result_numbers)).take(result),
        resource=TextColumn(np.full(len(step), NO_VALUE, np.int32), []),
    )
    return rearranged(log, log.case_of_event, np.ones(log.event_count, bool))


def usual_wait(step: Node) -> int:
    return step.wait if step.wait or step.duration or step.count else DEFAULT_WAIT


class _Simulator:
    def __init__(self, pathway: Pathway, random: Random) -> None:
        self.pathway, self.random, self.machine = pathway, random, Machine(pathway)
        self.result_numbers: dict[str, int] = {}
        self.results = {step: self._results(step) for step in pathway.steps}
        self.waits = [usual_wait(node) for node in pathway.nodes]
        self.steps_after = [
            [node for node in each.targets if pathway.nodes[node].activity] for each in pathway.transitions
        ]
        # Cases pass through the same states again and again. Their numbers are quicker to look up.
        self.states: list[State] = []
        self.number = cache(self._number)
        self.choices = cache(self._choices)
        self.started, self.ended = cache(self._started), cache(self._ended)

    def case(self, arrival: int) -> list[int]:
        """Return the step, start, end and number of the result of each event, one event after another."""
        for _ in range(100):
            if events := self._attempt(arrival):
                return events
        raise Refusal(
            "Simulated patients keep getting stuck or have no steps. Check the pathway's transitions."
        )

    def _attempt(self, now: int) -> list[int] | None:
        nodes, around, waits = self.pathway.nodes, self._around, self.waits
        state, events = self.number(INITIAL), list[int]()
        agenda: list[tuple[int, int, int, int]] = []  # (time, 0 to end or 1 to start, node, unmet guards)
        blocked: list[int] = []
        joining = frozenset[int]()  # The nodes whose tokens have chosen to wait at a join.
        for _ in range(MAX_MOVES):
            moves, weights = self.choices(state, joining)
            if moves:
                state, transition, waiter = moves[0] if len(moves) == 1 else self._one_of(moves, weights)
                if transition < 0:
                    joining |= {waiter}
                    continue
                joining = joining and joining.difference(self.pathway.transitions[transition].source_nodes)
                for node in self.steps_after[transition]:
                    heapq.heappush(agenda, (now + around(waits[node]), 1, node, 0))
                continue
            if not agenda or len(self.states[state]) > MAX_TOKENS:
                return events if self.states[state] == FINAL else None
            now, starting, node, unmet = heapq.heappop(agenda)
            if not starting:
                state = self.ended(state, node, unmet)
                for waiting in blocked:
                    heapq.heappush(agenda, (now + around(waits[waiting]), 1, waiting, 0))
                blocked = []
            elif (running := self.started(state, node)) is not None:
                result, unmet = self._one_of(*self.results[node])
                end = now + around(duration) if (duration := nodes[node].duration) else NO_END
                events += (node, now, end, result)
                state = running
                heapq.heappush(agenda, (max(now, end), 0, node, unmet))
            else:
                blocked.append(node)
        raise Refusal("A simulated patient went round a loop without end. Check the pathway's loops.")

    def _number(self, state: State) -> int:
        self.states.append(state)
        return len(self.states) - 1

    def _started(self, state: int, node: int) -> int | None:
        """Return the state once a step has started, or None while it may not."""
        if not self.machine.may_start(tokens := self.states[state], node):
            return None
        return self.number(self.machine.placed(removed(tokens, (node, READY, 0)), node, RUNNING))

    def _ended(self, state: int, node: int, unmet: int) -> int:
        others = removed(self.states[state], (node, RUNNING, 0))
        return self.number(self.machine.placed(others, node, DONE, unmet))

    def _one_of(self, options: list[T], cumulative_weights: list[float]) -> T:
        """Draw as `Random.choices` does, in a third of the time."""
        point = self.random.random() * cumulative_weights[-1]
        return options[bisect(cumulative_weights, point, 0, len(options) - 1)]

    def _choices(self, number: int, joining: frozenset[int]) -> tuple[list[_Choice], list[float]]:
        """Return the possible moves and their weights.

        A move that fires nothing lets a token wait for a join. Or it would always take its other ways.
        """
        transitions, options = self.pathway.transitions, list[tuple[Move, int]]()
        state = self.states[number]
        for move in self.machine.firings(state, state):
            sources = transitions[move.fired[0]].source_nodes
            if not move.broken and (len(sources) > 1 or sources[0] not in joining):
                options.append((move, max(transitions[move.fired[0]].count, 1)))
        enabled = {move.fired[0] for move, _ in options}
        restless = {transitions[index].source_nodes for index in enabled}
        for token in state:
            if token[1] == DONE and token[:1] in restless:
                ahead = [index for index in self.machine.joins_open_to(token) if index not in enabled]
                if ahead:
                    options.append((Move(state, token[0]), sum(max(transitions[i].count, 1) for i in ahead)))
        moves = [(self.number(it.state), it.fired[0] if it.fired else -1, it.node) for it, _ in options]
        return moves, list(accumulate(weight for _, weight in options))

    def _results(self, step: int) -> tuple[list[tuple[int, int]], list[float]]:
        """Return a step's results and their weights. One that only a guard names counts as seen once."""
        results, declared = self.machine.possible_results(step), self.pathway.nodes[step].results
        numbers, guards = self.result_numbers, self.machine.guards_ahead[step]
        outcomes = [(numbers.setdefault(it, len(numbers)), self.machine.unmet(guards, it)) for it in results]
        return outcomes, list(accumulate(declared.get(result, 1) for result in results))

    def _around(self, median: int) -> int:
        """Draw a time in whole seconds, and at least one, so that the order of steps shows in the log."""
        return max(1, round(median * exp(self.random.normalvariate(0, SPREAD)) / SECOND)) * SECOND
