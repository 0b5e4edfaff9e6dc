"""Criteria on a case's events: that it has one, how many it has, and what it starts or ends with."""

from typing import Annotated, Literal, Self

import numpy as np
from pydantic import model_validator

from mining.engines.criteria.base import (
    Activities,
    Among,
    Criterion,
    Part,
    Reveals,
    check_order,
    names_in_words,
    range_in_words,
)
from mining.engines.criteria.cases import CaseColumns, EventTable, Mask, cases_with, require_times
from mining.engines.criteria.hours import Hours
from mining.engines.criteria.values import Values
from mining.engines.logs.activities.grouping import is_one_of
from mining.engines.logs.calendar_days import days_of, wall_times
from mining.engines.logs.free_text import ANY_FOUR_DIGITS, ANY_LONG_NUMBER, HIDDEN
from mining.engines.logs.measurements import FREE_TEXT_FROM, LONG_FROM
from mining.engines.logs.record_numbers import FOUR_DIGITS_FROM
from mining.engines.parameters import parameter
from mining.engines.time_units import DAY
from mining.engines.words import counted

Which = Literal["any", "first", "last"]


class EventAttribute(Values):
    """A condition on an attribute of an event."""

    name: Annotated[str, Among("event_attributes")] = parameter(..., "Attribute", "")


class EventFilter(Part):
    """The events of any of `activities`, or of all if none is named, that meet every other field given."""

    activities: Activities = parameter((), "Activities", "")
    result: Values | None = parameter(None, "Result", "")
    resources: Annotated[tuple[str, ...], Among("resources")] = parameter((), "Done by", "", advanced=True)
    attribute: EventAttribute | None = parameter(None, "Event attribute", "", advanced=True)
    hours: Hours | None = parameter(None, "Hour or weekday", "", advanced=True)

    @property
    def is_plain(self) -> bool:
        """Whether it asks only for activities."""
        return not (self.result or self.resources or self.attribute or self.hours)

    @property
    def reveals(self) -> Reveals:
        texts = {("resource", name) for name in self.resources}
        if self.result:
            texts |= {("result", value) for value in self.result.values}
            # Plain numbers include those with leading zeros, such as the record number 00012345.
            if any(abs(it) >= FREE_TEXT_FROM or self.result.plain_numbers for it in self.result.bounds):
                texts.add(("result", HIDDEN))
            if any(abs(it) >= LONG_FROM for it in self.result.bounds):
                texts.add(("result", ANY_LONG_NUMBER))
            if any(abs(it) >= FOUR_DIGITS_FROM for it in self.result.bounds):
                texts.add(("result", ANY_FOUR_DIGITS))
        attributes = [self.attribute.name] if self.attribute else []
        return Reveals(frozenset(attributes), frozenset(texts), dates=bool(self.hours))

    def select(self, cases: CaseColumns) -> EventTable:
        return self.narrow(cases.events(self.activities), cases)

    def narrow(self, events: EventTable, cases: CaseColumns) -> EventTable:
        """Keep those of the events that meet the fields other than `activities`."""
        if self.resources:
            events = events.where(is_one_of(events.column("resource"), self.resources))
        if self.attribute:
            events = events.where(self.attribute.matches(events.attribute(self.attribute.name)))
        if self.result:
            events = events.where(self.result.matches(events.column("result")))
        if self.hours:
            require_times(cases)
            local = wall_times(cases.starts[events.case] + events.start, cases.timezone)
            is_date = events.days.start_is_date if events.days else None
            if events.days:
                local = np.where(events.days.start_is_date, events.days.start * DAY, local)
            events = events.where(self.hours.includes(local, is_date))
        return events

    def notes(self, cases: CaseColumns) -> list[str]:
        return self._notes_on_results(cases) + self._notes_on_hours(cases)

    def _notes_on_hours(self, cases: CaseColumns) -> list[str]:
        if not (self.hours and self.hours.asks_hours and cases.dates):
            return []
        days = self.model_copy(update={"hours": None}).select(cases).days
        count = int(days.start_is_date.sum()) if days else 0
        note = f"{counted(count, 'event')} with only a date cannot match these hours."
        return [note] if count else []

    def _notes_on_results(self, cases: CaseColumns) -> list[str]:
        if not (self.result and self.result.bounds):
            return []
        results = self.model_copy(update={"result": None}).select(cases).column("result")
        if not (count := int(self.result.undecided(results).sum())):
            return []
        return [
            f"{counted(count, 'result')} of {self.activities_in_words()} cannot be compared with the bounds, "
            "and so cannot match. Such a result is text, has another unit, or is only a limit, like “<5”."
        ]

    def activities_in_words(self) -> str:
        if len(self.activities) == 2:
            return " or ".join(names_in_words([name]) for name in self.activities)
        return names_in_words(self.activities) or "any activity"

    @property
    def label(self) -> str:
        """Name the events as a heading does: "Lactate with a result of at least 4"."""
        names = self.activities[0] if len(self.activities) == 1 else self.activities_in_words()
        return names + self.details_in_words()

    def details_in_words(self) -> str:
        """Say what follows the activities, with a space before it: " with a result of at least 4"."""
        parts = []
        if self.result:
            asked = self.result.values_in_words()
            joint = "of " if asked.startswith(("at ", "“")) else "that is " if self.result.values else ""
            parts.append("with a result" if asked == "given" else f"with a result {joint}{asked}")
        if self.resources:
            parts.append(f"by {names_in_words(self.resources)}")
        if self.attribute:
            parts.append(f"where {self.attribute.name} is {self.attribute.values_in_words()}")
        if self.hours:
            parts.append(self.hours.hours_in_words())
        return "".join(f" {part}" for part in parts)


