"""What an indicator measures of each case: a share, a time or a count."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Annotated, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from mining.engines import words
from mining.engines.criteria.base import Criteria, Criterion, Part, Reveals, Visibility, revealed_by
from mining.engines.criteria.between import MAX_TIME, UNITS, TimeBetween
from mining.engines.criteria.case_facts import HasFlaw
from mining.engines.criteria.cases import CaseColumns, Integers, Mask, cases_with
from mining.engines.criteria.events import EventFilter, HasEvent
from mining.engines.criteria.logic import meeting_all
from mining.engines.criteria.waits import Floats
from mining.engines.parameters import parameter

Unit = Literal["minutes", "hours", "days"]
Scale = Literal["share", "time", "count", "volume"]
# A time with no limit is still awaited until this share of the finished ones would have ended.
AWAITED_UNTIL = 0.95


class Status(IntEnum):
    """How a case stands in an indicator."""

    OUTSIDE = 0  # Not in the population, or without the event that starts the clock.
    EXCLUDED = 1
    MEASURED = 2  # It meets the criterion of a share, or it has a time or a count.
    NOT_MET = 3
    LATE = 4
    EARLY = 5
    NEVER = 6
    NOT_YET_DUE = 7
    UNKNOWN = 8  # A date does not tell whether it was in time.
    PLACEHOLDER = 9  # Its clock started, or its time ended, on a date that stands for "unknown".
    REPEAT_MISSED = 10  # The limit was missed only after a repeat of the event that starts the clock.


@dataclass(frozen=True, eq=False)
class Measured:
    """Each case's part in an indicator."""

    status: Integers
    value: Floats  # 1 or 0 for a share, microseconds, or a count. NaN for a case that does not count.
    clock: Integers  # When its clock started, in microseconds since the case began.
    times: Floats | None = None  # The time between the two events, where there are two.


class Measure(Part):
    """The base of measures."""

    title: ClassVar[str]  # Its name in a form's menu.
    scale: ClassVar[Scale]
    # The statuses that a patient who is still in care may yet leave.
    unsettled: ClassVar[Sequence[Status]] = ()

    def measure(self, cases: CaseColumns, now: int) -> Measured:
        """Measure every case, in data that end at `now`."""
        raise NotImplementedError

    def starts_on_date(self, cases: CaseColumns) -> Mask:
        """Mark the cases whose clock starts at an event that has only a date."""
        return cases.dates.starts_on_date if cases.dates else np.zeros(cases.count, bool)

    def describe(self, visibility: Visibility) -> str:
        raise NotImplementedError

    @property
    def name(self) -> str:
        """A name for an indicator that is given none."""
        return self.describe(Visibility())

    @property
    def asks(self) -> Sequence[Criterion]:
        """What it asks about a case, as criteria."""
        return []

    @property
    def reveals(self) -> Reveals:
        return revealed_by(self.asks)


class BetweenEvents(Measure):
    """The base of measures that run from one event to the next of another kind."""

    after: EventFilter = parameter(..., "From", "The event that starts the clock.")
    then: EventFilter = parameter(..., "To the next", "")
    unit: Unit = parameter("hours", "Unit", "")
    which: Literal["first", "last", "any"] = parameter(
        "first",
        "If “From” happens more than once",
        "",
        choices={"first": "Time from the first", "last": "Time from the last", "any": "Any may match"},
        advanced=True,
    )

    @model_validator(mode="after")
    def _is_a_criterion(self) -> Self:
        TimeBetween.checked(self._pair)
        return self

    @property
    def _pair(self) -> dict[str, object]:
        return {name: getattr(self, name) for name in BetweenEvents.model_fields}

    @property
    def criterion(self) -> TimeBetween:
        return TimeBetween.checked(self._pair)

    @property
    def asks(self) -> Sequence[Criterion]:
        return [self.criterion]

    def starts_on_date(self, cases: CaseColumns) -> Mask:
        return self.criterion.timing(cases).starts_on_date if cases.dates else super().starts_on_date(cases)

    def _by_events(self, cases: CaseColumns) -> tuple[Integers, Integers, Floats]:
        """Return each case's clock and time, and a status that is LATE wherever the second event followed."""
        timing = self.criterion.timing(cases)
        status = np.select(
            [np.isnan(timing.clock_starts), ~np.isnan(timing.times)],
            [Status.OUTSIDE, Status.LATE],
            Status.NEVER,
        )
        status[(status == Status.NEVER) & cases_with(cases, self.then.select(cases).case)] = Status.EARLY
        return status, np.nan_to_num(timing.clock_starts).astype(np.int64), timing.times


