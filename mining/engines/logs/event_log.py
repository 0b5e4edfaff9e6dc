"""The one event-log type: a column an attribute, with each case's events side by side."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import IntFlag
from functools import cached_property
from itertools import compress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mining.engines.logs.calendar_days import days_of
from mining.engines.logs.measurements import Measurements, read_measurements
from mining.engines.spans import spans

NO_END = int(np.iinfo(np.int64).min)  # The same bits as numpy's NaT.
NO_VALUE = -1
# The event attribute that marks a start row with no complete row, which a later file may bring.
STILL_OPEN = "lifecycle:open"


class Precision(IntFlag):
    """What an event's times leave unknown. It is stored with the event, so the values do not change."""

    DATE_START = 1  # Only the day of its start is known.
    DATE_END = 2
    FILE_ORDER = 4  # Among its case's dates of that day, it has the place that its file gave it.
    NO_TIME = 8  # Only the order of events is known. Its times count places, in seconds.


@dataclass(frozen=True, eq=False)
class TextColumn:
    """A column of text, as codes into `names`, which are sorted by code point and need not all be in use."""

    codes: NDArray[np.int32]
    names: Sequence[str]

    @classmethod
    def of(cls, values: Sequence[str]) -> "TextColumn":
        names = sorted(set(values) - {""})
        code_of = {name: code for code, name in enumerate(names)} | {"": NO_VALUE}
        return cls(np.array([code_of[value] for value in values], np.int32), names)

    def __getitem__(self, index: int) -> str:
        code = self.codes[index]
        return "" if code == NO_VALUE else self.names[code]

    def take(self, indices: NDArray[np.integer] | slice) -> "TextColumn":
        return TextColumn(self.codes[indices], self.names)

    @property
    def names_in_use(self) -> list[str]:
        return list(compress(self.names, self._in_use().tolist()))

    def _in_use(self) -> NDArray[np.bool_]:
        in_use = np.zeros(len(self.names) + 1, bool)
        in_use[self.codes] = True
        return in_use[:-1]

    def compact(self) -> "TextColumn":
        """Return the column with only the names that are in use."""
        in_use = self._in_use()
        if in_use.all():
            return self
        renumbered = np.append(np.cumsum(in_use) - 1, NO_VALUE).astype(np.int32)
        return TextColumn(renumbered[self.codes], list(compress(self.names, in_use.tolist())))

    def renamed(self, names: Sequence[str]) -> "TextColumn":
        """Return the column with a new name for each present one. Equal names merge, and "" is no value."""
        return TextColumn.of([*names, ""]).take(self.codes)

    def recoded(self, names: Sequence[str]) -> "TextColumn":
        """Return the same values as codes into other names. One that is not among them is no value."""
        if names[: len(self.names)] == self.names:
            return TextColumn(self.codes, names)
        code_of = {name: code for code, name in enumerate(names)}
        codes = np.array([*(code_of.get(name, NO_VALUE) for name in self.names), NO_VALUE], np.int32)
        return TextColumn(codes[self.codes], names)

    @cached_property
    def measurements(self) -> Measurements:
        """Return each name as a measurement, by its code. The last stands for no value."""
        return read_measurements([*self.names, ""])

    @cached_property
    def numbers(self) -> NDArray[np.float64]:
        """Return each value as a number, or NaN. Of several units only the commonest counts."""
        values, (units, _) = self.measurements.value[self.codes], self.measurements.unit_codes()
        if units.max() <= 1:
            return values
        counts = np.bincount(units[self.codes], ~np.isnan(values))
        return np.where(units[self.codes] == counts.argmax(), values, np.nan)


class Event(NamedTuple):
    activity: str
    start: int
    end: int | None = None
    result: str = ""
    resource: str = ""
    precision: int = 0  # The bits of `Precision`.


