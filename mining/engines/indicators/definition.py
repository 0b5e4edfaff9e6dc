"""An indicator's definition, which is a portable document, and what it gives for each case."""

import json
from dataclasses import dataclass
from datetime import date
from typing import Any, Literal, Self

import numpy as np
from pydantic import model_validator

from careweb.errors import Refusal
from mining.engines.criteria.base import Criteria, Criterion, Part, Reveals, revealed_by
from mining.engines.criteria.cases import CaseColumns, Integers, Mask, local_times, require_times
from mining.engines.criteria.logic import meeting_all
from mining.engines.indicators.coverage import Coverage, coverage_of, day_at
from mining.engines.indicators.measures import AnyMeasure, Measured, Status, unit_of
from mining.engines.indicators.periods import By
from mining.engines.parameters import InvalidParameter, parameter
from mining.engines.time_units import DAY

MAX_CHANGES = 20
MAX_BYTES = 200_000


@dataclass(frozen=True, eq=False)
class Evaluation:
    """An indicator, measured on some cases."""

    measured: Measured
    day: Integers  # The calendar day on which each case's clock started.
    on_date: Mask  # Whether no more than that day is known.
    days_covered: tuple[int, int]  # Those on which the first and the last of all cases began.
    last_day: int  # On which the data end.

    @property
    def is_counted(self) -> Mask:
        return ~np.isnan(self.measured.value)

    def followed_by(self, later: "Evaluation", replaced: Mask) -> "Evaluation":
        """Return these cases and then those of `later`, in which the `replaced` ones come again."""
        own, more = self.measured, later.measured
        measured = Measured(
            np.append(np.where(replaced, Status.OUTSIDE, own.status), more.status),
            np.append(np.where(replaced, np.nan, own.value), more.value),
            np.append(own.clock, more.clock),
            None if own.times is None or more.times is None else np.append(own.times, more.times),
        )
        covered = (*self.days_covered, *later.days_covered)
        return Evaluation(
            measured,
            np.append(self.day, later.day),
            np.append(self.on_date, later.on_date),
            (min(covered), max(covered)),
            max(self.last_day, later.last_day),
        )


class Indicator(Part):
    """A population, less its exclusions, and a measure of each case in it."""

    measure: AnyMeasure = parameter(..., "What to measure", "")
    population: Criteria = parameter((), "Only patients who meet all of these", "")
    exclusions: Criteria = parameter((), "Leave out patients who meet any of these", "")
    better: Literal["higher", "lower"] | None = parameter(
        None, "Better is", "", choices={"higher": "Higher", "lower": "Lower"}
    )
    target: float | None = parameter(None, "Target", "A fraction, a time in its unit, or a count.", ge=0)
    by: By = parameter("month", "A point for each", "")
    changes: tuple[date, ...] = parameter(
        (), "Changes in practice", "The baseline starts again at each.", max_length=MAX_CHANGES
    )

    @model_validator(mode="after")
    def _makes_sense(self) -> Self:
        if self.measure.scale == "share" and self.target is not None and self.target > 1:
            raise ValueError("The target of a share is a fraction: 0.8 is 80%.")
        return self

    @classmethod
    def from_json(cls, data: bytes) -> Self:
        if len(data) > MAX_BYTES:
            raise Refusal(f"An indicator’s definition may take up to {MAX_BYTES:,} bytes.")
        try:
            return cls.checked(json.loads(data))
        except InvalidParameter as error:
            raise Refusal(f"This is not an indicator’s definition. {error.field}: {error}") from error
        except (ValueError, RecursionError) as error:
            raise Refusal(f"This is not an indicator’s definition, since it is not JSON: {error}") from error

    @property
    def document(self) -> dict[str, Any]:
        """The definition as JSON, without the defaults of its measure and criteria."""
        document = self.model_dump(mode="json", exclude_defaults=True)
        return document | {"measure": {"kind": self.measure.kind} | document["measure"], "by": self.by}

    @property
    def criteria(self) -> list[Criterion]:
        """All that it asks about a case."""
        return [*self.measure.asks, *self.population, *self.exclusions]

    @property
    def direction(self) -> int:
        """1 if higher is better, and -1 if lower is. By default, only a share should be high."""
        return (
            1 if (self.better or ("higher" if self.measure.scale == "share" else "lower")) == "higher" else -1
        )

    @property
    def has_direction(self) -> bool:
        """More patients are neither better nor worse, unless someone says so."""
        return self.measure.scale != "volume" or self.better is not None

    @property
    def goal(self) -> float | None:
        """The target, on the scale of the values."""
        return None if self.target is None else self.target * unit_of(self.measure)

    @property
    def reveals(self) -> Reveals:
        return revealed_by(self.criteria)

    def evaluate(
        self,
        cases: CaseColumns,
        now: int | None = None,
        *,
        coverage: Coverage | None = None,
        in_care: Mask | None = None,
    ) -> Evaluation:
        """Measure the cases. The data end at `now`, which by default is the end of their `coverage`.

        `in_care` marks the cases that are known to go on.
        """
        require_times(cases)
        coverage = coverage or coverage_of(cases)
        found = self.measure.measure(cases, now := coverage.end if now is None else now)
        status, value, clocks = found.status.copy(), found.value.copy(), cases.starts + found.clock
        if in_care is not None:
            is_open = in_care & np.isin(status, self.measure.unsettled)
            status[is_open], value[is_open] = Status.NOT_YET_DUE, np.nan
        times = value if self.measure.scale == "time" else 0 if found.times is None else found.times
        is_stray = coverage.is_stray(clocks) | coverage.is_stray(clocks + times)
        status[is_stray & (status != Status.OUTSIDE)] = Status.PLACEHOLDER
        status[~meeting_all(self.population, cases)] = Status.OUTSIDE
        for exclusion in self.exclusions:
            status[exclusion.evaluate(cases) & (status != Status.OUTSIDE)] = Status.EXCLUDED
        value[np.isin(status, [Status.OUTSIDE, Status.EXCLUDED, Status.PLACEHOLDER])] = np.nan
        on_date = self.measure.starts_on_date(cases)
        days = local_times(cases, np.where(coverage.is_stray(clocks), coverage.end, clocks), on_date) // DAY
        measured = Measured(status, value, found.clock, found.times)
        return Evaluation(measured, days, on_date, coverage.days(cases), day_at(cases, now))

    def misses(self, evaluation: Evaluation) -> Mask:
        """Mark the cases on the worse side: of a share or of the target. With none, the worst quarter."""
        values, counted = evaluation.measured.value, evaluation.is_counted
        if self.measure.scale == "volume" or not counted.any():
            return np.zeros(len(values), bool)
        edge = 0.5 if self.measure.scale == "share" else self.goal
        if edge is None:
            edge = float(np.quantile(values[counted], 0.5 - self.direction / 4))
        return self.direction * (values - edge) < 0
