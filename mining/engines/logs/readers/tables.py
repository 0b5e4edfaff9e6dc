"""Reads any file as a table of text, for event logs, claims and labels alike."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import polars as pl

from careweb.errors import Refusal
from mining.engines.logs import limits
from mining.engines.logs.readers.columns import key_of
from mining.engines.logs.readers.input_files import FORMATS, Format, InputFile, open_single_file
from mining.engines.logs.readers.options import TableOptions
from mining.engines.logs.readers.refusals import SheetNeeded
from mining.engines.progress import Progress, silent
from mining.engines.words import listed, quoted

HEADER_SEARCH_ROWS = 100
# With the invisible marks that text pasted from a page brings along.
_SPACES = " \t\r\n\v\f\u00a0\u2002\u2003\u2007\u2009\u202f\u3000\u200b\u200e\u200f\u2060\ufeff"
_NUMBER_OR_DATE = re.compile(r"[-+]?\d[\d\s.,:/TZ+-]*")


@dataclass(frozen=True, eq=False)
class Table:
    """A table of trimmed text, null where empty, without title rows, empty rows or repeated headers."""

    frame: pl.DataFrame
    rows: pl.Series  # Each row's number as a spreadsheet shows it; in XES, each event's place in the file.
    overlong: pl.Series  # Whether each row has more cells than the header, so that some may have shifted.
    format: Format = "csv"
    sheets: Sequence[str] = ()
    sheet: str | None = None
    notes: Sequence[str] = field(default_factory=list)
    files: pl.Series | None = None  # Each row's file, where there were several.

    @property
    def columns(self) -> list[str]:
        return self.frame.columns

    @property
    def row_word(self) -> str:
        return "event" if self.format == "xes" else "row"

    def place(self, index: int) -> str:
        """Return where a row is in the file, as in "row 12"."""
        return f"{self.row_word} {self.rows[index]}"


def read_table(
    path: Path,
    options: TableOptions | None = None,
    progress: Progress = silent,
    *,
    names: Collection[str] = (),
    header: bool | None = None,
) -> Table:
    """Read a file as a table, with the encoding and sheet of `options`.

    `names` are those that the caller's columns may have; they tell the header from title rows, and the
    wanted sheet from others. With `header=False`, or when the first full row holds numbers and none of
    `names`, there is no header and the columns are "column 1", "column 2" and so on.
    """
    return parse_table(
        open_single_file(path, progress), options or TableOptions(), progress, names=names, header=header
    )


def parse_table(
    source: InputFile,
    options: TableOptions,
    progress: Progress,
    *,
    names: Collection[str],
    header: bool | None = None,
) -> Table:
    if source.format == "json":
        raise Refusal(f"The file is JSON. {FORMATS}")
    progress(0, "Reading the file")
    table = _read(source, options, progress, {key_of(name) for name in names} - {""}, header)
    if not table.columns:
        raise Refusal("The file is empty.")
    table = replace(table, format=source.format)
    _check_cell_lengths(table)
    return table


def _read(
    source: InputFile, options: TableOptions, progress: Progress, keys: set[str], header: bool | None
) -> Table:
    # Each format's library is imported only for a file that needs it.
    if source.format == "csv":
        from mining.engines.logs.readers.formats.delimited import read_delimited

        grid, widths, notes = read_delimited(source.read(), options.encoding)
        progress(0.7, "Reading the file")
        return replace(_under_header(grid, keys, header, widths), notes=notes)
    if source.format == "excel":
        return _from_workbook(source, options.sheet, progress, keys, header)
    if source.format == "xes":
        from mining.engines.logs.readers.formats.xes import read_xes

        frame, notes = read_xes(source, progress)
        return replace(_with_own_names(frame, first_row=1), notes=notes)
    from mining.engines.logs.readers.formats.parquet import read_parquet

    return _with_own_names(read_parquet(source.read()), first_row=2)


def _from_workbook(
    source: InputFile, wanted: str | None, progress: Progress, keys: set[str], header: bool | None
) -> Table:
    from mining.engines.logs.readers.formats.workbooks import Workbook

    workbook = Workbook(source.read())
    sheets = workbook.sheets
    candidates = [sheet for sheet in sheets if wanted is None or sheet.lower() == wanted.lower()]
    if not candidates:
        raise SheetNeeded(f"No sheet is called {quoted(wanted or '')}.", sheets)
    best: dict[str, Table] = {}
    best_fit = None
    for done, sheet in enumerate(candidates):
        progress(done / len(candidates), "Reading the file")
        table = _under_header(workbook.grid(sheet), keys, header)
        fit = (table.frame.height > 0, min(_known(table.columns, keys), 3))
        if best_fit is None or fit > best_fit:
            best, best_fit = {}, fit
        if fit == best_fit:
            best[sheet] = table
    chosen = list(best)
    if len(chosen) > 1:
        chosen = [sheet for sheet in chosen if not workbook.is_hidden(sheet)] or chosen
    if len(chosen) > 1 and best[chosen[0]].frame.height:
        raise SheetNeeded("Several sheets could hold the data.", chosen)
    others = [sheet for sheet in candidates if sheet != chosen[0]]
    notes = [f"Read the sheet {quoted(chosen[0])}, and not {listed(others)}."] if others else []
    return replace(best[chosen[0]], sheets=sheets, sheet=chosen[0], notes=notes)


def _with_own_names(frame: pl.DataFrame, first_row: int) -> Table:
    names = _distinct_names(frame.columns)
    frame = _trimmed(frame)
    frame.columns = names
    rows = pl.int_range(first_row, first_row + frame.height, eager=True)
    return Table(frame, rows, pl.repeat(False, frame.height, eager=True))


def _under_header(
    grid: pl.DataFrame, keys: set[str], header: bool | None, widths: Sequence[int] = ()
) -> Table:
    grid = _trimmed(grid)
    filled = _any_filled(grid)
    numbers = filled.arg_true().cast(pl.Int64) + 1
    if numbers.is_empty():
        return Table(pl.DataFrame(), numbers, filled.clear())
    top = grid[numbers.head(HEADER_SEARCH_ROWS) - 1].rows()
    at = None if header is False else _header_index(top, keys, required=bool(header))
    if at is None:
        titles: Sequence[str | None] = [None] * grid.width
        width = max(widths, default=grid.width)
    else:
        titles, header_row = top[at], numbers[at]
        width = widths[header_row - 1] if header_row <= len(widths) else grid.width
        is_header = pl.all_horizontal(pl.nth(index).eq_missing(title) for index, title in enumerate(titles))
        filled = (
            filled
            & ~grid.select(is_header).to_series()
            & (pl.int_range(grid.height, eager=True) >= header_row)
        )
    rows = filled.arg_true().cast(pl.Int64) + 1
    unbroken = len(rows) and rows[-1] - rows[0] + 1 == len(rows)
    grid = grid.slice(rows[0] - 1, len(rows)) if unbroken else grid.filter(filled)
    columns = {
        name: cells
        for name, title, cells in zip(_distinct_names(titles[:width]), titles, grid, strict=False)
        if title or at is None or cells.null_count() < len(cells)
    }
    return Table(pl.DataFrame(columns), rows, _any_filled(grid[:, width:], grid.height))


def _header_index(top: Sequence[Sequence[str | None]], keys: set[str], required: bool) -> int | None:
    cells = [[cell for cell in row if cell] for row in top]
    widest = max(map(len, cells))
    full = next(index for index, row in enumerate(cells) if len(row) > widest / 2)
    known = [_known(row, keys) for row in cells]
    if max(known) >= 2:
        return known.index(max(known))
    if required or known[full] or not any(_NUMBER_OR_DATE.fullmatch(cell) for cell in cells[full]):
        return full
    return None


def _known(names: Sequence[str], keys: set[str]) -> int:
    return len(keys & {key_of(name) for name in names if len(name) <= limits.NAME_LENGTH})


def _distinct_names(titles: Sequence[str | None]) -> list[str]:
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


def _trimmed(grid: pl.DataFrame) -> pl.DataFrame:
    columns = {}
    for index, cells in enumerate(grid):
        if cells.null_count() < len(cells):
            cells = cells.rename("cells").str.strip_chars(_SPACES)
            if (empty := cells == "").any():
                cells = cells.set(empty, None)
        columns[str(index)] = cells
    return pl.DataFrame(columns)


def _any_filled(grid: pl.DataFrame, height: int = 0) -> pl.Series:
    if not grid.width:
        return pl.repeat(False, height, eager=True)
    return grid.select(pl.any_horizontal(pl.all().is_not_null())).to_series()


def _check_cell_lengths(table: Table) -> None:
    for cells in table.frame:
        if (cells.str.len_bytes() > limits.CELL_LENGTH).any():
            for index in (cells.str.len_chars() > limits.CELL_LENGTH).arg_true().head(1):
                raise Refusal(
                    f"In {table.place(index)}, {quoted(cells.name)} is past the limit of "
                    f"{limits.CELL_LENGTH:,} characters a cell. Shorten it, or look for a stray quote."
                )
