"""A sampled table: its columns, and the moments that they record, in their usual order."""

from collections.abc import Sequence
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import cast

import polars as pl

from careweb.errors import Refusal
from mining.engines.logs.readers.columns import key_of
from mining.engines.logs.readers.options import DayOrder, ReadOptions
from mining.engines.logs.readers.row_errors import RowErrors
from mining.engines.logs.readers.tables import Table
from mining.engines.logs.recipes.cells import CellReader
from mining.engines.logs.recipes.proposing import hints
from mining.engines.logs.recipes.proposing.columns import Column
from mining.engines.logs.recipes.proposing.names import stem_of
from mining.engines.logs.recipes.recipe import Times
from mining.engines.time_units import DAY, HOUR, MINUTE

YEAR = 365 * DAY
MIN_ROWS_TO_JUDGE = 20
USUAL = 0.7  # The share of rows that a column fills, if nearly every case has its moment.


@dataclass(eq=False)
class Moment:
    """A column of times, or of dates with a column for the time of day."""

    column: str
    clock: str
    times: pl.Series
    is_date: bool = False
    is_birth: bool = False

    @property
    def name(self) -> str:
        return self.clock or self.column

    @cached_property
    def filled(self) -> float:
        return self.times.count() / max(len(self.times), 1)

    def until(self, other: "Moment") -> float:
        """Return the usual time from this moment to another of the same row."""
        gaps = other.times - self.times
        if self.column == other.column:  # Midnight may have passed.
            gaps = (gaps + 12 * HOUR) % DAY - 12 * HOUR
        return median(gaps) or mean(gaps.sign())


