"""Random sound pathways with guards, loops and nested forks, and ways to corrupt their cases."""

import math
from random import Random

from mining.engines.logs.event_log import Event, EventLog
from mining.engines.pathways.junctions import tidied
from mining.engines.pathways.model import END, START, Guard, Node, Pathway, Transition, TransitionSource
from mining.engines.time_units import MINUTE, SECOND


def random_pathway(seed: int, size: int = 16, *, durations: bool = True) -> Pathway:
    """Generate a pathway of about `size` steps.

    Typical times differ tenfold, so short branches run beside long ones.
    """
    maker = _PathwayGenerator(Random(seed), durations)
    maker.block(
        TransitionSource(maker.step(TransitionSource(START))),
        END,
        size - 1,
        maker.random.choice(["fork", "choice"]),
    )
    return tidied(Pathway(tuple(maker.nodes), tuple(maker.transitions)))


def corrupted(log: EventLog, seed: int) -> EventLog:
    """Change each case once: a step dropped, added or swapped, or another result. Some may still fit."""
    random = Random(seed)
    cases = [log.events(case) for case in range(log.case_count)]
    pool = [event for events in cases for event in events]
    results: dict[str, list[str]] = {}
    for event in pool:
        results.setdefault(event.activity, []).append(event.result)
    for events in cases:
        place, change = random.randrange(len(events)), random.choice(["drop", "add", "swap", "result"])
        event, decisions = events[place], [index for index, each in enumerate(events) if each.result]
        if change == "result" and decisions:
            place = random.choice(decisions)
            events[place] = events[place]._replace(result=random.choice(results[events[place].activity]))
        elif change == "swap" and place:
            other = events[place - 1]
            events[place - 1] = event._replace(start=other.start, end=other.end)
            events[place] = other._replace(start=event.start, end=event.end)
        elif change == "drop" and len(events) > 1:
            del events[place]
        else:
            model = random.choice(pool)
            events.append(Event(model.activity, event.start - SECOND // 2, None, model.result))
    return EventLog.of(dict(zip(log.case_ids, cases, strict=True)))


def noisy(log: EventLog, seed: int, share: float = 0.1) -> EventLog:
    """Corrupt each case with this chance."""
    wrong, random = corrupted(log, seed), Random(seed)
    sources = [wrong if random.random() < share else log for _ in log.case_ids]
    return EventLog.of({log.case_ids[case]: source.events(case) for case, source in enumerate(sources)})


class _PathwayGenerator:
    def __init__(self, random: Random, durations: bool) -> None:
        self.random, self.durations = random, durations
        self.nodes, self.transitions = [Node(), Node()], list[Transition]()

    def block(self, source: TransitionSource, target: int, size: int, kind: str = "") -> None:
        """Join `source` to `target` through `size` steps."""
        if size < 2:
            self._link(TransitionSource(self.step(source)) if size else source, target)
            return
        kind = kind or self.random.choice(["sequence", "sequence", "fork", "choice", "loop"])
        if kind == "sequence":
            middle, first = self._junction(), self.random.randint(1, size - 1)
            self.block(source, middle, first)
            self.block(TransitionSource(middle), target, size - first)
        elif kind == "fork":
            sizes = self._shares(size, minimum=1)
            entries, exits = ([self._junction() for _ in sizes] for _ in range(2))
            self.transitions.append(Transition((source,), tuple(entries)))
            for entry, exit_, share in zip(entries, exits, sizes, strict=True):
                self.block(TransitionSource(entry), exit_, share)
            self.transitions.append(Transition(tuple(map(TransitionSource, exits)), (target,)))
        elif kind == "choice":
            sizes = self._shares(size - 1, minimum=0)
            decision, guards = self._decision(source, [self.random.randint(2, 4) for _ in sizes])
            for guard, share in zip(guards, sizes, strict=True):
                self.block(TransitionSource(decision, guard), target, share)
        else:
            top, bottom = self._junction(), self._junction()
            self._link(source, top)
            self.block(TransitionSource(top), bottom, size - 1)
            decision, (again, onward) = self._decision(TransitionSource(bottom), [1, 2])
            self._link(TransitionSource(decision, again), top)
            self._link(TransitionSource(decision, onward), target)

    def step(self, source: TransitionSource, results: dict[str, float] | None = None) -> int:
        wait, duration = (round(3 * 10 ** self.random.random() * MINUTE) for _ in range(2))
        name = (
            f"Step {self.random.randrange(1000):03}.{len(self.nodes)}"  # Names must not give the order away.
        )
        self.nodes.append(Node(name, 0, duration * self.durations, wait, results or {}))
        self._link(source, len(self.nodes) - 1)
        return len(self.nodes) - 1

    def _decision(self, source: TransitionSource, weights: list[int]) -> tuple[int, list[Guard]]:
        if self.random.random() < 0.3:
            cuts = [-math.inf, *range(50, 50 * len(weights), 50), math.inf]
            results = {
                str(50 * way + 5 * tenth + 2): w for way, w in enumerate(weights) for tenth in range(10)
            }
            guards = [Guard(ranges=((cuts[way], cuts[way + 1]),)) for way in range(len(weights))]
        else:
            results = {f"result {way}": weight for way, weight in enumerate(weights)}
            guards = [Guard(frozenset([result])) for result in results]
        return self.step(source, dict(results)), guards

    def _shares(self, size: int, minimum: int) -> list[int]:
        ways = 3 if size > 2 and self.random.random() < 0.4 else 2
        bounds = [0, *sorted(self.random.sample(range(minimum, size), ways - 1)), size]
        return [bounds[way + 1] - bounds[way] for way in range(ways)]

    def _junction(self) -> int:
        self.nodes.append(Node())
        return len(self.nodes) - 1

    def _link(self, source: TransitionSource, target: int) -> None:
        self.transitions.append(Transition((source,), (target,)))
