"""Finds the table in a grid of cells: its header, and the rows of data under it."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from mining.engines.logs import limits
from mining.engines.logs.readers.columns import key_of
from mining.engines.logs.readers.formats.report_lines import find_report_lines, is_rule
from mining.engines.words import counted

HEADER_SEARCH_ROWS = 100
# With the invisible marks that text pasted from a page brings along.
_SPACES = " \t\r\n\v\f\u00a0\u2002\u2003\u2007\u2009\u202f\u3000\u200b\u200e\u200f\u2060\ufeff"
_UNTRIMMED = f"^[{_SPACES}]|[{_SPACES}]$|^$|\\x00"
_SAMPLE_ROWS = 2000
_NUMBER_OR_DATE = re.compile(r"[-+]?\d[\d\s.,:/TZ+-]*")


class Body(NamedTuple):
    """The parts of a `Table` that a grid gives."""

    frame: pl.DataFrame
    rows: pl.Series
    overlong: pl.Series
    notes: list[str]


def columns_to_read(head: pl.DataFrame, keys: set[str], wanted: set[str]) -> list[int] | None:
    """Return the columns that hold `wanted`, from a grid's first rows; None if one is not in the header."""
    head = trimmed(head)
    top = head.filter(_any_filled(head)).head(HEADER_SEARCH_ROWS).rows()
    at = _header_index(top, keys, required=False) if top else None
    titles = [] if at is None else [key_of(title or "") for title in top[at]]
    if not wanted <= set(titles):
        return None
    # The first column names a total, and those past the header show a row with too many cells.
    return [index for index, title in enumerate(titles) if index == 0 or title in wanted or not title]


def under_header(grid: pl.DataFrame, keys: set[str], header: bool | None, widths: Sequence[int] = ()) -> Body:
    """Return the table in a trimmed grid. `widths` says how many cells its first rows have in the file."""
    filled = _any_filled(grid)
    numbers = filled.arg_true().head(HEADER_SEARCH_ROWS).cast(pl.Int64) + 1
    if numbers.is_empty():
        return Body(pl.DataFrame(), numbers, filled.clear(), [])
    top = grid[numbers - 1].rows()
    at = None if header is False else _header_index(top, keys, required=bool(header))
    if at is None:
        titles: Sequence[str | None] = [None] * grid.width
        width = max(widths, default=grid.width)
    else:
        titles, header_row = top[at], numbers[at]
        width = widths[header_row - 1] if header_row <= len(widths) else grid.width
        filled = filled.scatter(pl.concat([numbers[:at] - 1, _rows_equal_to(grid, titles)]), False)
    rows, body = _kept(grid, filled)
    notes = [f"Passed over {counted(at, 'row')} above the header."] if at else []
    if lines := find_report_lines(body, rows):
        passed = rows.gather(lines)
        rows, body = _kept(grid, filled.scatter(passed - 1, False))
        shown = ", ".join(map(str, passed.head(5))) + (f" and {len(lines) - 5:,} more" * (len(lines) > 5))
        notes.append(
            f"Passed over rules, row counts, totals or footers: row{'s' * (len(lines) > 1)} {shown}."
        )
    columns = {
        name: cells
        for name, title, cells in zip(distinct_names(titles[:width]), titles, body, strict=False)
        if title or at is None or cells.null_count() < len(cells)
    }
    return Body(pl.DataFrame(columns), rows, _any_filled(body[:, width:], body.height), notes)


def _rows_equal_to(grid: pl.DataFrame, row: Sequence[str | None]) -> pl.Series:
    """Return their indices. One cell rules out nearly all."""
    first = next(index for index, cell in enumerate(row) if cell is not None)
    found = (grid[:, first] == row[first]).arg_true().cast(pl.Int64)
    is_same = pl.all_horizontal(pl.nth(index).eq_missing(cell) for index, cell in enumerate(row))
    return found.filter(grid[found].select(is_same).to_series())


def _kept(grid: pl.DataFrame, wanted: pl.Series) -> tuple[pl.Series, pl.DataFrame]:
    """Return the wanted rows' numbers, and the rows. A slice copies nothing."""
    first, count = wanted.arg_max() or 0, int(wanted.sum())
    if wanted.slice(first, count).all():
        return pl.int_range(first + 1, first + count + 1, eager=True), grid.slice(first, count)
    return wanted.arg_true().cast(pl.Int64) + 1, grid.filter(wanted)


def _header_index(top: Sequence[Sequence[str | None]], keys: set[str], required: bool) -> int | None:
    cells = [[] if is_rule(row) else [cell for cell in row if cell] for row in top]
    widest = max(map(len, cells))
    full = next((index for index, row in enumerate(cells) if len(row) > widest / 2), 0)
    known = [count_known(row, keys) for row in cells]
    if max(known) >= 2:
        return known.index(max(known))
    if required or known[full] or not any(_NUMBER_OR_DATE.fullmatch(cell) for cell in cells[full]):
        return full
    return None


def count_known(names: Sequence[str], keys: set[str]) -> int:
    return len(keys & {key_of(name) for name in names if keys and len(name) <= limits.NAME_LENGTH})


def distinct_names(titles: Sequence[str | None]) -> list[str]:
    names: dict[str, None] = {}
    for number, title in enumerate(titles, 1):
        name = base = (
            " ".join((title or "").replace("\0", "").split())[: limits.NAME_LENGTH] or f"column {number}"
        )
        if name.startswith("^") and name.endswith("$"):  # polars would take the name for a pattern.
            name = base = f"'{name}'"
        repeat = 1
        while name in names:
            repeat += 1
            name = f"{base} ({repeat})"
        names[name] = None
    return list(names)


def trimmed(grid: pl.DataFrame) -> pl.DataFrame:
    return pl.DataFrame({str(index): trimmed_column(cells) for index, cells in enumerate(grid)})


def trimmed_column(cells: pl.Series) -> pl.Series:
    """Return the cells with no NUL and no spaces around them, and null where nothing is left."""
    if not cells.count():
        return cells
    cells = cells.rename("cells")  # polars would take some names for a pattern.
    texts = with_few_repeats(cells)
    if not texts.str.contains(_UNTRIMMED).any():
        return cells
    if texts.str.contains("\0", literal=True).any():
        cells = cells.str.replace_all("\0", "", literal=True)
    cells = cells.str.strip_chars(_SPACES)
    return cells.set(empty, None) if (empty := cells == "").any() else cells


def with_few_repeats(cells: pl.Series) -> pl.Series:
    """Return every text of a column at least once. Dropping repeats is quicker than searching them."""
    sample = cells.head(_SAMPLE_ROWS)
    distinct = sample.n_unique()
    if len(cells) <= _SAMPLE_ROWS or distinct > _SAMPLE_ROWS / 3:
        return cells
    # Runs are found without hashing, which is slow for as many texts as there are cases.
    if len(sample.rle()) < 2 * distinct:
        return cells.rle().struct.field("value")
    return cells.unique()


def _any_filled(grid: pl.DataFrame, height: int = 0) -> pl.Series:
    if not grid.width:
        return pl.repeat(False, height, eager=True)
    return grid.select(pl.any_horizontal(pl.all().is_not_null())).to_series()
