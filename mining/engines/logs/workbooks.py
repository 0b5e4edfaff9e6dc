"""An Excel workbook's sheets, as grids of text."""

import io
import logging
import re
import subprocess
import sys
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path

import fastexcel
import polars as pl

from mining.engines.errors import Refusal
from mining.engines.logs import limits
from mining.engines.logs.sources import ARCHIVE_ERRORS, CHUNK, check_unpacked

# It warns of each column whose type it cannot infer, although all are read as text.
logging.getLogger("fastexcel").setLevel(logging.ERROR)

_CELL_COLUMN = re.compile(rb"""\br=["']([A-Z]+)\d""")
_CELL_ROW = re.compile(rb"""\br=["'][A-Z]*(\d{1,12})""")
_STRING = re.compile(rb"<(\w{1,20}:)?si[\s/>]")
_SHARED_CELL = re.compile(
    rb"""\st\s{0,9}=\s{0,9}["']s["'](?:[^>]{0,99}>\s{0,99}<(?:\w{1,20}:)?v>(\d{1,9})<)?"""
)
_OVERLAP = 300
_TRIAL_BYTES = 300_000_000  # Python and the reader themselves, and the allowance for small files.
_SHORT_STRING = 200  # Copies of these take no more than a few times the XML of their cells.


class Workbook:
    def __init__(self, data: bytes) -> None:
        with _damage_refused():
            if _is_xml(data):
                _check_extents(data)
                _check_shared_strings(data)
            else:
                _check_by_trial(data)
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


def _is_xml(data: bytes) -> bool:
    """As .xlsx is, and .xls and .xlsb are not."""
    return data.startswith(b"PK") and "xl/workbook.bin" not in zipfile.ZipFile(io.BytesIO(data)).namelist()


def _check_by_trial(data: bytes) -> None:
    """Only reading tells what a binary workbook will take, and want of memory aborts the reader."""
    most = min(limits.UNPACKED_BYTES, _TRIAL_BYTES + limits.PACKING_RATIO * len(data))
    trial = [sys.executable, "-P", str(Path(__file__).with_name("workbook_trial.py")), str(most)]
    if subprocess.run(trial, input=data, capture_output=True).returncode < 0:
        raise Refusal(
            f"The workbook needs over {most // 10**6:,} MB of memory. Delete any long text that many of its "
            "cells repeat, and stray cells far from the table, or save it as CSV."
        )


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


def _check_shared_strings(data: bytes) -> None:
    """A workbook holds each text once, but the reader copies it into every cell that points to it."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        members = archive.infolist()
        lengths = [
            end - start
            for member in members
            if member.filename.lower().endswith("sharedstrings.xml")
            for start, end in pairwise(
                [*(place for place, _ in _found(archive, member, _STRING)), member.file_size]
            )
        ]
        longest = max(lengths, default=0)
        if longest <= _SHORT_STRING:
            return
        size = sum(
            lengths[int(index)] if index and int(index) < len(lengths) else longest
            for member in members
            if "sheets/" in member.filename
            for _, index in _found(archive, member, _SHARED_CELL)
        )
    check_unpacked(size, len(data), "Delete the long text that many of its cells repeat.")


def _found(
    archive: zipfile.ZipFile, member: zipfile.ZipInfo, pattern: re.Pattern[bytes]
) -> Iterator[tuple[int, bytes]]:
    """The place and first group of each match, which is shorter than `_OVERLAP`."""
    with archive.open(member) as stream:
        text, offset = stream.read(CHUNK), 0
        while text:
            more = stream.read(CHUNK)
            done = max(len(text) - _OVERLAP, 0) if more else len(text)
            yield from (
                (offset + match.start(), match[1]) for match in pattern.finditer(text) if match.start() < done
            )
            text, offset = text[done:] + more, offset + done


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(letters[::-1][:4]))
