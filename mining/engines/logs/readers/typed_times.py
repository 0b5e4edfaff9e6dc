"""Columns that Parquet or a frame holds as times, which need not be written out to be read."""

from datetime import date
from typing import NamedTuple, cast

import polars as pl

from mining.engines.time_units import DAY

# Times outside these years are left to the reader of text, which says what is wrong with them.
YEAR_1000, YEAR_3000 = ((date(year, 1, 1) - date(1970, 1, 1)).days * DAY for year in (1000, 3000))


class UniformTimes(NamedTuple):
    """A column whose times are all valid and of one kind, in microseconds."""

    wall: pl.Series  # What the clock showed.
    utc: pl.Series | None  # None for times with no zone.
    are_dates: bool


def holds_times(cells: pl.Series) -> bool:
    """Return whether a column is typed as dates or times, and all of them can be read."""
    if not isinstance(cells.dtype, pl.Date | pl.Datetime):
        return False
    counts, (multiplier, divisor) = cells.to_physical(), _to_microseconds(cells)
    return all(
        it is None or YEAR_1000 <= cast(int, it) * multiplier // divisor <= YEAR_3000
        for it in (counts.min(), counts.max())
    )


def typed_times(cells: pl.Series) -> UniformTimes:
    """Return the times of a column that `holds_times`."""
    counts, (multiplier, divisor) = cells.to_physical().cast(pl.Int64).rechunk(), _to_microseconds(cells)
    counts = counts if multiplier == divisor else counts * multiplier // divisor
    zone = getattr(cells.dtype, "time_zone", None)
    if zone is None:
        return UniformTimes(counts, None, cells.dtype == pl.Date)
    if zone == "UTC":
        return UniformTimes(counts, counts, False)
    local = counts.cast(pl.Datetime("us", "UTC")).dt.convert_time_zone(zone)
    return UniformTimes(local.dt.replace_time_zone(None).cast(pl.Int64), counts, False)


def as_text(cells: pl.Series) -> pl.Series:
    """Return a column of a table as text. Times are written in ISO 8601, with their offset."""
    return cells.dt.to_string() if cells.dtype.is_temporal() else cells


def _to_microseconds(cells: pl.Series) -> tuple[int, int]:
    """Return what to multiply a column's numbers by, and what to divide them by."""
    unit = getattr(cells.dtype, "time_unit", "days")
    return {"days": (DAY, 1), "ms": (1000, 1), "us": (1, 1), "ns": (1, 1000)}[unit]
