"""A pathway executed for one patient: where they are, what is due and by when, and what has gone wrong."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from mining.engines import words
from mining.engines.logs.event_log import Event
from mining.engines.monitoring.causes import Cause
from mining.engines.monitoring.limits import Timer, awaits_a_test
from mining.engines.monitoring.stream import finish, is_date, latest_start
from mining.engines.monitoring.tracking import Deviation, Tracker
from mining.engines.pathways.machine import DONE
from mining.engines.time_units import DAY, HOUR


class Due(NamedTuple):
    activity: str
    by: int | None  # None where the pathway says nothing of its timing.
    limit: str  # The time limit in words. Without one, `by` is only when the step usually comes.
    step: int | None  # None for a step under a time limit that is not next.
    is_conditional: bool = False  # A result still to come may rule it out.


class Standing(NamedTuple):
    at: list[int]  # The latest step of each branch, the most recent first.
    due: list[Due]  # The most pressing first.
    awaited: list[str]  # Activities whose results will decide the way on.


class Execution:
    def __init__(self, tracker: Tracker) -> None:
        self.tracker, self.pathway, self.position = tracker, tracker.pathway, tracker.start
        self.events: list[Event] = []
        self._cause = cache(self._as_cause)
        self._foreign: dict[Deviation, int] = {}
        self._latest: dict[str, Event] = {}
        self._first: dict[str, Event] = {}
        self._first_in_background: dict[str, int] = {}

    def add(self, instant: Sequence[Event]) -> None:
        tracker, known, steps, extra = self.tracker, len(self._first), [], {}
        for place, event in enumerate(instant, len(self.events)):
            name = event.activity
            is_background = name in tracker.background and (name in self._first or not tracker.has(name))
            self._first.setdefault(name, event)
            if is_background:
                self._first_in_background.setdefault(name, place)
            if not (self._is_within_bounds(event) if is_background else tracker.has(name)):
                extra[name] = place
            # An event with no name keeps its place, and is passed over.
            steps.append(event._replace(activity="") if is_background else event)
        self.position = tracker.after(self.position, steps)
        self.events += instant
        if len(self._first) > known:  # A step has shown that background care before it was too early.
            firsts = self._first_in_background.items()
            extra |= {name: at for name, at in firsts if not self._is_within_bounds(self.events[at])}
        for name, place in extra.items():
            self._foreign.setdefault(Deviation("extra", name), place)
        self._latest |= {event.activity: event for event in instant}

    def deviations(self) -> list[Cause]:
        found = {**self._foreign, **self.position.alignments[0].deviations}
        return [self._cause(*each) for each in sorted(found.items(), key=lambda each: each[1])]

    def standing(self, timers: Sequence[Timer]) -> Standing:
        """Return where the case is and what is due. `timers` are those running, the earliest first."""
        tokens = self.position.alignments[0].state
        at = [node for node, phase, _ in tokens if phase == DONE and self.pathway.nodes[node].activity]
        at.sort(key=lambda step: -self._latest.get(self.pathway.name(step), self.events[0]).start)
        at = at or [step for step in self.pathway.steps if self._is_latest(step)][:1]
        steps = {self.pathway.name(step): step for step in self._open_steps()}
        due = {name: Due(name, self._usual_time(step), "", step) for name, step in steps.items()}
        for timer in reversed(timers):
            name, awaits = timer.limit.activity, awaits_a_test(timer, self.tracker.branches, self.events)
            due[name] = Due(name, timer.deadline, timer.limit.terms, steps.get(name), awaits)
        latest = [event for name in map(self.pathway.name, at) if (event := self._latest.get(name))]
        return Standing(
            at,
            sorted(due.values(), key=lambda it: (not it.limit, it.by is None, it.by, it.activity)),
            [event.activity for event in latest if self.tracker.awaits_result(event)],
        )

    def _is_within_bounds(self, event: Event) -> bool:
        first = self._first
        return any(
            all(first[name].start <= latest_start(event) for name in care.after if name in first)
            and all(event.start <= latest_start(first[name]) for name in care.before if name in first)
            for care in self.tracker.background[event.activity]
        )

    def _open_steps(self) -> list[int]:
        return sorted({step for state in self.position.likeliest for step in self.tracker.open_steps(state)})

    def _is_latest(self, step: int) -> bool:
        return self.pathway.name(step) == self.events[-1].activity

    def _usual_time(self, step: int) -> int | None:
        if not (wait := self.pathway.nodes[step].wait):
            return None
        behind = self.pathway.neighbours(step, ahead=False)
        done = [(node, it) for node in behind if (it := self._latest.get(self.pathway.name(node)))]
        ends = [
            it.start + self.pathway.nodes[node].duration if it.end is None else it.end for node, it in done
        ]
        return max(ends, default=finish(self.events[-1])) + wait

    def _as_cause(self, deviation: Deviation, place: int) -> Cause:
        kind, activity, broken = deviation
        event, places = self.events[place], [place]
        elapsed = event.start - self.events[0].start
        if is_date(event) or is_date(self.events[0]):  # From a time to a midnight, the day has begun.
            elapsed = words.WholeDays((elapsed + (DAY - HOUR) * is_date(event)) // DAY * DAY)
        when = f"{words.duration(elapsed)} into the case"
        if kind == "skipped":
            title, text = f"Skipped {activity}", f"The pathway has {activity} before {event.activity}"
            text += ", and it has not been recorded"
        elif kind == "moved":
            title, text = f"{activity} out of order", f"{activity} came {when}, after steps that follow it"
        elif broken:
            source, guard = self.pathway.transitions[broken[0]].sources[broken[1]]
            names = set(map(self.pathway.name, self.pathway.steps_behind([source])))
            earlier = (at for at in range(len(self.events)) if self.events[at].start <= event.start)
            decided = max((at for at in earlier if self.events[at].activity in names), default=place)
            test, places = self.events[decided], [place, decided]
            title = f"{activity} despite the result of {test.activity}"
            text = f"{test.activity} was {test.result or 'without result'}, "
            text += f"but the way to {activity} is for {guard}"
        else:
            title, text = f"Extra {activity}", f"{activity} came {when}, where the pathway does not have it"
        return Cause("departure", title, text, event.start, event.start, tuple(places))
