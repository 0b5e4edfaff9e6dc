"""Reads an Excel workbook's sheets as grids of text."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import fastexcel
import polars as pl

from careweb.errors import Refusal
from mining.engines.logs import limits
from mining.engines.logs.readers.formats import workbook_trial
from mining.engines.logs.readers.formats.workbook_dates import date_only_rows, with_plain_dates
from mining.engines.logs.readers.input_files import check_unpacked
from mining.engines.subprocesses import OUT_OF_MEMORY, ProcessLimits, run_limited

# It warns of each column whose type it cannot infer, although all are read as text.
logging.getLogger("fastexcel").setLevel(logging.ERROR)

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
        places = [column.absolute_index for column in loaded.selected_columns]
        return with_plain_dates(cells, partial(date_only_rows, self._data, sheet, places))

    def is_number(self, sheet: str) -> pl.DataFrame:
        """Return which cells of the grid are typed as numbers."""
        with _refusing_damage():
            # Text that looks like a number can be read as one, but never as true or false.
            flags = self._reader.load_sheet(sheet, header_row=None, skip_rows=0, dtypes="boolean").to_polars()
        return flags.select(pl.all().is_not_null())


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
