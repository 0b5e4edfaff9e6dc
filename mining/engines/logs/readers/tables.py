"""Reads any file as a table of text, for event logs, claims and labels alike."""

from bisect import bisect_left
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from careweb.errors import Refusal
from mining.engines.logs import limits
from mining.engines.logs.readers.columns import key_of
from mining.engines.logs.readers.formats.grids import (
    columns_to_read,
    count_known,
    distinct_names,
    trimmed,
    under_header,
    with_few_repeats,
)
from mining.engines.logs.readers.input_files import FORMATS, Files, Format, InputFile, open_single_file
from mining.engines.logs.readers.options import TableOptions
from mining.engines.logs.readers.refusals import SheetNeeded
from mining.engines.logs.readers.typed_times import as_text
from mining.engines.progress import Progress, silent
from mining.engines.words import listed, quoted

if TYPE_CHECKING:
    from mining.engines.logs.readers.formats.workbooks import Workbook

_DECIMAL_COMMA = r"[0-9],[0-9]|[0-9]\.[0-9]{3}\.[0-9]{3}"


@dataclass(frozen=True, eq=False)
class Table:
    """A table of trimmed text, null where empty, without titles, empty rows, repeated headers or totals.

    Only where `keeps_times` is asked for may a column be typed as times instead, until `with_text`.
    """

    frame: pl.DataFrame
    rows: pl.Series  # Each row's number as a spreadsheet shows it; in XES, each event's place in the file.
    overlong: pl.Series  # Whether each row has more cells than the header, so that some may have shifted.
    format: Format = "csv"
    sheets: Sequence[str] = ()
    sheet: str | None = None
    notes: Sequence[str] = field(default_factory=list)
    files: pl.Series | None = None  # Each row's file, where there were several.
    # The column that the format itself gives to each of these options; "" if it says that there is none.
    roles: Mapping[str, str] = field(default_factory=dict)
    typed_numbers: frozenset[str] = frozenset()  # Cells held as numbers, whose point is a decimal point.

    @property
    def columns(self) -> list[str]:
        return self.frame.columns

    @property
    def row_word(self) -> str:
        return "event" if self.format == "xes" else "row"

    def place(self, index: int) -> str:
        """Return where a row is in the file, as in "row 12"."""
        return f"{self.row_word} {self.rows[index]}"

    def with_text(self, but_for: Collection[str] = ()) -> "Table":
        """Return the table with its columns of times written out."""
        typed = [it for it in self.frame if it.dtype.is_temporal() and it.name not in but_for]
        return replace(self, frame=self.frame.with_columns(map(as_text, typed))) if typed else self

    def filter(self, wanted: pl.Series) -> "Table":
        return replace(
            self,
            frame=self.frame.filter(wanted),
            rows=self.rows.filter(wanted),
            overlong=self.overlong.filter(wanted),
            files=None if self.files is None else self.files.filter(wanted),
        )


def read_table(
    path: Files,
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
    only: Collection[str] | None = None,
    maximum_rows: int | None = None,
    where: tuple[str, Sequence[str]] | None = None,
    keeps_times: bool = False,
) -> Table:
    """Read an unpacked file as `read_table` does. With `only`, other columns may be left out, to save time.

    Of Parquet, only the first `maximum_rows` are read, and those in which a column has one of some values.
    With `keeps_times`, its columns of times stay typed.
    """
    if source.format == "json":
        raise Refusal(f"The file is JSON. {FORMATS}")
    progress(0, "Reading the file")
    keys, wanted = _keys(names), None if only is None else _keys(only)
    # Each format's library is imported only for a file that needs it.
    if source.format == "csv":
        table = _from_text(source, options, progress, keys, header, wanted)
    elif source.format == "excel":
        table = _from_workbook(source, options, progress, keys, header)
    elif source.format == "xes":
        table = _from_xes(source, options, progress)
    else:
        table = _from_typed_columns(source, options, maximum_rows, wanted, where)
    if not table.columns:
        raise Refusal("The file is empty.")
    table = replace(table, format=source.format)
    _check_cell_lengths(table)
    return table if keeps_times else table.with_text()


def parse_sheets(source: InputFile, options: TableOptions, *, names: Collection[str] = ()) -> list[Table]:
    """Read each visible sheet of a workbook that has rows."""
    from mining.engines.logs.readers.formats.workbooks import Workbook

    workbook = Workbook(source.read())
    visible = [sheet for sheet in workbook.sheets if not workbook.is_hidden(sheet)]
    tables = [_from_sheet(workbook, sheet, options, _keys(names), None) for sheet in visible]
    for table in tables:
        _check_cell_lengths(table)
    return [table for table in tables if table.frame.height]


def _keys(names: Iterable[str]) -> set[str]:
    return {key_of(name) for name in names} - {""}


def _from_text(
    source: InputFile,
    options: TableOptions,
    progress: Progress,
    keys: set[str],
    header: bool | None,
    wanted: set[str] | None,
) -> Table:
    from mining.engines.logs.readers.formats.delimited import Delimited

    text = Delimited(source.read(), options.encoding)
    keys = keys | (wanted or set())
    columns = columns_to_read(text.head(), keys, wanted) if wanted and header is not False else None
    widths = [bisect_left(columns, width) for width in text.widths] if columns else text.widths
    grid = text.grid(columns)
    grid = trimmed(grid) if text.is_padded() else grid
    of_text = text.notes
    del text  # It holds the whole file.
    progress(0.7, "Reading the file")
    frame, rows, overlong, notes = under_header(grid, keys, header, widths)
    return Table(frame, rows, overlong, notes=[*of_text, *notes])


