"""What criteria read: the `CaseColumns` protocol, and its implementation for a log in memory."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from careweb.errors import Refusal
from mining.engines.logs.activities.grouping import is_one_of
from mining.engines.logs.calendar_days import days_of, wall_times
from mining.engines.logs.date_only import last_starts
from mining.engines.logs.event_log import NO_VALUE, EventLog, Precision, TextColumn
from mining.engines.logs.summary import stays
from mining.engines.time_units import DAY

Mask = NDArray[np.bool_]
Integers = NDArray[np.int64]


def _not_recorded(name: str) -> TextColumn:
    raise Refusal(f"This data has no {name} to ask about.")


class Days(NamedTuple):
    """The calendar days of some events, and which of their times are only that."""

    start: Integers
    finish: Integers
    bits: NDArray[np.uint8]  # Those of `Precision`, with DATE_END also for a date that has no end.

    @property
    def start_is_date(self) -> Mask:
        return self.bits & Precision.DATE_START.value > 0

    @property
    def finish_is_date(self) -> Mask:
        return self.bits & Precision.DATE_END.value > 0

    @property
    def in_file_order(self) -> bool:
        return bool((self.bits & Precision.FILE_ORDER.value).any())


class CaseDates(NamedTuple):
    """What is known of the cases of a log in which some times are only dates."""

    timezone: str  # The log's own, in which they are those dates.
    starts_on_date: Mask


@dataclass(frozen=True, eq=False)
class EventTable:
    """Some events, in any order. Times are microseconds since the start of the event's case."""

    case: Integers
    activity: NDArray[np.integer]  # Codes in the order of the names.
    start: Integers
    finish: Integers
    # Texts are loaded only when a criterion asks for them.
    column: Callable[[str], TextColumn] = _not_recorded  # "result" or "resource".
    attribute: Callable[[str], TextColumn] = _not_recorded
    days: Days | None = None  # Only for a log with dates.

    def where(self, kept: Mask) -> "EventTable":
        return self.take(np.flatnonzero(kept))

    def take(self, rows: Integers) -> "EventTable":
        return EventTable(
            self.case[rows],
            self.activity[rows],
            self.start[rows],
            self.finish[rows],
            lambda name: self.column(name).take(rows),
            lambda name: self.attribute(name).take(rows),
            self.days and Days(self.days.start[rows], self.days.finish[rows], self.days.bits[rows]),
        )

    def with_days(self, bits: NDArray[np.uint8], case_starts: Integers, timezone: str) -> "EventTable":
        start, finish = (days_of(case_starts[self.case] + it, timezone) for it in (self.start, self.finish))
        return replace(self, days=Days(start, finish, bits))

    def by_day(self) -> "EventTable":
        """Return the events with calendar days in place of times."""
        assert self.days
        return EventTable(self.case, self.activity, self.days.start, self.days.finish)

    def may_be(self, which: str) -> Mask:
        """Mark the events that may be their case's "first" or "last" to start."""
        if self.days is None or self.days.in_file_order:
            return self.extremes(which, self.start)
        found, is_date = self.extremes(which, self.days.start), self.days.start_is_date
        timed = found & ~is_date
        found[timed] = self.where(timed).extremes(which, self.start[timed])
        return found

    def extremes(self, which: str, *keys: NDArray[np.integer | np.bool_]) -> Mask:
        """Mark each case's "first" or "last" events in the order of the keys. Several may tie."""
        rows = np.arange(len(self.case))
        for key in keys:
            case = self.case[rows]
            if (case[1:] > case[:-1]).all():  # No case has two left.
                break
            signed = key[rows].astype(np.int64) * (1 if which == "first" else -1)
            lowest = np.full(case.max(initial=0) + 1, np.iinfo(np.int64).max)
            np.minimum.at(lowest, case, signed)
            rows = rows[signed == lowest[case]]
        return np.bincount(rows, minlength=len(self.case)) > 0


