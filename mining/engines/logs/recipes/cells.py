"""Reads a step's times, activities and results, with the readers that every log uses."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import TypeVar

import polars as pl

from mining.engines.logs.calendar_days import days_of, midnights
from mining.engines.logs.event_log import Precision
from mining.engines.logs.readers.event_times import EventTimes, past_midnight, read_event_times
from mining.engines.logs.readers.log_builder import Coded, coded, no_texts
from mining.engines.logs.readers.options import DayOrder, DecimalMark, ReadOptions
from mining.engines.logs.readers.refusals import Ambiguous
from mining.engines.logs.readers.results import read_results, with_decimal_points, with_flags_in_brackets
from mining.engines.logs.readers.row_errors import RowErrors
from mining.engines.logs.readers.tables import Table
from mining.engines.logs.readers.time_of_day import split_times
from mining.engines.logs.readers.times import without_blanks
from mining.engines.logs.recipes.recipe import EventStep, Recipe, TableRecipe, Times
from mining.engines.parameters import InvalidParameter
from mining.engines.words import counted, quoted

T = TypeVar("T")

# A recipe's answers to these count only where a file's own cells leave the question open.
FALLBACKS = ("day_order", "decimal_mark", "encoding")
_ENDS_IN_NUMBER = r"^[<>≤≥=]*\s?[-+]?[0-9]*\.?[0-9]+(?:[eE][-+]?[0-9]+)?$"
_GROUPED_NUMBER = r"^[-+]?[0-9][0-9., ]*$"


@dataclass
class CellReader:
    """Reads cells by the options, and remembers the date order for columns that leave it open."""

    options: ReadOptions
    fallbacks: ReadOptions
    guard_dates: bool = False  # Whether placeholder dates are dropped, as they are from every event.
    day_orders: list[DayOrder] = field(default_factory=list)  # Those found so far.

    @classmethod
    def of(cls, recipe: Recipe, given: ReadOptions) -> "CellReader":
        options = recipe.options.model_copy(update={field: getattr(given, field) for field in FALLBACKS})
        return cls(options, recipe.options, guard_dates=True)

    def times(
        self, table: Table, columns: Times, errors: RowErrors, notes: list[str], **roles: str | None
    ) -> EventTimes:
        """Read the times. The columns of the `case` and `activity` help to tell a date from a midnight."""
        named = {name: getattr(columns, name) for name in Times.model_fields} | {"activity": None} | roles
        if getattr(columns, "optional", True):
            table = _with_bare_dates(table, columns)

        def read(options: ReadOptions) -> EventTimes:
            return read_event_times(table, options.model_copy(update=named), errors, notes, self.guard_dates)

        fallback = self.fallbacks.day_order or next(iter(self.day_orders), None)
        # A year in front is not suspected unless it is asked for.
        is_forced = fallback == "year" and not self.options.day_order
        options = self.options.model_copy(update={"day_order": fallback}) if is_forced else self.options
        times = _with_fallback(read, options, "day_order", fallback)
        self.day_orders += filter(None, [times.day_order])
        return times

    def results(self, table: Table, step: EventStep, activities: pl.Series) -> Coded:
        if not step.result:
            return no_texts(len(activities))
        results = read_results(table, step.result, activities, self._mark(table, step.result))
        texts = coded(results)
        if step.optional and without_blanks(texts.names).has_nulls():
            kept = coded(without_blanks(texts.names))
            texts = Coded(kept.codes.gather(texts.codes), kept.names)
        texts = with_flags_in_brackets(texts, activities)
        return _with_units(texts, table.frame[step.unit]) if step.unit else texts

    def numbers(self, table: Table, values: pl.Series) -> pl.Series:
        """Respell an attribute that is all numbers with decimal commas, as results are. Others stay."""
        if not values.str.contains(",", literal=True).any() or not values.str.contains(_GROUPED_NUMBER).all():
            return values
        distinct = values.unique()
        for mark in (self.options.decimal_mark, self.fallbacks.decimal_mark):
            with suppress(Ambiguous):
                return values.replace(distinct, with_decimal_points(table, [distinct], mark)[0])
        return values

    def last_instants(self, times: pl.Series, precision: pl.Series, bit: Precision) -> pl.Series:
        """Return the times, with each that is only a date moved to the end of its day."""
        rows = ((precision & bit.value > 0) & times.is_not_null()).arg_true()
        if rows.is_empty():
            return times
        zone = self.options.timezone
        return times.clone().scatter(rows, midnights(days_of(times[rows].to_numpy(), zone) + 1, zone) - 1)

    def after(self, earlier: pl.Series, times: EventTimes, notes: list[str]) -> EventTimes:
        """Move times of day that share a date with earlier ones to the next day, past midnight."""
        start = past_midnight(earlier, times.start, self.options.timezone, [])
        if moved := int((start != times.start).sum()):
            notes.append(f"Put {counted(moved, 'time')} past midnight on the next day.")
        shift = start - times.start
        return times._replace(start=start, latest=times.latest + shift, end=times.end + shift)

    def _mark(self, table: Table, columns: Sequence[str]) -> DecimalMark | None:
        if self.options.decimal_mark or not self.fallbacks.decimal_mark:
            return self.options.decimal_mark
        # The cells settle the mark just when they tell what such a number would be.
        doubtful = pl.Series(["1,234"])
        try:
            with_decimal_points(table, [doubtful, *(table.frame[name] for name in columns)], None)
        except Ambiguous:
            return self.fallbacks.decimal_mark
        return None


def activities_of(table: Table, wanted: TableRecipe, step: EventStep, notes: list[str]) -> pl.Series:
    """Return each row's activity, less the step's fixed name. A code with no name stands as it is."""
    cells = []
    for name in step.activity:
        column = without_blanks(table.frame[name]) if step.optional else table.frame[name]
        lookup = next((each for each in wanted.lookups if name.startswith(f"{each.table}.")), None)
        if lookup and name not in wanted.columns and column.has_nulls():
            unknown, column = column.null_count(), column.fill_null(table.frame[lookup.columns[0]])
            if count := unknown - column.null_count():
                notes.append(
                    f"Kept the code of {counted(count, 'row')} with no name in {quoted(lookup.table)}."
                )
        cells.append(column)
    if len(cells) < 2:
        return cells[0] if cells else pl.repeat(None, table.frame.height, dtype=pl.String, eager=True)
    first = pl.lit(cells[0])
    if not step.name:  # "transfer" and "MICU" give "Transfer: MICU", but "pH" stays.
        capital = first.str.head(1).str.to_uppercase() + first.str.slice(1)
        first = pl.when(first == first.str.to_lowercase()).then(capital).otherwise(first)
    joined = pl.concat_str(first, *map(pl.lit, cells[1:]), separator=": ", ignore_nulls=True)
    return pl.select(joined.replace("", None).alias(" + ".join(step.activity))).to_series()


def named(activities: Coded, name: str) -> Coded:
    """Put a fixed name before each activity. It stands alone where there is none."""
    if not name:
        return activities
    names = pl.concat([pl.Series([name]), name + ": " + activities.names])
    return Coded(activities.codes.fill_null(-1) + 1, names)


def _with_fallback(read: Callable[[ReadOptions], T], options: ReadOptions, field: str, value: object) -> T:
    try:
        return read(options)
    except InvalidParameter as refusal:
        if refusal.field != field or value is None:
            raise
        return read(options.model_copy(update={field: value}))


def _with_bare_dates(table: Table, columns: Times) -> Table:
    """Cut the time of day off a column that lends its date to a column of times of day."""
    if not columns.start_clock or not table.frame[columns.start].str.contains(":", literal=True).any():
        return table
    dates = split_times(table.frame[columns.start])["date"].alias(columns.start)
    return replace(table, frame=table.frame.with_columns(dates))


def _with_units(results: Coded, units: pl.Series) -> Coded:
    """Put its unit after each number, so that results in different units are never pooled."""
    unit = coded(without_blanks(units))
    width = len(unit.names) + 1
    pairs = results.codes.cast(pl.Int64) * width + unit.codes.fill_null(width - 1)
    distinct = pairs.drop_nulls().unique()
    value = results.names.gather(distinct // width)
    after = unit.names.extend_constant(None, 1).gather(distinct % width)
    texts = coded((value + " " + after).fill_null(value).zip_with(value.str.contains(_ENDS_IN_NUMBER), value))
    return Coded(
        pairs.replace_strict(distinct, texts.codes, default=None, return_dtype=pl.Int32), texts.names
    )
