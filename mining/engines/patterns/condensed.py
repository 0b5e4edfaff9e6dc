"""Finds closed and maximal patterns: those that no longer pattern of the same result makes redundant."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from mining.engines.patterns.sequences import PatternSet


def is_condensed(patterns: PatternSet, *, closed: bool, monotone: bool) -> NDArray[np.bool_]:
    """Return which patterns are closed or maximal, working down from the longest an item at a time.

    `monotone` promises that a part of a pattern has all the pattern's patients. A gap limit breaks that.
    """
    names = [f"item {place}" for place in range(patterns.items.shape[1])]
    table = pl.DataFrame(
        {name: patterns.items[:, place] for place, name in enumerate(names)}
        | {"support": patterns.case * closed, "length": patterns.lengths}
    ).with_row_index("row")
    kept = np.ones(len(patterns), np.bool_)
    longer = table.clear().drop("row", "length")
    for length in range(len(names), 0, -1):
        key = [*names[:length], "support"]
        own = table.filter(pl.col("length") == length)
        parts = longer
        if length < len(names):
            parts = pl.concat(
                longer.drop(name).rename(dict(zip(names[at + 1 : length + 1], names[at:], strict=False)))
                for at, name in enumerate(names[: length + 1])
            ).unique()
        kept[own.join(parts, on=key, how="semi")["row"].to_numpy()] = False
        if monotone:  # A part that is in the result speaks for its own parts from here on.
            parts = parts.join(own, on=names[:length], how="anti")
        longer = pl.concat([parts, own.select(key)])
    return kept