class HasEvent(EventFilter, Criterion):
    """The case has such an event. With "first" or "last", that one of its `activities` must be such."""

    title = "An event or a result"
    kind: Literal["event"] = "event"
    which: Which = parameter(
        "any",
        "Which one",
        "",
        choices={"any": "Any", "first": "The first", "last": "The last"},
        advanced=True,
    )

    @model_validator(mode="after")
    def _asks_something(self) -> Self:
        if self.is_plain and not self.activities:
            raise ValueError("Choose an activity.")
        return self

    def evaluate(self, cases: CaseColumns) -> Mask:
        return cases_with(cases, self.events(cases).case)

    def events(self, cases: CaseColumns) -> EventTable:
        """Return the events by which cases meet it."""
        events = cases.events(self.activities)
        if self.which != "any":  # Events at one instant have no order, so each of them is the first.
            events = events.where(events.may_be(self.which))
        return self.narrow(events, cases)

    def words(self) -> str:
        if self.is_plain:
            return f"Has {names_in_words(self.activities)}"
        if self.which == "any":
            return f"Has {self.activities_in_words()}{self.details_in_words()}"
        of = "of " * (len(self.activities) not in (1, 2))
        return f"The {self.which} {of}{self.activities_in_words()} is one{self.details_in_words()}"

    def negated_words(self) -> str:
        if (self.which != "any" and not self.is_plain) or not self.activities:
            return super().negated_words()
        verb = "Has" if len(self.activities) > 1 else "Lacks" if self.is_plain else "Has no"
        return f"{verb} {names_in_words(self.activities, 'none of')}{self.details_in_words()}"


class EventCount(EventFilter, Criterion):
    """The number of such events in the case is within the bounds."""

    title = "A number of events"
    kind: Literal["count"] = "count"
    minimum: int | None = parameter(None, "At least (times)", "", ge=0, le=10**9)
    maximum: int | None = parameter(None, "At most (times)", "", ge=0, le=10**9)

    @model_validator(mode="after")
    def _can_be_met(self) -> Self:
        if self.minimum is None and self.maximum is None:
            raise ValueError("Give a lowest or a highest number of events.")
        check_order(self.minimum, self.maximum, "The lowest number of events is above the highest.")
        return self

    def counts(self, cases: CaseColumns) -> np.ndarray:
        if self.is_plain and not self.activities:
            return cases.lengths
        return np.bincount(self.select(cases).case, minlength=cases.count)

    def evaluate(self, cases: CaseColumns) -> Mask:
        counts = self.counts(cases)
        return (counts >= (self.minimum or 0)) & (
            counts <= (np.inf if self.maximum is None else self.maximum)
        )

    def words(self) -> str:
        is_exact = self.minimum == self.maximum
        number = f"exactly {self.minimum}" if is_exact else range_in_words(self.minimum, self.maximum)
        plural = "" if number.endswith(" 1") else "s"
        if not self.activities:
            return f"Has {number} event{plural}{self.details_in_words()}"
        return f"Has {self.activities_in_words()}{self.details_in_words()} {number} time{plural}"


class StartsWith(Criterion):
    """One of the activities is at the case's first instant. A date does not come before that day's times."""

    title = "Starts with"
    kind: Literal["starts_with"] = "starts_with"
    activities: Activities = parameter(..., "Activities", "", min_length=1)

    def evaluate(self, cases: CaseColumns) -> Mask:
        events = cases.events(self.activities)
        is_first = events.start == 0
        if events.days and cases.dates:
            is_first &= events.days.start_is_date == cases.dates.starts_on_date[events.case]
        return cases_with(cases, events.case[is_first])

    def words(self) -> str:
        return f"Starts with {names_in_words(self.activities, 'one of')}"


class EndsWith(Criterion):
    """One of the activities is among the last to start in the case, or is a date on its last day."""

    title = "Ends with"
    kind: Literal["ends_with"] = "ends_with"
    activities: Activities = parameter(..., "Activities", "", min_length=1)

    def evaluate(self, cases: CaseColumns) -> Mask:
        events = cases.events(self.activities)
        is_last = events.start == cases.last_starts[events.case]
        if events.days and cases.dates and not events.days.in_file_order:
            last_days = days_of(cases.starts + cases.last_starts, cases.dates.timezone)
            is_last |= events.days.start_is_date & (events.days.start == last_days[events.case])
        return cases_with(cases, events.case[is_last])

    def words(self) -> str:
        return f"Ends with {names_in_words(self.activities, 'one of')}"