class InTime(BetweenEvents):
    """Of the cases with one event, the share in which another follows within a limit."""

    title, scale = "A step within a time limit", "share"
    kind: Literal["in_time"] = "in_time"
    within: float = parameter(..., "Within", "", ge=0, le=MAX_TIME)
    early: Literal["ignored", "in_time"] = parameter(
        "ignored",
        "If it was done before the clock started",
        "",
        choices={"ignored": "That does not count", "in_time": "That is in time"},
    )
    never: Literal["counted", "left_out"] = parameter(
        "counted",
        "If it was never done",
        "",
        choices={"counted": "The patient counts, as not in time", "left_out": "Leave the patient out"},
    )
    repeats: Literal["ignored", "judged"] = parameter(
        "ignored",
        "If the clock starts again later",
        "",
        choices={"ignored": "That does not count", "judged": "Each time must be within the limit"},
    )

    @model_validator(mode="after")
    def _repeats_follow_the_first(self) -> Self:
        if self.repeats == "judged" and self.which != "first":
            raise ValueError("If each time must be within the limit, choose to time from the first.")
        return self

    @property
    def criterion(self) -> TimeBetween:
        return TimeBetween.checked(
            self._pair | {"within": self.within, "any_time_before": self.early == "in_time"}
        )

    def measure(self, cases: CaseColumns, now: int) -> Measured:
        (status, clock, times), criterion = self._by_events(cases), self.criterion
        if cases.dates:
            status[criterion.undecided(cases)] = Status.UNKNOWN
        status[criterion.is_open(cases, now)] = Status.NOT_YET_DUE
        status[criterion.evaluate(cases)] = Status.MEASURED
        if self.repeats == "judged":
            self._judge_repeats(cases, now, status)
        counted = [Status.MEASURED, Status.LATE, Status.EARLY, Status.REPEAT_MISSED]
        counted += [Status.NEVER] * (self.never == "counted")
        return Measured(
            status, np.where(np.isin(status, counted), status == Status.MEASURED, np.nan), clock, times
        )

    def _judge_repeats(self, cases: CaseColumns, now: int, status: Integers) -> None:
        """Give each case that did not miss its first limit the worst of its later ones."""
        origins, waits, is_met, might = self.criterion.later_waits(cases)
        came, may_change = ~np.isnan(waits.times), np.isin(status, [Status.MEASURED, Status.UNKNOWN])
        is_due = cases.starts[origins.case] + origins.finish + round(self.within * UNITS[self.unit]) <= now
        is_missed = np.where(came, ~might, is_due & (self.never == "counted"))
        status[may_change & cases_with(cases, origins.case[came & ~is_met])] = Status.UNKNOWN
        status[may_change & cases_with(cases, origins.case[is_missed])] = Status.REPEAT_MISSED

    @property
    def name(self) -> str:
        return words.capitalised(f"{self.then.label} within {self.limit} of {self.after.label}")

    @property
    def limit(self) -> str:
        return words.duration(self.within * UNITS[self.unit])

    def describe(self, visibility: Visibility) -> str:
        text = self.criterion.describe(visibility) + ", each time" * (self.repeats == "judged")
        return text + ", of those who had both" * (self.never == "left_out")


