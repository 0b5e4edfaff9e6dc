"""A case's events from the set of reports about it, so that order and repeats leave no trace.

For a monitor, a time that is only a date is at the first instant of its day, so later events never move it.
"""

import json
import math
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import product
from typing import NamedTuple

from mining.engines.logs.attribute_matching import spelt_as
from mining.engines.logs.event_log import Event, EventLog, Precision, TextColumn
from mining.engines.time_units import DAY


class EventReport(NamedTuple):
    """What the record system said of an event. Of reports that share an id, the highest revision holds."""

    activity: str
    start: int
    end: int | None = None
    result: str = ""
    resource: str = ""
    id: str = ""
    revision: int = 0
    precision: int = 0
    attributes: str = ""  # Of the case, as a JSON object, so that reports can form a set.

    @property
    def event(self) -> Event:
        return Event(self.activity, self.start, self.end, self.result, self.resource, self.precision)


class CaseTimeline(NamedTuple):
    """A case at one time. Its events are in a log's order."""

    events: Sequence[Event]  # Those that have started, up to the instant of the first closing activity.
    closed_at: int | None = None
    after_closing: Sequence[Event] = ()
    upcoming: Sequence[Event] = ()  # Their start lies ahead, so they have not happened.
    attributes: Mapping[str, str] = {}
    # Of a series, `events` has the first readings. These are the latest: all from `judged_from` on.
    readings: Sequence[Event] = ()
    judged_from: int | None = None


def is_date(event: Event) -> bool:
    return bool(event.precision & Precision.DATE_START.value)


def latest_start(event: Event) -> int:
    return event.start + (DAY - 1) * is_date(event)


def finish(event: Event) -> int:
    """Return the latest that an event can have ended."""
    if event.end is None:
        return latest_start(event)
    return event.end + (DAY - 1) * bool(event.precision & Precision.DATE_END.value)


def instants(events: Sequence[Event]) -> list[list[Event]]:
    """Group the events that have no order among them: those of one instant, or of a day with a date."""
    groups: list[list[Event]] = []
    until = -math.inf
    for event in events:
        if event.start > until:
            groups.append([])
        groups[-1].append(event)
        until = max(
            until, event.start if event.precision & Precision.FILE_ORDER.value else latest_start(event)
        )
    return groups


def events_from(reports: Iterable[EventReport]) -> list[Event]:
    """Return the reported events, in a log's order.

    A report without an id adds nothing if another says as much of its event.
    """
    ranked = sorted(set(reports), key=_precedence)
    named = [report.event for report in {it.id: it for it in ranked if it.id}.values()]
    said = {report.event for report in ranked if report.id}
    alike = Counter((it.activity, it.start) for it in ranked)
    said.update(vaguer for it in ranked if alike[it.activity, it.start] > 1 for vaguer in _vaguer(it.event))
    nameless = {report.event for report in ranked if not report.id} - said
    return EventLog.of({"": [*named, *nameless]}).events(0)


def holding(reports: Iterable[EventReport]) -> EventReport:
    """Return the one that holds, of reports about one event."""
    return max(reports, key=_precedence)


def attributes_from(reports: Iterable[EventReport]) -> dict[str, str]:
    """Return the case's attributes. Of several values, that sent with the latest event holds."""
    ranked = sorted({it for it in reports if it.attributes or it.id}, key=_precedence)
    revisions = {it.id: it.revision for it in ranked}
    current = (it for it in ranked if it.attributes and (not it.id or it.revision == revisions[it.id]))
    return {
        name: value
        for report in sorted(current, key=lambda it: it.start)
        for name, value in json.loads(report.attributes).items()
    }


def with_attributes(log: EventLog, attributes: Sequence[Mapping[str, str]], known: Iterable[str]) -> EventLog:
    """Give each of the log's cases its attributes, whose names are spelt as the `known` ones are."""
    usual = list(known)
    attributes = [spelt_as(own, usual) for own in attributes]
    names = sorted({name for own in attributes for name in own})
    columns = {name: TextColumn.of([own.get(name, "") for own in attributes]) for name in names}
    return replace(log, case_attributes=columns)


def timeline_at(
    events: Sequence[Event], closing: Collection[str], told_closed_at: int | None, now: int
) -> CaseTimeline:
    """Return a case as it stands at `now`.

    It closes at its first closing activity, or when it was said to be closed if that is earlier.
    """
    happened = [event for event in events if event.start <= now]
    last = next((latest_start(event) for event in happened if event.activity in closing), None)
    count = sum(last is None or event.start <= last for event in happened)
    ended = None if last is None else happened[count - 1].start
    closed_at = min((time for time in (ended, told_closed_at) if time is not None), default=None)
    return CaseTimeline(happened[:count], closed_at, happened[count:], events[len(happened) :])


def is_revised(old: Sequence[Event], new: Sequence[Event], until: int) -> bool:
    """Return whether an old event was changed, or another has come in before `until`.

    Completing an event is neither.
    """
    earlier = [Counter(it[:2] for it in events if it.start < until) for events in (old, new)]
    kept = set(new).union(*map(_vaguer, new))
    return earlier[0] != earlier[1] or not kept.issuperset(old)


def _precedence(report: EventReport) -> tuple[object, ...]:
    """Return the sort key of reports.

    Within one revision the fuller report wins, so a result can be added without counting revisions.
    """
    fullness = (report.end is not None) + bool(report.result) + bool(report.resource)
    return (
        report.revision,
        fullness,
        report.start,
        report.end is None,
        report.end or 0,
        report[0],
        *report[3:],
    )


def _vaguer(event: Event) -> set[Event]:
    """Return the event with one or more of its end, result and resource left out."""
    options = product({event.end, None}, {event.result, ""}, {event.resource, ""})
    start_bits = event.precision & ~Precision.DATE_END.value
    return {
        Event(
            event.activity, event.start, end, result, resource, start_bits if end is None else event.precision
        )
        for end, result, resource in options
    } - {event}
