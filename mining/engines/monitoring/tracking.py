"""Prefix alignments: where in a pathway a case may be, given its events so far.

They are made an instant at a time. The few cheapest are all kept, since the next event can show that a dearer
one was right.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from mining.engines.logs.event_log import Event
from mining.engines.pathways.branches import Branches
from mining.engines.pathways.conformance.background import with_series
from mining.engines.pathways.conformance.deviations import Kind
from mining.engines.pathways.machine import DONE, INITIAL, Machine, Move, State
from mining.engines.pathways.model import Background, Pathway

# At equal cost the patient is taken to have moved on, so an extra event costs a little more than a skip.
SKIP, WRONG_BRANCH, EXTRA = 100, 100, 101
MAX_ALIGNMENTS, MAX_BEHIND = 16, 4 * SKIP
MAX_WAYS, MAX_SKIPS, MAX_SKIPPED_STATES = 6, 4, 40
MAX_TIED = 6  # Of the events at one instant, this many are tried as the next.
CACHE_SIZE = 5_000

Label = tuple[str, int]  # An activity, and the guards that its result fails.


class Deviation(NamedTuple):
    kind: Kind
    activity: str
    guard: tuple[int, int] | None = None  # (transition, place among its sources)


Deviations = Mapping[Deviation, int]  # With the place of the event that showed each.


class PrefixAlignment(NamedTuple):
    cost: int
    state: State
    deviations: Deviations = {}


@dataclass(frozen=True, eq=False)
class Position:
    """A prefix's cheapest alignments. Compared by identity, so that cases that begin alike share work."""

    alignments: tuple[PrefixAlignment, ...]  # The cheapest first.
    events: int

    @property
    def likeliest(self) -> list[State]:
        return [alignment.state for alignment in self.alignments if alignment.cost == self.alignments[0].cost]


class Tracker:
    def __init__(self, pathway: Pathway, series: Collection[str] = ()) -> None:
        pathway = with_series(pathway, series)[0]
        self.pathway, self.machine = pathway, Machine(pathway)
        self.start = Position((PrefixAlignment(0, INITIAL),), 0)
        self._rank = {activity: rank for rank, activity in enumerate(pathway.tie_order)}
        self._guards = self.machine.guards_by_activity
        self._advanced = lru_cache(CACHE_SIZE)(self._advance)
        self._ways = lru_cache(CACHE_SIZE)(self._ways_to_take)
        self.open_steps = lru_cache(CACHE_SIZE)(self._open_steps)
        self.branches = Branches(self.machine)
        self.background = defaultdict[str, list[Background]](list)  # By activity.
        for care in pathway.background:
            for name in care.activities:
                self.background[name].append(care)

    def after(self, position: Position, instant: Sequence[Event]) -> Position:
        return self._advanced(position, tuple(map(self._label, instant)))

    def has(self, activity: str) -> bool:
        """Return whether the pathway has an activity. Events of others are extra, and are passed over."""
        return activity in self._guards

    def awaits_result(self, event: Event) -> bool:
        guards = self._guards.get(event.activity)
        return bool(guards and not event.result and not any(guard.admits("") for guard in guards))

    def _label(self, event: Event) -> Label:
        """Return an event's label. Until its result is in, it closes no way."""
        guards = set() if self.awaits_result(event) else self._guards.get(event.activity, set())
        return event.activity, self.machine.unmet(guards, event.result)

    def _advance(self, position: Position, labels: tuple[Label, ...]) -> Position:
        known = (at for at, (activity, _) in enumerate(labels) if self.has(activity))
        waiting = tuple(sorted(known, key=lambda at: self._rank.get(labels[at][0], 0)))
        entries = [(alignment, waiting) for alignment in position.alignments]
        for _ in waiting:
            best: dict[tuple[State, tuple[int, ...]], PrefixAlignment] = {}
            for alignment, left in entries:
                for turn, at in enumerate(left[:MAX_TIED]):
                    if turn and labels[at] == labels[left[turn - 1]]:
                        continue
                    rest = left[:turn] + left[turn + 1 :]
                    for new in self._extensions(alignment, labels[at], position.events + at):
                        if (old := best.get((new.state, rest))) is None or new.cost < old.cost:
                            best[new.state, rest] = new
            ranked = sorted(best.items(), key=lambda entry: entry[1].cost)[:MAX_ALIGNMENTS]
            dearest = ranked[0][1].cost + MAX_BEHIND
            entries = [(alignment, left) for (_, left), alignment in ranked if alignment.cost <= dearest]
        return Position(tuple(alignment for alignment, _ in entries), position.events + len(labels))

    def _extensions(self, alignment: PrefixAlignment, label: Label, place: int) -> Iterator[PrefixAlignment]:
        cost, state, deviations = alignment
        for way in self._ways(state, label):
            yield PrefixAlignment(cost + way.cost, way.state, _noted(deviations, way.deviations, place))
        if (skipped := Deviation("skipped", label[0])) in deviations:  # It was only put off after all.
            others = {deviation: at for deviation, at in deviations.items() if deviation != skipped}
            yield PrefixAlignment(cost, state, _noted(others, [Deviation("moved", label[0])], place))
        else:
            yield PrefixAlignment(
                cost + EXTRA, state, _noted(deviations, [Deviation("extra", label[0])], place)
            )

    def _ways_to_take(self, state: State, label: Label) -> list[PrefixAlignment]:
        """Return the ways to match an event: at once, or after skipping a few steps."""
        machine, (activity, unmet) = self.machine, label
        ways, reached, seen = [], [PrefixAlignment(0, state)], {state}
        for alignment in reached:
            for name, steps in machine.candidates(alignment.state).items():
                for move in (move for step in steps for move in machine.openings(alignment.state, step)):
                    if name == activity:
                        ways.append(self._taken(alignment, move, unmet))
                    elif alignment.cost < MAX_SKIPS * SKIP and len(reached) < MAX_SKIPPED_STATES:
                        cost, further, deviations = self._taken(alignment, move, 0)
                        if further not in seen:
                            seen.add(further)
                            skipped = _noted(deviations, [Deviation("skipped", name)], 0)
                            reached.append(PrefixAlignment(cost + SKIP, further, skipped))
        return sorted(ways, key=lambda way: way.cost)[:MAX_WAYS]

    def _taken(self, alignment: PrefixAlignment, move: Move, unmet: int) -> PrefixAlignment:
        wrong = tuple(Deviation("wrong branch", self.pathway.name(move.node), it) for it in move.broken)
        state = self.machine.placed(move.state, move.node, DONE, unmet)
        return PrefixAlignment(
            alignment.cost + WRONG_BRANCH * len(wrong), state, _noted(alignment.deviations, wrong, 0)
        )

    def _open_steps(self, state: State) -> list[int]:
        """Return the steps that may start now, given the results so far."""
        steps = sorted(step for alike in self.machine.candidates(state).values() for step in alike)
        return [step for step in steps if any(not it.broken for it in self.machine.openings(state, step))]


def _noted(deviations: Deviations, new: Iterable[Deviation], place: int) -> Deviations:
    """Add deviations. Each is kept once, at its first event, so a long case's alignments stay small."""
    unseen = {deviation: place for deviation in new if deviation not in deviations}
    return {**deviations, **unseen} if unseen else deviations
