"""A case's events from the set of reports about it, so that order and repeats leave no trace."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from itertools import product
from typing import NamedTuple

from mining.engines.logs.event_log import Event, EventLog


class EventReport(NamedTuple):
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


class CaseTimeline(NamedTuple):
    """A case at one time. Its events are in a log's order."""

    events: Sequence[Event]  # Those that have started, up to the instant of the first closing activity.
    closed_at: int | None = None
    after_closing: Sequence[Event] = ()
    upcoming: Sequence[Event] = ()  # Their start lies ahead, so they have not happened.


def events_from(reports: Iterable[EventReport]) -> list[Event]:
    """Return the reported events, in a log's order.

    A report without an id adds nothing if another says as much of its event.
    """
    ranked = sorted(set(reports), key=_precedence)
    named = [report.event for report in {it.id: it for it in ranked if it.id}.values()]
    said = {report.event for report in ranked if report.id}
    said.update(vaguer for report in ranked for vaguer in _vaguer(report.event))
    nameless = {report.event for report in ranked if not report.id} - said
    return EventLog.of({"": [*named, *nameless]}).events(0)


def timeline_at(
    events: Sequence[Event], closing: Collection[str], told_closed_at: int | None, now: int
) -> CaseTimeline:
    """Return a case as it stands at `now`.

    It closes at its first closing activity, or when it was said to be closed if that is earlier.
    """
    happened = [event for event in events if event.start <= now]
    ended = next((event.start for event in happened if event.activity in closing), None)
    count = sum(ended is None or event.start <= ended for event in happened)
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
    return {Event(event.activity, event.start, *option) for option in options} - {event}
