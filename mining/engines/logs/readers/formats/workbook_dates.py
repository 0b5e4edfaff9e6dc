"""Writes a sheet's dates and times of day as they are shown. Excel holds both as a full date and time."""

import io
import re
import zipfile
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import polars as pl
from lxml import etree

_MIDNIGHT = " 00:00:00"
_MOMENT = r"^[0-9]{4}-[0-9]{2}-[0-9]{2} [0-9]{2}:[0-9]{2}:[0-9]{2}"
# A time of day is a moment of day zero, in the date system of 1900 or of 1904. Each has the day after it.
_DAYS_ZERO = {"1899-12-31 ": "1900-01-01 ", "1904-01-01 ": "1904-01-02 "}
_BUILT_IN_DATES = {14, 15, 16, 17, *range(27, 32), 36, *range(50, 59)}  # ECMA-376, part 1, 18.8.30.
_NOT_A_PLACEHOLDER = re.compile(r'"[^"]*"|\\.|\[[^]hH]*\]')
_CELL = rb"<(?:\w+:)?c (?=[^>]*\bs=\"(?:%s)\")[^>]*?\br=\"(%s)(\d+)\""
_NOT_XLSX = (zipfile.BadZipFile, KeyError, ValueError, etree.XMLSyntaxError)  # An .xls or an .xlsb.

# Given some columns, returns the rows of each that are formatted as a date alone; None if that is unknown.
DateOnlyRows = Callable[[Sequence[int]], Mapping[int, Sequence[int]] | None]


def with_plain_dates(grid: pl.DataFrame, date_only_rows: DateOnlyRows) -> pl.DataFrame:
    """Take the day zero from times of day, and midnight from dates."""
    columns = [_without_day_zero(cells) for cells in grid]
    midnights = {at: cells.str.ends_with(_MIDNIGHT).fill_null(False) for at, cells in enumerate(columns)}
    midnights = {
        at: found & columns[at].str.contains(_MOMENT) for at, found in midnights.items() if found.any()
    }
    # Among times, only its format tells a date from midnight.
    mixed = [at for at, found in midnights.items() if columns[at].str.contains(_MOMENT).sum() > found.sum()]
    for at, rows in ((mixed and date_only_rows(mixed)) or {}).items():
        midnights[at] &= pl.int_range(grid.height, eager=True).is_in(rows)
    for at, found in midnights.items():
        columns[at] = columns[at].str.strip_suffix(_MIDNIGHT).zip_with(found.fill_null(False), columns[at])
    return pl.DataFrame(columns)


def _without_day_zero(cells: pl.Series) -> pl.Series:
    for zero, next_day in _DAYS_ZERO.items():
        is_clock = cells.str.starts_with(zero)
        if not is_clock.any():
            continue
        is_late = cells.str.starts_with(next_day)
        if (is_clock | is_late).sum() == cells.str.contains(_MOMENT).sum():  # 24:00 is on the next day.
            hours = cells.str.slice(11, 2).cast(pl.Int32, strict=False) + 24
            cells = (hours.cast(pl.String) + cells.str.slice(13)).zip_with(is_late, cells).rename(cells.name)
        else:  # Among dates, day zero itself is a placeholder.
            is_clock &= ~cells.str.ends_with(_MIDNIGHT)
        cells = cells.str.strip_prefix(zero).zip_with(is_clock, cells)
    return cells


def date_only_rows(
    data: bytes, sheet: str, places: Sequence[int], columns: Sequence[int]
) -> dict[int, list[int]] | None:
    """Read the formats of an .xlsx, which the workbook's reader keeps to itself.

    `places` has each column's index in the sheet.
    """
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as book:
            styles = _date_only_styles(_parsed(book, "xl/styles.xml"))
            cells = book.read(_path_of(book, sheet)) if styles else b""
    except _NOT_XLSX:
        return None
    column_of = {_letters(places[at]): at for at in columns}
    rows: dict[int, list[int]] = {at: [] for at in columns}
    for letters, number in re.findall(_CELL % (b"|".join(styles), b"|".join(column_of)), cells):
        rows[column_of[letters]].append(int(number) - 1)
    return rows


def sheet_source(data: bytes, sheet: str) -> bytes | None:
    """Return a sheet's XML, or None if the workbook is no .xlsx."""
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as book:
            return book.read(_path_of(book, sheet))
    except _NOT_XLSX:
        return None


def _date_only_styles(styles: Any) -> list[bytes]:
    dates = set(_BUILT_IN_DATES)
    for form in styles.iterfind("{*}numFmts/{*}numFmt"):
        letters = set(_NOT_A_PLACEHOLDER.sub("", form.get("formatCode", "")).lower())
        if letters & {"d", "y"} and not letters & {"h", "s"}:
            dates.add(int(form.get("numFmtId", 0)))
    cell_styles = enumerate(styles.iterfind("{*}cellXfs/{*}xf"))
    return [b"%d" % index for index, style in cell_styles if int(style.get("numFmtId", 0)) in dates]


def _path_of(book: zipfile.ZipFile, sheet: str) -> str:
    sheets = {
        each.get("name"): each for each in _parsed(book, "xl/workbook.xml").iterfind("{*}sheets/{*}sheet")
    }
    keys = {name.rpartition("}")[2]: value for name, value in sheets[sheet].items()}
    targets = {link.get("Id"): link.get("Target", "") for link in _parsed(book, "xl/_rels/workbook.xml.rels")}
    return "xl/" + str(targets[keys["id"]]).removeprefix("/").removeprefix("xl/")


def _parsed(book: zipfile.ZipFile, path: str) -> Any:
    return etree.fromstring(book.read(path), etree.XMLParser(resolve_entities=False))


def _letters(index: int) -> bytes:
    """Return a column's letters: A for 0, and AA for 26."""
    return (_letters(index // 26 - 1) if index >= 26 else b"") + bytes([ord("A") + index % 26])
