"""Everything that a monitor says of a case, as a function of its events and the time."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from mining.engines.anomaly.series.model import NO_SERIES, SeriesModel
from mining.engines.anomaly.series.steps import FIRST, Steps
from mining.engines.logs.event_log import Event, EventLog
from mining.engines.logs.usual_order import in_usual_order
from mining.engines.monitoring import series
from mining.engines.monitoring.causes import OVERDUE, Cause
from mining.engines.monitoring.execution import Execution, Standing
from mining.engines.monitoring.limits import Timer, timers
from mining.engines.monitoring.open_deviations import NEVER
from mining.engines.monitoring.prefix_detector import PrefixDetector
from mining.engines.monitoring.priority_detector import PRIORITY, Findings, PriorityDetector
from mining.engines.monitoring.series import SeriesFindings
from mining.engines.monitoring.silence import SilenceTracker, UsualWait
from mining.engines.monitoring.stream import CaseTimeline, instants, with_attributes
from mining.engines.monitoring.tracking import Tracker
from mining.engines.pathways.grouping import Ints

MAX_DEVIATIONS = 8
MAX_HEIGHT = 99


@dataclass(frozen=True)
class AlertThresholds:
    """What it takes to raise an alert. Time limits have none: whoever set one asked for its alerts."""

    detector: Mapping[str, float] = field(default_factory=dict)  # The evidence, by aspect.
    silence: float | None = None  # In spreads beyond the usual wait.
    # These two are stored under their names.
    departures_seen: Mapping[str, int] = field(default_factory=dict)  # In how many past cases.
    commonest_departure: int = -1  # One that more past cases had raises no alert.
    series: float | None = None  # The weight of a level or a gap.

    def is_rare(self, deviation: Cause) -> bool:
        return self.departures_seen.get(deviation.title, 0) <= self.commonest_departure


class Assessment(NamedTuple):
    """What a monitor says of one case at one time."""

    causes: list[Cause]  # Those that hold.
    height: float  # How far the detector's evidence is above its threshold. A missed time limit tops all.
    next_look: int | None  # When the clock alone will next change something.
    standing: Standing | None
    tolerated: list[Cause]  # Deviations that are too common for an alert.
    ended: list[Cause]  # Time limits that were missed and steps that were overdue, and no longer are.
    past: set[str]  # The keys of the silences and deviations that have held at any time.
    going_on: set[str]  # The titles of the series' episodes that began before `judged_from`, and still hold.


class CaseState:
    """One case as the pathway and the clock see it, an instant at a time."""

    def __init__(self, assessor: "Assessor") -> None:
        self.thresholds, self.silence_tracker = assessor.thresholds, SilenceTracker(assessor.waits)
        self.execution = Execution(assessor.tracker) if assessor.tracker else None
        self._reported: set[int] = set()  # The instants at which a rare deviation has been seen.

    def through(self, events: Sequence[Event]) -> Iterator[tuple[int, int | None]]:
        """Add the events an instant at a time, and yield the time of each and of the next."""
        place = 0
        for instant in instants(events):
            self.silence_tracker.add(instant, place)
            if self.execution:
                self.execution.add(instant)
                self._reported.update(cause.anchor for cause in self._rare_deviations())
            place += len(instant)
            yield instant[-1].start, events[place].start if place < len(events) else None

    def deviations(self) -> list[Cause]:
        return self.execution.deviations() if self.execution else []

    def causes(self, surprises: Sequence[Cause]) -> list[Cause]:
        """Return the rare deviations, and those of the detector's `surprises` that do not repeat one."""
        return [
            *self._rare_deviations(),
            *(it for it in surprises if not (it.of_order and it.anchor in self._reported)),
        ]

    def _rare_deviations(self) -> list[Cause]:
        return list(filter(self.thresholds.is_rare, self.deviations()))[:MAX_DEVIATIONS]

    def silence(self) -> Cause | None:
        """Return the silence that will hold from its own time, unless an event comes first."""
        current, threshold = self.silence_tracker.current, self.thresholds.silence
        return current.cause(threshold) if current and threshold is not None else None


