"""An Excel workbook's sheets, as grids of text."""

import io
import logging
import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager

import fastexcel
import polars as pl

from mining.engines.errors import Refusal
from mining.engines.logs import limits
from mining.engines.logs.sources import ARCHIVE_ERRORS, CHUNK

# It warns of each column whose type it cannot infer, although all are read as text.
logging.getLogger("fastexcel").setLevel(logging.ERROR)

_CELL_COLUMN = re.compile(rb"""\br=["']([A-Z]+)\d""")
_CELL_ROW = re.compile(rb"""\br=["'][A-Z]*(\d{1,12})""")


class Workbook:
    def __init__(self, data: bytes) -> None:
        with _damage_refused():
            if data.startswith(b"PK"):
                _check_extents(data)
            self._reader = fastexcel.read_excel(data)
        self.sheets = list(self._reader.sheet_names)

    def is_hidden(self, sheet: str) -> bool:
        with _damage_refused():
            return self._reader.load_sheet(sheet, n_rows=0).visible != "visible"

    def grid(self, sheet: str) -> pl.DataFrame:
        with _damage_refused():
            cells = self._reader.load_sheet(sheet, header_row=None, skip_rows=0, dtypes="string").to_polars()
        # Excel holds a time of day as a moment of its day zero.
        return cells.select(pl.all().str.strip_prefix("1899-12-31 "))


@contextmanager
def _damage_refused() -> Iterator[None]:
    try:
        yield
    except (fastexcel.FastExcelError, *ARCHIVE_ERRORS) as error:
        raise Refusal(
            "The workbook is damaged or locked with a password. Save it again as .xlsx or CSV, with none."
        ) from error


def _check_extents(data: bytes) -> None:
    """The reader lays out every cell up to a sheet's farthest one, so one stray cell could cost gigabytes."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        for member in archive.infolist():
            rows = columns = 0
            with archive.open(member) as stream:
                tail = b""
                while chunk := stream.read(CHUNK):
                    text, tail = tail + chunk, chunk[-32:]
                    rows = max([rows, *map(int, set(_CELL_ROW.findall(text)))])
                    columns = max([columns, *map(_column_number, set(_CELL_COLUMN.findall(text)))])
            if "sheets/" in member.filename:
                limits.check_shape(rows, columns, member.file_size)


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(letters[::-1][:4]))
