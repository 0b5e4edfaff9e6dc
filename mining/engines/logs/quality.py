"""Checks a log's data quality before any study. Nothing in the findings is a date."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import IntFlag

import numpy as np
import polars as pl
from numpy.typing import NDArray

from mining.engines.logs.date_only import last_starts, unplaced_events
from mining.engines.logs.elapsed_times import durations
from mining.engines.logs.event_log import NO_END, EventLog
from mining.engines.logs.placeholders import are_placeholders
from mining.engines.logs.spellings import near_duplicates
from mining.engines.logs.summary import distinct_activities, stays
from mining.engines.time_units import DAY, MINUTE

Mask = NDArray[np.bool_]
Pairs = tuple[NDArray[np.int64], NDArray[np.int64]]  # Cases and activities, in that order.


class Flaw(IntFlag):
    """A data quality issue of a case. It is stored with the case, so the values do not change."""

    DUPLICATES = 1
    SPELLINGS = 2
    REVERSED = 4
    UNREADABLE = 8
    PLACEHOLDERS = 16
    TIES = 32
    UNFINISHED = 64
    DURATIONS = 128


MIN_TIED = 4
MAX_LISTED = 10
MIN_TO_COMPARE = 8
TIMES_THE_MEDIAN = 5
RARE_SHARE, FEW = 0.01, 3


@dataclass(frozen=True, eq=False)
class QualityReport:
    flaws: NDArray[np.int64]  # Each case's, as bits.
    findings: dict[str, object]  # Plain data.


def check_quality(log: EventLog, present: Pairs, last: Pairs, known: Mapping[Flaw, Mask]) -> QualityReport:
    """Find each case's flaws, given the activities that it has and ends with.

    `known` holds the flaws that only the log's reader could see.
    """
    names = log.activity.names
    counts = np.bincount(log.activity.codes, minlength=len(names)).tolist()
    events_of = {name: count for name, count in zip(names, counts, strict=True) if count}
    intended = near_duplicates(events_of)
    # A date among times has no instant to share.
    tied = _same_as_previous(log, log.start) & ~unplaced_events(log)
    codes = (log.activity.codes, log.end, log.result.codes, log.resource.codes, log.precision_bits)
    of_events = {
        Flaw.DUPLICATES: _same_as_previous(log, log.start, *codes),
        Flaw.SPELLINGS: np.array([name in intended for name in names])[log.activity.codes],
        Flaw.PLACEHOLDERS: (are_placeholders(log.start) | are_placeholders(log.finish)) & log.has_times,
        Flaw.DURATIONS: _long_events(log),
    }
    of_cases = {flaw: _count_by_case(log, events) > 0 for flaw, events in of_events.items()}
    long_stays = _too_long(
        pl.DataFrame({"kind": np.zeros(log.case_count, np.int8), "length": stays(log) * log.has_times})
    )
    of_cases[Flaw.DURATIONS] |= long_stays
    of_cases[Flaw.TIES] = (log.lengths >= MIN_TIED) & (2 * _count_by_case(log, tied) >= log.lengths)
    endings, of_cases[Flaw.UNFINISHED] = _end_activities(log, present, last)
    of_cases |= {flaw: cases | of_cases.get(flaw, False) for flaw, cases in known.items()}
    findings = {
        "cases": {flaw.name: int(cases.sum()) for flaw, cases in of_cases.items()},
        "events": {flaw.name: int(events.sum()) for flaw, events in (of_events | {Flaw.TIES: tied}).items()},
        "spellings": [(name, events_of[name], usual, events_of[usual]) for name, usual in intended.items()],
        "endings": endings,
        "long_stays": int(long_stays.sum()),
        "dates": _events_with_dates(log),
    }
    return QualityReport(np.sum([cases * flaw.value for flaw, cases in of_cases.items()], axis=0), findings)


def last_activities(log: EventLog) -> Pairs:
    """Return the activities at each case's last instant: events that tie have no order, and nor do dates."""
    is_last = log.start == last_starts(log)[log.case_of_event]
    if log.has_dates:
        is_last |= unplaced_events(log) & (
            log.start_days == log.start_days[log.offsets[1:] - 1][log.case_of_event]
        )
    return distinct_activities(log, is_last)


def _events_with_dates(log: EventLog) -> list[tuple[str, int]]:
    """Return the activities with the most events that start or end on a date, and those numbers."""
    if not log.has_dates:
        return []
    counts = np.bincount(log.activity.codes[log.date_starts | log.date_ends])
    commonest = np.argsort(-counts, kind="stable")[: min(np.count_nonzero(counts), MAX_LISTED)]
    return [(log.activity.names[code], int(counts[code])) for code in commonest]


def _count_by_case(log: EventLog, events: Mask) -> NDArray[np.int64]:
    return np.bincount(log.case_of_event[events], minlength=log.case_count)


def _same_as_previous(log: EventLog, *columns: NDArray[np.integer]) -> Mask:
    same = np.ones(log.event_count, bool)
    same[log.offsets[:-1]] = False
    for column in columns:
        same[1:] &= column[1:] == column[:-1]
    return same


def _long_events(log: EventLog) -> Mask:
    if not (found := log.end != NO_END).any():
        return found
    took, in_days = durations(log)
    # Whole days are compared among themselves, and each counts the day that it may have begun.
    lengths = pl.DataFrame(
        {"kind": (2 * log.activity.codes + in_days)[found], "length": (took + DAY * in_days)[found]}
    )
    found[found.copy()] = _too_long(lengths)
    return found


def _too_long(lengths: pl.DataFrame) -> Mask:
    """Return which lengths are past Tukey's fence for their kind, on a log scale, as they have long tails."""
    scaled, is_past = pl.col("scaled"), pl.col("is_past")
    lower, upper = scaled.quantile(0.25), scaled.quantile(0.75)
    fence = pl.max_horizontal(upper + 1.5 * (upper - lower), scaled.median() + np.log(TIMES_THE_MEDIAN))
    lengths = lengths.with_columns(scaled=(pl.col("length") / MINUTE).log1p())
    lengths = lengths.with_columns(is_past=scaled > fence.over("kind"))
    # Where many are past the fence, as when work lies over night, they are usual and not outliers.
    is_rare = scaled >= scaled.quantile(1 - RARE_SHARE, "lower").over("kind")
    is_rare |= is_past.sum().over("kind") <= FEW
    is_long = is_past & is_rare & (pl.len().over("kind") >= MIN_TO_COMPARE)
    return lengths.select(is_long).to_series().to_numpy()


def _end_activities(log: EventLog, present: Pairs, last: Pairs) -> tuple[list[str], Mask]:
    """Return the activities that end most of the cases that have them, and the cases with none of these.

    A log in which they leave out most cases has no usual ending, and none of its cases looks unfinished.
    """
    width = len(log.activity.names)
    having, ending = (np.bincount(pairs[1], minlength=width) for pairs in (present, last))
    is_end_activity = (2 * ending > having) & (ending >= max(2, log.case_count / 500))
    unfinished = np.bincount(present[0][is_end_activity[present[1]]], minlength=log.case_count) == 0
    if unfinished.mean() > 0.5:
        return [], np.zeros_like(unfinished)
    commonest_first = sorted(np.flatnonzero(is_end_activity).tolist(), key=lambda code: -ending[code])
    return [log.activity.names[code] for code in commonest_first], unfinished