@dataclass(frozen=True, eq=False)
class Assessor:
    """A fitted monitor: its detector, pathway, usual waits and thresholds."""

    detector: PrefixDetector | PriorityDetector | None
    tracker: Tracker | None
    waits: Mapping[str, UsualWait]
    thresholds: AlertThresholds = AlertThresholds()
    timezone: str = "UTC"  # Where the days of events with only a date begin.
    series: SeriesModel = NO_SERIES

    def needs_all(self, activity: str) -> bool:
        """Tell whether every event of an activity is needed, and not just its first and its latest ones."""
        if tracker := self.tracker:
            is_step = tracker.has(activity) and activity not in tracker.background
            if is_step or any(limit.after == activity for limit in tracker.pathway.limits):
                return True
        return self.detector is not None and activity in self.detector.activities

    def assess(self, cases: Sequence[CaseTimeline], now: int) -> list[Assessment]:
        begun = {str(number): case for number, case in enumerate(cases) if case.events}
        log = EventLog.of({name: self._judged_events(case) for name, case in begun.items()}, self.timezone)
        if isinstance(self.detector, PriorityDetector):
            log = with_attributes(
                log, [it.attributes for it in begun.values()], self.detector.model.features.attributes
            )
        closed_at = np.array([NEVER if it.closed_at is None else it.closed_at for it in begun.values()])
        found = dict(zip(begun, self._findings(log, closed_at, now), strict=True))
        return [
            self._assess(case, found.get(str(number), Findings()), now) for number, case in enumerate(cases)
        ]

    def history(self, log: EventLog) -> list[list[tuple[int, Cause]]]:
        """Return each alert that a clean stream of these cases would raise, with its time.

        The last event closes a case.
        """
        histories = []
        for case, findings in enumerate(self._findings(log, log.start[log.offsets[1:] - 1], NEVER - 1)):
            found = [*findings.causes, *findings.ended]
            raised: dict[str, tuple[int, Cause]] = {}
            state, events = CaseState(self), log.events(case)
            episodes = self._of_series(events, events[0].start, events[-1].start, is_closed=True).ended
            raised |= {cause.key: (cause.since, cause) for cause in episodes}
            for now, following in state.through(events):
                causes = state.causes([it for it in found if following is None or it.since < following])
                if following is not None and (silence := state.silence()) and silence.since < following:
                    causes.append(silence)
                for cause in causes:
                    raised.setdefault(cause.key, (max(now, cause.since), cause))
            end = events[-1].start
            for cause in (it.cause(is_closed=True) for it in self._timers(events, end) if it.is_missed(end)):
                raised.setdefault(cause.key, (cause.since, cause))
            histories.append(sorted(raised.values(), key=lambda alert: alert[0]))
        return histories

    def _assess(self, case: CaseTimeline, found: Findings, now: int) -> Assessment:
        is_closed = case.closed_at is not None
        until = now if case.closed_at is None else min(now, case.closed_at)
        state, past, events = CaseState(self), set[str](), _with_readings(case, until)
        for _, following in state.through(events):
            past.update(cause.key for cause in state.deviations())
            if (silence := state.silence()) and silence.since < min(following or until, until):
                past.add(silence.key)
        silences = [silence] if not is_closed and (silence := state.silence()) else []
        # A step after the closing activity is not judged, but it does say how late a missed one came.
        started = self._timers([*events, *case.after_closing], now)
        running = [it for it in started if it.is_running]
        overdue = [it.cause(is_closed, case.upcoming) for it in running if it.is_missed(until)]
        ended = [it.cause(is_closed) for it in started if not it.is_running and it.is_missed(until)]
        changes = [event.start for event in (*case.upcoming, *case.readings)]
        changes += [it.end for it in case.events if started and it.result and it.end is not None]
        of_series = self._of_series(events, case.judged_from or -NEVER, until, is_closed=is_closed)
        changes += [it.next_look for it in (found, of_series) if it.next_look is not None]
        if not is_closed:
            changes += [it.deadline + 1 for it in running] + [it.since + 1 for it in silences]
        causes = [*overdue, *(it for it in silences if it.since < now), *state.causes(found.causes)]
        return Assessment(
            _distinct(_among_own_events([*causes, *of_series.causes], events, case)),
            MAX_HEIGHT + 1 if overdue else float(np.clip(np.round(found.height, 3), -MAX_HEIGHT, MAX_HEIGHT)),
            min((time for time in changes if time > now), default=None),
            state.execution.standing(running) if state.execution and case.events else None,
            [it for it in state.deviations() if not self.thresholds.is_rare(it)],
            _distinct(_among_own_events([*ended, *found.ended, *of_series.ended], events, case)),
            past,
            of_series.going_on,
        )

    def _of_series(
        self, events: Sequence[Event], since: int, until: int, *, is_closed: bool
    ) -> SeriesFindings:
        if self.thresholds.series is None or not events:
            return SeriesFindings()
        log = EventLog.of({"": events}, self.timezone)
        return series.judge(self.series, log, self.thresholds.series, since, until, is_closed)

    def _timers(self, events: Sequence[Event], now: int) -> list[Timer]:
        return timers(self.tracker.branches, events, now) if self.tracker else []

    def _judged_events(self, case: CaseTimeline) -> Sequence[Event]:
        """Return the detector's events. A step entered just after the closing one is not missing."""
        if not isinstance(self.detector, PriorityDetector):
            return case.events
        until = case.events[-1].start + self.detector.grace
        return [*case.events, *(event for event in case.after_closing if event.start <= until)]

    def _findings(self, log: EventLog, closed_at: Ints, now: int) -> list[Findings]:
        if not self.detector or not log.case_count:
            return [Findings()] * log.case_count
        steps = Steps.of(log, self.detector.firsts)
        found = self._of_steps(self.detector, steps.log, closed_at, now)
        for case, own in enumerate(found if steps.places is not None else ()):
            own.causes, own.ended = (
                [_as_recorded(it, steps, case) for it in causes] for causes in (own.causes, own.ended)
            )
        return found

    def _of_steps(
        self, detector: PrefixDetector | PriorityDetector, log: EventLog, closed_at: Ints, now: int
    ) -> list[Findings]:
        if isinstance(detector, PriorityDetector):
            return detector.findings(log, closed_at, now, self.thresholds.detector[PRIORITY])
        placed, order = in_usual_order(log, detector.model.names.usual_pairs)
        found, heights = detector.causes(placed, self.thresholds.detector)
        if placed is not log:
            found = [
                [_at_own_places(it, log, order, case) for it in causes] for case, causes in enumerate(found)
            ]
        return list(map(Findings, found, heights.tolist()))


