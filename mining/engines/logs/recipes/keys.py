"""Spells the keys of all tables alike, so that they can be matched."""

from collections.abc import Sequence

import polars as pl

from mining.engines.logs.readers.times import without_blanks

_JOINT = "\x1f"


def as_keys(column: pl.Series) -> pl.Series:
    """Return the keys as they are compared. Programs write a missing key as NULL, and 7 beside it as 7.0."""
    column = without_blanks(column)
    return column.str.replace(r"^([0-9]+)\.0$", "$1") if column.str.ends_with(".0").any() else column


def joint_keys(frame: pl.DataFrame, columns: Sequence[str]) -> pl.Series:
    """Return one key of several columns."""
    keys = as_keys(frame[columns[0]])
    for column in columns[1:]:
        keys = keys + _JOINT + as_keys(frame[column])
    return keys
