"""Summarises a log: the figures of the anomaly paper's Table 3, and what its charts need."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mining.engines.logs.event_log import EventLog
from mining.engines.time_units import DAY, HOUR, MINUTE

# Stays run from minutes to years with a long tail, so equal bins would put nearly all in one.
STAY_BINS = {
    "under 5 min": 0,
    "5–15 min": 5 * MINUTE,
    "15–30 min": 15 * MINUTE,
    "30–60 min": 30 * MINUTE,
    "1–3 h": HOUR,
    "3–8 h": 3 * HOUR,
    "8–24 h": 8 * HOUR,
    "1–2 d": DAY,
    "2–4 d": 2 * DAY,
    "4–7 d": 4 * DAY,
    "1–2 wk": 7 * DAY,
    "2–4 wk": 14 * DAY,
    "1–3 mo": 28 * DAY,
    "3–6 mo": 91 * DAY,
    "6–12 mo": 182 * DAY,
    "1–2 y": 365 * DAY,
    "over 2 y": 730 * DAY,
}


@dataclass(frozen=True)
class LogSummary:
    stay: dict[str, float]  # Mean, median, least, most and deviation, in microseconds.
    stay_bins: list[tuple[str, int]]
    median_events: float
    most_events: int
    activities: list[tuple[str, int, int]]  # Name, cases and events; commonest first.
    first_start: int
    last_end: int


def stays(log: EventLog) -> NDArray[np.int64]:
    """Return each case's length of stay: from its first start to where its stay ends, or its last end."""
    if log.stay is not None:
        return log.stay
    first = log.offsets[:-1]
    return np.maximum.reduceat(log.finish, first) - log.start[first]


def stays_in_days(log: EventLog) -> NDArray[np.bool_]:
    """Mark the cases whose length of stay is known only in whole days."""
    if not log.has_dates:
        return np.zeros(log.case_count, bool)
    return np.logical_or.reduceat(log.date_starts | log.date_ends, log.offsets[:-1]) & (stays(log) % DAY == 0)


def distinct_activities(
    log: EventLog, among: NDArray[np.bool_] | slice = slice(None)
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Return every (case, activity) that occurs among these events, in that order."""
    width = len(log.activity.names)
    keys = np.sort(log.case_of_event[among] * width + log.activity.codes[among])
    return np.divmod(keys[np.diff(keys, prepend=-1) > 0], width)  # np.unique hashes, and is ten times slower.


def summarise(log: EventLog, present: NDArray[np.int64] | None = None) -> LogSummary:
    """Summarise a log. `present` is the activities of `distinct_activities`, if the caller has them."""
    stay = stays(log)
    names = log.activity.names
    events = np.bincount(log.activity.codes, minlength=len(names))
    cases = np.bincount(distinct_activities(log)[1] if present is None else present, minlength=len(names))
    commonest = np.lexsort((-events, -cases))[: np.count_nonzero(events)]
    return LogSummary(
        stay={
            "mean": float(stay.mean()),
            "median": float(np.median(stay)),
            "least": float(stay.min()),
            "most": float(stay.max()),
            "deviation": float(stay.std(ddof=1)) if len(stay) > 1 else 0.0,
        },
        stay_bins=_stay_bins(stay, stays_in_days(log) & (stay == 0)),
        median_events=float(np.median(log.lengths)),
        most_events=int(log.lengths.max()),
        activities=[(names[code], int(cases[code]), int(events[code])) for code in commonest],
        first_start=int(log.start.min()),
        last_end=int(log.finish.max()),
    )


def _stay_bins(stay: NDArray[np.int64], is_same_day: NDArray[np.bool_]) -> list[tuple[str, int]]:
    bins = np.searchsorted(list(STAY_BINS.values()), stay[~is_same_day], side="right") - 1
    counted = list(zip(STAY_BINS, np.bincount(bins).tolist(), strict=False))[
        bins.min(initial=len(STAY_BINS)) :
    ]
    return [("same day", int(is_same_day.sum())), *counted] if is_same_day.any() else counted
