"""A condition on the hour and the weekday, by the hospital's clock."""

from datetime import time
from typing import Literal, Self, get_args

import numpy as np
from pydantic import model_validator

from mining.engines.criteria.base import Part
from mining.engines.criteria.cases import Integers, Mask
from mining.engines.parameters import parameter
from mining.engines.time_units import DAY, HOUR, MINUTE

Weekday = Literal["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]
WEEKDAYS = get_args(Weekday)


class Hours(Part):
    """A time is from `from_time` up to but not including `to_time`, on one of the calendar's `weekdays`."""

    from_time: time = parameter(time(), "From", "For nights, from 22:00 until 06:00.")
    to_time: time = parameter(time(), "Until", "")
    weekdays: tuple[Weekday, ...] = parameter((), "On", "With none ticked, on any day.")

    @model_validator(mode="after")
    def _asks_something(self) -> Self:
        if any(it.tzinfo or it.second or it.microsecond for it in (self.from_time, self.to_time)):
            raise ValueError("Give hours and minutes only. They are in the hospital’s time zone.")
        if self.from_time == self.to_time and (self.from_time != time() or not self.weekdays):
            raise ValueError("Give two different times of day, or some weekdays.")
        return self

    @property
    def asks_hours(self) -> bool:
        return self.from_time != self.to_time

    def includes(self, local: Integers, is_date: Mask | None) -> Mask:
        """Mark the clock times that it includes. A date has a weekday, but no hour."""
        opens, closes = (it.hour * HOUR + it.minute * MINUTE for it in (self.from_time, self.to_time))
        found = (local - opens) % DAY < ((closes - opens) % DAY or DAY)
        if is_date is not None and self.asks_hours:
            found &= ~is_date
        is_chosen = np.array([day in (self.weekdays or WEEKDAYS) for day in WEEKDAYS])
        return found & is_chosen[(local // DAY + WEEKDAYS.index("thursday")) % 7]  # As 1970 began.

    def hours_in_words(self) -> str:
        hours = f"between {self.from_time:%H:%M} and {self.to_time:%H:%M}"
        days = " or ".join(day.title() for day in WEEKDAYS if day in self.weekdays)
        return " ".join([hours] * self.asks_hours + [f"on a {days}"] * bool(days))
