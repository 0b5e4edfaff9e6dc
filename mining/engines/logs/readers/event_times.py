"""Reads each row's start and end from up to four columns."""

from typing import NamedTuple

import numpy as np
import polars as pl

from mining.engines.logs.event_log import Precision
from mining.engines.logs.placeholders import are_placeholders
from mining.engines.logs.readers.date_cells import DateCells, find_dates
from mining.engines.logs.readers.options import DayOrder, ReadOptions
from mining.engines.logs.readers.row_errors import RowErrors
from mining.engines.logs.readers.tables import Table
from mining.engines.logs.readers.time_of_day import without_date, without_midnight
from mining.engines.logs.readers.times import ParsedTimes, read_times, without_blanks
from mining.engines.logs.readers.typed_times import as_text
from mining.engines.time_units import DAY, HOUR, SECOND
from mining.engines.words import counted, quoted


class EventTimes(NamedTuple):
    """Each row's times. A date is at some instant of its day, until `place_dates` moves it."""

    start: pl.Series
    # The start in a repeated hour's second pass, or at the end of the day that is its date.
    latest: pl.Series
    end: pl.Series
    precision: pl.Series  # The bits of `Precision`.
    day_order: DayOrder | None


def read_event_times(
    table: Table, options: ReadOptions, row_errors: RowErrors, notes: list[str], guard_dates: bool
) -> EventTimes:
    if _has_order_alone(table, options):
        notes.append("The file has no times, so the log has only the order of each case’s events.")
        places = pl.int_range(table.frame.height, eager=True)
        precision = pl.repeat(Precision.NO_TIME.value, len(places), dtype=pl.UInt8, eager=True)
        return EventTimes(places, places, places.clear(len(places)), precision, None)
    assert options.start
    texts = [_with_clock(table, options.start, options.start_clock)]
    if options.end:
        texts.append(_with_clock(table, options.end, options.end_clock))
    elif options.end_clock:
        no_clock = without_blanks(table.frame[options.end_clock]).is_null()
        texts.append(_with_clock(table, options.start, options.end_clock).set(no_clock, None))
    times = read_times(table, texts, options, row_errors)
    notes += times.notes
    if guard_dates and not options.time_unit:
        _drop_placeholders(times, texts[0], row_errors, notes)
    starts, ends = find_dates(table, times, options, notes)
    start, end, precision = starts.value, ends.value, starts.is_date.cast(pl.UInt8)
    if len(texts) == 2:
        end = _end_after(starts, ends)
        if not options.end:
            end = past_midnight(start, end, options.timezone, notes)
        row_errors.add(
            end < start,
            lambda index: f"its end, {_cell(texts[1], index)}, is before its start, {_cell(texts[0], index)}",
            is_reversal=True,
        )
        only_end = start.is_null() & end.is_not_null() & pl.Series(row_errors.good)
        precision |= ends.is_date.cast(pl.UInt8) * Precision.DATE_END.value
        if count := int(only_end.sum()):
            notes.append(f"Took the end as the only time of {counted(count, table.row_word)} with no start.")
            start, end = start.fill_null(end), end.set(only_end, None)
            precision = ends.is_date.cast(pl.UInt8).zip_with(only_end, precision)
    row_errors.add(start.is_null(), f"it has no time in {quoted(options.start)}")
    return EventTimes(start, starts.latest, end, precision, times.day_order)


def in_file_order(rows: pl.DataFrame, breaks_ties: bool) -> pl.DataFrame:
    """Let the order of a case's rows count where they have no times, and if asked where their times tie.

    Rows that tie are set a microsecond apart.
    """
    place, bits = pl.int_range(pl.len()), pl.col("precision")
    if rows["precision"].head(1).eq(Precision.NO_TIME.value).any():
        rows = rows.with_columns(start=place.over("case") * SECOND)
        return rows.with_columns(latest="start")
    if not breaks_ties:
        return rows
    is_date = bits & Precision.DATE_START.value
    start = pl.col("start") + place.over("case", "start", is_date)
    return rows.with_columns(
        start=start,
        end=pl.when(pl.col("end") < start).then(start).otherwise("end"),
        precision=bits | is_date * Precision.FILE_ORDER.value,
    )


