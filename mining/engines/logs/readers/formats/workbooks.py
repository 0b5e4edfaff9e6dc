"""Reads an Excel workbook's sheets as grids of text."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import fastexcel
import numpy as np
import polars as pl

from careweb.errors import Refusal
from mining.engines.logs import limits
from mining.engines.logs.readers.formats import workbook_trial
from mining.engines.logs.readers.formats.workbook_dates import date_only_rows, sheet_source, with_plain_dates
from mining.engines.logs.readers.input_files import check_unpacked
from mining.engines.subprocesses import OUT_OF_MEMORY, ProcessLimits, run_limited

# It warns of each column whose type it cannot infer, although all are read as text.
logging.getLogger("fastexcel").setLevel(logging.ERROR)

_MANY_DECIMALS = r"^-?(?:0\.000[0-9]*|[0-9]+\.[0-9]{7,})$"
_TINY_NUMBER = re.compile(rb"v>-?(?:0\.0{9}|[0-9.]+[eE]-0?[1-9][0-9])")  # In a sheet's XML.
_DAMAGED = "The workbook is damaged or locked with a password. Save it again as .xlsx or CSV, with none."


class Workbook:
    def __init__(self, data: bytes) -> None:
        _check_memory(data)
        with _refusing_damage():
            self._reader = fastexcel.read_excel(data)
        self._data = data
        self.sheets = list(self._reader.sheet_names)

    def is_hidden(self, sheet: str) -> bool:
        with _refusing_damage():
            return self._reader.load_sheet(sheet, n_rows=0).visible != "visible"

    def grid(self, sheet: str) -> pl.DataFrame:
        with _refusing_damage():
            loaded = workbook_trial.load_sheet(self._reader, sheet)
            limits.check_shape(loaded.height, loaded.width)
            cells = loaded.to_polars()
        text_bytes = sum(int(column.str.len_bytes().cast(pl.Int64).sum()) for column in cells)
        check_unpacked(text_bytes, len(self._data), "Delete the long text that many of its cells repeat.")
        if self._may_be_rounded(sheet, cells):
            cells = pl.DataFrame(map(_with_all_digits, cells, self._as(sheet, "float")))
        places = [column.absolute_index for column in loaded.selected_columns]
        return with_plain_dates(cells, partial(date_only_rows, self._data, sheet, places))

    def is_number(self, sheet: str) -> pl.DataFrame:
        """Return which cells of the grid are typed as numbers."""
        # Text that looks like a number can be read as one, but never as true or false.
        return self._as(sheet, "boolean").select(pl.all().is_not_null())

    def _as(self, sheet: str, dtype: fastexcel.DType) -> pl.DataFrame:
        with _refusing_damage():
            return self._reader.load_sheet(sheet, header_row=None, skip_rows=0, dtypes=dtype).to_polars()

    def _may_be_rounded(self, sheet: str, cells: pl.DataFrame) -> bool:
        """Return whether the reader's nine decimals may have cut a number short. A second read is slow."""
        if any(column.str.contains(_MANY_DECIMALS).any() for column in cells):
            return True
        if not any(column.is_in(["0", "-0"]).any() for column in cells):
            return False
        source = sheet_source(self._data, sheet)
        return source is None or bool(_TINY_NUMBER.search(source))


def _with_all_digits(cells: pl.Series, numbers: pl.Series) -> pl.Series:
    """Write the numbers that were rounded to the 15 significant digits that Excel keeps."""
    is_cut = (cells.cast(pl.Float64, strict=False) != numbers) & numbers.is_finite()
    rows = is_cut.fill_null(False).arg_true()
    texts = [np.format_float_positional(number, 15, fractional=False, trim="-") for number in numbers[rows]]
    return cells.clone().scatter(rows, pl.Series(texts, dtype=pl.String))


@contextmanager
def _refusing_damage() -> Iterator[None]:
    try:
        yield
    except fastexcel.FastExcelError as error:
        raise Refusal(_DAMAGED) from error


def _check_memory(data: bytes) -> None:
    """Refuse a workbook that a trial cannot load within its memory limit.

    The reader lays out every cell up to a sheet's farthest one, and copies a shared text into every cell
    that shows it. So a small file can take gigabytes, and want of memory aborts the process.
    """
    maximum = min(limits.WORKBOOK_MEMORY, limits.WORKBOOK_ALLOWANCE + limits.PACKING_RATIO * len(data))
    function = f"{workbook_trial.__name__}.load_every_sheet"
    returncode = run_limited(function, data, ProcessLimits(memory_bytes=maximum)).returncode
    if returncode < 0 or returncode == OUT_OF_MEMORY:
        raise Refusal(
            f"The workbook is past the limit of {maximum // 10**6:,} MB of memory for its size. Delete stray "
            "cells far from the table, and any long text that many cells repeat, or save it as CSV."
        )
    if returncode:
        raise Refusal(_DAMAGED)
