"""A cohort's definition: the criteria that choose its cases, and new names for their activities."""

from collections.abc import Iterator, Mapping
from datetime import date
from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from mining.engines.criteria.base import (
    Activities,
    Criteria,
    Criterion,
    check_order,
    first_that_can_change,
    revealed_by,
)
from mining.engines.criteria.between import MAX_TIME, TimeBetween
from mining.engines.criteria.case_facts import LOST_ROWS, MAX_DAYS, Attribute, HasFlaw, LengthOfStay, Period
from mining.engines.criteria.cases import CaseColumns, Mask
from mining.engines.criteria.events import EndsWith, EventFilter, HasEvent, StartsWith
from mining.engines.criteria.logic import Not
from mining.engines.logs.limits import NAME_LENGTH
from mining.engines.parameters import Parameters

MAX_STEPS = 100
MAX_WAITS = 5


class Condition(Parameters):
    """The short form of a criterion on a case attribute, which compares plain numbers only."""

    name: str
    values: tuple[str, ...] = ()
    least: float | None = None
    most: float | None = None

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        check_order(self.least, self.most, f"The least {self.name} is above the most.")
        return self

    def as_criterion(self) -> Attribute:
        is_range = (self.least, self.most) != (None, None)
        return Attribute(
            name=self.name, values=self.values, minimum=self.least, maximum=self.most, plain_numbers=is_range
        )


class Wait(Parameters):
    """The short form of a criterion on the time from a case's first `after` to the next `activity`."""

    after: str = Field(min_length=1)
    activity: str = Field(min_length=1)
    over: float | None = Field(default=None, ge=0, le=MAX_TIME)
    within: float | None = Field(default=None, ge=0, le=MAX_TIME)
    unit: Literal["minutes", "hours", "days"] = "hours"
    or_never: bool = False  # Also keeps a case in which nothing followed. With no bound, only those.

    def as_criterion(self) -> TimeBetween:
        has_bounds = (self.over, self.within) != (None, None)
        return TimeBetween(
            after=EventFilter(activities=(self.after,)),
            then=EventFilter(activities=(self.activity,)),
            over=self.over,
            within=self.within,
            unit=self.unit,
            never="exclude" if not self.or_never else "include" if has_bounds else "only",
        )


class HasEventLeft(Criterion):
    """The case has an event that the cohort does not ignore. Users cannot ask this by itself."""

    kind: str = ""
    activities: Activities

    def evaluate(self, cases: CaseColumns) -> Mask:
        return np.bincount(cases.events(self.activities).case, minlength=cases.count) < cases.lengths

    def words(self) -> str:
        return "Has an event left after ignoring"


