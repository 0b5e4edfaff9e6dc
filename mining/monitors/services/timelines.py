"""A stay's events, from its reports."""

from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta

from mining.datasets.services.logs.storage import moment
from mining.engines.logs.event_log import Event
from mining.engines.monitoring.stream import (
    CaseTimeline,
    EventReport,
    attributes_from,
    events_from,
    timeline_at,
)
from mining.models.monitors import Monitor, Stay

SUMMARISED = ["is_closed", "started_at", "latest_at", "latest_activity", "unlogged_since"]


def microseconds(at: datetime) -> int:
    return (at - moment(0)) // timedelta(microseconds=1)


def renamed(reports: Iterable[EventReport], merged: Mapping[str, str]) -> list[EventReport]:
    return [it._replace(activity=merged[it.activity]) if it.activity in merged else it for it in reports]


def own_reports(stay: Stay, report_count: int | None = None) -> list[EventReport]:
    return [EventReport(*values) for values in stay.reports[:report_count]]


def all_reports(stay: Stay) -> list[EventReport]:
    """Return the stay's own reports, and those of all its readings."""
    rows = stay.readings.values_list("reports", flat=True) if stay.reading_count else ()
    return own_reports(stay) + [EventReport(*values) for row in rows for values in row]


def events_of(stay: Stay, merged: Mapping[str, str], report_count: int | None = None) -> list[Event]:
    """Return the events of the stay's own reports, or of the first `report_count` of those."""
    return events_from(renamed(own_reports(stay, report_count), merged))


def attributes_of(stay: Stay, report_count: int | None = None) -> dict[str, str]:
    return attributes_from(own_reports(stay, report_count))


def summarise(monitor: Monitor, stay: Stay, now: datetime, *, may_reopen: bool) -> CaseTimeline:
    """Set the stay's `SUMMARISED` fields from what has happened by now."""
    told = microseconds(stay.told_closed_at) if stay.told_closed_at else None
    events, closing = events_of(stay, monitor.merged), set(monitor.parameters["closing"])
    timeline = timeline_at(events, closing, told, microseconds(now))._replace(attributes=attributes_of(stay))
    happened = [*timeline.events, *timeline.after_closing]
    latest = [Event(monitor.merged.get(name, name), start) for name, start in stay.latest_readings.items()]
    latest = [it for it in latest if happened and happened[-1].start < it.start <= microseconds(now)]
    happened += sorted(latest, key=lambda it: (it.start, it.activity))
    if stay.is_closed and not may_reopen and timeline.closed_at is None:  # Closed under earlier settings.
        timeline = timeline._replace(closed_at=happened[-1].start if happened else microseconds(now))
    was_closed, stay.is_closed = stay.is_closed, timeline.closed_at is not None
    stay.started_at = moment(happened[0].start) if happened else None
    stay.latest_at = moment(happened[-1].start) if happened else None
    stay.latest_activity = happened[-1].activity if happened else ""
    if not stay.is_closed:
        stay.unlogged_since = None
    elif events and not was_closed:
        stay.unlogged_since = now
    return timeline
