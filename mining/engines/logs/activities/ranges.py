"""Finds reference ranges in a file's own columns. Careweb knows no clinical limit of its own."""

import re
from collections.abc import Iterator

import numpy as np
import polars as pl

from mining.engines.logs.activities import hints
from mining.engines.logs.activities.counts import MIN_CASES
from mining.engines.logs.activities.settings import ReferenceRange
from mining.engines.logs.event_log import EventLog, TextColumn
from mining.engines.logs.measurements import read_measurements

MIN_WITHIN = 0.2
_NUMBER = r"-?\d{1,7}(?:[.,]\d+)?"
_UNIT = r"(?: ?[^\d\s.,].*)?"
_BOTH = re.compile(rf"[(\[]?({_NUMBER}) ?(?:[-–]|to|\.\.) ?({_NUMBER}){_UNIT}")
_ONE = re.compile(rf"([<≤>≥])=? ?({_NUMBER}){_UNIT}")


def propose_ranges(log: EventLog) -> tuple[dict[str, ReferenceRange], list[str]]:
    """Return the ranges that the file gives, and their columns.

    Where a range varies, as by sex, the widest is taken. So a marked result is abnormal for everyone.
    A test that has several units gets the range of its commonest.
    """
    read = read_measurements(log.result.names)
    result = np.append(np.where(np.isfinite(read.low), read.low, read.high), np.nan)[log.result.codes]
    result[~log.in_commonest_unit] = np.nan
    for columns, low, high in _candidates(log):
        limits = {"low": low, "high": high, "result": result, "event": np.arange(len(result))}
        rows = pl.DataFrame({"activity": log.activity.codes, "case": log.case_of_event, **limits}).fill_nan(
            None
        )
        low_limit, high_limit = pl.col("low").fill_null(-np.inf), pl.col("high").fill_null(np.inf)
        rows = rows.drop_nulls("result").filter(
            pl.coalesce("low", "high").is_not_null(), low_limit < high_limit
        )
        within = pl.col("result").is_between(low_limit, high_limit).mean()
        if rows.is_empty() or rows.select(within).item() < MIN_WITHIN:
            continue
        shared = rows.filter(pl.col("case").n_unique().over("activity", "low", "high") >= MIN_CASES)
        widest = (
            shared.group_by("activity")
            .agg(pl.first("event"), low_limit.min(), high_limit.max())
            .sort("activity")
        )
        return {
            log.activity.names[code]: ReferenceRange(
                low=_finite(lowest), high=_finite(highest), unit=log.result_units[event]
            )
            for code, event, lowest, highest in widest.rows()
            if np.isfinite([lowest, highest]).any()
        }, columns
    return {}, []


def _candidates(log: EventLog) -> Iterator[tuple[list[str], np.ndarray, np.ndarray]]:
    """Yield the columns, in pairs or alone, whose names suggest a range, with each event's limits."""
    columns = {name: it for name, it in log.event_attributes.items() if hints.hints(hints.REFERENCE, name)}
    lower = [name for name in columns if hints.hints(hints.LOWER_LIMIT, name)]
    upper = [name for name in columns if hints.hints(hints.UPPER_LIMIT, name)]
    for low, high in zip(lower, upper, strict=False):
        yield [low, high], _numbers(columns[low]), _numbers(columns[high])
    for name in (name for name in columns if name not in lower + upper):
        limits = np.array([*map(_limits, columns[name].names), (np.nan, np.nan)])[columns[name].codes]
        yield [name], limits[:, 0], limits[:, 1]


def _numbers(column: TextColumn) -> np.ndarray:
    read = read_measurements(column.names)
    return np.append(np.where(read.low == read.high, read.low, np.nan), np.nan)[column.codes]


def _limits(text: str) -> tuple[float, float]:
    """Read a range such as "3.5-5.0 mmol/L" or "<5"."""
    if both := _BOTH.fullmatch(text):
        return float(both[1].replace(",", ".")), float(both[2].replace(",", "."))
    if one := _ONE.fullmatch(text):
        limit = float(one[2].replace(",", "."))
        return (np.nan, limit) if one[1] in "<≤" else (limit, np.nan)
    return np.nan, np.nan


def _finite(limit: float) -> float | None:
    return limit if np.isfinite(limit) else None
