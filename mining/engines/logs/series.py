"""Finds a log's series: what is recorded all through a stay, such as a vital sign or a regular dose."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from mining.engines.logs.event_log import EventLog
from mining.engines.logs.summary import stays
from mining.engines.time_units import HOUR

MIN_READINGS = 20  # In a case, at different times.
MIN_BESIDE = 3  # The same, for what goes on beside another series.
MIN_CASES = 5  # With that many, unless they are half of a smaller log.
MAX_INTERVAL = 13 * HOUR  # Twice a day, with some leeway. What is done daily is a step of care.


def find_series(log: EventLog) -> dict[str, int]:
    """Return the activities that are series, each with the median time from one reading to the next.

    Most events of such an activity are in cases that have it many times, and at least twice a day. What goes
    on beside those for most of their time, such as a 6-hourly test, needs only a few times in a case.
    """
    if not log.has_times or log.lengths.max(initial=0) < MIN_READINGS:
        return {}
    totals = np.bincount(log.activity.codes)
    is_long = (log.lengths >= MIN_READINGS)[log.case_of_event]
    events = by_activity(log, is_long & (totals >= MIN_READINGS)[log.activity.codes] & ~log.date_starts)
    activity, case = log.activity.codes[events], log.case_of_event[events]
    ahead = MIN_READINGS - 1
    if not ((case[ahead:] == case[:-ahead]) & (activity[ahead:] == activity[:-ahead])).any():
        return {}  # No case has any activity often enough.
    is_first = (np.diff(activity, prepend=-1) != 0) | (np.diff(case, prepend=-1) != 0)
    interval = np.where(is_first, 0, np.diff(log.start[events], prepend=0))
    run = np.cumsum(is_first) - 1  # A run is the events of one activity in one case.
    times = 1 + np.bincount(run, interval > 0)

    def recurring(least: int) -> dict[int, int]:
        rows = pl.DataFrame({"code": activity, "is_first": is_first, "wait": interval})
        usual = pl.col("wait").filter(pl.col("wait") > 0).median()
        found = rows.filter(times[run] >= least).group_by("code").agg(pl.len(), pl.sum("is_first"), usual)
        enough = min(MIN_CASES, log.case_count / 2)
        return {
            code: int(usual)
            for code, readings, cases, usual in found.rows()
            if 2 * readings >= totals[code] and cases >= enough and usual <= MAX_INTERVAL
        }

    if not (series := recurring(MIN_READINGS)):
        return {}
    span, activity_of, case_of = np.bincount(run, interval), activity[is_first], case[is_first]
    watched, is_series = np.zeros(log.case_count), np.isin(activity_of, list(series))
    np.maximum.at(watched, case_of[is_series], span[is_series])
    own, whole = (np.bincount(activity_of, it * (times >= MIN_BESIDE)) for it in (span, watched[case_of]))
    series |= {
        code: usual for code, usual in recurring(MIN_BESIDE).items() if 2 * own[code] >= whole[code] > 0
    }
    return {log.activity.names[code]: usual for code, usual in sorted(series.items())}


def by_activity(log: EventLog, among: NDArray[np.bool_]) -> NDArray[np.int64]:
    """Return these events ordered by activity, then case, then time."""
    events = np.flatnonzero(among)
    codes = log.activity.codes[events].astype(np.min_scalar_type(len(log.activity.names)))
    return events[np.argsort(codes, kind="stable")]


def is_reading(log: EventLog, series: Collection[str]) -> NDArray[np.bool_]:
    """Mark the events of these series."""
    return np.array([name in series for name in log.activity.names], bool)[log.activity.codes]


def is_later_reading(log: EventLog, series: Collection[str]) -> NDArray[np.bool_]:
    """Mark the readings of these series, but for each case's first of each."""
    events, found = by_activity(log, is_reading(log, series)), np.zeros(log.event_count, bool)
    found[events[1:]] = (np.diff(log.activity.codes[events]) == 0) & (np.diff(log.case_of_event[events]) == 0)
    return found


def reduced(log: EventLog, series: Collection[str]) -> EventLog:
    """Return the log with only the first reading of each series. Cases, codes and stays are unchanged."""
    if not series:
        return log
    kept = np.flatnonzero(~is_later_reading(log, series))
    return replace(log.take_events(kept, np.searchsorted(kept, log.offsets)), stay=stays(log))
