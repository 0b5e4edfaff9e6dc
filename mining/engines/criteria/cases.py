"""What criteria read: the `CaseColumns` protocol, and its implementation for a log in memory."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from careweb.errors import Refusal
from mining.engines.logs.event_log import NO_VALUE, EventLog, TextColumn
from mining.engines.logs.summary import stays

Mask = NDArray[np.bool_]
Integers = NDArray[np.int64]


def _not_recorded(name: str) -> TextColumn:
    raise Refusal(f"This data has no {name} to ask about.")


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

    def where(self, kept: Mask) -> "EventTable":
        rows = np.flatnonzero(kept)
        return EventTable(
            self.case[rows],
            self.activity[rows],
            self.start[rows],
            self.finish[rows],
            lambda name: self.column(name).take(rows),
            lambda name: self.attribute(name).take(rows),
        )

    def extremes(self, which: str, *keys: NDArray[np.integer | np.bool_]) -> Mask:
        """Mark each case's "first" or "last" events in the order of the keys. Several may tie."""
        rows = np.arange(len(self.case))
        for key in keys:
            case, signed = self.case[rows], key[rows].astype(np.int64) * (1 if which == "first" else -1)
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

    def attribute(self, name: str) -> TextColumn:
        """Return a case attribute, which has no values if the data lacks it."""

    def events(self, activities: Collection[str]) -> EventTable:
        """Return the events of these activities, or all events if none is named."""


class LogCases:
    """The `CaseColumns` of a log in memory."""

    def __init__(self, log: EventLog, timezone: str, flaws: Integers | None = None) -> None:
        self._log, self.count, self.timezone = log, log.case_count, timezone
        self.starts, self.last_starts = log.start[log.offsets[:-1]], log.elapsed[log.offsets[1:] - 1]
        self.stays, self.lengths = stays(log), log.lengths
        self.flaws = np.zeros(self.count, np.int64) if flaws is None else flaws

    def attribute(self, name: str) -> TextColumn:
        return self._log.case_attributes.get(name) or no_values(self.count)

    def events(self, activities: Collection[str]) -> EventTable:
        log = self._log
        every = EventTable(
            log.case_of_event,
            log.activity.codes,
            log.elapsed,
            log.finish - log.start + log.elapsed,
            lambda name: getattr(log, name),
            lambda name: log.event_attributes.get(name) or no_values(log.event_count),
        )
        return every.where(is_among(log.activity, activities)) if activities else every


def no_values(length: int) -> TextColumn:
    return TextColumn(np.full(length, NO_VALUE, np.int32), [])


def is_among(column: TextColumn, values: Collection[str]) -> Mask:
    wanted = set(values)
    return np.array([*(name in wanted for name in column.names), False])[column.codes]


def cases_with(cases: CaseColumns, positions: Integers) -> Mask:
    """Mark the cases at these positions, which may repeat."""
    found = np.zeros(cases.count, bool)
    found[positions] = True
    return found
