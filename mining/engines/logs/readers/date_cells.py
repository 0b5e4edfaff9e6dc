"""Finds the starts and ends that are only dates, whether written bare or padded with a midnight."""

from typing import NamedTuple

import numpy as np
import polars as pl

from mining.engines.logs.calendar_days import are_dates, midnights, nearest_days, wall_times
from mining.engines.logs.readers.options import ReadOptions
from mining.engines.logs.readers.tables import Table
from mining.engines.logs.readers.times import ParsedTimes
from mining.engines.time_units import DAY, MINUTE
from mining.engines.words import counted

MIN_MIDNIGHTS = 10  # An activity on fewer days may have all its events at a true midnight.


class DateCells(NamedTuple):
    """A column of times in which the dates are known."""

    value: pl.Series  # For a date, the first instant of its day in the log's zone.
    latest: pl.Series  # For a date, the last.
    wall: pl.Series  # As written.
    is_date: pl.Series


def find_dates(
    table: Table, times: ParsedTimes, options: ReadOptions, notes: list[str]
) -> tuple[DateCells, DateCells]:
    """Return the starts and the ends. With no column of ends, those are all empty."""
    starts, *others = (
        DateCells(
            value,
            latest,
            wall.set(value.is_null(), None) if value.has_nulls() else wall,
            is_date & value.is_not_null(),
        )
        for value, latest, wall, is_date in zip(
            times.values, times.latest, times.walls, times.is_date, strict=True
        )
    )
    ends = others[0] if others else _no_times(len(starts.value))
    if options.time_unit not in (None, "excel"):  # Plain numbers have no calendar.
        return starts, ends
    starts = _with_padded_dates(starts, _midnights(starts), table, options)
    if options.end:
        ends = _with_padded_dates(ends, is_midnight := _midnights(ends), table, options)
        if is_midnight.any() or ends.is_date.any():
            # Databases put an unknown time of day at midnight, which is before any start on that day.
            is_unknown = (ends.wall == starts.wall // DAY * DAY) & (starts.wall > ends.wall)
            ends = ends._replace(is_date=ends.is_date | is_unknown.fill_null(False))
    count, is_padded = int(starts.is_date.sum()), (starts.is_date & ~times.is_date[0]).any()
    if is_padded and count == starts.value.count():
        notes.append("Every time is a midnight, and is read as a date with no time of day.")
    elif 0 < count < starts.value.count():
        notes.append(
            f"Read {counted(count, table.row_word)} with a date but no time of day. Such an event is neither "
            "before nor after the others of its day."
        )
    return _as_days(starts, options.timezone), _as_days(ends, options.timezone)


def _no_times(count: int) -> DateCells:
    nothing = pl.Series(dtype=pl.Int64).clear(count)
    return DateCells(nothing, nothing, nothing, nothing.is_not_null())


def _midnights(cells: DateCells) -> pl.Series:
    return cells.wall // DAY * DAY == cells.wall  # A remainder takes twice as long.


def _with_padded_dates(cells: DateCells, padded: pl.Series, table: Table, options: ReadOptions) -> DateCells:
    """Mark the midnights of a column, or of an activity, that has no other time of day."""
    known = cells.value.is_not_null()
    if table.format == "omop":  # Its specification gives midnight that meaning.
        return cells._replace(is_date=padded.fill_null(False))
    if known.sum() < 2 or cells.wall.max() == 0 == cells.wall.min():  # The latter is an undated export.
        return cells
    if are_dates(cells.wall.drop_nulls().to_numpy()):
        return cells._replace(is_date=known)
    if (cells.value.head(1000) % (15 * MINUTE) == 0).all():  # Local midnights may be written in UTC.
        local = wall_times(cells.value.fill_null(0).to_numpy(), options.timezone)
        if not (local[known.to_numpy()] % DAY).any():
            return cells._replace(wall=pl.Series(local).set(~known, None), is_date=known)
    if padded.sum() < MIN_MIDNIGHTS or not options.activity or options.activity not in table.columns:
        return cells
    padded = padded.fill_null(False) & ~cells.is_date
    rows = pl.DataFrame({"activity": table.frame[options.activity]})
    rows = rows.with_columns(wall=cells.wall, padded=padded, timed=known & ~padded & ~cells.is_date)
    # Most activities show a time of day in the first rows, which spares grouping all the others.
    timed = rows.head(10_000).filter("timed")["activity"].unique()
    if (~rows.filter("padded")["activity"].is_in(timed.implode())).fill_null(True).sum() < MIN_MIDNIGHTS:
        return cells
    days = pl.col("wall").filter("padded").n_unique()
    untimed = rows.group_by("activity").agg(pl.any("timed"), days=days).filter(~pl.col("timed"))
    if not (untimed["days"] >= MIN_MIDNIGHTS).any():
        return cells
    if options.case in table.columns and _begin_at_midnight(table.frame[options.case], cells.wall):
        return cells
    is_untimed = rows["activity"].is_in(untimed["activity"].implode()).fill_null(False)
    return cells._replace(is_date=cells.is_date | is_untimed & known)


def _begin_at_midnight(case: pl.Series, wall: pl.Series) -> bool:
    """Tell whether each case was shifted to begin at a true midnight: its first row is its earliest."""
    is_midnight, rows = pl.col("wall") % DAY == 0, pl.DataFrame({"case": case, "wall": wall})
    begins = is_midnight.first() & (pl.first("wall") == pl.min("wall"))
    return bool(rows.group_by("case").agg(begins=begins)["begins"].all())


def _as_days(cells: DateCells, timezone: str) -> DateCells:
    if not cells.is_date.any():
        return cells
    rows = cells.is_date.arg_true()
    days = nearest_days(cells.wall[rows].to_numpy().astype(np.int64))
    return DateCells(
        cells.value.clone().scatter(rows, midnights(days, timezone)),
        cells.latest.clone().scatter(rows, midnights(days + 1, timezone) - 1),
        cells.wall.clone().scatter(rows, days * DAY),
        cells.is_date,
    )