class Definition(Parameters):
    """Cases are chosen on the log as it is. Only then are activities renamed and ignored.

    The fields from `first_day` to `sound_only` are short forms of criteria, and apply before `criteria`.
    """

    criteria: Criteria = ()
    first_day: date | None = None  # Of a case's first event, and both included.
    last_day: date | None = None
    conditions: tuple[Condition, ...] = Field(default=(), max_length=MAX_STEPS)
    has_all: tuple[str, ...] = Field(default=(), max_length=MAX_STEPS)
    has_any: tuple[str, ...] = ()
    lacks: tuple[str, ...] = ()
    starts_with: tuple[str, ...] = ()
    ends_with: tuple[str, ...] = ()
    waits: tuple[Wait, ...] = Field(default=(), max_length=MAX_WAITS)
    least_days: float | None = Field(default=None, ge=0, le=MAX_DAYS)
    most_days: float | None = Field(default=None, ge=0, le=MAX_DAYS)
    complete_only: bool = False
    sound_only: bool = False  # No placeholder date, and no row left out at import.
    new_names: dict[str, str] = {}
    ignored: tuple[str, ...] = ()

    @model_validator(mode="after")
    def _makes_sense(self) -> Self:
        if not all(0 < len(name) <= NAME_LENGTH for name in self.new_names.values()):
            raise ValueError(f"An activity’s new name needs from 1 to {NAME_LENGTH} characters.")
        # Finding the activities converts the short forms, and so checks them.
        if any("\0" in name for name in (*self.activities, *self.new_names.values())):
            raise ValueError("A name cannot hold a NUL character.")
        if part := first_that_can_change(self.criteria):
            raise ValueError(
                f"A cohort cannot have the criterion “{part.title}”, whose answer can change while the "
                "data does not. Use it to filter a list, to compare groups or as an outcome."
            )
        return self

    @property
    def all_criteria(self) -> list[Criterion]:
        """All that a case must meet, with the short forms converted."""
        return [*self._short_forms(), *(wait.as_criterion() for wait in self.waits), *self.criteria]

    @property
    def steps(self) -> list[Criterion]:
        """The rows of its attrition table. Runs store their counts in this order."""
        criteria, place = self.all_criteria, len(self.waits) + len(self.criteria)
        if self.ignored:
            criteria.insert(len(criteria) - place, HasEventLeft(activities=self.ignored))
        return [step for criterion in criteria for step in criterion.steps]

    def _short_forms(self) -> Iterator[Criterion]:
        if self.first_day or self.last_day:
            yield Period(first_day=self.first_day, last_day=self.last_day)
        yield from (condition.as_criterion() for condition in self.conditions)
        yield from (HasEvent(activities=(name,)) for name in self.has_all)
        if self.has_any:
            yield HasEvent(activities=self.has_any)
        if self.lacks:
            yield Not(criteria=(HasEvent(activities=self.lacks),))
        if self.starts_with:
            yield StartsWith(activities=self.starts_with)
        if self.ends_with:
            yield EndsWith(activities=self.ends_with)
        if self.least_days is not None or self.most_days is not None:
            yield LengthOfStay(minimum=self.least_days, maximum=self.most_days)
        if self.complete_only:
            yield Not(criteria=(HasFlaw(flaws=("unfinished",)),))
        if self.sound_only:
            yield Not(criteria=(HasFlaw(flaws=LOST_ROWS),))

    @property
    def times(self) -> list[TimeBetween]:
        """The times between events that it asks about, which its list of cases shows."""
        return [criterion for criterion in self.all_criteria if isinstance(criterion, TimeBetween)]

    @property
    def tells_dates(self) -> bool:
        return revealed_by(self.all_criteria).dates

    @property
    def attributes(self) -> frozenset[str]:
        return revealed_by(self.all_criteria).attributes

    @property
    def activities(self) -> set[str]:
        """All that it names."""
        return set(self.new_names).union(self.ignored, *(it.named_activities for it in self.all_criteria))

    def following(self, merged: Mapping[str, str]) -> Self:
        """Return it with each merged spelling read as the name that it stands for, and as many steps."""
        if merged.keys().isdisjoint(self.activities):
            return self

        def usual(name: str) -> str:
            return merged.get(name, name)

        lists = ("has_all", "has_any", "lacks", "starts_with", "ends_with", "ignored")
        waits = tuple(
            wait.model_copy(update={"after": usual(wait.after), "activity": usual(wait.activity)})
            for wait in self.waits
        )
        criteria = tuple(criterion.renamed(merged) for criterion in self.criteria)
        # What is said of the usual name itself comes before what is said of a spelling.
        new_names = {usual(name): new for name, new in self.new_names.items()}
        new_names |= {name: new for name, new in self.new_names.items() if name == usual(name)}
        followed = {field: tuple(map(usual, getattr(self, field))) for field in lists}
        return self.model_copy(
            update={**followed, "waits": waits, "criteria": criteria, "new_names": new_names}
        )

    @property
    def groups(self) -> dict[str, list[str]]:
        """Each new name, with the activities that get it."""
        groups: dict[str, list[str]] = {}
        for name, new_name in sorted(self.new_names.items()):
            groups.setdefault(new_name, []).append(name)
        return groups