class Meets(Measure):
    """The share of the cases that meet some criteria."""

    title, scale = "The share who meet criteria", "share"
    unsettled = (Status.MEASURED, Status.NOT_MET)
    kind: Literal["share"] = "share"
    criteria: Criteria = parameter(..., "Criteria", "", min_length=1)

    @property
    def asks(self) -> Sequence[Criterion]:
        return self.criteria

    def measure(self, cases: CaseColumns, now: int) -> Measured:
        is_met = meeting_all(self.criteria, cases)
        status, value = np.where(is_met, Status.MEASURED, Status.NOT_MET), is_met.astype(float)
        for part in self.walk():
            if isinstance(part, TimeBetween):
                # Whether or not a missing event meets it, the answer may change while the limit runs.
                is_open = part.model_copy(update={"never": "exclude"}).is_open(cases, now)
                status[is_open], value[is_open] = Status.NOT_YET_DUE, np.nan
        return Measured(status, value, np.zeros(cases.count, np.int64))

    def describe(self, visibility: Visibility) -> str:
        return "; ".join(it.describe(visibility) for it in self.criteria)


class Time(BetweenEvents):
    """The median time from one event to the next of another kind, among the cases that have both."""

    title, scale = "The time between two events", "time"
    unsettled = (Status.NEVER, Status.EARLY)
    kind: Literal["time"] = "time"

    def measure(self, cases: CaseColumns, now: int) -> Measured:
        status, clock, times = self._by_events(cases)
        status[status == Status.LATE] = Status.MEASURED
        is_recent = now - cases.starts - clock < _longest_usual(times)
        status[(status == Status.NEVER) & is_recent] = Status.NOT_YET_DUE
        return Measured(status, times, clock, times)

    def describe(self, visibility: Visibility) -> str:
        if not visibility.allows(self.reveals):
            return self.criterion.describe(visibility)
        return f"Median time from {self.criterion.label}"


class Stay(Measure):
    """The median length of stay."""

    title, scale = "Length of stay", "time"
    unsettled = (Status.MEASURED,)
    kind: Literal["stay"] = "stay"
    unit: Unit = parameter("days", "Unit", "")

    def measure(self, cases: CaseColumns, now: int) -> Measured:
        stays = cases.stays.astype(float)
        goes_on = HasFlaw(flaws=("unfinished",)).evaluate(cases) & (
            now - cases.starts < _longest_usual(stays)
        )
        status = np.where(goes_on, Status.NOT_YET_DUE, Status.MEASURED)
        return Measured(status, np.where(goes_on, np.nan, stays), np.zeros(cases.count, np.int64))

    def describe(self, visibility: Visibility) -> str:
        return "Median length of stay"


class Count(Measure):
    """The mean number of some events in a case."""

    title, scale = "The number of events per patient", "count"
    unsettled = (Status.MEASURED,)
    kind: Literal["count"] = "count"
    events: EventFilter = parameter(..., "Events", "")

    @property
    def asks(self) -> Sequence[Criterion]:
        return [HasEvent.checked(dict(self.events))]

    def measure(self, cases: CaseColumns, now: int) -> Measured:
        return _of_everyone(np.bincount(self.events.select(cases).case, minlength=cases.count).astype(float))

    def describe(self, visibility: Visibility) -> str:
        details = self.events.details_in_words() if visibility.allows(self.reveals) else " of one kind"
        return f"Times a patient has {self.events.activities_in_words()}{details}"


class Volume(Measure):
    """The number of cases that begin in a period."""

    title, scale = "The number of patients", "volume"
    kind: Literal["volume"] = "volume"

    def measure(self, cases: CaseColumns, now: int) -> Measured:
        return _of_everyone(np.ones(cases.count))

    def describe(self, visibility: Visibility) -> str:
        return "Number of patients"


AnyMeasure = Annotated[InTime | Meets | Time | Stay | Count | Volume, Field(discriminator="kind")]


def unit_of(measure: Measure) -> int:
    """Return the microseconds in a time's unit, and 1 for any other measure."""
    return UNITS[measure.unit] if isinstance(measure, Time | Stay) else 1


def in_words(value: float, scale: Scale) -> str:
    if scale == "share":
        return words.percent(value)
    return words.duration(value) if scale == "time" else f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def _of_everyone(values: Floats) -> Measured:
    return Measured(np.full(len(values), Status.MEASURED), values, np.zeros(len(values), np.int64))


def _longest_usual(times: Floats) -> float:
    known = times[~np.isnan(times)]
    return float(np.quantile(known, AWAITED_UNTIL)) if len(known) else 0