def _with_readings(case: CaseTimeline, until: int) -> Sequence[Event]:
    readings = [event for event in case.readings if event.start <= until]
    return EventLog.of({"": [*case.events, *readings]}).events(0) if readings else case.events


def _among_own_events(causes: list[Cause], events: Sequence[Event], case: CaseTimeline) -> list[Cause]:
    """Turn places among `events` into places in `case.events`, which leaves the later readings out."""
    if events is case.events or not causes:
        return causes
    place_of = {event: place for place, event in enumerate(case.events)}

    def placed(cause: Cause) -> Cause:
        own = (place_of.get(events[place]) for place in cause.events if place < len(events))
        return replace(cause, events=tuple(place for place in own if place is not None))

    # The detector is shown no later readings.
    return [it if it.source in ("detector", "overdue") else placed(it) for it in causes]


def _as_recorded(cause: Cause, steps: Steps, case: int) -> Cause:
    title = cause.title.replace(FIRST + OVERDUE, OVERDUE)
    return replace(cause, title=title, events=steps.recorded(case, cause.events))


def _at_own_places(cause: Cause, log: EventLog, order: Ints, case: int) -> Cause:
    """Point a cause that was found in the usual order at the events as the log has them."""
    first = int(log.offsets[case])
    events = tuple(int(order[first + place]) - first for place in cause.events)
    last = int(log.start[log.offsets[case + 1] - 1])
    since = cause.since if not cause.of_order else min(cause.since, last)
    return replace(cause, events=events, anchor=int(log.start[first + events[0]]), since=since)


def _distinct(causes: Iterable[Cause]) -> list[Cause]:
    """Return the first cause with each key."""
    first: dict[str, Cause] = {}
    for cause in causes:
        first.setdefault(cause.key, cause)
    return list(first.values())
