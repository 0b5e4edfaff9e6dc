"""Works out which rows of each table a recipe needs for some cases."""

from collections.abc import Collection, Mapping

import polars as pl

from mining.engines.logs.readers.tables import Table
from mining.engines.logs.recipes.keys import as_keys, loose_keys
from mining.engines.logs.recipes.linked_table import case_keys
from mining.engines.logs.recipes.recipe import Lookup, Recipe, TableRecipe

# For a table and a column, the values of which every row is needed.
Needs = dict[tuple[str, str], set[str]]


class CaseRows:
    """Follows a recipe's links outwards from some cases."""

    def __init__(self, recipe: Recipe, tables: Mapping[str, Table]) -> None:
        self._recipe, self._tables = recipe, tables
        self._needs: Needs = {}

    def needs(self, cases: Collection[str]) -> Needs:
        """Return what the cases need. That includes their patients' other stays, which vie for events."""
        recipe, keys, patients = self._recipe, set(cases), set()
        if recipe.case_table:
            main = recipe.table(recipe.case_table)
            rows = self._listing(main, keys)
            if main.patient:
                patients = self._values(main, main.patient, rows)
                rows |= self._need(main, main.patient, patients)
                keys |= self._values(main, main.case, rows) if main.case else set()
                rows |= self._listing(main, keys)
            self._need_lookups(main, rows)
        for table in recipe.tables:
            if table.gives_something and table.name != recipe.case_table:
                rows = self._need(table, table.case, set(cases)) | self._need(table, table.patient, patients)
                self._need_lookups(table, rows)
        return self._needs

    def _listing(self, main: TableRecipe, keys: set[str]) -> pl.Series:
        """Return the rows of the table of cases that list these."""
        table = self._tables[main.name]
        if main.case or not self._recipe.stay:
            return self._need(main, main.case, keys)
        rows = rows_with(case_keys(self._recipe, main, table), keys)
        start = self._recipe.stay.start  # It is part of the key.
        self._need(main, start, self._values(main, start, rows))
        return rows

    def _need(self, table: TableRecipe, column: str, values: set[str]) -> pl.Series:
        """Note that the rows with these values are needed, and return them."""
        frame = self._tables[table.name].frame
        if column in frame:
            self._needs.setdefault((table.name, column), set()).update(values)
            return rows_with(frame[column], values)
        if not (lookup := _lookup_of(table, column)):
            return pl.repeat(False, frame.height, eager=True)
        other = self._recipe.table(lookup.table)
        rows = self._need(other, column.removeprefix(f"{other.name}."), values)
        return self._need(table, lookup.columns[0], self._values(other, lookup.keys[0], rows))

    def _need_lookups(self, table: TableRecipe, rows: pl.Series) -> None:
        for lookup in table.lookups:
            other = self._recipe.table(lookup.table)
            self._need_lookups(
                other, self._need(other, lookup.keys[0], self._values(table, lookup.columns[0], rows))
            )

    def _values(self, table: TableRecipe, column: str, rows: pl.Series) -> set[str]:
        frame = self._tables[table.name].frame
        if column in frame:
            return set(as_keys(frame[column].filter(rows)).drop_nulls())
        if not (lookup := _lookup_of(table, column)):
            return set()
        other = self._recipe.table(lookup.table)
        matched = self._need(other, lookup.keys[0], self._values(table, lookup.columns[0], rows))
        return self._values(other, column.removeprefix(f"{other.name}."), matched)


def first_cases(
    recipe: Recipe, tables: Mapping[str, Table], count: int, among: Mapping[str, pl.Series] | None = None
) -> list[str]:
    """Return some cases, spread over the table that lists them. `among` may narrow a table's rows."""
    with_keys = [table for table in recipe.tables if table.events and table.case in table.columns]
    main = recipe.table(recipe.case_table) if recipe.case_table else next(iter(with_keys), None)
    if main is None or not (main.case in main.columns or (recipe.stay and not main.case)):
        return []
    keys = as_keys(case_keys(recipe, main, tables[main.name]))
    keys = keys.filter(among[main.name]) if among and main.name in among else keys
    keys = keys.drop_nulls()
    return keys.gather_every(len(keys) // count + 1).unique(maintain_order=True).to_list()


def rows_with(column: pl.Series, values: Collection[str]) -> pl.Series:
    """Return the rows with these keys, however they are spelled."""
    wanted, cells = loose_keys(pl.Series(list(values), dtype=pl.String)), column.unique()
    found = cells.filter(loose_keys(as_keys(cells)).is_in(wanted.implode()))
    return column.is_in(found.implode()).fill_null(False)


def _lookup_of(table: TableRecipe, column: str) -> Lookup | None:
    return next((lookup for lookup in table.lookups if column.startswith(f"{lookup.table}.")), None)
