"""Converts between instants and the calendar days of a time zone. Days are counted from 1 January 1970."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from mining.engines.time_units import DAY, HOUR

Ints = NDArray[np.int64]

MAX_ZONE_SHIFT = 2 * HOUR
MIN_SHIFTED_DAYS = 10
_MIN_DAYS_IN_A_SEASON = 90
_MANY_TIMES = 10_000


def wall_times(times: Ints, timezone: str) -> Ints:
    """Return what the zone's clocks show at these instants."""
    if timezone == "UTC":
        return times
    if len(times) < _MANY_TIMES or np.ptp(days := times // DAY) > len(times) // 4:
        return _converted(times, timezone)
    # A lookup by day is several times quicker. Only the days on which the clocks change need more.
    starts = np.arange(days.min(), days.max() + 2) * DAY
    offsets, places = _converted(starts, timezone) - starts, days - days.min()
    wall, on_a_change = times + offsets[places], np.flatnonzero((np.diff(offsets) != 0)[places])
    wall[on_a_change] = _converted(times[on_a_change], timezone)
    return wall


def _converted(times: Ints, timezone: str) -> Ints:
    zoned = pl.Series(times).cast(pl.Datetime("us", "UTC")).dt.convert_time_zone(timezone)
    return zoned.dt.replace_time_zone(None).cast(pl.Int64).to_numpy()


def days_of(times: Ints, timezone: str) -> Ints:
    return wall_times(times, timezone) // DAY


def midnights(days: Ints, timezone: str) -> Ints:
    """Return the first instant of each day."""
    if timezone == "UTC":
        return days * DAY

    def instants(wall: Ints) -> pl.Series:
        naive = pl.Series(wall).cast(pl.Datetime("us"))
        return naive.dt.replace_time_zone(timezone, ambiguous="earliest", non_existent="null").cast(pl.Int64)

    distinct, places = np.unique(days, return_inverse=True)
    # Where the clocks skip midnight, the day begins 24 hours after the one before.
    return instants(distinct * DAY).fill_null(instants((distinct - 1) * DAY) + DAY).to_numpy()[places]


def nearest_days(wall: Ints) -> Ints:
    return (wall + DAY // 2) // DAY


def are_dates(wall: Ints) -> bool:
    """Tell whether clock times are only dates: all are midnight, or the midnight of a neighbouring zone.

    Such a shift is a whole hour or two, and changes only with summer time.
    """
    head = wall[:1000]  # Most columns of times give themselves away at once.
    if not len(wall) or (head % HOUR).any() or (wall % HOUR).any():
        return False
    if not (wall % DAY).any():
        return True
    distinct = np.unique(wall)
    days = nearest_days(distinct)
    shifts = distinct - days * DAY
    changes = np.count_nonzero(np.diff(shifts))
    return bool(
        len(days) >= MIN_SHIFTED_DAYS
        and np.diff(days).all()
        and np.abs(shifts).max() <= MAX_ZONE_SHIFT
        and np.ptp(shifts) <= HOUR
        and changes <= 1 + np.ptp(days) // _MIN_DAYS_IN_A_SEASON
    )
