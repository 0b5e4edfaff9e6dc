"""The token game of a pathway, which alignment, the soundness check and simulation all play."""

import math
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from careweb.errors import Refusal
from mining.engines.pathways.model import END, START, Guard, Pathway, number_words

READY, DONE, RUNNING = 0, 1, 2  # Overlapping instances of one activity run as RUNNING, RUNNING + 1, ...
MAX_ROUTING_WORK = 200_000
MAX_KEPT_STATES = 20_000

# (node, phase, unmet): of its result, a token keeps only which guards ahead it fails, as bits.
Token = tuple[int, int, int]
State = tuple[Token, ...]  # Sorted.
INITIAL: State = ((START, DONE, 0),)
FINAL: State = ((END, DONE, 0),)


class Move(NamedTuple):
    state: State
    node: int = -1  # The step taken, if any.
    fired: tuple[int, ...] = ()
    broken: tuple[tuple[int, int], ...] = ()  # (transition, place among its sources) of each failed guard.


class Machine:
    """A pathway's execution semantics: the moves that each state allows."""

    def __init__(self, pathway: Pathway) -> None:
        self.pathway = pathway
        guards = dict.fromkeys(guard for t in pathway.transitions for _, guard in t.sources if guard)
        self._bit = {guard: 1 << place for place, guard in enumerate(guards)}
        self._needs = [
            [(node, self._bit[guard] if guard else 0) for node, guard in transition.sources]
            for transition in pathway.transitions
        ]
        self.guards_ahead = self._guards_ahead()
        self.guards_by_activity: dict[str, set[Guard]] = {name: set() for name in pathway.activities}
        for step in pathway.steps:
            self.guards_by_activity[pathway.name(step)] |= self.guards_ahead[step]
        self._watched = [sum(self._bit[guard] for guard in ahead) for ahead in self.guards_ahead]
        self._sections: dict[int, list[tuple[int, int, bool, bool]]] = defaultdict(list)
        for lock, runs in enumerate(pathway.protections):
            for section, run in enumerate(runs):
                for node in run:
                    self._sections[node].append((lock, section, node == run[0], node == run[-1]))
        self._chooses_alone = [
            all(len(self._needs[index]) == 1 for index in leaving) for leaving in pathway.leaving
        ]
        self._chooses_alone[END] = False
        self._turn = self._depth_first_order()
        self._work = 0
        self.forget_states()

    def forget_states(self) -> None:
        self._candidate_cache: dict[State, _Candidates] = {}
        self._producer_cache: dict[frozenset[int], dict[int, list[int]]] = {}

    def unmet(self, guards: set[Guard], result: str) -> int:
        """Return the guards that a result fails, as bits."""
        return sum(self._bit[guard] for guard in guards if not guard.admits(result))

    def possible_results(self, node: int) -> list[str]:
        """Return the step's declared results, and a value for every case that its guards tell apart."""
        declared = list(self.pathway.nodes[node].results)
        own = {
            guard
            for index in self.pathway.leaving[node]
            for source, guard in self.pathway.transitions[index].sources
            if source == node and guard
        }
        guards = own if declared else self.guards_ahead[node]
        named = sorted({value for guard in guards for value in guard.values})
        cuts = sorted(
            {cut for guard in guards for ends in guard.ranges for cut in ends if math.isfinite(cut)}
        )
        numbers = [cuts[0] - 1, *((a + b) / 2 for a, b in pairwise(cuts)), cuts[-1] + 1] if cuts else []
        if not numbers and any(guard.ranges for guard in guards):
            numbers = [0]
        return list(dict.fromkeys([*declared, *named, *map(number_words, numbers)])) or [""]

    def placed(self, state: State, node: int, phase: int, unmet: int = 0) -> State:
        return tuple(sorted((*state, (node, phase, unmet & self._watched[node]))))

    def may_start(self, state: State, node: int) -> bool:
        """Return False while another section under the same protection is under way."""
        return node not in self._sections or not any(
            lock == other_lock
            and section != other_section
            and not (phase == READY and first)
            and not (phase == DONE and last)
            for lock, section, _, _ in self._sections[node]
            for other, phase, _ in state
            for other_lock, other_section, first, last in self._sections.get(other, ())
        )

    def firings(self, state: State, tokens: State) -> list[Move]:
        """Return each way to fire one transition that takes one of `tokens`, whatever its guards say."""
        leaving = {
            index for node, phase, _ in tokens if phase == DONE for index in self.pathway.leaving[node]
        }
        return [
            Move(self._delivered(rest, index, unmet), -1, fired, broken)
            for index in sorted(leaving)
            for rest, unmet, fired, broken in self._gathered(state, index, {}, ())
        ]

    def joins_open_to(self, token: Token) -> list[int]:
        """Return the joins whose guard the token passes, whether or not their other sources have come."""
        node, _, unmet = token
        joins = (index for index in self.pathway.leaving[node] if len(self._needs[index]) > 1)
        return [
            index for index in joins if any(n == node and not unmet & bit for n, bit in self._needs[index])
        ]

    def next_moves(self, state: State) -> list[Move]:
        """Return enough single moves to find every way of finishing, without trying branches in every order.

        A token that depends on no other must move sooner or later, so it may as well move first.
        A move that takes a step leaves its token out, for the caller to place with a result.
        """
        for token in state:
            if token[1] == READY and token[0] not in self._sections:
                return [Move(removed(state, token), token[0])]
        if free := [token for token in state if token[1] == DONE and self._chooses_alone[token[0]]]:
            # Finishing one branch before choosing in another lets their alternatives meet again.
            return self.firings(state, (min(free, key=lambda token: self._turn[token[0]]),))
        ready = [token for token in state if token[1] == READY and self.may_start(state, token[0])]
        return [Move(removed(state, token), token[0]) for token in ready] + self.firings(state, state)

    def candidates(self, state: State) -> dict[str, list[int]]:
        """Return the steps that might start next, by activity."""
        return self._candidates(state)[1]

    def _candidates(self, state: State) -> "_Candidates":
        if state not in self._candidate_cache:
            if len(self._candidate_cache) >= MAX_KEPT_STATES:  # A monitor keeps its machine for days.
                self.forget_states()
            done = frozenset(node for node, phase, _ in state if phase == DONE)
            if done not in self._producer_cache:
                self._producer_cache[done] = self._producers(state)
            producers, candidates = self._producer_cache[done], defaultdict(list)
            for node in sorted({*producers, *(node for node, phase, _ in state if phase == READY)}):
                if activity := self.pathway.nodes[node].activity:
                    candidates[activity].append(node)
            self._candidate_cache[state] = producers, dict(candidates)
        return self._candidate_cache[state]

    def openings(self, state: State, node: int) -> list[Move]:
        """Return the ways to start one of the `candidates`, with its token left out.

        Transitions fire only when a step needs them, which keeps parallel branches from multiplying states.
        """
        self._work = 0
        best: dict[State, Move] = {}
        for rest, _, fired, broken in self._supplied(state, node, READY, self._candidates(state)[0], ()):
            if rest not in best or len(broken) < len(best[rest].broken):
                best[rest] = Move(rest, node, fired, broken)
        return [move for move in best.values() if self.may_start(move.state, node)]

    def _producers(self, state: State) -> dict[int, list[int]]:
        """Return, for each node, the transitions that might give it a token before any step is taken."""
        reached = list({node for node, phase, _ in state if phase == DONE})
        known, used = set(reached), set()
        producers = defaultdict(list)
        for node in reached:
            for index in self.pathway.leaving[node]:
                if index not in used and all(source in known for source, _ in self._needs[index]):
                    used.add(index)
                    for target in set(self.pathway.transitions[index].targets):
                        producers[target].append(index)
                        if self.pathway.routes_only(target) and target not in known:
                            known.add(target)
                            reached.append(target)
        return producers

    def _supplied(
        self, state: State, node: int, phase: int, producers: dict[int, list[int]], busy: tuple[int, ...]
    ) -> Iterator["_Taken"]:
        """Yield each way to take a token from `node`: one that is there, or one that transitions bring."""
        place = bisect_left(state, (node, phase))
        while place < len(state) and state[place][:2] == (node, phase):
            yield state[:place] + state[place + 1 :], state[place][2], (), ()
            place = bisect_right(state, state[place], place)
        if not producers or (phase == DONE and not self.pathway.routes_only(node)):
            return
        self._work += 1
        if self._work > MAX_ROUTING_WORK or len(busy) > 200:
            raise Refusal("The pathway has too many ways through its junctions to be run. Simplify it.")
        for index in producers.get(node, ()):
            if index not in busy:
                for rest, unmet, fired, broken in self._gathered(state, index, producers, (*busy, index)):
                    token = self._arriving(node, unmet)
                    yield removed(self._delivered(rest, index, unmet), token), token[2], fired, broken

    def _gathered(
        self, state: State, index: int, producers: dict[int, list[int]], busy: tuple[int, ...]
    ) -> list["_Taken"]:
        """Return each way to take all of a transition's sources. Only a lone source hands on its result."""
        needs = self._needs[index]
        ways: list[_Taken] = [(state, 0, (), ())]
        for place, (node, bit) in enumerate(needs):
            ways = [
                (rest, unmet, fired + more, broken + also + (((index, place),) if unmet & bit else ()))
                for before, _, fired, broken in ways
                for rest, unmet, more, also in self._supplied(before, node, DONE, producers, busy)
            ]
            if len(ways) > MAX_ROUTING_WORK // 100:
                raise Refusal("The pathway has too many ways through one join to be run. Simplify it.")
        alone = len(needs) == 1
        return [(rest, unmet * alone, (*fired, index), broken) for rest, unmet, fired, broken in ways]

    def _delivered(self, state: State, index: int, unmet: int) -> State:
        arrivals = (self._arriving(node, unmet) for node in self.pathway.transitions[index].targets)
        return tuple(sorted((*state, *arrivals)))

    def _arriving(self, node: int, unmet: int) -> Token:
        if self.pathway.nodes[node].activity:
            return node, READY, 0
        return node, DONE, unmet & self._watched[node]

    def _depth_first_order(self) -> dict[int, int]:
        order: dict[int, int] = {}
        waiting = [START]
        while waiting:
            if (node := waiting.pop()) not in order:
                order[node] = len(order)
                leaving = (self.pathway.transitions[index] for index in self.pathway.leaving[node])
                waiting += [target for transition in leaving for target in transition.targets]
        return order

    def _guards_ahead(self) -> list[set[Guard]]:
        """Return, for each node, the guards that its result can meet, at once or beyond routing nodes."""
        pathway = self.pathway
        ahead: list[set[Guard]] = [set() for _ in pathway.nodes]
        for transition in pathway.transitions:
            for source, guard in transition.sources:
                waiting = [source] if guard else []
                for node in waiting:
                    if guard and guard not in ahead[node]:
                        ahead[node].add(guard)
                        if pathway.routes_only(node):
                            feeding = (self._needs[index] for index in pathway.entering[node])
                            waiting += [needs[0][0] for needs in feeding if len(needs) == 1]
        return ahead


_Candidates = tuple[dict[int, list[int]], dict[str, list[int]]]
# What is left of a state, the unmet guards of the token taken, the transitions fired, the guards broken.
_Taken = tuple[State, int, tuple[int, ...], tuple[tuple[int, int], ...]]


def removed(state: State, token: Token) -> State:
    place = state.index(token)
    return state[:place] + state[place + 1 :]
