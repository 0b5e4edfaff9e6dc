"""Tells record numbers of five to seven digits from measurements that are as large."""

import numpy as np
import polars as pl

from mining.engines.logs.event_log import EventLog, TextColumn
from mining.engines.logs.measurements import LONG_FROM

# A whole number with no unit: alone, or among several results, as in "sample=48113; sodium=140".
LONG_NUMBER = r"(?:^|=)[0-9]{5,7}(?:;|$)"
MIN_ROUND = 5
MIN_SHARE_OF_SHORT = 0.25
MAX_STEP = 3


def long_measurements(log: EventLog, values: TextColumn) -> set[str] | None:
    """Return the values whose long numbers are measurements. None if no other value has a long number.

    Such a number is a measurement if its activity's long ones are mostly round, like platelet counts, or
    if the activity's shorter numbers are common and lead up to it with no gap, like ferritin levels.
    """
    names = pl.DataFrame({"name": pl.Series(values.names, dtype=pl.String)}).with_row_index("code")
    is_long = names["name"].str.contains(LONG_NUMBER).to_numpy()
    if not is_long.any():
        return None
    activities = np.unique(log.activity.codes[np.append(is_long, False)[values.codes]])
    own = np.isin(log.activity.codes, activities) & (values.codes >= 0)
    events = pl.DataFrame({"activity": log.activity.codes[own], "code": values.codes[own].astype(np.uint32)})
    numbers = _numbers(events.group_by("activity", "code").len().join(names, on="code"))
    long = numbers.with_columns(is_measured=_is_measured()).filter(pl.col("text").str.contains(LONG_NUMBER))
    doubtful = set(long.filter(~pl.col("is_measured"))["name"])
    return set(long["name"]) - doubtful if doubtful else None


def _numbers(values: pl.DataFrame) -> pl.DataFrame:
    """Return a row for each plain number in the values, in rising order, with the `column` that it is of."""
    parts = values.with_columns(part=pl.col("name").str.split("; ")).explode("part")
    named = pl.col("part").str.extract_groups(r"(?s)^(?<column>.*=)?(?<text>.*)$")
    numbers = parts.with_columns(part=named).unnest("part")
    numbers = numbers.with_columns(number=pl.col("text").cast(pl.Float64, strict=False))
    return numbers.drop_nulls("number").sort("number")


def _is_measured() -> pl.Expr:
    number, events = pl.col("number"), pl.col("len")
    is_long = number >= LONG_FROM
    is_round = is_long & (number % 100 == 0)
    are_round = (is_round.sum() >= MIN_ROUND) & (2 * is_round.sum() > is_long.sum())
    are_short = (events * ~is_long).sum() >= MIN_SHARE_OF_SHORT * events.sum()
    past_a_gap = (is_long & (number > MAX_STEP * number.shift(fill_value=0))).cum_sum() > 0
    measured = ((is_round & are_round) | (are_short & ~past_a_gap)).over("activity", "column")
    return measured & ~pl.col("text").str.starts_with("0")
