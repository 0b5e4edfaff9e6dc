"""Calendar periods. Each is known by its first day, counted from 1 January 1970."""

from datetime import date, timedelta
from typing import Literal

import numpy as np

from mining.engines import words
from mining.engines.criteria.case_facts import quarter_name
from mining.engines.criteria.cases import Integers

By = Literal["day", "week", "month", "quarter", "year"]
_MONTHS = {"month": 1, "quarter": 3, "year": 12}
_EPOCH = date(1970, 1, 1)  # A Thursday.


def first_days(days: Integers, by: By, later: int = 0) -> Integers:
    """Return the first day of each day's period, or of the one that many `later`. Weeks start on Monday."""
    if by == "day":
        return days + later
    if by == "week":
        return days - (days + 3) % 7 + 7 * later
    months = days.astype("datetime64[D]").astype("datetime64[M]").astype(np.int64)
    first = (months // _MONTHS[by] + later) * _MONTHS[by]
    return first.astype("datetime64[M]").astype("datetime64[D]").astype(np.int64)


def day_number(day: date) -> int:
    return (day - _EPOCH).days


def date_of(day: int) -> date:
    return _EPOCH + timedelta(int(day))


def period_code(first_day: int, by: By) -> str:
    """Name a period for a program: 2014-05-19, 2014-W21, 2014-05, 2014-Q2 or 2014."""
    day = date_of(first_day)
    if by == "week":
        return f"{day:%G-W%V}"
    if by == "quarter":
        return f"{day.year}-Q{(day.month + 2) // 3}"
    return day.isoformat()[: {"day": 10, "month": 7, "year": 4}[by]]


def period_name(first_day: int, by: By) -> str:
    """Name a period for a reader: 19 May 2014, the week of 19 May 2014, May 2014, Q2 2014 or 2014."""
    day = date_of(first_day)
    if by in ("day", "week"):
        return f"{'the week of ' * (by == 'week')}{words.day(day)}"
    return {"month": f"{day:%b %Y}", "quarter": quarter_name(day), "year": str(day.year)}[by]
