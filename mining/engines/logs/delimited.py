"""CSV and its kin, as a grid of text: a row for each row that a spreadsheet would show."""

import csv
import io
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from itertools import islice

import charset_normalizer
import polars as pl

from mining.engines.errors import Refusal
from mining.engines.logs import limits
from mining.engines.logs.refusals import EncodingNeeded

ENCODINGS = ["utf_8", "utf_16", "cp1252"]
SEPARATORS = "\t;|,"  # On a tie the comma loses, since text and numbers hold commas.
SAMPLE_ROWS = 200
SAMPLE_LENGTH = 100_000
# Columns read beyond the widest sampled row, so that a later row with too many cells is noticed.
SPARE_COLUMNS = 2


def read_delimited(data: bytes, encoding: str | None) -> tuple[pl.DataFrame, list[int]]:
    """The grid, and how many cells each of its first rows has in the file."""
    data = plain_utf8(data, encoding)
    empty_rows = len(data) - len(data.lstrip(b"\n"))
    sample = data[empty_rows : empty_rows + SAMPLE_LENGTH].decode(errors="ignore")
    separator = max(SEPARATORS, key=lambda separator: _rows_in_agreement(_widths(sample, separator)))
    widths = _widths(sample, separator)
    limits.check_shape(data.count(b"\n") - 1, max(widths, default=0), len(data))
    schema = {str(index): pl.String for index in range(max(widths, default=0) + SPARE_COLUMNS)}
    widths = [0] * empty_rows + widths
    if f'{separator} "' not in sample:
        try:
            return _standard_grid(data, separator, schema), widths
        except pl.exceptions.ComputeError:
            pass
    return _typed_grid(data.decode(), separator, schema), widths


def plain_utf8(data: bytes, encoding: str | None) -> bytes:
    """With one kind of line end, one spelling of each accent, and no NUL."""
    if encoding or not data.isascii() or b"\0" in data:
        text = _text(data, encoding).removeprefix("\ufeff").replace("\0", "")
        data = unicodedata.normalize("NFC", text).encode(errors="replace")
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return data.rstrip(b"\x1a")


def _text(data: bytes, encoding: str | None) -> str:
    if encoding:
        try:
            text = data.decode(encoding)
        except UnicodeError as error:
            raise EncodingNeeded(f"The file is not {encoding} text. Name its true encoding.") from error
    else:
        matches = charset_normalizer.from_bytes(
            data, cp_isolation=ENCODINGS, threshold=10, preemptive_behaviour=False, enable_fallback=False
        )
        # Its own ranking takes some sound UTF-8, such as "≥5 µg", for Windows-1252.
        text = str(min(matches, key=lambda match: ENCODINGS.index(match.encoding), default=""))
        if data and (not matches or text.count("\0", 0, 40) > 10):
            raise EncodingNeeded(
                "The file is not text in UTF-8, Windows-1252, or UTF-16 with its byte-order mark. "
                "Save it as CSV in UTF-8, or name its encoding, such as cp1250 or utf-16-le."
            )
    return text


def _widths(sample: str, separator: str) -> list[int]:
    rows = csv.reader(io.StringIO(sample), delimiter=separator, skipinitialspace=True)
    return [len(row) for row in islice(rows, SAMPLE_ROWS)]


def _rows_in_agreement(widths: list[int]) -> int:
    """csv.Sniffer gives up on title rows and empty rows; the commonest width does not mind them."""
    return max(Counter(width for width in widths if width > 1).values(), default=0)


def _standard_grid(data: bytes, separator: str, schema: dict[str, type[pl.String]]) -> pl.DataFrame:
    # The added row stops polars from taking the first bytes for a byte-order mark or a compression header.
    return pl.read_csv(
        b"\n" + data,
        has_header=False,
        separator=separator,
        schema=schema,
        truncate_ragged_lines=True,
        missing_columns="insert",
        extra_columns="ignore",
    )[1:]


def _typed_grid(text: str, separator: str, schema: dict[str, type[pl.String]]) -> pl.DataFrame:
    """Quotes as people type them, which polars refuses: `5" gauze`, or spaces around a quoted cell."""
    rows = _typed_rows(re.sub(f'" +(?=[{separator}\n]|$)', '"', text), separator, len(schema))
    parts = [pl.DataFrame(schema=schema)]
    while batch := list(islice(rows, 20_000)):
        parts.append(pl.DataFrame(batch, schema=schema, orient="row"))
    return pl.concat(parts)


def _typed_rows(text: str, separator: str, width: int) -> Iterator[list[str]]:
    done = 0
    try:
        for row in csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=True):
            yield row[:width] + [""] * (width - len(row))
            done += 1
    except csv.Error as error:
        raise Refusal(
            f'Row {done + 1} has a cell that opens with a quotation mark (") and does not end with one. '
            "Close or remove the mark; if the file was cut short, export it again."
        ) from error
