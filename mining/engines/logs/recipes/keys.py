"""Spells the keys of all tables alike, so that they can be matched."""

from collections.abc import Sequence

import polars as pl

from mining.engines.logs.readers.log_builder import places_in
from mining.engines.logs.readers.times import without_blanks

_JOINT = "\x1f"


def as_keys(column: pl.Series) -> pl.Series:
    """Return the keys as they are compared. Programs write a missing key as NULL, and 7 beside it as 7.0."""
    column = without_blanks(column)
    return column.str.replace(r"^([0-9]+)\.0$", "$1") if column.str.ends_with(".0").any() else column


def loose_keys(keys: pl.Series) -> pl.Series:
    """Return the keys without what programs add and drop: leading zeros, spaces and letter case."""
    return keys.str.replace_all(" ", "", literal=True).str.replace(r"^0+(.)", "$1").str.to_uppercase()


def matching(keys: pl.Series, distinct: pl.Series) -> pl.Series:
    """Return the place of each key among the distinct ones, or null.

    7 finds 007, as when one file has been through a spreadsheet, unless 7 or 07 is among them too.
    """
    places = places_in(keys, distinct)
    if places.null_count() == keys.null_count() or distinct.is_empty():
        return places
    others, loose = keys.filter(places.is_null()).unique().drop_nulls(), loose_keys(distinct)
    clear = loose.is_unique().arg_true().cast(pl.Int32)
    found = clear.gather(places_in(loose_keys(others), loose.gather(clear)))
    return places.fill_null(found.gather(places_in(keys, others))) if found.count() else places


def joint_keys(frame: pl.DataFrame, columns: Sequence[str]) -> pl.Series:
    """Return one key of several columns."""
    keys = as_keys(frame[columns[0]])
    for column in columns[1:]:
        keys = keys + _JOINT + as_keys(frame[column])
    return keys
