"""The steps of a pathway that can still be reached, given the results that are recorded."""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cache, lru_cache

from mining.engines.graphs import reachable
from mining.engines.pathways.machine import Machine
from mining.engines.pathways.model import START, Guard, TimeLimit

MAX_STATES = 5_000  # A search that grows past this rules nothing out.

Results = Mapping[str, Sequence[str]]  # By activity, in order of time.


class Branches:
    def __init__(self, machine: Machine) -> None:
        self.pathway = pathway = machine.pathway
        self.nodes: dict[str, list[int]] = {}
        self._guards = {name: guards for name, guards in machine.guards_by_activity.items() if guards}
        for step in pathway.steps:
            self.nodes.setdefault(pathway.name(step), []).append(step)
        self.after = cache(self._after)
        self.before = cache(self._before)
        self._onward = lru_cache(MAX_STATES)(self._next_steps)

    @property
    def tests(self) -> Collection[str]:
        """Return the activities whose results choose a branch."""
        return self._guards.keys()

    def decides(self, activity: str, result: str) -> bool:
        """Return False for a pending result, or one that the pathway cannot read, such as "haemolysed"."""
        if not result or not (guards := self._guards.get(activity)):
            return False
        if any(guard.admits(result) for guard in guards):
            return True
        if any(guard.ranges for guard in guards) and not _ANY_NUMBER.admits(result):
            return False
        return all(self._onward(step, result, frozenset()) for step in self.nodes[activity])

    def may_come_early(self, limit: TimeLimit) -> bool:
        """Tell whether a step before the first anchor is in time: not if the pathway has one there."""
        return limit.activity not in {limit.after, *self.before(limit.after)}

    def rules_out(self, limit: TimeLimit, results: Sequence[tuple[str, str, bool]], is_first: bool) -> bool:
        """Tell whether results close every way to a limit's step. `is_first` if no anchor came earlier.

        Each result is its activity, its value, and whether it came before the anchor.
        """
        if not results:
            return False
        anchor, step = limit.after, limit.activity
        # A result from before the anchor says nothing of a test that is to be done again after it.
        again = {anchor, *self.after(anchor)}
        if is_first:
            again &= self.before(anchor)
        current = [(test, result, early) for test, result, early in results if not early or test not in again]
        origins = [START]
        if step in self.after(anchor):
            origins = self.nodes[anchor]
            if len(origins) > 1:  # Several steps have this activity, and results may tell which it was.
                origins = [it for it in origins if self.reaches([START], [it], _by_test(results))] or origins
        return not self.reaches(origins, self.nodes[step], _by_test(current))

    def reaches(self, origins: Iterable[int], targets: Collection[int], results: Results) -> bool:
        """Return whether some way leads on from an origin to a target.

        At each test the way takes a recorded result later than the last that it took. Once none is left,
        the test has yet to be done, and may give any result.
        """
        tests, closed = list(results), frozenset(self._closed_joins(results))
        waiting = [(origin, (0,) * len(tests)) for origin in origins]
        seen = set(waiting)
        while waiting:
            step, used = waiting.pop()
            ways: dict[frozenset[int], tuple[int, ...]] = {}
            if (name := self.pathway.name(step)) in results:
                test = tests.index(name)
                for count, result in enumerate(results[name][used[test] :], used[test] + 1):
                    # Of results that lead the same way, only the first is taken here.
                    counts = (*used[:test], count, *used[test + 1 :])
                    ways.setdefault(self._onward(step, result, closed), counts)
            ways = ways or {self._onward(step, None, closed): used}
            new = {(it, counts) for steps, counts in ways.items() for it in steps}
            if any(it in targets for it, _ in new) or len(seen) > MAX_STATES:
                return True
            waiting += sorted(new - seen, key=lambda state: state[::-1])
            seen |= new
        return False

    def _next_steps(self, step: int, result: str | None, closed: frozenset[int]) -> frozenset[int]:
        """Return the steps that a result leads to. None stands for any result.

        A junction hands the result on, but a join does not.
        """
        found = [(step, result)]
        steps = set()
        for node, carried in found:
            for index in set(self.pathway.leaving[node]) - closed:
                transition = self.pathway.transitions[index]
                guards = (guard for source, guard in transition.sources if source == node and guard)
                if carried is None or all(guard.admits(carried) for guard in guards):
                    for target in transition.targets:
                        state = target, carried if len(transition.sources) == 1 else None
                        if not self.pathway.routes_only(target):
                            steps.add(target)
                        elif state not in found:
                            found.append(state)
        return frozenset(steps)

    def _closed_joins(self, results: Results) -> Iterator[int]:
        """Yield the joins that a result has closed, unless that test can be done again."""
        for index, transition in enumerate(self.pathway.transitions):
            for source, guard in transition.sources if len(transition.sources) > 1 else ():
                tests = set(map(self.pathway.name, self.pathway.steps_behind([source])))
                recorded = [result for test in tests for result in results.get(test, ())]
                is_failed = guard and recorded and not any(map(guard.admits, recorded))
                if is_failed and all(tests.isdisjoint(self.after(test)) for test in tests & results.keys()):
                    yield index

    def _after(self, activity: str) -> set[str]:
        """Return the activities that can follow this one, whatever the results."""
        steps = self._ahead_of(self.nodes.get(activity, []))
        return {self.pathway.nodes[step].activity for step in steps} - {""}

    def _before(self, activity: str) -> set[str]:
        """Return the activities on a way from the start to the first step of this one."""
        own = set(self.nodes.get(activity, []))
        steps = self._ahead_of([START], stop_at=own) - own
        return {self.pathway.name(step) for step in steps if own & self._ahead_of([step])}

    def _ahead_of(self, origins: Iterable[int], stop_at: Collection[int] = ()) -> set[int]:
        nearest = (step for origin in origins for step in self._onward(origin, None, frozenset()))
        return set(
            reachable(nearest, lambda it: () if it in stop_at else self._onward(it, None, frozenset()))
        )


def _by_test(results: Iterable[tuple[str, str, bool]]) -> Results:
    by_test: dict[str, list[str]] = {}
    for test, result, _ in results:
        by_test.setdefault(test, []).append(result)
    return by_test


_ANY_NUMBER = Guard(ranges=((-math.inf, math.inf),))