class Profile:
    """The sample of a table, which holds roughly `share` of its rows."""

    def __init__(self, name: str, table: Table, share: float, options: ReadOptions) -> None:
        self.name, self.table, self.share = name, table, share
        self.height = table.frame.height
        self.columns = {cells.name: Column(cells) for cells in table.frame}
        self._options = options
        self.day_orders: list[DayOrder] = []
        self.has_numbered_times = False
        self.all_moments = self._dated_moments()
        self._mark_births()

    @cached_property
    def moments(self) -> list[Moment]:
        """Return the moments at which something happened to the patient, earliest first."""
        found = [moment for moment in self.all_moments if not moment.is_birth]
        if found:
            found.sort(key=next((each for each in found if each.filled >= USUAL), found[0]).until)
        return [moment for moment in found if not self._is_clerical(moment)] or found[: not self.birth]

    @property
    def birth(self) -> Moment | None:
        return next((moment for moment in self.all_moments if moment.is_birth), None)

    @cached_property
    def key_columns(self) -> list[Column]:
        times = {moment.column for moment in self.all_moments}
        return [column for column in self.columns.values() if column.may_be_key and column.name not in times]

    @cached_property
    def span(self) -> tuple[Moment, Moment] | None:
        """Return the first and last of the moments that most rows have, if time passes between them."""
        usual = [each for each in self.moments if each.filled >= USUAL and not hints.DEATH(each.name)]
        usual = [each for each in usual if not self.is_remote(each)]
        if not any(each.is_date and hints.DISCHARGE(each.name) for each in usual):
            timed = [each for each in usual if not each.is_date]
            usual = timed if len(timed) > 1 else usual
        if len(usual) < 2 or usual[0].until(usual[-1]) <= 0:
            return None
        starts = [each for each in usual[:-1] if hints.START(each.name) and hints.STAY(each.name)]
        start = next(iter(starts), usual[0])
        # An arrival before the admission starts the stay, unless only some patients come that way.
        earlier = (each for each in usual[: usual.index(start)] if each.filled >= 0.95 * start.filled)
        arrivals = (each for each in earlier if hints.ARRIVAL(each.name))
        ends = [each for each in usual[1:] if hints.DISCHARGE(each.name)]
        return next(arrivals, start), (ends or usual)[-1]

    @property
    def lists_people(self) -> bool:
        """Return whether it has birth dates, and no more than dates of what else happened."""
        has_times = any(not moment.is_date and moment.filled >= USUAL for moment in self.moments)
        return bool(self.birth) and not (has_times or self.span)

    def is_remote(self, moment: Moment) -> bool:
        """Return whether a moment, such as a later death, lies far beyond the others of its row."""
        earlier = self.moments[: self.moments.index(moment)]
        if len(earlier) < 2:
            return False
        gap = (moment.times - earlier[-1].times).quantile(0.75) or 0
        return gap > YEAR / 2 and gap > 20 * earlier[0].until(earlier[-1])

    def split(self, key: Column) -> tuple["Profile", "Profile"] | None:
        """Undo a join of cases with their events: return a row for each case, and what differs by row.

        There is nothing to undo unless some moments repeat on every row of a case, and others do not.
        """
        repeated = [each for each in self.all_moments if is_constant(each.times, key.keys)]
        varying = [each for each in self.all_moments if each not in repeated]
        if not (set(repeated) & set(self.moments) and set(varying) & set(self.moments)):
            return None
        shared = [name for name, column in self.columns.items() if is_constant(column.cells, key.keys)]
        own = [name for name in self.columns if name not in shared or name == key.name]
        return (
            self._part(repeated, shared, key.keys.is_first_distinct() & key.keys.is_not_null()),
            self._part(varying, own, pl.repeat(True, self.height, eager=True)),
        )

    def _part(self, moments: Sequence[Moment], names: Sequence[str], rows: pl.Series) -> "Profile":
        part = copy(self)
        part.table, part.height = self.table.filter(rows), int(rows.sum())
        part.columns = {name: Column(part.table.frame[name]) for name in names}
        part.all_moments = [replace(each, times=each.times.filter(rows)) for each in moments]
        part.__dict__.pop("key_columns", None)
        part._forget()
        return part

    def take_numbers_as_times(self) -> None:
        """Take the numbers that are named as times for such, as where dates have been removed."""
        named = [each for each in self.columns.values() if each.is_number and hints.NUMBERED_TIME(each.name)]
        offsets = [column for column in named if "offset" in key_of(column.name)]
        for column in offsets or [each for each in named if not hints.DURATION(each.name)]:
            numbers = column.cells.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
            self.add_moment(Moment(column.name, "", (numbers * MINUTE).cast(pl.Int64, strict=False)))
        self.has_numbered_times = True

    def add_moment(self, moment: Moment) -> None:
        self.all_moments.append(moment)
        self._forget()

    def mark_birth(self, moment: Moment) -> None:
        moment.is_birth = True
        self._forget()

    def _forget(self) -> None:
        for cached in ("moments", "span"):
            self.__dict__.pop(cached, None)

    def _is_clerical(self, moment: Moment) -> bool:
        """Return whether it only says when a row was written or exported, by its name or by its times."""
        if hints.RECORDED(moment.name):
            return True
        if moment.filled < 0.95 or self.height < MIN_ROWS_TO_JUDGE or self.has_numbered_times:
            return False
        # Rows of many months that were all stamped within a few days, after the last of them.
        return any(
            spread(moment.times) < spread(other.times) / 20 and mean(moment.times >= other.times) > 0.95
            for other in self.all_moments
            if not other.is_birth
        )

    def _dated_moments(self) -> list[Moment]:
        dated = [self._moment(column.name) for column in self.columns.values() if column.is_dated]
        self.all_moments = dated
        self._mark_births()
        lenders = [moment for moment in dated if not moment.is_birth and not hints.DEATH(moment.column)]
        moments = list(dated)
        for column in self.columns.values():
            if (
                column.is_clock
                and not hints.DURATION(column.name)
                and (date := self._date_of(column, dated, lenders))
            ):
                moments.append(self._moment(date.column, column.name))
                if date.is_date and date in moments:
                    moments.remove(date)
        places = list(self.columns)
        moments = [each for each in moments if not any(_repeats(each, other) for other in moments)]
        return sorted(moments, key=lambda moment: places.index(moment.name))

    def _date_of(self, clock: Column, dated: Sequence[Moment], lenders: Sequence[Moment]) -> Moment | None:
        """Return the dates for a column of times of day: those named alike, or else the nearest before it."""
        stem, places = key_of(" ".join(stem_of(clock.name))), list(self.columns)
        alike = [each for each in dated if stem and key_of(" ".join(stem_of(each.column))) == stem]
        before = [each for each in lenders if places.index(each.column) < places.index(clock.name)]
        # Dates that are often empty where the clock is not belong to something else.
        fitting = [
            each
            for each in before
            if each.times.filter(clock.cells.is_not_null()).null_count() <= 0.1 * clock.count
        ]
        return next(iter([*alike, *reversed(fitting), *lenders]), None)

    def _moment(self, column: str, clock: str = "") -> Moment:
        times, is_date = pl.repeat(None, self.height, dtype=pl.Int64, eager=True), False
        unit = {"time_unit": "excel"} if self.columns[column].is_serial else {}
        options = self._options.model_copy(update=unit)
        for order in (None, "day"):  # Where the order is open, either shows how the columns go together.
            reader = CellReader(options, ReadOptions(day_order=order))
            with suppress(Refusal):
                read = reader.times(
                    self.table, Times(start=column, start_clock=clock), RowErrors(self.table), []
                )
                self.day_orders += [] if order else reader.day_orders
                times = read.start.set(self.columns[clock].cells.is_null(), None) if clock else read.start
                is_date = read.precision.filter(times.is_not_null()).min() == 1
                break
        return Moment(column, clock, times, is_date)

    def _mark_births(self) -> None:
        """Mark the birth dates. A time of birth among the other times, as in a labour ward, is an event."""
        for moment in self.all_moments:
            others = [other for other in self.all_moments if other is not moment and other.times.count()]
            if hints.BIRTH(moment.column):
                is_near = any(abs(moment.until(other)) < 7 * DAY for other in others)
                has_clock = not moment.is_date or any(
                    each.is_clock and hints.BIRTH(each.name) for each in self.columns.values()
                )
                moment.is_birth = not (is_near and has_clock)
            elif others and moment.is_date and moment.filled > USUAL:
                moment.is_birth = all(moment.until(other) > 5 * YEAR for other in others)
                # Stays of many years also lie far before the day on which they were exported.
                moment.is_birth &= not any(hints.BIRTH(other.column) for other in others)
                moment.is_birth &= not hints.START(moment.column)