def _from_xes(source: InputFile, options: TableOptions, progress: Progress) -> Table:
    from mining.engines.logs.readers.formats.xes import read_xes, typed_numbers

    frame, roles, notes = read_xes(source, progress)
    table = replace(_with_own_names(trimmed(frame), frame.columns, first_row=1), notes=notes, roles=roles)
    return _with_typed_numbers(table, options, lambda: [typed_numbers(source)])


def _from_typed_columns(
    source: InputFile,
    options: TableOptions,
    maximum_rows: int | None,
    wanted: set[str] | None,
    where: tuple[str, Sequence[str]] | None,
) -> Table:
    """Read Parquet or a frame. A frame's rows count from 0, as pandas and polars show them."""
    from mining.engines.logs.readers.formats.parquet import Selection, read_columns, read_parquet

    columns = None if wanted is None else list(wanted)
    selection = Selection(maximum_rows, columns, where and (key_of(where[0]), where[1]))
    if source.frame is None:
        frame, numeric = read_parquet(source.read(), selection)
    else:
        frame, numeric = read_columns(source.frame, selection)
    table = _with_own_names(frame, frame.columns, first_row=2 if source.frame is None else 0)
    return _with_typed_numbers(table, options, lambda: map(frame.get_column, numeric)) if numeric else table


def _from_workbook(
    source: InputFile, options: TableOptions, progress: Progress, keys: set[str], header: bool | None
) -> Table:
    from mining.engines.logs.readers.formats.workbooks import Workbook

    workbook, wanted = Workbook(source.read()), options.sheet
    sheets = workbook.sheets
    candidates = [sheet for sheet in sheets if wanted is None or sheet.lower() == wanted.lower()]
    if not candidates:
        raise SheetNeeded(f"No sheet is called {quoted(wanted or '')}.", sheets)
    best: dict[str, Table] = {}
    best_fit = None
    for done, sheet in enumerate(candidates):
        progress(done / len(candidates), "Reading the file")
        table = _from_sheet(workbook, sheet, options, keys, header)
        fit = (table.frame.height > 0, min(count_known(table.columns, keys), 3))
        if best_fit is None or fit > best_fit:
            best, best_fit = {}, fit
        if fit == best_fit:
            best[sheet] = table
    chosen = list(best)
    if len(chosen) > 1:
        chosen = [sheet for sheet in chosen if not workbook.is_hidden(sheet)] or chosen
    if len(chosen) > 1 and best[chosen[0]].frame.height:
        raise SheetNeeded("Several sheets could hold the data.", chosen)
    table, others = best[chosen[0]], [sheet for sheet in candidates if sheet != chosen[0]]
    notes = [f"Read the sheet {quoted(chosen[0])}, and not {listed(others)}."] if others else []
    return replace(table, notes=[*notes, *table.notes])


def _from_sheet(
    workbook: "Workbook", sheet: str, options: TableOptions, keys: set[str], header: bool | None
) -> Table:
    grid = workbook.grid(sheet)
    frame, rows, overlong, notes = under_header(trimmed(grid), keys, header)
    table = Table(frame, rows, overlong, "excel", workbook.sheets, sheet, notes)
    return _with_typed_numbers(table, options, lambda: map(pl.Series.filter, grid, workbook.is_number(sheet)))


def _with_typed_numbers(
    table: Table, options: TableOptions, numbers: Callable[[], Iterable[pl.Series]]
) -> Table:
    """Add the fractions among `numbers`. They are slow to find, and matter only beside decimal commas."""
    if getattr(options, "decimal_mark", None) != "comma" and not any(
        with_few_repeats(it).str.contains(_DECIMAL_COMMA).any() for it in table.frame if it.dtype == pl.String
    ):
        return table
    fractions = (cells.filter(cells.str.contains(".", literal=True)).unique() for cells in numbers())
    return replace(table, typed_numbers=frozenset(chain.from_iterable(fractions)))


def _with_own_names(frame: pl.DataFrame, titles: Sequence[str], first_row: int) -> Table:
    frame = pl.DataFrame(dict(zip(distinct_names(titles), frame, strict=True)))
    rows = pl.int_range(first_row, first_row + frame.height, eager=True)
    return Table(frame, rows, pl.Series(np.zeros(frame.height, bool)))


def _check_cell_lengths(table: Table) -> None:
    if not table.frame.height:
        return
    for name, longest in table.frame.select(pl.col(pl.String).str.len_bytes().max()).to_dict().items():
        if (longest[0] or 0) > limits.CELL_LENGTH:
            cells = table.frame[name]
            for index in (cells.str.len_chars() > limits.CELL_LENGTH).arg_true().head(1):
                raise Refusal(
                    f"In {table.place(index)}, {quoted(cells.name)} is past the limit of "
                    f"{limits.CELL_LENGTH:,} characters a cell. Shorten it, or look for a stray quote."
                )
