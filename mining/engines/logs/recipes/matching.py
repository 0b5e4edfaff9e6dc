"""Tells which files hold each table of a recipe, by their columns, and reads them under its spellings."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from difflib import SequenceMatcher

from mining.engines.logs.readers.columns import key_of
from mining.engines.logs.readers.tables import Table
from mining.engines.logs.recipes.recipe import Recipe, TableRecipe
from mining.engines.logs.recipes.table_files import TableFile, first_rows, joined_parts, naming
from mining.engines.parameters import InvalidParameter
from mining.engines.words import listed, quoted

MIN_SHARED_COLUMNS = 0.5  # Of the columns that the file or the table has.
MIN_NAME_LEAD = 0.25
_LENGTH_ROWS = 1000


class MatchedFiles:
    """The files of each of a recipe's tables."""

    def __init__(
        self, recipe: Recipe, parts: dict[str, list[TableFile]], unknown: Sequence[str] = ()
    ) -> None:
        self._recipe, self.parts, self.unknown = recipe, parts, unknown
        self._is_alone = sum(map(len, parts.values())) + len(unknown) == 1

    @classmethod
    def by_columns(cls, recipe: Recipe, files: Sequence[TableFile]) -> "MatchedFiles":
        """Recognise each file's table. Refuse files that lack a table or a column that the recipe uses."""
        parts: dict[str, list[TableFile]] = {table.name: [] for table in recipe.tables}
        unknown = []
        for file in files:
            if table := recipe.tables[0] if len(files) == len(parts) == 1 else _table_of(file, recipe):
                parts[table.name].append(file)
            else:
                unknown.append(file.name)
        matched = cls(recipe, parts, unknown)
        for table in recipe.tables:
            if recipe.role_of(table.name) != "unused":
                matched._check(table)
        return matched

    def read(self, name: str, *, whole: bool = False) -> Table:
        """Read a table. Unless it is wanted `whole`, it may lack the columns that the recipe does not use,
        and those that it uses only as times may be typed.
        """
        table, parts = self._recipe.table(name), []
        only = None if whole or table.other_columns else self._recipe.needed_columns(name)
        # The parts of a table need not agree on a column's type.
        typed = () if whole or len(self.parts[name]) > 1 else self._recipe.only_times(name)
        for file in self.parts[name]:
            with naming([] if self._is_alone else [file.name]):
                parts.append((file.name, respelled(file.read(only), table.columns).with_text(but_for=typed)))
        return joined_parts(parts, name_files=not self._is_alone)

    def _check(self, table: TableRecipe) -> None:
        if not self.parts[table.name]:
            others = f" These fit no table: {listed(self.unknown, 5)}." if self.unknown else ""
            raise InvalidParameter(
                "recipe",
                f"No file holds the recipe’s table {quoted(table.name)}, which has the columns "
                f"{listed(table.columns, 10)}. Add its file, or change the recipe.{others}",
            )
        needed = self._recipe.needed_columns(table.name)
        for file in self.parts[table.name]:
            present = set(_spellings(file.sample.columns, table.columns).values())
            if missing := [column for column in table.columns if column in needed - present]:
                raise InvalidParameter(
                    "recipe",
                    f"{quoted(file.name)} has no column {listed(missing)}, which the recipe needs for its "
                    f"table {quoted(table.name)}. The file has: {listed(file.sample.columns)}.",
                )


def respelled(table: Table, columns: Sequence[str]) -> Table:
    """Return the table with its columns spelled as `columns` are."""
    changed = {old: new for old, new in _spellings(table.columns, columns).items() if old != new}
    return replace(table, frame=table.frame.rename(changed)) if changed else table


def cell_lengths(table: Table) -> dict[str, float]:
    """Return the mean length of each column's first cells, which tells apart tables with the same columns."""
    head = first_rows(table, _LENGTH_ROWS).with_text().frame
    return {
        cells.name: round(int(cells.str.len_chars().sum()) / max(len(cells), 1), 1)
        for cells in head.iter_columns()
    }


def _spellings(found: Sequence[str], wanted: Sequence[str]) -> Mapping[str, str]:
    spellings = {name: name for name in found if name in wanted}
    free = {key_of(name): name for name in wanted if name not in spellings}
    for name in found:
        if name not in spellings and key_of(name) in free:
            spellings[name] = free.pop(key_of(name))
    return spellings


def _table_of(file: TableFile, recipe: Recipe) -> TableRecipe | None:
    def fit(table: TableRecipe) -> float:
        shared = set(_spellings(file.sample.columns, table.columns).values())
        overlap = len(shared) / (len(file.sample.columns) + len(table.columns) - len(shared))
        is_namesake = _name_likeness(file, table) == 1 and len(shared) > 1
        return overlap if overlap >= MIN_SHARED_COLUMNS or is_namesake else 0

    fits = [fit(table) for table in recipe.tables]
    best = [table for table, each in zip(recipe.tables, fits, strict=True) if each == max(fits) > 0]
    return _one_of(best, file, recipe) if len(best) > 1 else next(iter(best), None)


def _one_of(tables: list[TableRecipe], file: TableFile, recipe: Recipe) -> TableRecipe:
    """Choose among tables whose columns fit equally well: by name, or else by the length of the cells."""
    first, second, *_ = sorted(tables, key=lambda table: -_name_likeness(file, table))
    likeness = _name_likeness(file, first)
    if file.stem == first.name or (
        likeness > 0.6 and likeness - _name_likeness(file, second) >= MIN_NAME_LEAD
    ):
        return first
    lengths = cell_lengths(respelled(file.sample, first.columns))

    def distance(table: TableRecipe) -> float:
        return sum(abs(length - lengths.get(column, 0)) for column, length in table.cell_lengths.items())

    first, second, *_ = sorted(tables, key=distance)
    if all(table.cell_lengths for table in tables) and 2 * distance(first) + 0.2 < distance(second):
        return first
    if all(recipe.role_of(table.name) == "unused" for table in tables):
        return first
    raise InvalidParameter(
        "recipe",
        f"{quoted(file.name)} could be any of the recipe’s tables {listed(table.name for table in tables)}, "
        "which have the same columns. Put the table’s name in the file’s name.",
    )


def _name_likeness(file: TableFile, table: TableRecipe) -> float:
    stem, name = ("".join(filter(str.isalpha, key_of(text))) for text in (file.stem, table.name))
    if not (stem and name):
        return 0
    return 1 if name in stem else SequenceMatcher(None, stem, name).ratio()
