"""Reads CSV and other delimited text as a grid, with a row for each row that a spreadsheet would show."""

import csv
import io
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from itertools import islice

import numpy as np
import polars as pl

from careweb.errors import Refusal
from mining.engines.logs import limits
from mining.engines.logs.readers.refusals import EncodingNeeded
from mining.engines.logs.writing import FORMULA

ENCODINGS = ["utf_8", "utf_16", "cp1252"]
SEPARATORS = "\t;|,"  # On a tie the comma loses, since text and numbers hold commas.
SAMPLE_ROWS = 200
SAMPLE_LENGTH = 100_000
# Columns read beyond the widest sampled row, so that a later row with too many cells is noticed.
SPARE_COLUMNS = 2
_BLOCK = 1 << 18
_ALL_BUT_TABS_AND_LINE_ENDS = bytes(set(range(256)) - set(b"\t\n"))
_SPACED_RULE = re.compile(rb"^(?P<header>.+)\n(?P<rule>-+(?: +-+)+) *$", re.MULTILINE)
# An export puts an apostrophe before a cell that a spreadsheet would run.
_ESCAPE = re.compile(rb"'(?:[\t\n]|\s*[=+\-@\xc2\xe2\xe3\xef])")
_WINDOWS_1252_NOTE = (
    "The file is not UTF-8, so it was read as Windows-1252. "
    "If its accents look wrong, name its encoding, such as cp1250."
)


class Delimited:
    """Delimited text whose encoding and separator are found."""

    def __init__(self, data: bytes, encoding: str | None) -> None:
        data, self.notes = to_utf8(data, encoding)
        self._data = data = _without_alignment(data)
        self._empty_rows = empty_rows = len(data) - len(data.lstrip(b"\n"))
        sample = data[empty_rows : empty_rows + SAMPLE_LENGTH].decode(errors="ignore")
        self._separator = max(SEPARATORS, key=lambda mark: _rows_in_agreement(_widths(sample, mark)))
        self._is_unquoted = self._separator == "\t" and b'"' in data and _has_even_lines(data)
        widths = _widths(sample.replace('"', "") if self._is_unquoted else sample, self._separator)
        limits.check_shape(_line_ends(data) - 1, max(widths, default=0), len(data))
        self.width = max(widths, default=0) + SPARE_COLUMNS
        self.widths = [0] * empty_rows + widths  # How many cells each of the first rows has in the file.
        if f'{self._separator} "' in sample and not self._is_unquoted:
            self._data = _with_standard_quotes(data, self._separator)

    def is_padded(self) -> bool:
        """Return whether a cell may begin or end with a space. The bytes tell much sooner than the cells."""
        if (
            b'"' in self._data or b"'" in self._data
        ):  # A cell may then begin after a mark, or hold a line end.
            return True
        data, separator = np.frombuffer(self._data, np.int8), ord(self._separator)
        for start in range(0, len(data), _BLOCK):
            block = data[start : start + _BLOCK + 1]
            is_break = (block == separator) | (block == ord("\n"))
            is_space = (block <= ord(" ")) & ~is_break  # The bytes are signed, so this has all beyond ASCII.
            if (is_space[1:] & is_break[:-1]).any() or (is_space[:-1] & is_break[1:]).any():
                return True
        return any(not b"!" <= end <= b"~" for end in (self._data[:1], self._data[-1:]) if end != b"\n")

    def head(self) -> pl.DataFrame:
        return self.grid(rows=self._empty_rows + SAMPLE_ROWS)

    def grid(self, columns: Sequence[int] | None = None, rows: int | None = None) -> pl.DataFrame:
        try:
            grid = self._parsed(columns, rows)
        except pl.exceptions.ComputeError:
            self._data = _with_standard_quotes(self._data, self._separator)
            grid = self._parsed(columns, rows)
        cell = pl.all()
        if self._is_unquoted:
            inner = cell.str.extract('^"((?:[^"]|"")*)"$').str.replace_all('""', '"', literal=True)
            grid = grid.select(inner.fill_null(cell))
        if b"'" in self._data and _ESCAPE.search(self._data):
            grid = grid.select(cell.str.replace(f"^'({FORMULA})", "$1"))
        return grid

    def _parsed(self, columns: Sequence[int] | None, rows: int | None) -> pl.DataFrame:
        # The added row keeps polars from taking the first bytes for a byte-order mark or a packed file.
        added = int(not re.match(rb'[\w"]{2}', self._data))  # It costs a copy of the file.
        scan = pl.scan_csv(
            b"\n" * added + self._data,
            has_header=False,
            separator=self._separator,
            quote_char=None if self._is_unquoted or b'"' not in self._data else '"',
            schema={str(index): pl.String for index in range(self.width)},
            n_rows=rows and rows + added,
            truncate_ragged_lines=True,
            missing_columns="insert",
            extra_columns="ignore",
        )
        return (scan if columns is None else scan.select(pl.nth(columns))).collect()[added:]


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
    import charset_normalizer  # It is slow to load, and most files are ASCII.

    # With no sample to judge, the library takes the first that decodes. Its statistics would take some
    # valid UTF-8, such as "≥5 µg", for Windows-1252.
    match = charset_normalizer.from_bytes(data, cp_isolation=ENCODINGS, chunk_size=0).best()
    if match is None or str(match).count("\0", 0, 40) > 10:
        raise EncodingNeeded(
            "The file is not text in UTF-8, Windows-1252, or UTF-16 with its byte-order mark. "
            "Save it as CSV in UTF-8, or name its encoding, such as cp1250 or utf-16-le."
        )
    return str(match), [_WINDOWS_1252_NOTE] if match.encoding == "cp1252" else []


