"""The context that tells which patients are alike: attributes, the calendar, earlier steps and results.

Features describe a whole case, or the moment of one event. Each value is a bin.
"""

import re
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mining.engines.anomaly.priority.bins import Bins, Bytes
from mining.engines.anomaly.priority.timeline import Activities, Floats, Mask, Timeline
from mining.engines.kernels import kernel
from mining.engines.logs.calendar_days import Ints, wall_times
from mining.engines.logs.event_log import NO_VALUE, EventLog, TextColumn
from mining.engines.stats.restating import restates
from mining.engines.time_units import DAY, HOUR

MAX_ATTRIBUTES, MAX_COUNT = 60, 30
OFTEN_BLANK = 0.25  # From this share of cases, a blank may mean something, such as "no allergy".
_IDENTIFIER = re.compile(r"(?i:(?:^|[\W_])(?:id|mrn|nr|no|patient|subject|variant))$|[a-z]I[Dd]$")
_LONG_CODE = re.compile(r"^[\da-f-]{16,}$|^\D{0,4}\d{7,}$", re.IGNORECASE)
COUNTS = Bins(edges=list(map(float, range(MAX_COUNT + 1))))
CHANGES = Bins(edges=[-100, -50, -30, -20, -10, 0, 1, 10, 20, 30, 50, 100], unit="%")
HOURS, WEEKDAYS = Bins(edges=list(map(float, range(24)))), Bins(edges=list(map(float, range(7))))


class Source(IntEnum):
    """What a feature measures. Those up to LAST_RESULT describe a case, and the rest an event."""

    ATTRIBUTE = 0
    FIRST_HOUR = 1
    FIRST_WEEKDAY = 2
    COUNT = 3
    FIRST_RESULT = 4
    LAST_RESULT = 5
    HOUR = 6
    WEEKDAY = 7
    CHANGE = 8  # In the event's result, since that of the same activity before.
    COUNT_SO_FAR = 9
    LATEST_RESULT = 10


CALENDAR = (Source.FIRST_HOUR, Source.FIRST_WEEKDAY, Source.HOUR, Source.WEEKDAY)
HISTORY = (Source.COUNT, Source.COUNT_SO_FAR)


class Feature(NamedTuple):
    source: Source
    bins: Bins
    name: str = ""  # Of the attribute or the activity.
    activity: int = NO_VALUE


class Context(NamedTuple):
    """The values of the features. Their numbers run through the columns of the cases, then of the events."""

    cases: Bytes
    events: Bytes
    results: Bytes  # Each event's own.


