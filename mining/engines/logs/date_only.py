"""Gives the times that are only dates their nominal instants, and hides a log's dates from researchers."""

from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from mining.engines.logs.calendar_days import Ints, days_of, midnights
from mining.engines.logs.event_log import NO_END, EventLog, Precision
from mining.engines.time_units import DAY


def with_nominal_times(log: EventLog) -> EventLog:
    """Move each date from anywhere in its day to its nominal instant. The events are not sorted again.

    That is the case's last recorded time on that day. On a day with none, it is a whole number of days from
    the case's first recorded time, or from noon on its first day if it has none. So it depends on the date
    alone, and its differences tell neither a time of day nor a change of the clocks.
    """
    has_end = log.end != NO_END
    case = np.append(log.case_of_event, log.case_of_event[has_end])
    time = np.append(log.start, log.end[has_end])
    is_date = np.append(log.date_starts, log.date_ends[has_end])
    day = days_of(time, log.timezone)
    moments = pl.DataFrame({"case": case, "day": day, "time": time})
    last = moments.filter(~is_date).group_by("case", "day").agg(last=pl.max("time"))
    noons = midnights(day, log.timezone) + DAY // 2
    first = (
        moments.with_columns(is_date=is_date, time=np.where(is_date, noons, time))
        .filter(pl.col("is_date") == pl.col("is_date").all().over("case"))
        .group_by("case")
        .agg(first=pl.min("time"), first_day=pl.min("day"))
    )
    opens, closes = (pl.Series(midnights(day[is_date] + later, log.timezone)) for later in (0, 1))
    whole_days = (pl.col("first") + (pl.col("day") - pl.col("first_day")) * DAY).clip(opens, closes - 1)
    time[is_date] = (
        moments.filter(is_date)
        .join(last, on=["case", "day"], how="left", maintain_order="left")
        .join(first, on="case", how="left", maintain_order="left")
        .select(pl.coalesce("last", whole_days))
        .to_series()
        .to_numpy()
    )
    start, end = time[: log.event_count] + _places_in_file_order(log), log.end.copy()
    end[has_end] = time[log.event_count :]
    start = np.where(has_end & ~log.date_ends, np.minimum(start, end), start)
    return replace(log, start=start, end=np.where(has_end, np.maximum(start, end), NO_END))


def with_dates_at_midnight(log: EventLog, timezone: str) -> EventLog:
    """Move each date to its midnight in a zone, where it is the same whatever else its case holds."""
    if not log.has_dates:
        return replace(log, timezone=timezone)
    start, end = (midnights(days, timezone) for days in (log.start_days, log.finish_days))
    return replace(
        log,
        start=np.where(log.date_starts, start + _places_in_file_order(log), log.start),
        end=np.where(log.date_ends, end, log.end),
        timezone=timezone,
    )


def as_midnights(log: EventLog) -> EventLog:
    """Make midnights of a log of dates alone, for writing. With no other time, they read back as dates."""
    if log.marked(Precision.FILE_ORDER).any():
        return log
    return replace(with_dates_at_midnight(log, log.timezone), precision=None)


def unplaced_events(log: EventLog) -> NDArray[np.bool_]:
    """Mark the dates among a log's times. In a log of dates alone, a day's events simply tie."""
    if not log.has_dates or log.has_dates_alone:
        return np.zeros(log.event_count, bool)
    ends_that_day = ~log.date_finishes & (log.finish_days == log.start_days)
    return log.date_starts & ~ends_that_day & ~log.marked(Precision.FILE_ORDER)


def last_starts(log: EventLog) -> Ints:
    """Return each case's last start, passing over the dates on a day that has a time."""
    last = log.offsets[1:] - 1
    if not log.has_dates:
        return log.start[last]
    counts = ~unplaced_events(log) & (log.start_days == log.start_days[last][log.case_of_event])
    found = np.maximum.reduceat(np.where(counts, log.start, NO_END), log.offsets[:-1])
    return np.where(found == NO_END, log.start[last], found)


def undated(log: EventLog) -> EventLog:
    """Shift every case to begin at time zero, which files write as the first moment of 1970.

    A case with dates begins on that day, as early as keeps its times on the same days as its dates.
    """
    first = log.offsets[log.case_of_event]
    start, finish = log.elapsed, log.finish - log.start[first]
    if log.has_dates:
        on_day, ends_on_day = (
            (days - log.start_days[first]) * DAY for days in (log.start_days, log.finish_days)
        )
        short_by = np.maximum(
            (on_day - start) * (~log.date_starts & _on_a_day_with_a_date(log, log.start_days)),
            (ends_on_day - finish)
            * (~log.date_ends & _on_a_day_with_a_date(log, log.finish_days))
            * (log.end != NO_END),
        )
        shift = np.maximum.reduceat(short_by, log.offsets[:-1]).clip(0)[log.case_of_event]
        start = np.where(log.date_starts, on_day + _places_in_file_order(log), start + shift)
        finish = np.where(log.date_ends, ends_on_day, finish + shift)
    shifted = replace(log, start=start, end=np.where(log.end == NO_END, NO_END, finish), timezone="UTC")
    return with_nominal_times(shifted) if log.has_dates else shifted


def _on_a_day_with_a_date(log: EventLog, days: Ints) -> NDArray[np.bool_]:
    """Mark the events for which this day is one of their case's dates, or the day after one."""
    case = log.case_of_event << 32
    dates = np.append((case + log.start_days)[log.date_starts], (case + log.finish_days)[log.date_ends])
    return np.isin(case + days, np.append(dates, dates + 1))


def _places_in_file_order(log: EventLog) -> Ints:
    """Return the place of each date among its case's dates of that day, where the file's order counts."""
    places, ordered = np.zeros(log.event_count, np.int64), log.marked(Precision.FILE_ORDER)
    if ordered.any():
        events = pl.DataFrame({"case": log.case_of_event, "day": log.start_days, "start": log.start})
        ranks = events.filter(ordered).select(pl.col("start").rank("dense").over("case", "day"))
        places[ordered] = ranks.to_series().to_numpy() - 1
    return places
