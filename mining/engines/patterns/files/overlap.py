"""Finds the deliveries and diagnoses that a file shares with earlier files, so that each counts once."""

from collections.abc import Iterable

import polars as pl
import polars.selectors as cs

_KEY = ("patient", "day", "code", "quantity")


def repeated_rows(table: pl.DataFrame, earlier: Iterable[pl.DataFrame]) -> pl.Series:
    """Return which rows an earlier table has too.

    Equal rows are matched one to one, so the table with most of them decides their number.
    """
    key = [name for name in _KEY if name in table]
    as_text = cs.categorical().cast(pl.String)  # Each large file has its own categories.
    rows = table.lazy().with_columns(as_text).select(*key, repeat=pl.int_range(pl.len()).over(key))
    repeated = pl.repeat(False, table.height, eager=True)
    for other in earlier:
        counts = other.lazy().with_columns(as_text).group_by(key).len()
        matched = rows.join(counts, on=key, how="left", maintain_order="left")
        repeated |= matched.select(pl.col("repeat") < pl.col("len").fill_null(0)).collect().to_series()
    return repeated
