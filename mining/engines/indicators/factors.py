"""What was known of each case when its clock started, sorted into a few levels."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Literal

import numpy as np

from mining.engines import words
from mining.engines.criteria.base import Visibility
from mining.engines.criteria.cases import CaseColumns, EventTable, Integers, Mask, cases_with, local_times
from mining.engines.criteria.events import EventFilter
from mining.engines.criteria.hours import WEEKDAYS
from mining.engines.criteria.waits import Floats
from mining.engines.logs.event_log import NO_VALUE, TextColumn
from mining.engines.logs.measurements import FREE_TEXT_FROM
from mining.engines.time_units import DAY, HOUR

Kind = Literal["hour", "weekday", "workload", "resource", "attribute", "event_attribute", "result"]
UNKNOWN, NONE_YET, OTHERS = "Not recorded", "None yet", "All others"
MAX_LEVELS = 60
MAX_RESULTS = 40
MOSTLY_NUMBERS = 0.8
HOURS_IN_A_BAND = 4


@dataclass(frozen=True, eq=False)
class Factor:
    """A way to divide the cases that count. `name` is that of its column or activity, or its kind."""

    name: str
    kind: Kind
    title: str
    level: Integers  # Of each case.
    labels: Sequence[str]
    numbers: Floats | None = None  # The values behind the levels, if those are ranges.


@dataclass(frozen=True)
class Known:
    """What a log records, and which of it the reader may see."""

    activities: Sequence[str]  # The commonest first.
    attributes: Sequence[str]
    event_attributes: Sequence[str] = ()
    visibility: Visibility = Visibility()  # noqa: RUF009  It is frozen.
    fewest_named: int = 2  # A value that fewer cases have may describe a patient, and is not named.


def factors_at(
    cases: CaseColumns, rows: Integers, clock: Integers, origin: EventFilter | None, known: Known
) -> list[Factor]:
    """List the factors of the cases at `rows`. A case's `clock` starts with `origin`, or else at once."""
    visibility, every = known.visibility, cases.events(origin.activities if origin else ())
    starting = origin.narrow(every, cases) if origin else every
    is_origin = (starting.finish if origin else starting.start) == clock[starting.case]
    starting = starting.where(is_origin)
    on_date = np.zeros(cases.count, bool)
    if days := starting.days:
        is_date = days.finish_is_date if origin else days.start_is_date
        # Beside an event with a time, one with only a date may have come at any hour of that day.
        is_timed = cases_with(cases, starting.case[~is_date])
        on_date = cases_with(cases, starting.case) & ~is_timed
        starting = starting.where(~is_date | on_date[starting.case])

    def may_see(name: str) -> bool:
        return visibility.attributes is None or name in visibility.attributes

    def of_origin(column: TextColumn) -> TextColumn:
        return _by_case(starting, column, cases.count).take(rows)

    resources = _shown(of_origin(starting.column("resource")), "resource", visibility)
    found = [
        *(_calendar(cases, rows, clock, on_date) if visibility.dates else ()),
        _workload(cases.starts, rows),
        _of_texts("resource", "resource", "Who did the first step", resources),
        *(
            _of_column(name, "attribute", name, cases.attribute(name).take(rows))
            for name in filter(may_see, known.attributes)
        ),
        *(
            _of_column(name, "event_attribute", name, of_origin(starting.attribute(name)))
            for name in filter(may_see, known.event_attributes)
        ),
        *_first_results(cases, rows, clock, known),
    ]
    if not cases.has_times:
        found = [it for it in found if it.kind not in ("hour", "weekday", "workload")]
    return [_without_rare(it, known.fewest_named) for it in found if it.level.min() < it.level.max()]


def _without_rare(factor: Factor, fewest: int) -> Factor:
    if factor.numbers is not None or factor.kind in ("hour", "weekday"):
        return factor
    pairs = zip(factor.labels, np.bincount(factor.level, minlength=len(factor.labels)), strict=True)
    labels = [it if count >= fewest or it in (UNKNOWN, NONE_YET) else OTHERS for it, count in pairs]
    return replace(factor, labels=labels)


def _calendar(cases: CaseColumns, rows: Integers, clock: Integers, on_date: Mask) -> Iterator[Factor]:
    """Yield the hour and the weekday by the hospital's clock. A date has its own weekday, and no hour."""
    day, time = np.divmod(local_times(cases, (cases.starts + clock)[rows], on_date[rows]), DAY)
    band = time // (HOURS_IN_A_BAND * HOUR)
    bands = [f"{hour:02}:00 to {hour + HOURS_IN_A_BAND:02}:00" for hour in range(0, 24, HOURS_IN_A_BAND)]
    band[on_date[rows]] = len(bands)
    yield Factor("hour", "hour", "Hour of the day", band, [*bands, UNKNOWN])
    yield Factor("weekday", "weekday", "Day of the week", (day + 3) % 7, [it.title() for it in WEEKDAYS])