@dataclass(frozen=True, eq=False)
class EventLog:
    """An event log, in which case `i` holds events `offsets[i]` up to `offsets[i + 1]`.

    They are ordered by start, then activity, end, result and resource, so a file's row order leaves no trace.

    A time that is only a date has a nominal instant within its day, which `editing.place_dates` gives it. It
    is listed after that day's recorded times, but is neither before nor after them.
    """

    case_ids: Sequence[str]
    offsets: NDArray[np.int64]
    activity: TextColumn
    start: NDArray[np.int64]
    end: NDArray[np.int64]  # NO_END for an event with one time.
    result: TextColumn
    resource: TextColumn
    case_attributes: Mapping[str, TextColumn] = field(default_factory=dict)
    timezone: str = "UTC"  # Where calendar days begin.
    # For people to read. No analysis uses them, so they are read and loaded only on request.
    event_attributes: Mapping[str, TextColumn] = field(default_factory=dict)
    precision: NDArray[np.uint8] | None = None  # The bits of `Precision`. None stands for all 0.
    # Each case's length of stay, if that is not the time from its first event to its last.
    stay: NDArray[np.int64] | None = None

    @classmethod
    def of(cls, cases: Mapping[str, Iterable[Event]], timezone: str = "UTC") -> "EventLog":
        """Build a log from Python objects, in any order within a case."""
        traces = [sorted(events, key=_order) for events in cases.values()]
        events = [event for trace in traces for event in trace]
        precision = np.array([event.precision for event in events], np.uint8)
        return cls(
            case_ids=list(cases),
            offsets=np.cumsum([0, *map(len, traces)], dtype=np.int64),
            activity=TextColumn.of([event.activity for event in events]),
            start=np.array([event.start for event in events], np.int64),
            end=np.array([NO_END if event.end is None else event.end for event in events], np.int64),
            result=TextColumn.of([event.result for event in events]),
            resource=TextColumn.of([event.resource for event in events]),
            timezone=timezone,
            precision=precision if precision.any() else None,
        )

    @property
    def case_count(self) -> int:
        return len(self.offsets) - 1

    @property
    def event_count(self) -> int:
        return len(self.start)

    @cached_property
    def lengths(self) -> NDArray[np.int64]:
        return np.diff(self.offsets)

    @cached_property
    def case_of_event(self) -> NDArray[np.int64]:
        return np.repeat(np.arange(self.case_count), self.lengths)

    @cached_property
    def elapsed(self) -> NDArray[np.int64]:
        """Return each event's start, counted from its case's first event."""
        return self.start - self.start[self.offsets[self.case_of_event]]

    @cached_property
    def finish(self) -> NDArray[np.int64]:
        """Return each event's end, or its start if it has none."""
        return np.maximum(self.start, self.end)

    @property
    def precision_bits(self) -> NDArray[np.uint8]:
        return np.zeros(self.event_count, np.uint8) if self.precision is None else self.precision

    def marked(self, precision: Precision) -> NDArray[np.bool_]:
        """Return which events have any of these bits."""
        return self.precision_bits & precision.value > 0

    @cached_property
    def date_starts(self) -> NDArray[np.bool_]:
        return self.marked(Precision.DATE_START)

    @cached_property
    def date_ends(self) -> NDArray[np.bool_]:
        return self.marked(Precision.DATE_END)

    @cached_property
    def date_finishes(self) -> NDArray[np.bool_]:
        return np.where(self.end == NO_END, self.date_starts, self.date_ends)

    @cached_property
    def has_dates(self) -> bool:
        """Return whether any start or end is only a date."""
        return self.precision is not None and bool(self.date_starts.any() or self.date_ends.any())

    @cached_property
    def has_dates_alone(self) -> bool:
        return self.has_dates and bool(self.date_starts.all() and self.date_finishes.all())

    @cached_property
    def has_times(self) -> bool:
        """Return False for a log with order alone."""
        return self.precision is None or not self.marked(Precision.NO_TIME).any()

    @cached_property
    def start_days(self) -> NDArray[np.int64]:
        """Return the calendar day on which each event starts, counted from 1970."""
        return days_of(self.start, self.timezone)

    @cached_property
    def finish_days(self) -> NDArray[np.int64]:
        return days_of(np.where(self.end == NO_END, self.start, self.end), self.timezone)

    @cached_property
    def result_numbers(self) -> NDArray[np.float64]:
        """Return each result as a number, or NaN. Compare only those of one activity and `result_units`."""
        return self.result.measurements.value[self.result.codes]

    @cached_property
    def result_units(self) -> TextColumn:
        """Return the unit of each result. A bare number has its activity's unit, if that has only one."""
        of_name, spellings = self.result.measurements.unit_codes()
        units = of_name[self.result.codes]
        if len(spellings) > 1:
            lowest, highest = np.full((2, len(self.activity.names)), [[len(spellings)], [0]])
            np.minimum.at(lowest, self.activity.codes[units > 0], units[units > 0])
            np.maximum.at(highest, self.activity.codes, units)
            only = np.where(lowest == highest, highest, 0)[self.activity.codes]
            units = np.where(np.isnan(self.result_numbers), 0, np.maximum(units, only))
        return TextColumn.of(spellings).take(units)

    @cached_property
    def in_commonest_unit(self) -> NDArray[np.bool_]:
        """Mark the events whose result has the unit that most of their activity's numbers have."""
        units, is_number = self.result_units.codes + 1, ~np.isnan(self.result_numbers)
        counts = np.zeros((len(self.activity.names), len(self.result_units.names) + 1), np.int64)
        np.add.at(counts, (self.activity.codes[is_number], units[is_number]), 1)
        return np.asarray(units == counts.argmax(axis=1)[self.activity.codes])

    def events(self, case: int) -> list[Event]:
        return [
            Event(
                self.activity[index],
                int(self.start[index]),
                None if self.end[index] == NO_END else int(self.end[index]),
                self.result[index],
                self.resource[index],
                0 if self.precision is None else int(self.precision[index]),
            )
            for index in range(self.offsets[case], self.offsets[case + 1])
        ]

    def events_of(self, cases: NDArray[np.integer]) -> NDArray[np.int64]:
        """Return the places of these cases' events, one case after another."""
        return spans(self.offsets[cases], self.lengths[cases])

    def take(self, cases: Sequence[int] | NDArray[np.integer]) -> "EventLog":
        """Return these cases, in this order, with every code unchanged."""
        chosen = np.asarray(cases, np.int64)
        offsets = np.concatenate([[0], np.cumsum(self.lengths[chosen])]).astype(np.int64)
        return replace(
            self.take_events(self.events_of(chosen), offsets),
            case_ids=[self.case_ids[case] for case in chosen.tolist()],
            case_attributes={name: column.take(chosen) for name, column in self.case_attributes.items()},
            stay=None if self.stay is None else self.stay[chosen],
        )

    def take_events(self, events: NDArray[np.integer], offsets: NDArray[np.int64]) -> "EventLog":
        """Return these events, cut into cases at `offsets`. The cases' ids and attributes are unchanged."""
        return replace(
            self,
            offsets=offsets,
            activity=self.activity.take(events),
            start=self.start[events],
            end=self.end[events],
            result=self.result.take(events),
            resource=self.resource.take(events),
            event_attributes={name: column.take(events) for name, column in self.event_attributes.items()},
            precision=None if self.precision is None else self.precision[events],
        )

    def compact(self) -> "EventLog":
        """Return the log with only the names in use, so that no text of a case that was left out stays."""
        return replace(
            self,
            activity=self.activity.compact(),
            result=self.result.compact(),
            resource=self.resource.compact(),
            case_attributes={name: column.compact() for name, column in self.case_attributes.items()},
            event_attributes={name: column.compact() for name, column in self.event_attributes.items()},
        )


def _order(event: Event) -> tuple[int, int, str, int, str, str]:
    end = NO_END if event.end is None else event.end
    return (
        event.start,
        event.precision & Precision.DATE_START.value,
        event.activity,
        end,
        event.result,
        event.resource,
    )
