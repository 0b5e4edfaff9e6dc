"""Brings a stay's alerts into line with an assessment of it.

An alert is withdrawn only when the stay's own events show that it was never true. New settings or new
learning withdraw none, so each alert keeps the `basis` that it was found on.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from mining.datasets.services.logs.storage import moment
from mining.engines.logs.event_log import Event
from mining.engines.monitoring.assessment import Assessment
from mining.engines.monitoring.causes import OVERDUE, Cause
from mining.engines.monitoring.stream import CaseTimeline, is_revised
from mining.models.monitors import Alert, Stay
from mining.monitors.services.timelines import attributes_of, events_of, microseconds

STANDING, RESOLVED, WITHDRAWN = Alert.State.STANDING, Alert.State.RESOLVED, Alert.State.WITHDRAWN
SHOWN = ["state", "text", "events", "since", "outcome"]


@dataclass(frozen=True)
class Reconciler:
    stay: Stay
    timeline: CaseTimeline
    found: Assessment
    bases: Mapping[str, str]  # By source: the pathway or tuning that now finds such alerts.
    merged: Mapping[str, str]
    now: datetime

    def apply(self, alerts: dict[str, Alert]) -> list[Alert]:
        """Update `alerts`, and return those that need saving."""
        before = {key: (_shown(it), it.basis, it.report_count) for key, it in alerts.items()}
        states = {cause.key: (cause, RESOLVED) for cause in self.found.ended}
        states |= {cause.key: (cause, STANDING) for cause in self.found.causes}
        for key in alerts.keys() - states.keys():
            self._settle(alerts[key])
        inherited = [it for it in alerts.values() if self._is_inherited(it) and it.key not in states]
        for key, (cause, state) in states.items():
            if key not in alerts and not any(self._repeats(cause, it) for it in inherited):
                alerts[key] = Alert(
                    stay=self.stay, key=key, source=cause.source, title=cause.title, raised_at=self.now
                )
            if key in alerts:
                self._confirm(alerts[key], cause, state)
        for key, alert in alerts.items():
            if key not in before or before[key][0] != _shown(alert):
                alert.changed_at = self.now
        return [
            it for key, it in alerts.items() if before.get(key) != (_shown(it), it.basis, it.report_count)
        ]

    def _confirm(self, alert: Alert, cause: Cause, state: str) -> None:
        is_learnt = cause.source in ("detector", "overdue", "silence")
        if alert.pk and is_learnt and self._is_inherited(alert) and not self._is_corrected(alert):
            if cause.source == "overdue":
                alert.state, alert.outcome = state, cause.outcome
            return
        alert.state, alert.text, alert.outcome = state, cause.text, cause.outcome
        alert.events, alert.since = list(cause.events), moment(cause.since)
        alert.basis, alert.report_count = self.bases[cause.source], len(self.stay.reports)

    def _settle(self, alert: Alert) -> None:
        """Resolve or withdraw an alert whose cause is no longer found."""
        if alert.state == WITHDRAWN:
            return
        if self._was_never_true(alert):
            alert.state, alert.outcome, alert.report_count = WITHDRAWN, "", len(self.stay.reports)
        elif alert.state == STANDING and not self._still_holds(alert):
            alert.state = RESOLVED
            if alert.source == "limit":
                alert.outcome = alert.outcome or "Missed: not recorded when the monitor’s pathway changed"
            elif alert.source == "overdue":
                alert.outcome = ""

    def _was_never_true(self, alert: Alert) -> bool:
        if alert.source in ("overdue", "silence"):
            closed_at = self.timeline.closed_at
            if closed_at is not None and closed_at <= microseconds(alert.since):
                return True
        if alert.key in self.found.past:
            return False
        if alert.source in ("series", "silence") and self._is_before_readings(alert):
            return False
        if alert.source == "series":
            return not self._is_inherited(alert)
        if alert.source in ("limit", "departure"):
            return not self._is_inherited(alert) or self._is_corrected(alert)
        if self._is_inherited(alert):
            return self._is_corrected(alert)
        if attributes_of(self.stay, alert.report_count) != self.timeline.attributes:
            return True
        return alert.source == "silence" or self._known_then(alert) != self._known_now(alert)

    def _still_holds(self, alert: Alert) -> bool:
        """Tell whether the alert's cause holds, although the present thresholds would not raise it."""
        if alert.source == "departure":
            return any(cause.key == alert.key for cause in self.found.tolerated)
        if alert.source == "silence":
            latest = self.stay.latest_at or alert.since
            return self.timeline.closed_at is None and latest <= alert.since
        if alert.source == "series":
            return alert.title in self.found.going_on
        if alert.source == "overdue":
            return self._is_inherited(alert) and all(
                it < microseconds(alert.since) for it in self._step(alert)
            )
        return alert.source == "detector" and self._is_inherited(alert)

    def _step(self, overdue: Alert) -> list[int]:
        """Return the times at which the stay had the step that the alert awaits."""
        events = (*self.timeline.events, *self.timeline.after_closing)
        return [event.start for event in events if event.activity + OVERDUE == overdue.title]

    def _repeats(self, cause: Cause, alert: Alert) -> bool:
        """Tell whether the cause repeats the alert, as when a new tuning words the same doubt differently."""
        if cause.source != alert.source or alert.state == WITHDRAWN:
            return False
        if cause.source == "silence":
            return alert.state == STANDING
        if cause.source == "series":
            return alert.state == STANDING and cause.title == alert.title
        if cause.source == "overdue":
            earlier, later = sorted((cause.since, microseconds(alert.since)))
            return cause.title == alert.title and not any(earlier <= it < later for it in self._step(alert))
        return cause.source == "detector" and not set(cause.events).isdisjoint(alert.events)

    def _is_before_readings(self, alert: Alert) -> bool:
        """Tell whether the alert is about a time whose readings were not judged again, since none changed."""
        return self.timeline.judged_from is not None and microseconds(alert.since) < self.timeline.judged_from

    def _is_inherited(self, alert: Alert) -> bool:
        return alert.basis != self.bases[alert.source]

    def _is_corrected(self, alert: Alert) -> bool:
        """Tell whether what came before the alert has changed since, beyond being completed."""
        return is_revised(self._known_then(alert), self.timeline.events, microseconds(alert.since))

    def _known_then(self, alert: Alert) -> list[Event]:
        return _until(events_of(self.stay, self.merged, alert.report_count), alert.since)

    def _known_now(self, alert: Alert) -> list[Event]:
        return _until(self.timeline.events, alert.since)


def _until(events: Sequence[Event], time: datetime) -> list[Event]:
    until = microseconds(time)
    return [event for event in events if event.start <= until]


def _shown(alert: Alert) -> list[object]:
    return [getattr(alert, name) for name in SHOWN]
