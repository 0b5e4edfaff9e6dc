"""What a cohort asks of its cases, and how it relabels their activities."""

from collections.abc import Mapping
from datetime import date
from typing import Any, Literal, NamedTuple, Self

from pydantic import Field, model_validator

from mining.engines.logs.event_log import DAY, HOUR, MINUTE
from mining.engines.logs.limits import NAME_LENGTH
from mining.engines.parameters import Parameters

MOST_STEPS = 100
MOST_WAITS = 5
MOST_DAYS = 100_000
UNITS = {"hours": HOUR, "minutes": MINUTE, "days": DAY}  # A new row of the form starts with the first.


class Condition(Parameters):
    """On a case attribute: it has one of the values, and is a number within the bounds."""

    name: str
    values: tuple[str, ...] = ()
    least: float | None = None
    most: float | None = None

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        _check_order(self.least, self.most, f"The least {self.name} is above the most.")
        return self


class Wait(Parameters):
    """On the time from a case's first `after` to the first `activity` that follows it."""

    after: str = Field(min_length=1)
    activity: str = Field(min_length=1)
    over: float | None = Field(default=None, ge=0, le=MOST_DAYS)
    within: float | None = Field(default=None, ge=0, le=MOST_DAYS)
    unit: Literal["minutes", "hours", "days"] = "hours"
    or_never: bool = False  # Also keeps a case in which nothing followed.

    @model_validator(mode="after")
    def _can_be_met(self) -> Self:
        if self.over is not None and self.within is not None and self.over >= self.within:
            raise ValueError("No wait is both more than the first time and at most the second.")
        return self

    @property
    def bounds(self) -> tuple[int | None, int | None]:
        """`over` and `within`, in microseconds."""
        over, within = (
            None if it is None else round(it * UNITS[self.unit]) for it in (self.over, self.within)
        )
        return over, within

    @property
    def steps(self) -> list["Step"]:
        """Two, so that the cases that never had it are counted apart from those that had it in time."""
        first = Step("has_any", (self.after,)) if self.or_never else Step("followed", self)
        return [first] if self.bounds == (None, None) and not self.or_never else [first, Step("wait", self)]


class Step(NamedTuple):
    rule: str
    value: Any


class Definition(Parameters):
    """Cases are chosen on the log as it is. Only then are activities renamed and ignored."""

    first_day: date | None = None  # Of a case's first event, and both included.
    last_day: date | None = None
    conditions: tuple[Condition, ...] = Field(default=(), max_length=MOST_STEPS)
    has_all: tuple[str, ...] = Field(default=(), max_length=MOST_STEPS)
    has_any: tuple[str, ...] = ()
    lacks: tuple[str, ...] = ()
    starts_with: tuple[str, ...] = ()
    ends_with: tuple[str, ...] = ()
    waits: tuple[Wait, ...] = Field(default=(), max_length=MOST_WAITS)
    least_days: float | None = Field(default=None, ge=0, le=MOST_DAYS)
    most_days: float | None = Field(default=None, ge=0, le=MOST_DAYS)
    complete_only: bool = False
    sound_only: bool = False  # No placeholder date, and no row left out at import.
    new_names: dict[str, str] = {}
    ignored: tuple[str, ...] = ()

    @model_validator(mode="after")
    def _makes_sense(self) -> Self:
        _check_order(self.first_day, self.last_day, "The period ends before it begins.")
        _check_order(self.least_days, self.most_days, "The shortest stay is longer than the longest.")
        if not all(0 < len(name) <= NAME_LENGTH for name in self.new_names.values()):
            raise ValueError(f"An activity’s new name needs from 1 to {NAME_LENGTH} characters.")
        texts = [*self.activities, *self.new_names.values()]
        texts += [text for condition in self.conditions for text in (condition.name, *condition.values)]
        if any("\0" in text for text in texts):
            raise ValueError("A name cannot hold a NUL character.")
        return self

    @property
    def has_whole_quarters(self) -> bool:
        return all(
            day == quarter_of(day)[side] for side, day in enumerate([self.first_day, self.last_day]) if day
        )

    @property
    def steps(self) -> list[Step]:
        """The rows of its attrition table, in the order in which they apply."""
        steps = [Step("period", (self.first_day, self.last_day))] if self.first_day or self.last_day else []
        steps += [Step("attribute", condition) for condition in self.conditions]
        steps += [Step("has_any", (name,)) for name in self.has_all]
        rules = ("has_any", "lacks", "starts_with", "ends_with")
        steps += [Step(rule, names) for rule in rules if (names := getattr(self, rule))]
        if self.least_days is not None or self.most_days is not None:
            steps.append(Step("stay", (self.least_days, self.most_days)))
        rules_last = ("complete_only", "sound_only", "ignored")
        steps += [Step(rule, value) for rule in rules_last if (value := getattr(self, rule))]
        return steps + [step for wait in self.waits for step in wait.steps]

    @property
    def activities(self) -> set[str]:
        """All that it names."""
        chosen = (self.has_all, self.has_any, self.lacks, self.starts_with, self.ends_with)
        timed = ((wait.after, wait.activity) for wait in self.waits)
        return set(self.new_names).union(self.ignored, *chosen, *timed)

    @property
    def attributes(self) -> set[str]:
        return {condition.name for condition in self.conditions}

    def following(self, merged: Mapping[str, str]) -> Self:
        """With each merged spelling read as the name that it stands for. Its steps stay as many."""
        if merged.keys().isdisjoint(self.activities):
            return self

        def usual(name: str) -> str:
            return merged.get(name, name)

        lists = ("has_all", "has_any", "lacks", "starts_with", "ends_with", "ignored")
        waits = tuple(
            wait.model_copy(update={"after": usual(wait.after), "activity": usual(wait.activity)})
            for wait in self.waits
        )
        # What is said of the usual name itself comes before what is said of a spelling.
        new_names = {usual(name): new for name, new in self.new_names.items()}
        new_names |= {name: new for name, new in self.new_names.items() if name == usual(name)}
        followed = {field: tuple(map(usual, getattr(self, field))) for field in lists}
        return self.model_copy(update={**followed, "waits": waits, "new_names": new_names})

    @property
    def groups(self) -> dict[str, list[str]]:
        """Each new name, with the activities that get it."""
        groups: dict[str, list[str]] = {}
        for name, new_name in sorted(self.new_names.items()):
            groups.setdefault(new_name, []).append(name)
        return groups


def quarter_of(day: date) -> tuple[date, date]:
    """Its first and last day."""
    month = day.month - (day.month - 1) % 3
    return date(day.year, month, 1), date(day.year, month + 2, 30 if month in (4, 7) else 31)


def quarter_name(day: date) -> str:
    return f"Q{(day.month + 2) // 3} {day.year}"


def _check_order(low: float | date | None, high: float | date | None, message: str) -> None:
    if low is not None and high is not None and low > high:  # type: ignore[operator]
        raise ValueError(message)
