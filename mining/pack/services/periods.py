"""The quarters and years for which a log has a pack."""

from dataclasses import dataclass
from datetime import date

import numpy as np
from django.utils import timezone

from mining.datasets.services.logs.columns import VersionCases
from mining.engines.criteria.cases import start_days
from mining.engines.indicators.periods import By, date_of, day_number, first_days, period_code, period_name
from mining.engines.stats.disclosure import Disclosure

LENGTHS: tuple[By, ...] = ("quarter", "year")
SLACK_DAYS = 7  # A small unit may have no arrival on a period's first or last days.


@dataclass(frozen=True)
class Span:
    """A quarter or a year."""

    by: By
    first_day: int
    is_whole: bool = True  # Whether the data cover all of it.

    @property
    def days(self) -> range:
        return range(self.first_day, self.moved(1).first_day)

    @property
    def year_to_its_end(self) -> range:
        return range(self.moved(-3 if self.by == "quarter" else 0).first_day, self.days.stop)

    @property
    def first(self) -> date:
        return date_of(self.first_day)

    @property
    def code(self) -> str:
        return period_code(self.first_day, self.by)

    def __str__(self) -> str:
        return period_name(self.first_day, self.by)

    def moved(self, later: int) -> "Span":
        return Span(self.by, int(first_days(np.array([self.first_day]), self.by, later)[0]))


def spans_of(cases: VersionCases) -> list[Span]:
    """List the quarters and then the years in which more than a few patients arrived, the latest first."""
    if not cases.has_times:
        return []
    days = start_days(cases)
    days = days[days <= day_number(timezone.localdate())]
    found = []
    for by in LENGTHS:
        firsts, counts = np.unique(first_days(days, by), return_counts=True)
        for first in firsts[counts > Disclosure.limit][::-1].tolist():
            own = Span(by, first).days
            is_whole = days.min() < own.start + SLACK_DAYS and days.max() >= own.stop - SLACK_DAYS
            found.append(Span(by, first, bool(is_whole)))
    return found


def usual(spans: list[Span]) -> Span | None:
    """Return the last whole quarter or, with none, the last year."""
    whole = [it for it in spans if it.is_whole and it.by == "quarter"]
    return next(iter(whole or [it for it in spans if it.by == "year"]), None)
