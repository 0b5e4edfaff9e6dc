"""Where in a pathway a case may be, given its events so far.

This is an alignment that may stop anywhere, made an instant at a time. The few cheapest readings are all
kept, since the next event can show that a dearer one was right.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from mining.engines.logs.event_log import Event
from mining.engines.monitoring.branches import Branches
from mining.engines.pathways.conformance.deviations import Kind
from mining.engines.pathways.machine import DONE, INITIAL, Machine, Move, State
from mining.engines.pathways.model import Guard, Pathway

# At equal cost the patient is taken to have moved on, so an extra event costs a little more than a skip.
SKIP, WRONG_BRANCH, EXTRA = 100, 100, 101
MOST_READINGS, MOST_BEHIND = 16, 4 * SKIP
MOST_WAYS, MOST_SKIPS, MOST_SKIPPED_STATES = 6, 4, 40
MOST_TIED = 6  # Of the events at one instant, this many are tried as the next.
REMEMBERED = 5_000

Label = tuple[str, int]  # An activity, and the guards that its result fails.


class Departure(NamedTuple):
    kind: Kind
    activity: str
    guard: tuple[int, int] | None = None  # (transition, place among its sources)


Departures = Mapping[Departure, int]  # With the place of the event that showed each.


class Reading(NamedTuple):
    cost: int
    state: State
    departures: Departures = {}


@dataclass(frozen=True, eq=False)
class Position:
    """Compared by identity, so that cases which begin alike share their work."""

    readings: tuple[Reading, ...]  # The cheapest first.
    events: int

    @property
    def likeliest(self) -> list[State]:
        return [reading.state for reading in self.readings if reading.cost == self.readings[0].cost]


class Tracker:
    def __init__(self, pathway: Pathway) -> None:
        self.pathway, self.machine = pathway, Machine(pathway)
        self.start = Position((Reading(0, INITIAL),), 0)
        self._rank = {activity: rank for rank, activity in enumerate(pathway.tie_order)}
        self._guards: dict[str, set[Guard]] = {}
        for step in pathway.steps:
            self._guards.setdefault(pathway.name(step), set()).update(self.machine.guards_ahead[step])
        self._advanced = lru_cache(REMEMBERED)(self._advance)
        self._ways = lru_cache(REMEMBERED)(self._ways_to_take)
        self.open_steps = lru_cache(REMEMBERED)(self._open_steps)
        self.branches = Branches(self.machine)

    def after(self, position: Position, instant: Sequence[Event]) -> Position:
        return self._advanced(position, tuple(map(self._label, instant)))

    def has(self, activity: str) -> bool:
        """Events of other activities are extra in every reading, and are passed over here."""
        return activity in self._guards

    def awaits_result(self, event: Event) -> bool:
        guards = self._guards.get(event.activity)
        return bool(guards and not event.result and not any(guard.admits("") for guard in guards))

    def _label(self, event: Event) -> Label:
        """Until a result is in, it closes no way."""
        guards = set() if self.awaits_result(event) else self._guards.get(event.activity, set())
        return event.activity, self.machine.unmet(guards, event.result)

    def _advance(self, position: Position, labels: tuple[Label, ...]) -> Position:
        known = (at for at, (activity, _) in enumerate(labels) if self.has(activity))
        waiting = tuple(sorted(known, key=lambda at: self._rank.get(labels[at][0], 0)))
        entries = [(reading, waiting) for reading in position.readings]
        for _ in waiting:
            best: dict[tuple[State, tuple[int, ...]], Reading] = {}
            for reading, left in entries:
                for turn, at in enumerate(left[:MOST_TIED]):
                    if turn and labels[at] == labels[left[turn - 1]]:
                        continue
                    rest = left[:turn] + left[turn + 1 :]
                    for new in self._readings(reading, labels[at], position.events + at):
                        if (old := best.get((new.state, rest))) is None or new.cost < old.cost:
                            best[new.state, rest] = new
            ranked = sorted(best.items(), key=lambda entry: entry[1].cost)[:MOST_READINGS]
            dearest = ranked[0][1].cost + MOST_BEHIND
            entries = [(reading, left) for (_, left), reading in ranked if reading.cost <= dearest]
        return Position(tuple(reading for reading, _ in entries), position.events + len(labels))

    def _readings(self, reading: Reading, label: Label, place: int) -> Iterator[Reading]:
        cost, state, departures = reading
        for way in self._ways(state, label):
            yield Reading(cost + way.cost, way.state, _noted(departures, way.departures, place))
        if (skipped := Departure("skipped", label[0])) in departures:  # It was only put off after all.
            others = {departure: at for departure, at in departures.items() if departure != skipped}
            yield Reading(cost, state, _noted(others, [Departure("moved", label[0])], place))
        else:
            yield Reading(cost + EXTRA, state, _noted(departures, [Departure("extra", label[0])], place))

    def _ways_to_take(self, state: State, label: Label) -> list[Reading]:
        """At once, or after skipping a few steps."""
        machine, (activity, unmet) = self.machine, label
        ways, reached, seen = [], [Reading(0, state)], {state}
        for reading in reached:
            for name, steps in machine.candidates(reading.state).items():
                for move in (move for step in steps for move in machine.openings(reading.state, step)):
                    if name == activity:
                        ways.append(self._taken(reading, move, unmet))
                    elif reading.cost < MOST_SKIPS * SKIP and len(reached) < MOST_SKIPPED_STATES:
                        cost, further, departures = self._taken(reading, move, 0)
                        if further not in seen:
                            seen.add(further)
                            skipped = _noted(departures, [Departure("skipped", name)], 0)
                            reached.append(Reading(cost + SKIP, further, skipped))
        return sorted(ways, key=lambda way: way.cost)[:MOST_WAYS]

    def _taken(self, reading: Reading, move: Move, unmet: int) -> Reading:
        wrong = tuple(Departure("wrong branch", self.pathway.name(move.node), it) for it in move.broken)
        state = self.machine.placed(move.state, move.node, DONE, unmet)
        return Reading(reading.cost + WRONG_BRANCH * len(wrong), state, _noted(reading.departures, wrong, 0))

    def _open_steps(self, state: State) -> list[int]:
        """Those that may start now, given the results so far."""
        steps = sorted(step for alike in self.machine.candidates(state).values() for step in alike)
        return [step for step in steps if any(not it.broken for it in self.machine.openings(state, step))]


def _noted(departures: Departures, new: Iterable[Departure], place: int) -> Departures:
    """Each is kept once, at its first event, so a long case's readings stay small."""
    unseen = {departure: place for departure in new if departure not in departures}
    return {**departures, **unseen} if unseen else departures
