"""What a member may see of a case. Every page and export names cases through here."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime, time
from typing import Any, TypeVar

from django.db import models
from django.db.models import Expression, Model, Q, QuerySet, Value, When
from django.utils.timezone import make_aware

from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from mining.datasets.services.logs.activities import settings_of
from mining.datasets.services.logs.storage import event_attributes_of, events_of, moment, withhold_from_events
from mining.engines import words
from mining.engines.logs.activities.abnormal import abnormal
from mining.engines.logs.elapsed_times import durations
from mining.engines.logs.event_log import Event, EventLog, TextColumn
from mining.engines.time_units import DAY
from mining.models.datasets import Case, Dataset, Trace, Version

Row = TypeVar("Row", bound=Model)


@dataclass(frozen=True)
class ShownEvent:
    """An event, without what the member may not see."""

    index: int  # Within its case.
    activity: str
    elapsed: int  # Whole days for a date, so that it tells no one the time of day of the first event.
    duration: int | None
    result: str
    resource: str
    at: date | datetime | None  # None for those who may not see dates.
    date_only: bool = False
    has_time: bool = True  # If not, `elapsed` only orders the events.
    abnormal: str = ""  # "low" or "high", for a result outside its reference range.
    normal: str = ""  # That range in words.

    @property
    def position(self) -> str:
        """Its time since the first event in words, or else its number."""
        return words.duration(self.elapsed) if self.has_time else str(self.index + 1)


def as_instant(at: date | datetime | None) -> datetime | None:
    """Return a time as it is, and a date as its midnight."""
    return at if at is None or isinstance(at, datetime) else make_aware(datetime.combine(at, time()))


def name_of(member: Member, case: Case) -> str:
    return name_from(member, case.identifier, case.pseudonym)


def name_from(member: Member, identifier: str, pseudonym: str) -> str:
    return names_from(member, [identifier], [pseudonym])[0]


def names_from(member: Member, identifiers: Sequence[str], pseudonyms: Sequence[str]) -> Sequence[str]:
    """Return the names that the member may see, and note the patients for the request's audit entry."""
    member.patients_seen.update(pseudonyms)
    return identifiers if member.can(Permission.SEE_IDENTITY) else pseudonyms


def matching(member: Member, text: str | None, trace: str | None = "") -> Q:
    """Return a search's filter for traces, or for rows that reach one by the lookup `trace`.

    With None for that, it is for cases.
    """
    wanted = Q()
    if text:
        wanted = Q((f"{_case(trace)}pseudonym__startswith", text.upper()))
        # Researchers must not be able to test whether an identifier exists.
        if member.can(Permission.SEE_IDENTITY):
            wanted |= Q((f"{_case(trace)}identifier__icontains", text))
    return wanted


def inexactness(member: Member, text: str | None, trace: str | None = "") -> Expression:
    """Rank a search's hits: 0 for the identifier as typed, 1 for it in other capitals, and 2 for any other.

    A whole pseudonym needs no place of its own, since it matches no other.
    """
    if not text or not member.can(Permission.SEE_IDENTITY):
        return Value(2)
    return models.Case(
        When(Q((f"{_case(trace)}identifier", text)), then=0),
        When(Q((f"{_case(trace)}identifier__iexact", text)), then=1),
        default=2,
    )


def _case(trace: str | None) -> str:
    return "" if trace is None else f"{trace}case__"


def exact_first(member: Member, rows: QuerySet[Row], text: str | None, trace: str = "") -> QuerySet[Row]:
    """Move the case that was searched for to the top of the ordered rows."""
    return rows.order_by(inexactness(member, text, trace), *rows.query.order_by) if text else rows


def shown_trace(
    member: Member, version: Version, trace: Trace, *, identified: bool = True
) -> list[ShownEvent]:
    return shown_events(member, events_of(trace, version.vocabulary), version, identified=identified)


def shown_events(
    member: Member, events: Sequence[Event], version: Version | None = None, *, identified: bool = True
) -> list[ShownEvent]:
    """Return the events as the member may see them.

    `version` is the one that holds them. Only pages that no researcher can open may leave it out.
    """
    if not member.can(Permission.SEE_IDENTITY):
        assert version
        events = withhold_from_events(events, version.vocabulary, version.dataset.shared_free_text)
    dated = identified and member.can(Permission.SEE_IDENTITY)
    ranges = settings_of(version).ranges if version else {}
    activities, results = [it.activity for it in events], [it.result for it in events]
    marks = abnormal(TextColumn.of(activities), TextColumn.of(results), ranges)
    shown = [
        ShownEvent(
            index=index,
            activity=event.activity,
            elapsed=event.start - events[0].start,
            duration=None if event.end is None else event.end - event.start,
            result=event.result,
            resource=event.resource,
            at=moment(event.start) if dated else None,
            abnormal=marks[index],
            normal=str(ranges[event.activity]) if marks[index] else "",
        )
        for index, event in enumerate(events)
    ]
    if not any(event.precision for event in events):
        return shown
    timezone = version.vocabulary.timezone if version else member.hospital.timezone
    return _as_precise_as_recorded(shown, EventLog.of({"": events}, timezone))


def _as_precise_as_recorded(shown: Sequence[ShownEvent], log: EventLog) -> list[ShownEvent]:
    if not log.has_times:
        return [replace(event, duration=None, at=None, has_time=False) for event in shown]
    took, days, events = durations(log), log.start_days.tolist(), []
    for place, event in enumerate(shown):
        changes: dict[str, Any] = {} if event.duration is None else {"duration": took.at(place)}
        if log.date_starts[place]:
            elapsed, day = words.WholeDays((days[place] - days[0]) * DAY), moment(days[place] * DAY).date()
            changes |= {"elapsed": elapsed, "at": event.at and day, "date_only": True}
        events.append(replace(event, **changes))
    return events


def shown_attributes(
    member: Member, dataset: Dataset, trace: Trace, *, identified: bool = True
) -> list[tuple[str, str]]:
    attributes = sorted(trace.attributes.items())
    return [
        (name, value) for name, value in attributes if may_see(member, dataset, name, identified=identified)
    ]


def shown_event_attributes(member: Member, version: Version, trace: Trace) -> dict[str, list[str]]:
    every, dataset = event_attributes_of(trace, version.vocabulary), version.dataset
    return {name: texts for name, texts in every.items() if any(texts) and may_see(member, dataset, name)}


def may_see(member: Member, dataset: Dataset, attribute: str, *, identified: bool = True) -> bool:
    return (identified and member.can(Permission.SEE_IDENTITY)) or attribute in dataset.shared_attributes
