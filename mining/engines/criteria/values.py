"""Conditions on a result or an attribute: a list of values, or a range of numbers."""

from typing import Annotated, Self

import numpy as np
from pydantic import model_validator

from careweb.errors import Refusal
from mining.engines.criteria.base import Among, Part, names_in_words, range_in_words
from mining.engines.criteria.cases import Mask
from mining.engines.logs.activities.grouping import is_one_of
from mining.engines.logs.event_log import NO_VALUE, TextColumn
from mining.engines.logs.measurements import read_measurements, unit_key
from mining.engines.parameters import parameter
from mining.engines.words import listed


class Values(Part):
    """A value is given, is one of `values` if any are named, and is certain to lie within the bounds."""

    minimum: float | None = parameter(None, "At least", "")
    maximum: float | None = parameter(None, "At most", "")
    values: Annotated[tuple[str, ...], Among("values")] = parameter((), "Is one of", "")
    above: float | None = parameter(None, "Above", "", advanced=True)
    below: float | None = parameter(None, "Below", "", advanced=True)
    unit: str = parameter("", "Unit", "Needed only if the values have several.", advanced=True, max_length=40)
    plain_numbers: bool = parameter(
        False, "Plain numbers only", "Leaves out values such as “>90” and “120 mg/L”.", advanced=True
    )

    @model_validator(mode="after")
    def _can_be_met(self) -> Self:
        if self._range[0] > self._range[1]:
            raise ValueError("The lower bound is above the upper bound.")
        if self.unit and (self.plain_numbers or not self.bounds):
            raise ValueError("A unit needs a bound, and cannot go with plain numbers only.")
        return self

    @property
    def bounds(self) -> list[float]:
        return [it for it in (self.minimum, self.maximum, self.above, self.below) if it is not None]

    @property
    def _range(self) -> tuple[float, float]:
        """The lowest and the highest number that it allows."""
        lows = (self.minimum, None if self.above is None else np.nextafter(self.above, np.inf))
        highs = (self.maximum, None if self.below is None else np.nextafter(self.below, -np.inf))
        return (
            max((it for it in lows if it is not None), default=-np.inf),
            min((it for it in highs if it is not None), default=np.inf),
        )

    def matches(self, column: TextColumn) -> Mask:
        found = is_one_of(column, self.values) if self.values else column.codes != NO_VALUE
        return found & self._compare(column)[0] if self.bounds else found

    def undecided(self, column: TextColumn) -> Mask:
        """Mark the values that may or may not lie within the bounds, such as “<5” for at least 4."""
        return self._compare(column)[1] if self.bounds else np.zeros(len(column.codes), bool)

    def _compare(self, column: TextColumn) -> tuple[Mask, Mask]:
        """Mark the values that are within the bounds, and those of which that cannot be told."""
        column = column.compact()
        read = read_measurements(column.names, plain_only=self.plain_numbers)
        spellings = sorted(set(read.units.tolist()) - {""})
        if not self.unit and len(units := {unit_key(it): it for it in spellings}) > 1:
            raise Refusal(f"These values have several units: {listed(units.values())}. Say which you mean.")
        minimum, maximum = self._range
        inside = (read.low >= minimum) & (read.high <= maximum)
        outside = (read.high < minimum) | (read.low > maximum)
        if self.unit:
            has_unit = np.isin(read.units, [it for it in spellings if unit_key(it) == unit_key(self.unit)])
            inside, outside = inside & has_unit, outside & has_unit
        return np.append(inside, False)[column.codes], np.append(~inside & ~outside, False)[column.codes]

    def values_in_words(self) -> str:
        """Say what follows "is": "at least 4", "one of “A”, “B”" or "given"."""
        ranges = [f"above {self.above:.15g}"] if self.above is not None else []
        if self.minimum is not None or self.maximum is not None:
            ranges.append(range_in_words(self.minimum, self.maximum))
        if self.below is not None:
            ranges.append(f"below {self.below:.15g}")
        parts = [names_in_words(self.values, "one of")] if self.values else []
        return " and ".join(parts + [f"{it} {self.unit}".rstrip() for it in ranges]) or "given"