class CaseColumns(Protocol):
    """The columns of some cases, by position. An implementation may load each when it is first read."""

    @property
    def count(self) -> int: ...
    @property
    def timezone(self) -> str: ...
    @property
    def starts(self) -> Integers: ...  # Microseconds since 1970, in UTC.
    @property
    def last_starts(self) -> Integers: ...  # From the start of the first event to that of the last.
    @property
    def stays(self) -> Integers: ...
    @property
    def lengths(self) -> Integers: ...  # Numbers of events.
    @property
    def flaws(self) -> Integers: ...  # The bits of `Flaw`.
    @property
    def dates(self) -> CaseDates | None: ...  # None if no time is only a date.
    @property
    def has_times(self) -> bool: ...  # False for a log with order alone.

    def attribute(self, name: str) -> TextColumn:
        """Return a case attribute, which has no values if the data lacks it."""

    def events(self, activities: Collection[str]) -> EventTable:
        """Return the events of these activities, or all events if none is named."""

    def prefetch(self, activities: Collection[str]) -> None:
        """Fetch these activities' events together, ahead of asking for them one activity at a time."""


class LogCases:
    """The `CaseColumns` of a log in memory."""

    def __init__(self, log: EventLog, timezone: str, flaws: Integers | None = None) -> None:
        self._log, self.count, self.timezone = log, log.case_count, timezone
        self.starts = log.start[log.offsets[:-1]]
        self.last_starts = last_starts(log) - self.starts
        self.stays, self.lengths = stays(log), log.lengths
        self.flaws = np.zeros(self.count, np.int64) if flaws is None else flaws
        self.has_times = log.has_times
        self.dates = CaseDates(log.timezone, log.date_starts[log.offsets[:-1]]) if log.has_dates else None

    def attribute(self, name: str) -> TextColumn:
        return self._log.case_attributes.get(name) or no_values(self.count)

    def events(self, activities: Collection[str]) -> EventTable:
        log = self._log
        rows = np.flatnonzero(is_one_of(log.activity, activities)) if activities else slice(None)
        case = log.case_of_event[rows]
        began = self.starts[case]
        return EventTable(
            case,
            log.activity.codes[rows],
            log.start[rows] - began,
            log.finish[rows] - began,
            lambda name: getattr(log, name).take(rows),
            lambda name: (log.event_attributes.get(name) or no_values(log.event_count)).take(rows),
            Days(log.start_days[rows], log.finish_days[rows], day_bits(log)[rows]) if log.has_dates else None,
        )

    def prefetch(self, activities: Collection[str]) -> None:
        pass


def day_bits(log: EventLog) -> NDArray[np.uint8]:
    """Return the `bits` of the log's `Days`."""
    return log.precision_bits | log.date_finishes * np.uint8(Precision.DATE_END)


def require_times(cases: CaseColumns) -> None:
    if not cases.has_times:
        raise Refusal("This log has only the order of its events, so it cannot be asked about times.")


def local_starts(cases: CaseColumns) -> Integers:
    require_times(cases)
    return local_times(cases, cases.starts, cases.dates.starts_on_date if cases.dates else False)


def start_days(cases: CaseColumns) -> Integers:
    """Return the day on which each case began: a time's in the hospital's zone, and a date's own."""
    return local_starts(cases) // DAY


def local_times(cases: CaseColumns, times: Integers, is_date: Mask | bool) -> Integers:
    """Return the times by the hospital's clock, or by the log's own where they are only dates."""
    wall = wall_times(times, cases.timezone)
    return np.where(is_date, wall_times(times, cases.dates.timezone), wall) if cases.dates else wall


def no_values(length: int) -> TextColumn:
    return TextColumn(np.full(length, NO_VALUE, np.int32), [])


def cases_with(cases: CaseColumns, positions: Integers) -> Mask:
    """Mark the cases at these positions, which may repeat."""
    found = np.zeros(cases.count, bool)
    found[positions] = True
    return found
