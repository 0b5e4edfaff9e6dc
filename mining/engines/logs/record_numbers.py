"""Tells record numbers of four to seven digits from measurements that are as large."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from mining.engines.logs.event_log import EventLog, TextColumn
from mining.engines.logs.measurements import LONG_FROM

# A whole number with no unit: alone, or among several results, as in "sample=48113; sodium=140".
# A data frame writes it as "48113.0".
_WHOLE_NUMBER = r"(?:^|=)([0-9]{{{digits}}})(?:\.0+)?(?:;|$)"
LONG_NUMBER = _WHOLE_NUMBER.format(digits="5,7")
FOUR_DIGITS = _WHOLE_NUMBER.format(digits="4")
_ANY_NUMBER = _WHOLE_NUMBER.format(digits="4,7")
FOUR_DIGITS_FROM = 1000
MIN_ROUND = 5
MIN_SHARE_OF_SHORT = 0.25
MAX_STEP = 3


def unlike_measurements(log: EventLog, values: TextColumn) -> set[str]:
    """Return the values that hold a long number which does not look like a measurement.

    It looks like one if its activity's long ones are mostly round, like platelet counts, or if the
    activity's shorter numbers are common and lead up to it with no gap, like ferritin levels.
    """
    names = _names(values)
    is_long = names["name"].str.contains(LONG_NUMBER).to_numpy()
    if not is_long.any():
        return set()
    activities = np.unique(log.activity.codes[np.append(is_long, False)[values.codes]])
    own = np.isin(log.activity.codes, activities) & (values.codes >= 0)
    events = pl.DataFrame({"activity": log.activity.codes[own], "code": values.codes[own].astype(np.uint32)})
    numbers = _numbers(events.group_by("activity", "code").len().join(names, on="code"))
    return set(numbers.filter(~_is_measured() & pl.col("text").str.contains(LONG_NUMBER))["name"])


def own_identifiers(log: EventLog, values: TextColumn, patients: TextColumn | None) -> dict[str, float]:
    """Return the values that hold the number of their own case or patient, each with that number.

    Four digits match by chance in any large log, so they count only if half of the activity's such do.
    """
    names = _names(values)
    has_number = names["name"].str.contains(_ANY_NUMBER)
    if not has_number.any():
        return {}
    events = np.flatnonzero(np.append(has_number.to_numpy(), False)[values.codes])
    cases = log.case_of_event[events]
    rows = pl.DataFrame(
        {
            "activity": log.activity.codes[events],
            "code": values.codes[events].astype(np.uint32),
            "case": _number_in(log.case_ids)[cases],
            "patient": _number_in([*patients.names, ""])[patients.codes[cases]] if patients else np.nan,
        }
    ).join(_numbers(names.filter(has_number)).filter(pl.col("text").str.contains(_ANY_NUMBER)), on="code")
    is_own = (pl.col("number") == pl.col("case")) | (pl.col("number") == pl.col("patient"))
    is_long = pl.col("text").str.contains(LONG_NUMBER)
    is_usual = (is_own.mean() >= 0.5).over("activity", "column", is_long)
    return dict(rows.filter(is_own & (is_long | is_usual)).select("name", "number").unique().iter_rows())


def _names(values: TextColumn) -> pl.DataFrame:
    return pl.DataFrame({"name": pl.Series(values.names, dtype=pl.String)}).with_row_index("code")


def _number_in(identifiers: Sequence[str]) -> NDArray[np.float64]:
    """Return the number in each identifier, such as 48113 in "MRN-0048113", or else NaN."""
    digits = pl.Series(identifiers, dtype=pl.String).str.extract(r"^[^0-9]*([0-9]+)(?:\.0+)?$")
    return digits.cast(pl.Float64).to_numpy()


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
    has_fraction = is_long & (number % 1 > 0)
    is_decimal = pl.col("text").str.contains(".", literal=True) & (2 * has_fraction.sum() > is_long.sum())
    measured = (is_round & are_round) | (are_short & ~past_a_gap) | is_decimal
    return measured.over("activity", "column") & ~pl.col("text").str.starts_with("0")
