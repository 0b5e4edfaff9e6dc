"""Reads CSV and other delimited text as a grid, with a row for each row that a spreadsheet would show."""

import csv
import io
import re
import unicodedata
from collections import Counter
from contextlib import suppress
from itertools import islice

import charset_normalizer
import polars as pl

from careweb.errors import Refusal
from mining.engines.logs import limits
from mining.engines.logs.readers.refusals import EncodingNeeded

ENCODINGS = ["utf_8", "utf_16", "cp1252"]
SEPARATORS = "\t;|,"  # On a tie the comma loses, since text and numbers hold commas.
SAMPLE_ROWS = 200
SAMPLE_LENGTH = 100_000
# Columns read beyond the widest sampled row, so that a later row with too many cells is noticed.
SPARE_COLUMNS = 2
_WINDOWS_1252_NOTE = (
    "The file is not UTF-8, so it was read as Windows-1252. "
    "If its accents look wrong, name its encoding, such as cp1250."
)


def read_delimited(data: bytes, encoding: str | None) -> tuple[pl.DataFrame, list[int], list[str]]:
    """Return the grid, how many cells each of its first rows has in the file, and notes for the user."""
    data, notes = to_utf8(data, encoding)
    empty_rows = len(data) - len(data.lstrip(b"\n"))
    sample = data[empty_rows : empty_rows + SAMPLE_LENGTH].decode(errors="ignore")
    separator = max(SEPARATORS, key=lambda separator: _rows_in_agreement(_widths(sample, separator)))
    widths = _widths(sample, separator)
    limits.check_shape(data.count(b"\n") - 1, max(widths, default=0), len(data))
    width = max(widths, default=0) + SPARE_COLUMNS
    widths = [0] * empty_rows + widths
    if f'{separator} "' not in sample:
        with suppress(pl.exceptions.ComputeError):
            return _grid(data, separator, width), widths, notes
    return _grid(_with_standard_quotes(data, separator), separator, width), widths, notes


def to_utf8(data: bytes, encoding: str | None) -> tuple[bytes, list[str]]:
    """Return the text as UTF-8, and notes for the user.

    The text has one kind of line end, one spelling of each accent, and no NUL.
    """
    notes: list[str] = []
    if encoding or not data.isascii() or b"\0" in data:
        text, notes = _decode(data, encoding)
        text = text.removeprefix("\ufeff").replace("\0", "")
        data = unicodedata.normalize("NFC", text).encode(errors="replace")
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return data.rstrip(b"\x1a"), notes


def _decode(data: bytes, encoding: str | None) -> tuple[str, list[str]]:
    if encoding:
        try:
            return data.decode(encoding), []
        except UnicodeError as error:
            raise EncodingNeeded(f"The file is not {encoding} text. Name its true encoding.") from error
    # With no sample to judge, the library takes the first that decodes. Its statistics would take some
    # valid UTF-8, such as "≥5 µg", for Windows-1252.
    match = charset_normalizer.from_bytes(data, cp_isolation=ENCODINGS, chunk_size=0).best()
    if match is None or str(match).count("\0", 0, 40) > 10:
        raise EncodingNeeded(
            "The file is not text in UTF-8, Windows-1252, or UTF-16 with its byte-order mark. "
            "Save it as CSV in UTF-8, or name its encoding, such as cp1250 or utf-16-le."
        )
    return str(match), [_WINDOWS_1252_NOTE] if match.encoding == "cp1252" else []


def _widths(sample: str, separator: str) -> list[int]:
    rows = csv.reader(io.StringIO(sample), delimiter=separator, skipinitialspace=True)
    return [len(row) for row in islice(rows, SAMPLE_ROWS)]


def _rows_in_agreement(widths: list[int]) -> int:
    """Count the rows of the commonest width. csv.Sniffer gives up on title rows and empty rows."""
    return max(Counter(width for width in widths if width > 1).values(), default=0)


def _grid(data: bytes, separator: str, width: int) -> pl.DataFrame:
    # The added row stops polars from taking the first bytes for a byte-order mark or a compression header.
    return pl.read_csv(
        b"\n" + data,
        has_header=False,
        separator=separator,
        schema={str(index): pl.String for index in range(width)},
        truncate_ragged_lines=True,
        missing_columns="insert",
        extra_columns="ignore",
    )[1:]


def _with_standard_quotes(data: bytes, separator: str) -> bytes:
    """Rewrite quotes as people type them, which polars refuses: `5" gauze`, or spaces around a quoted cell.

    Only such files go through the csv module, since it takes several times as long as polars.
    """
    text = re.sub(f'" +(?=[{separator}\n]|$)', '"', data.decode())
    rows = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=True)
    rewritten, number = io.StringIO(), 1
    writer = csv.writer(rewritten, delimiter=separator, lineterminator="\n")
    try:
        for row in rows:
            writer.writerow(row)
            number += 1
    except csv.Error as error:
        raise Refusal(
            f'Row {number} has a cell that opens with a quotation mark (") and does not end with one. '
            "Close or remove the mark; if the file was cut short, export it again."
        ) from error
    return rewritten.getvalue().encode()
