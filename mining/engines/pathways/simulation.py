"""Generates a synthetic log by running a pathway with random results, choices and times."""

import heapq
from functools import cache
from itertools import accumulate
from random import Random

from careweb.errors import Refusal
from mining.engines.logs.event_log import Event, EventLog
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
    traces, events = {}, 0
    for case in range(cases):
        traces[f"synthetic-{case + 1}"] = trace = simulator.case(
            FIRST_DAY + case * 365 * 86_400 // cases * SECOND
        )
        if (events := events + len(trace)) > max_events:
            raise Refusal(f"That would be more than {max_events:,} events. Ask for at most {case:,} cases.")
    return EventLog.of(traces)


def usual_wait(step: Node) -> int:
    return step.wait if step.wait or step.duration or step.count else DEFAULT_WAIT


class _Simulator:
    def __init__(self, pathway: Pathway, random: Random) -> None:
        self.pathway, self.random, self.machine = pathway, random, Machine(pathway)
        self.results = {step: self._results(step) for step in pathway.steps}
        self.choices = cache(self._choices)

    def case(self, arrival: int) -> list[Event]:
        for _ in range(100):
            if events := self._attempt(arrival):
                return events
        raise Refusal(
            "Simulated patients keep getting stuck or have no steps. Check the pathway's transitions."
        )

    def _attempt(self, now: int) -> list[Event] | None:
        machine, nodes = self.machine, self.pathway.nodes
        state, events = INITIAL, list[Event]()
        agenda: list[tuple[int, int, int, int]] = []  # (time, 0 to end or 1 to start, node, unmet guards)
        blocked: list[int] = []
        joining = frozenset[int]()  # The nodes whose tokens have chosen to wait at a join.
        for _ in range(MAX_MOVES):
            moves, weights = self.choices(state, joining)
            if moves:
                move = moves[0] if len(moves) == 1 else self.random.choices(moves, cum_weights=weights)[0]
                if not move.fired:
                    joining |= {move.node}
                    continue
                state, transition = move.state, self.pathway.transitions[move.fired[0]]
                joining = joining and joining.difference(transition.source_nodes)
                for node in transition.targets:
                    if nodes[node].activity:
                        heapq.heappush(agenda, (now + self._around(usual_wait(nodes[node])), 1, node, 0))
                continue
            if not agenda or len(state) > MAX_TOKENS:
                return events if state == FINAL else None
            now, starting, node, unmet = heapq.heappop(agenda)
            if not starting:
                state = machine.placed(removed(state, (node, RUNNING, 0)), node, DONE, unmet)
                for waiting in blocked:
                    heapq.heappush(agenda, (now + self._around(usual_wait(nodes[waiting])), 1, waiting, 0))
                blocked = []
            elif machine.may_start(state, node):
                outcomes, weights = self.results[node]
                result, unmet = self.random.choices(outcomes, cum_weights=weights)[0]
                end = now + self._around(nodes[node].duration) if nodes[node].duration else None
                events.append(Event(nodes[node].activity, now, end, result))
                state = machine.placed(removed(state, (node, READY, 0)), node, RUNNING)
                heapq.heappush(agenda, (end or now, 0, node, unmet))
            else:
                blocked.append(node)
        raise Refusal("A simulated patient went round a loop without end. Check the pathway's loops.")

    def _choices(self, state: State, joining: frozenset[int]) -> tuple[list[Move], list[float]]:
        """Return the possible moves and their weights.

        A move that fires nothing lets a token wait for a join. Or it would always take its other ways.
        """
        transitions, options = self.pathway.transitions, list[tuple[Move, int]]()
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
        return [move for move, _ in options], list(accumulate(weight for _, weight in options))

    def _results(self, step: int) -> tuple[list[tuple[str, int]], list[float]]:
        """Return a step's results and their weights. One that only a guard names counts as seen once."""
        results, declared = self.machine.possible_results(step), self.pathway.nodes[step].results
        outcomes = [
            (result, self.machine.unmet(self.machine.guards_ahead[step], result)) for result in results
        ]
        return outcomes, list(accumulate(declared.get(result, 1) for result in results))

    def _around(self, median: int) -> int:
        """Draw a time in whole seconds, and at least one, so that the order of steps shows in the log."""
        return max(1, round(median * self.random.lognormvariate(0, SPREAD) / SECOND)) * SECOND
