"""When a log's data begin and end. A placeholder or a mistyped year sets neither."""

from typing import NamedTuple

import numpy as np

from mining.engines.criteria.cases import CaseColumns, Integers, Mask, local_times, start_days
from mining.engines.criteria.waits import Floats
from mining.engines.logs.calendar_days import days_of
from mining.engines.logs.placeholders import are_placeholders
from mining.engines.time_units import DAY

YEAR = 365 * DAY
MAX_STRAY_SHARE = 0.01
MIN_GAP_SHARE = 0.25  # Of the time that the other dates span.


class Coverage(NamedTuple):
    """Times in microseconds since 1970."""

    first_start: int
    last_start: int  # Of a case.
    end: int  # The start of the last event.

    def is_stray(self, times: Integers | Floats) -> Mask:
        return (times < self.first_start - YEAR) | (times > self.end + YEAR)

    def days(self, cases: CaseColumns) -> tuple[int, int]:
        """Return the days on which the first and the last case began."""
        found = days_of(np.array([self.first_start, self.last_start]), cases.timezone)
        inside = (cases.starts >= self.first_start) & (cases.starts <= self.end)
        if cases.dates and inside.any():
            found = start_days(cases)[inside]
        return int(found.min()), int(found.max())


def day_at(cases: CaseColumns, instant: int) -> int:
    """Return an instant's day in the hospital's zone, or its date if the events there have only that."""
    as_time, as_date = (local_times(cases, np.array([instant] * 2), np.array([False, True])) // DAY).tolist()
    if as_time == as_date or (events := cases.events(())).days is None:
        return int(as_time)
    is_date = events.days.start_is_date[cases.starts[events.case] + events.start == instant]
    return int(as_date if len(is_date) and is_date.all() else as_time)


def coverage_of(cases: CaseColumns, received: int | None = None) -> Coverage:
    """Find what the cases cover. Events after the data were `received` are plans, unless most are."""
    times = np.concatenate([cases.starts, cases.starts + cases.last_starts])
    if not (placeholders := are_placeholders(times)).all():
        times = times[~placeholders]
    if received is not None and (has_happened := times <= received).mean() > 0.5:
        times = times[has_happened]
    times = np.sort(times)
    few = int(np.ceil(len(times) * MAX_STRAY_SHARE)) + 1  # A case gives two times.
    first, last = 0, len(times) - 1
    if len(times) > 4 * few:
        longest = max(YEAR, MIN_GAP_SHARE * (times[-few - 1] - times[few]))
        gaps = np.flatnonzero(np.diff(times) > longest)
        first = int(gaps[gaps < few].max(initial=-1)) + 1
        last = int(gaps[gaps >= last - few].min(initial=last))
    begin, end = int(times[first]), int(times[last])
    return Coverage(begin, int(cases.starts[cases.starts <= end].max(initial=begin)), end)
