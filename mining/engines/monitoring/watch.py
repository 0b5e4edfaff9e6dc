"""Everything that a monitor says of a case, as a function of its events and the time."""

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import NamedTuple

from mining.engines.logs.event_log import Event, EventLog
from mining.engines.monitoring.causes import Cause
from mining.engines.monitoring.execution import Execution, Standing
from mining.engines.monitoring.silence import Listener, Wait
from mining.engines.monitoring.surprises import Detector
from mining.engines.monitoring.tracking import Tracker

MOST_DEPARTURES = 8
HIGHEST = 99


@dataclass(frozen=True)
class Bars:
    """What it takes to raise an alert. Time limits have no bar: whoever set one asked for its alerts."""

    detector: Mapping[str, float] = field(default_factory=dict)  # The evidence, by aspect.
    silence: float | None = None  # In spreads beyond the usual wait.
    departures_seen: Mapping[str, int] = field(default_factory=dict)  # In how many past cases.
    commonest_departure: int = -1  # One that more past cases had raises no alert.

    def is_rare(self, departure: Cause) -> bool:
        return self.departures_seen.get(departure.title, 0) <= self.commonest_departure


class Assessment(NamedTuple):
    causes: list[Cause]
    height: float  # How far the detector's evidence is above its bar. A missed time limit tops all.
    next_look: int | None  # When the clock alone will next change something.
    standing: Standing | None
    tolerated: list[Cause]  # Departures that are too common for an alert.


class Course:
    """One case as the pathway and the clock see it, an instant at a time."""

    def __init__(self, watch: "Watch") -> None:
        self.bars, self.listener = watch.bars, Listener(watch.waits)
        self.execution = Execution(watch.tracker) if watch.tracker else None
        self._told: set[int] = set()  # The instants at which a rare departure has been seen.

    def through(self, events: Sequence[Event]) -> Iterator[tuple[int, int | None]]:
        """After each instant, gives its time and that of the next."""
        place = 0
        for start, group in groupby(events, lambda event: event.start):
            instant = list(group)
            self.listener.add(instant, place)
            if self.execution:
                self.execution.add(instant)
                self._told.update(cause.anchor for cause in self._rare_departures())
            place += len(instant)
            yield start, events[place].start if place < len(events) else None

    def after(self, events: Sequence[Event]) -> "Course":
        deque(self.through(events), maxlen=0)
        return self

    def departures(self) -> list[Cause]:
        return self.execution.departures() if self.execution else []

    def causes(self, surprises: Sequence[Cause]) -> list[Cause]:
        """Rare departures, and those of the detector's `surprises` that do not repeat one."""
        return [
            *self._rare_departures(),
            *(it for it in surprises if not (it.of_order and it.anchor in self._told)),
        ]

    def _rare_departures(self) -> list[Cause]:
        return list(filter(self.bars.is_rare, self.departures()))[:MOST_DEPARTURES]

    def deadlines(self) -> list[Cause]:
        """What will hold, each from its own time, unless an event comes first."""
        quiet, bar = self.listener.quiet, self.bars.silence
        limits = self.execution.limits() if self.execution else []
        return [*limits, quiet.cause(bar)] if quiet and bar is not None else limits


@dataclass(frozen=True, eq=False)
class Watch:
    detector: Detector | None
    tracker: Tracker | None
    waits: Mapping[str, Wait]
    bars: Bars = Bars()

    def assess(self, cases: Sequence[tuple[Sequence[Event], bool]], now: int) -> list[Assessment]:
        """For each case, its events in a log's order and whether it is closed. None may be empty."""
        log = EventLog.of({str(number): events for number, (events, _) in enumerate(cases)})
        assessments = []
        for (events, closed), (found, height) in zip(cases, self._surprises(log), strict=True):
            course = Course(self).after(events)
            deadlines = [] if closed else course.deadlines()
            causes = [*(it for it in deadlines if it.since < now), *course.causes(found)]
            assessments.append(
                Assessment(
                    list({cause.key: cause for cause in reversed(causes)}.values())[::-1],
                    HIGHEST + 1 if any(cause.source == "limit" for cause in causes) else height,
                    min((it.since + 1 for it in deadlines if it.since >= now), default=None),
                    course.execution.standing() if course.execution else None,
                    [it for it in course.departures() if not self.bars.is_rare(it)],
                )
            )
        return assessments

    def was_overdue(self, events: Sequence[Event], key: str, deadline: int, closed: bool) -> bool:
        """Whether this deadline really passed, now that more is known of what came before it."""
        before = [event for event in events if event.start <= deadline]
        course = Course(self).after(before)
        ended_in_time = closed and len(before) == len(events)
        return not ended_in_time and any(it.key == key and it.since <= deadline for it in course.deadlines())

    def history(self, log: EventLog) -> list[list[tuple[int, Cause]]]:
        """Each alert that a clean stream of these cases would raise, with its time. The last event closes."""
        histories = []
        for case, (found, _) in enumerate(self._surprises(log)):
            raised: dict[str, tuple[int, Cause]] = {}
            course = Course(self)
            for now, following in course.through(log.events(case)):
                overdue = [it for it in course.deadlines() if following is not None and it.since < following]
                so_far = [it for it in found if following is None or it.since < following]
                for cause in [*course.causes(so_far), *overdue]:
                    raised.setdefault(cause.key, (max(now, cause.since), cause))
            histories.append(sorted(raised.values(), key=lambda alert: alert[0]))
        return histories

    def _surprises(self, log: EventLog) -> list[tuple[list[Cause], float]]:
        if not self.detector or not log.case_count:
            return [([], 0.0)] * log.case_count
        found, heights = self.detector.causes(log, self.bars.detector)
        return list(zip(found, heights.round(3).clip(-HIGHEST, HIGHEST).tolist(), strict=True))
