"""Gives each table the columns that its look-ups bring."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from mining.engines.logs.readers.tables import Table
from mining.engines.logs.recipes.keys import joint_keys, matching
from mining.engines.logs.recipes.recipe import Lookup, Recipe
from mining.engines.logs.recipes.reports import StepCount
from mining.engines.logs.recipes.row_counts import UNREADABLE, RowCounts


@dataclass(frozen=True, eq=False)
class _Index:
    """A table's distinct keys, with the first row that has each."""

    keys: pl.Series
    rows: pl.Series
    counts: RowCounts
    is_matched: NDArray[np.bool_]


class JoinedTables:
    """Reads a recipe's tables one at a time, and keeps only those in which others are looked up."""

    def __init__(self, recipe: Recipe, read: Callable[[str], Table]) -> None:
        self._recipe, self._read = recipe, read
        self._looked_up = {lookup.table for table in recipe.tables for lookup in table.lookups}
        self._kept: dict[str, Table] = {}
        self._indexes: dict[tuple[str, tuple[str, ...]], _Index] = {}

    def get(self, name: str) -> Table:
        if name in self._kept:
            return self._kept[name]
        table, wanted, needed = self._read(name), self._recipe.table(name), self._recipe.needed_columns(name)
        frame = table.frame
        if not wanted.other_columns:
            frame = frame.select(column for column in frame if column.name in needed)
        for lookup in wanted.lookups:
            rows = self._matching_rows(frame, lookup)
            brought = (
                column.rename(f"{lookup.table}.{column.name}") for column in self.get(lookup.table).frame
            )
            frame = frame.with_columns(column.gather(rows) for column in brought if column.name in needed)
        table = replace(table, frame=frame)
        if name in self._looked_up:
            self._kept[name] = table
        return table

    def looked_up(self) -> Iterable[tuple[str, Table]]:
        return self._kept.items()

    def reports(self) -> Iterator[StepCount]:
        for (name, keys), index in self._indexes.items():
            index.counts.leave_out(~index.is_matched, "that no row refers to")
            yield index.counts.report(table=name, kind="lookup", title=f"Look-up by {', '.join(keys)}")

    def _matching_rows(self, frame: pl.DataFrame, lookup: Lookup) -> pl.Series:
        if (lookup.table, lookup.keys) not in self._indexes:
            self._indexes[lookup.table, lookup.keys] = _index(self.get(lookup.table), lookup.keys)
        index = self._indexes[lookup.table, lookup.keys]
        rows = index.rows.gather(matching(joint_keys(frame, lookup.columns), index.keys))
        index.is_matched[rows.drop_nulls().to_numpy()] = True
        return rows


def _index(table: Table, columns: tuple[str, ...]) -> _Index:
    keys, counts = joint_keys(table.frame, columns), RowCounts(table.frame.height)
    counts.leave_out(table.overlong, UNREADABLE)
    counts.leave_out(keys.is_null(), "with no key")
    counts.leave_out(~keys.set(table.overlong, None).is_first_distinct(), "with the key of an earlier row")
    rows = pl.Series(np.flatnonzero(counts.used), dtype=pl.UInt32)
    return _Index(keys.gather(rows), rows, counts, np.zeros(len(keys), bool))
