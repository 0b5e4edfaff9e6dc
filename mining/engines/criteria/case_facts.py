"""Criteria on a case as a whole: an attribute, its stay, when it began, and flaws in its data."""

from datetime import date
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import model_validator

from mining.engines import words
from mining.engines.criteria.base import Among, Criterion, Reveals, check_order, range_in_words
from mining.engines.criteria.cases import CaseColumns, Integers, Mask, local_starts, require_times, start_days
from mining.engines.criteria.hours import Hours
from mining.engines.criteria.values import Values
from mining.engines.logs.quality import Flaw
from mining.engines.parameters import parameter
from mining.engines.time_units import DAY
from mining.engines.words import counted

MAX_DAYS = 100_000
FlawName = Literal[
    "duplicates", "spellings", "reversed", "unreadable", "placeholders", "ties", "unfinished", "durations"
]
LOST_ROWS: tuple[FlawName, ...] = ("reversed", "unreadable", "placeholders")
_FLAWS = {
    "duplicates": "Duplicate events",
    "spellings": "A near-duplicate name",
    "reversed": "A row that ended before it started",
    "unreadable": "An unreadable row",
    "placeholders": "A placeholder date",
    "ties": "Many events at the same time",
    "unfinished": "No usual ending",
    "durations": "An outlying duration",
}


class Attribute(Values, Criterion):
    """A case attribute has one of the values, and is a number within the bounds."""

    title = "A case attribute"
    kind: Literal["attribute"] = "attribute"
    name: Annotated[str, Among("attributes")] = parameter(..., "Attribute", "")

    @property
    def reveals(self) -> Reveals:
        return Reveals(attributes=frozenset([self.name]))

    def evaluate(self, cases: CaseColumns) -> Mask:
        return self.matches(cases.attribute(self.name))

    def notes(self, cases: CaseColumns) -> list[str]:
        count = int(self.undecided(cases.attribute(self.name)).sum()) if self.bounds else 0
        note = f"In {counted(count, 'case')}, {self.name} cannot be compared with the bounds."
        return [note] if count else []

    def words(self) -> str:
        return f"{self.name} is {self.values_in_words()}"


class LengthOfStay(Criterion):
    """The case's length of stay, in days, is within the bounds."""

    title = "Length of stay"
    kind: Literal["stay"] = "stay"
    minimum: float | None = parameter(None, "At least (days)", "", ge=0, le=MAX_DAYS)
    maximum: float | None = parameter(None, "At most (days)", "", ge=0, le=MAX_DAYS)

    @model_validator(mode="after")
    def _can_be_met(self) -> Self:
        if self.minimum is None and self.maximum is None:
            raise ValueError("Give a shortest or a longest stay.")
        check_order(self.minimum, self.maximum, "The shortest stay is longer than the longest.")
        return self

    def evaluate(self, cases: CaseColumns) -> Mask:
        require_times(cases)
        return _within(cases.stays, *(it and round(it * DAY) for it in (self.minimum, self.maximum)))

    def words(self) -> str:
        return f"Stay {range_in_words(self.minimum, self.maximum)} days"


class Period(Criterion):
    """The case's first event is within these days, both included, in the hospital's time zone."""

    title = "Period"
    kind: Literal["period"] = "period"
    first_day: date | None = parameter(None, "First event from", "")
    last_day: date | None = parameter(None, "Up to and including", "")

    @model_validator(mode="after")
    def _can_be_met(self) -> Self:
        if not (self.first_day or self.last_day):
            raise ValueError("Give the first or the last day of the period.")
        check_order(self.first_day, self.last_day, "The period ends before it begins.")
        return self

    @property
    def reveals(self) -> Reveals:
        days = enumerate([self.first_day, self.last_day])
        return Reveals(dates=any(day and day != quarter_of(day)[side] for side, day in days))

    def evaluate(self, cases: CaseColumns) -> Mask:
        days = self.first_day, self.last_day
        first, last = ((day - date(1970, 1, 1)).days if day else None for day in days)
        return _within(start_days(cases), first, last)

    def words(self) -> str:
        return self._spelled(exact=self.reveals.dates)

    def undated_words(self) -> str:
        return self._spelled(exact=False, prefix="a day in ")

    def _spelled(self, *, exact: bool, prefix: str = "") -> str:
        return "First event " + " ".join(
            f"{word} {words.day(day)}" if exact else f"{word} {prefix}{quarter_name(day)}"
            for word, day in (("from", self.first_day), ("up to", self.last_day))
            if day
        )


class StartTime(Hours, Criterion):
    """The case's first event is within these hours, which may run past midnight, on one of these weekdays."""

    title = "Hour or weekday of arrival"
    kind: Literal["start_time"] = "start_time"

    @property
    def reveals(self) -> Reveals:
        return Reveals(dates=True)

    def evaluate(self, cases: CaseColumns) -> Mask:
        return self.includes(local_starts(cases), cases.dates.starts_on_date if cases.dates else None)

    def notes(self, cases: CaseColumns) -> list[str]:
        count = int(cases.dates.starts_on_date.sum()) if cases.dates and self.asks_hours else 0
        note = f"In {counted(count, 'case')} the first event has only a date, and so matches no hours."
        return [note] if count else []

    def words(self) -> str:
        return f"First event {self.hours_in_words()}"


class HasFlaw(Criterion):
    """The data-quality report found any of these flaws in the case."""

    title = "A data error"
    kind: Literal["flaw"] = "flaw"
    flaws: tuple[FlawName, ...] = parameter(..., "Has any of", "", choices=_FLAWS, min_length=1)

    def evaluate(self, cases: CaseColumns) -> Mask:
        return cases.flaws & sum({Flaw[name.upper()].value for name in self.flaws}) > 0

    def words(self) -> str:
        return "Has " + " or ".join(_FLAWS[name].lower() for name in self.flaws)

    def negated_words(self) -> str:
        if set(self.flaws) == {"unfinished"}:
            return "Complete: has one of the log’s usual endings"
        if set(self.flaws) == set(LOST_ROWS):
            return "No placeholder date, and no row left out at import"
        return super().negated_words()


def quarter_of(day: date) -> tuple[date, date]:
    """Return the first and the last day of the day's quarter."""
    month = day.month - (day.month - 1) % 3
    return date(day.year, month, 1), date(day.year, month + 2, 30 if month in (4, 7) else 31)


def quarter_name(day: date) -> str:
    return f"Q{(day.month + 2) // 3} {day.year}"


def _within(values: Integers, minimum: float | None, maximum: float | None) -> Mask:
    return (values >= (-np.inf if minimum is None else minimum)) & (
        values <= (np.inf if maximum is None else maximum)
    )