def _line_ends(data: bytes) -> int:
    """Count them several times quicker than `bytes.count` does."""
    codes = np.frombuffer(data, np.int8)
    blocks = (codes[start : start + _BLOCK] for start in range(0, len(data), _BLOCK))
    return sum(int(np.count_nonzero(block == ord("\n"))) for block in blocks)


def _widths(sample: str, separator: str) -> list[int]:
    rows = csv.reader(io.StringIO(sample), delimiter=separator, skipinitialspace=True)
    return [len(row) for row in islice(rows, SAMPLE_ROWS)]


def _rows_in_agreement(widths: list[int]) -> int:
    """Count the rows of the commonest width. csv.Sniffer gives up on title rows and empty rows."""
    return max(Counter(width for width in widths if width > 1).values(), default=0)


def _has_even_lines(data: bytes) -> bool:
    """Return whether all lines have as many tabs as the first, so that no cell needs its quotes.

    Athena and the French drug database quote nothing, and a name in them may open with a quotation mark.
    """
    marks = data.translate(None, _ALL_BUT_TABS_AND_LINE_ENDS).rstrip(b"\n") + b"\n"
    first = marks[: marks.index(b"\n") + 1]
    return marks.count(first) * len(first) == len(marks)


def _without_alignment(data: bytes) -> bytes:
    """Put tabs between columns that only spaces align, as in SQL*Plus. The rule shows where they begin."""
    rule = _SPACED_RULE.search(data, 0, SAMPLE_LENGTH)
    if not rule or any(mark.encode() in rule["header"] for mark in ",;|"):
        return data
    starts = [dashes.start() for dashes in re.finditer(b"-+", rule["rule"])]
    spans = list(zip(starts, [*starts[1:], None], strict=True))

    def cut(line: str) -> str:
        if any(line[start - 1 : start].strip() for start in starts[1:]):  # A title or a row count.
            return line
        return "\t".join(line[start:end].strip().replace('"', '""').join('""') for start, end in spans)

    return "\n".join(cut(line.expandtabs()) for line in data.decode().split("\n")).encode()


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