def _workload(starts: Integers, rows: Integers) -> Factor:
    """Count the patients who arrived just before each, over a time in which a few usually do."""
    rising = starts[order := np.argsort(starts)]
    usual = np.median(rising[3:] - rising[:-3]) if len(rising) > 3 else 0
    window = next((it for it in (HOUR, 4 * HOUR, 12 * HOUR, DAY, 7 * DAY) if it >= usual), 28 * DAY)
    arrivals = np.empty(len(starts))
    arrivals[order] = np.searchsorted(rising, rising) - np.searchsorted(rising, rising - window)
    title = f"Other arrivals in the {words.duration(window)} before the patient’s"
    return _of_numbers("workload", "workload", title, arrivals[rows])


def _first_results(cases: CaseColumns, rows: Integers, clock: Integers, known: Known) -> Iterator[Factor]:
    for name in known.activities[:MAX_RESULTS]:
        events = cases.events([name])
        is_known = events.finish <= clock[events.case]
        if events.days:  # On the clock's own day, a date may have come after it.
            is_known &= ~events.days.finish_is_date | (events.finish + DAY <= clock[events.case])
        if not is_known.any():
            continue
        events = events.where(is_known & (events.column("result").codes != NO_VALUE))
        events = events.where(events.extremes("first", events.start))
        column = _by_case(events, events.column("result"), cases.count).take(rows)
        factor = _of_column(
            name, "result", f"First {name} result", _shown(column, "result", known.visibility)
        )
        yield replace(factor, labels=[NONE_YET if it == UNKNOWN else it for it in factor.labels])


def _by_case(events: EventTable, column: TextColumn, count: int) -> TextColumn:
    """Give each case the value of its event. Of several, it is the last by name, whatever their order."""
    codes = np.full(count, NO_VALUE, np.int32)
    np.maximum.at(codes, events.case, column.codes)
    return TextColumn(codes, column.names)


def _shown(column: TextColumn, kind: str, visibility: Visibility) -> TextColumn:
    column = column.compact()
    if kind not in visibility.withheld:
        return column
    return column.renamed([name if visibility.shows(kind, name) else "" for name in column.names])


def _of_column(name: str, kind: Kind, title: str, column: TextColumn) -> Factor:
    column = column.compact()
    numbers = np.where(np.abs(column.numbers) < FREE_TEXT_FROM, column.numbers, np.nan)
    are_numbers = np.isfinite(numbers).sum() > MOSTLY_NUMBERS * (column.codes != NO_VALUE).sum()
    if are_numbers and len(column.names) > _ranges_for(len(numbers)) + 3:
        return _of_numbers(name, kind, title, numbers)
    return _of_texts(name, kind, title, column)


def _of_texts(name: str, kind: Kind, title: str, column: TextColumn) -> Factor:
    """Give the commonest values a level each. One that only a single case has may identify it."""
    counts = np.bincount(column.codes + 1, minlength=len(column.names) + 1)[1:]
    common = np.argsort(-counts, kind="stable")[:MAX_LEVELS]
    common = np.sort(common[counts[common] > 1])
    level = np.append(np.full(len(counts), len(common)), len(common) + 1)
    level[common] = np.arange(len(common))
    labels = [*(column.names[code] for code in common), OTHERS, UNKNOWN]
    return Factor(name, kind, title, level[column.codes], labels)


def _of_numbers(name: str, kind: Kind, title: str, numbers: Floats) -> Factor:
    """Cut numbers into ranges of about equal size, at values that occur."""
    rising = np.sort(numbers[np.isfinite(numbers)])
    ranges = _ranges_for(len(rising))
    edges = np.unique(rising[np.arange(1, ranges) * len(rising) // ranges])
    edges = edges[edges > rising[0]]
    if not len(edges):  # Most have the lowest value.
        edges = rising[rising > rising[0]][:1]
    limits = [f"{it:.10g}" for it in edges]
    labels = [
        *(f"Under {it}" for it in limits[:1]),
        *(f"{low} to under {high}" for low, high in pairwise(limits)),
        f"{limits[-1]} or more" if limits else "Recorded",
        UNKNOWN,
    ]
    level = np.where(np.isfinite(numbers), np.searchsorted(edges, numbers, "right"), len(labels) - 1)
    return Factor(name, kind, title, level, labels, numbers)


def _ranges_for(cases: int) -> int:
    return 3 if cases < 500 else 4 if cases < 5_000 else 8
