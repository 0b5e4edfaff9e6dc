"""A case's events from the set of reports about it, so that order and repeats leave no trace."""

from collections.abc import Collection, Iterable
from itertools import product
from typing import NamedTuple

from mining.engines.logs.event_log import Event, EventLog


class Report(NamedTuple):
    """What the record system said of an event. Of reports that share an id, the highest revision holds."""

    activity: str
    start: int
    end: int | None = None
    result: str = ""
    resource: str = ""
    id: str = ""
    revision: int = 0

    @property
    def event(self) -> Event:
        return Event(self.activity, self.start, self.end, self.result, self.resource)


def events_from(reports: Iterable[Report]) -> list[Event]:
    """In a log's order. A report without an id adds nothing if another says as much of its event."""
    ranked = sorted(set(reports), key=_precedence)
    named = [report.event for report in {it.id: it for it in ranked if it.id}.values()]
    said = {report.event for report in ranked if report.id}
    said.update(vaguer for report in ranked for vaguer in _vaguer(report.event))
    nameless = {report.event for report in ranked if not report.id} - said
    return EventLog.of({"": [*named, *nameless]}).events(0)


def until_closed(events: list[Event], closing: Collection[str]) -> tuple[list[Event], bool]:
    """The events up to the instant of the first closing activity, and whether there is one."""
    closed = next((event.start for event in events if event.activity in closing), None)
    return [event for event in events if closed is None or event.start <= closed], closed is not None


def _precedence(report: Report) -> tuple[object, ...]:
    """Within one revision the fuller report wins, so a result can be added without counting revisions."""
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
    """The event with one or more of its end, result and resource left out."""
    options = product({event.end, None}, {event.result, ""}, {event.resource, ""})
    return {Event(event.activity, event.start, *option) for option in options} - {event}