def _has_order_alone(table: Table, options: ReadOptions) -> bool:
    names = {options.start, options.end, "start", "end"}.intersection(table.columns)
    if any(table.frame[name].count() for name in names if name):
        return False
    # Such a log is exported with columns for its times, and nothing in them.
    return (
        table.format == "xes"
        or options.file_order
        or table.columns[:4] == ["case", "activity", "start", "end"]
    )


def _drop_placeholders(
    times: ParsedTimes, starts: pl.Series, row_errors: RowErrors, notes: list[str]
) -> None:
    """Make a placeholder start a bad row, and a placeholder end unknown.

    Such a date gives a false duration, from which a researcher could also work out the case's real dates.
    """
    every = pl.concat(times.values)
    known = every.is_not_null().to_numpy()
    found = np.zeros(len(every), bool)
    if known.any():
        found[known] = are_placeholders(every.drop_nulls().to_numpy())
    in_start, *in_end = found.reshape(len(times.values), -1)
    row_errors.placeholders = np.any([in_start, *in_end], axis=0)
    row_errors.add(
        in_start, lambda index: f"its time, {_cell(starts, index)}, is a placeholder for “unknown”"
    )
    if in_end and in_end[0].any():
        times.values[1] = times.values[1].set(pl.Series(in_end[0]), None)
        notes.append(f"Read {counted(int(in_end[0].sum()), 'end')} with a placeholder date as unknown.")


def _cell(column: pl.Series, index: int) -> str:
    return quoted(as_text(column.slice(index, 1))[0])


def _with_clock(table: Table, date_column: str, clock_column: str | None) -> pl.Series:
    dates = table.frame[date_column]
    if not clock_column:
        return dates
    dates = without_midnight(without_blanks(dates))
    clocks = without_date(without_blanks(table.frame[clock_column]))
    if clocks.str.contains(r"^0[.,][0-9]{3}").any():  # A spreadsheet's fraction of a day: 0.375 is 09:00.
        share = clocks.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
        seconds = (
            (share.set((share >= 1) | (share < 0), None) * (DAY // SECOND)).round().clip(0, DAY // SECOND - 1)
        )
        clocks = (seconds.cast(pl.Int64) * 10**9).cast(pl.Time).dt.to_string("%T").fill_null(clocks)
    bare = clocks.str.contains(r"^[0-9]+$").fill_null(False)
    if bare.any():  # 930 is 09:30, and 93000 is 09:30:00.
        digits = 6 if (clocks.filter(bare).str.len_bytes() > 4).any() else 4
        spelled = clocks.str.zfill(digits).str.replace_all("([0-9]{2})", ":$1").str.strip_prefix(":")
        clocks = spelled.zip_with(bare, clocks)
    return (dates + " " + clocks).fill_null(dates).rename(f"{date_column} + {clock_column}")


def _end_after(starts: DateCells, ends: DateCells) -> pl.Series:
    """Return the ends, each as late as it can be read if it would otherwise come before its start."""
    if not (is_early := ends.value < starts.value).any():
        return ends.value
    end = ends.latest.zip_with(is_early.fill_null(False), ends.value)
    # A time with an offset may fall on another day in the log's zone than it was written on.
    same_day = (starts.is_date | ends.is_date) & (starts.wall // DAY == ends.wall // DAY)
    return starts.value.zip_with((same_day & (end < starts.value)).fill_null(False), end)


def past_midnight(start: pl.Series, end: pl.Series, zone: str, notes: list[str]) -> pl.Series:
    """Move an end that has no date of its own to the next day, if the event then lasts at most 18 hours."""
    overnight = (end + DAY - start).is_between(0, 18 * HOUR).fill_null(False)
    if not overnight.any():
        return end
    notes.append(f"Put {counted(int(overnight.sum()), 'end')} past midnight on the day after the start.")
    local = end.cast(pl.Datetime("us", "UTC")).dt.convert_time_zone(zone).dt.replace_time_zone(None)
    next_day = local.dt.offset_by("1d").dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null")
    return next_day.cast(pl.Int64).fill_null(end + DAY).zip_with(overnight, end)