def median(values: pl.Series) -> float:
    return cast(float, values.median() or 0)


def mean(values: pl.Series) -> float:
    return cast(float, values.mean() or 0)


def whole_rows(**columns: pl.Series) -> pl.DataFrame:
    """Return the rows with no empty cell. Dropping none would still cost a query."""
    rows = pl.DataFrame(columns)
    return rows.drop_nulls() if any(column.has_nulls() for column in columns.values()) else rows


def is_constant(values: pl.Series, cases: pl.Series) -> bool:
    """Return whether cases have several rows, and the values hardly vary within them."""
    rows = whole_rows(case=cases, value=values)
    count = rows["case"].n_unique()
    most = count + 0.02 * min(count, rows.height - count)
    return rows.height > 1.3 * count and rows.hash_rows().n_unique() <= most


def spread(times: pl.Series) -> float:
    return (times.quantile(0.9) or 0) - (times.quantile(0.1) or 0)


def same_day(one: pl.Series, other: pl.Series) -> float:
    """Return the share of rows with both times in which they are on one day."""
    return mean(one // DAY == other // DAY)


def _repeats(moment: Moment, other: Moment) -> bool:
    """Return whether a moment is only the date of another, which has its time too."""
    if not moment.is_date or other.is_date or other.times.count() < USUAL * moment.times.count():
        return False
    is_alike = stem_of(moment.name) in ([], stem_of(other.name)) or moment.times.count() >= USUAL * len(
        moment.times
    )
    return is_alike and same_day(moment.times, other.times) > 0.98