@dataclass(frozen=True, eq=False)
class Features:
    activities: Activities
    attributes: dict[str, Bins]
    results: list[Bins]  # By activity.

    @classmethod
    def of(cls, timeline: Timeline, outcomes: frozenset[str]) -> "Features":
        """Choose the attributes. One that restates an outcome, such as a death, was filled in later."""
        log, activities, attributes = timeline.log, timeline.activities, dict[str, Bins]()
        had_outcome = timeline.first[np.array([it in outcomes for it in activities.names], bool)] != NO_VALUE
        contents = np.add.reduceat(np.sqrt(log.activity.codes + 2.0) ** 3 % 1, log.offsets[:-1]).round(7)
        content = np.unique(contents, return_inverse=True)[1]
        sizes = _ranks(log.lengths), _ranks(log.elapsed[log.offsets[1:] - 1])
        for name, column in sorted(log.case_attributes.items()):
            if len(attributes) == MAX_ATTRIBUTES:
                break
            if _IDENTIFIER.search(name) or _LONG_CODE.search(column[int(column.codes.argmax())]):
                continue
            bins = Bins.of(column, as_text=name.lower().endswith("code"))
            if bins.size > 1 + bool(bins.edges) and not _restates_the_trace(column, bins, content, sizes):
                level = bins.by_code(column)[column.codes].astype(np.int64)
                if not any(restates(level, it) for it in had_outcome):
                    attributes[name] = bins._replace(needs_value=bool(np.mean(level == 0) < OFTEN_BLANK))
        results = [_results(log, timeline.source[events]) for events in timeline.events_of]
        return cls(activities, attributes, results)

    @cached_property
    def all(self) -> list[Feature]:
        names = self.activities.names

        def counts(source: Source) -> list[Feature]:
            return [Feature(source, COUNTS, name, code) for code, name in enumerate(names)]

        def results(source: Source) -> list[Feature]:
            return [Feature(source, self.results[code], names[code], code) for code in self._measured]

        return [
            *(Feature(Source.ATTRIBUTE, bins, name) for name, bins in self.attributes.items()),
            Feature(Source.FIRST_HOUR, HOURS),
            Feature(Source.FIRST_WEEKDAY, WEEKDAYS),
            *counts(Source.COUNT),
            *results(Source.FIRST_RESULT),
            *results(Source.LAST_RESULT),
            Feature(Source.HOUR, HOURS),
            Feature(Source.WEEKDAY, WEEKDAYS),
            Feature(Source.CHANGE, CHANGES),
            *counts(Source.COUNT_SO_FAR),
            *results(Source.LATEST_RESULT),
        ]

    @cached_property
    def _measured(self) -> list[int]:
        return [code for code, bins in enumerate(self.results) if bins.size > 2]

    def context(self, timeline: Timeline) -> Context:
        log, size, measured = timeline.log, len(self.activities.names), len(self._measured)
        results, slot = np.zeros(len(timeline.source), np.uint8), np.full(size, NO_VALUE)
        slot[self._measured] = np.arange(measured)
        codes = log.result.codes[timeline.source]
        for code in self._measured:
            own = timeline.events_of[code]
            results[own] = self.results[code].by_code(log.result)[codes[own]]

        begin = len(self.attributes) + 2
        cases = np.zeros((log.case_count, begin + size + 2 * measured), np.uint8)
        events = np.zeros((len(results), 3 + size + measured), np.uint8)
        for place, (name, bins) in enumerate(self.attributes.items()):
            if column := log.case_attributes.get(name):
                cases[:, place] = bins.by_code(column)[column.codes]
        if log.has_times:
            for table, moments, place in (cases, log.offsets[:-1], begin - 2), (events, timeline.source, 0):
                hours = wall_times(log.start[moments], log.timezone) // HOUR
                table[:, place] = (hours % 24 + 1) * ~log.date_starts[moments]
                table[:, place + 1] = (hours // (DAY // HOUR) + 3) % 7 + 1  # 1970 began on a Thursday.
        cases[:, begin : begin + size] = 1
        numbers, edges = log.result.measurements.value[codes], np.array(CHANGES.edges, np.float64)
        _trace(
            timeline.case,
            timeline.activity,
            timeline.time,
            codes != NO_VALUE,
            results,
            numbers,
            edges,
            slot,
            begin,
            cases,
            events,
        )
        return Context(cases, events, results)


def _results(log: EventLog, events: Ints) -> Bins:
    codes = log.result.codes[events]
    if (codes == NO_VALUE).all():
        return Bins()
    column = TextColumn(codes, log.result.names)
    vars(column)["measurements"] = log.result.measurements  # Reading them anew for each activity is slow.
    return Bins.of(column)


def _ranks(values: Ints | Floats) -> Floats:
    """Return ranks with a mean of 0 and a length of 1, so that two multiply to their correlation."""
    ranks = np.searchsorted(np.sort(values), values)
    centred = ranks - ranks.mean()
    return centred / max(np.sqrt((centred**2).sum()), 1e-9)


def _restates_the_trace(column: TextColumn, bins: Bins, content: Ints, sizes: tuple[Floats, Floats]) -> bool:
    """Tell whether an attribute is like a variant's number, a count of events or a length of stay."""
    if bins.size < 12:
        return False
    values = len(np.unique(column.codes))
    exceptions = len(np.unique(column.codes * (content.max() + 1) + content)) - values
    if exceptions < min(0.3 * values, 0.2 * (len(content) - values)):
        return True
    return bool(bins.edges) and max(abs((_ranks(column.numbers) * size).sum()) for size in sizes) > 0.9


@kernel
def _trace(
    case: Ints,
    activity: Ints,
    time: Ints,
    has_result: Mask,
    results: Bytes,
    numbers: Floats,
    edges: Floats,
    slot: Ints,
    begin: int,
    cases: Bytes,
    events: Bytes,
) -> None:
    """Fill in the counts and results. An event's include those of every event at the same time."""
    size, width = len(slot), events.shape[1] - 3
    state, latest, ahead = np.zeros(width, np.uint8), np.zeros(size), 0
    for event in range(len(case)):
        own = case[event]
        if event == 0 or own != case[event - 1]:
            state[:size], state[size:], latest[:] = 1, 0, -np.inf
        while ahead < len(case) and case[ahead] == own and time[ahead] <= time[event]:
            code = activity[ahead]
            cases[own, begin + code] = state[code] = min(state[code] + 1, MAX_COUNT + 1)
            if slot[code] != NO_VALUE and has_result[ahead]:
                place = size + slot[code]
                if latest[code] == -np.inf:
                    cases[own, begin + place] = results[ahead]
                cases[own, begin + width + slot[code]] = state[place] = results[ahead]
                if latest[code] > 0 and results[ahead]:
                    change = 100 * (numbers[ahead] / latest[code] - 1)
                    events[ahead, 2] = max(1, np.searchsorted(edges, change + 1e-9, side="right"))
                latest[code] = numbers[ahead] if results[ahead] else np.nan
            ahead += 1
        for place in range(width):
            events[event, 3 + place] = state[place]


def is_one_of(sources: Ints, chosen: tuple[Source, ...]) -> Mask:
    return np.array([source in chosen for source in Source])[sources]
