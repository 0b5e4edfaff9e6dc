"""Parses columns as days, codes and numbers. Each distinct cell is read once: claims repeat themselves."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import polars as pl

from mining.engines.logs.readers.options import ReadOptions
from mining.engines.logs.readers.results import with_decimal_points
from mining.engines.logs.readers.row_errors import RowErrors
from mining.engines.logs.readers.tables import Table
from mining.engines.logs.readers.time_of_day import split_times
from mining.engines.logs.readers.times import BLANKS, read_times
from mining.engines.patterns.codes import canonical
from mining.engines.time_units import DAY
from mining.engines.words import quoted

MAX_CODE_LENGTH = 200
_GENERIC = ("1", "1.0", "true", "t", "yes", "y", "oui", "vrai", "g", "generic", "generique", "générique")
_BRAND = (
    "0",
    "0.0",
    "false",
    "f",
    "no",
    "n",
    "non",
    "faux",
    "b",
    "brand",
    "branded",
    "princeps",
    "originator",
)
_STATUSES = dict.fromkeys(_GENERIC, True) | dict.fromkeys(_BRAND, False)
_IN_THOUSANDS = r"^[0-9]{1,3}(?:[,.'\s][0-9]{3}){2,}$"  # A long code that a spreadsheet took for an amount.
_UNKNOWN = [*BLANKS, "unknown", "Unknown", "?"]


@dataclass(frozen=True, eq=False)
class ColumnParser:
    table: Table
    columns: Mapping[str, str]
    options: ReadOptions
    row_errors: RowErrors

    def text(self, field: str) -> pl.Series:
        if name := self.columns[field]:
            return self.table.frame[name]
        return pl.repeat(None, self.table.frame.height, dtype=pl.String, eager=True).rename(field)

    def if_given(self, field: str) -> dict[str, pl.Series]:
        return {field: self.text(field)} if self.columns[field] else {}

    def patients(self) -> pl.Series:
        return self._identifying("patient", self.text("patient"))

    def drugs(self) -> pl.Series:
        codes = self._identifying("drug", self.text("drug"))
        if not codes.unique().str.contains(_IN_THOUSANDS).any():
            return codes
        return codes.str.replace_all(r"\D", "").zip_with(codes.str.contains(_IN_THOUSANDS), codes)

    def identifiers(self, field: str) -> pl.Series:
        return _each(self.text(field), lambda cells: _whole(_known(cells)))

    def codes(self, field: str, *, needed: bool = False) -> pl.Series:
        def spelled(cells: pl.Series) -> pl.Series:
            return pl.Series([cell and canonical(cell) for cell in _known(cells)], dtype=pl.String)

        codes = _each(self.text(field), spelled)
        self._check_length(codes)
        if needed:
            self.row_errors.add(codes.is_null(), f"it has no {field}")
        return codes

    def statuses(self, field: str) -> pl.Series:
        cells = _known(self.text(field))
        status = cells.str.to_lowercase().replace_strict(_STATUSES, default=None, return_dtype=pl.Boolean)
        self.row_errors.add(
            status.is_null() & cells.is_not_null(), _is_not(cells, "1 (generic), 0 (brand) or empty")
        )
        return status

    def whole_numbers(self, field: str) -> pl.Series:
        """Return a column's numbers rounded, as ASP has no fractions."""

        def read(cells: pl.Series) -> pl.Series:
            number = cells.cast(pl.Float64, strict=False)
            if cells.str.contains("[, ]").any():
                whole = with_decimal_points(self.table, [column], self.options.decimal_mark)[0]
                number = cells.replace_strict(dict(zip(column, whole, strict=True))).cast(
                    pl.Float64, strict=False
                )
            return number.round().cast(pl.Int32, strict=False)

        column = self.text(field)
        numbers = _each(column, read)
        if numbers.null_count() > column.null_count():
            self.row_errors.add(numbers.is_null() & _known(column).is_not_null(), _is_not(column, "a number"))
        return numbers

    def days(self, *fields: str) -> list[pl.Series]:
        """Return the days as written, whatever the time and offset. The first field must be filled."""
        options = self.options.model_copy(update={"timezone": "UTC"})
        columns = [self.text(field) for field in fields]
        firsts = pl.concat([column.arg_unique() for column in columns]).unique().sort()
        table = self.table
        distinct = replace(
            table, frame=table.frame[firsts], rows=table.rows[firsts], overlong=table.overlong[firsts]
        )
        cells = [column[firsts] for column in columns]
        row_errors = RowErrors(distinct)
        times = read_times(distinct, cells, options, row_errors).values
        if row_errors.count:  # To name every row, not only the first of each spelling.
            read_times(table, columns, options, self.row_errors)
        days = []
        for column, texts, values in zip(columns, cells, times, strict=True):
            day = ((values + split_times(texts)["offset"].fill_null(0)) // DAY).cast(pl.Int32)
            once = texts.is_first_distinct()
            days.append(column.replace_strict(texts.filter(once), day.filter(once), return_dtype=pl.Int32))
        self.row_errors.add(days[0].is_null(), f"it has no {fields[0]}")
        return days

    def _identifying(self, field: str, column: pl.Series) -> pl.Series:
        self.row_errors.add(column.is_null(), f"it has no {field}")
        distinct = column.unique().drop_nulls()
        if len(rounded := distinct.filter(distinct.str.contains(r"^[0-9][.,][0-9]+[Ee]\+[0-9]+$"))):
            reason = _is_not(column, "a code: a spreadsheet has rounded it. Export the column as text")
            self.row_errors.add(column.is_in(rounded.implode()), reason)
        if (distinct.str.len_chars() > MAX_CODE_LENGTH).any():
            self._check_length(column)
        return column if _whole(distinct).equals(distinct) else _whole(column)

    def _check_length(self, column: pl.Series) -> None:
        self.row_errors.add(
            column.str.len_chars() > MAX_CODE_LENGTH, f"it has a code of over {MAX_CODE_LENGTH} characters"
        )


def _each(column: pl.Series, read: Callable[[pl.Series], pl.Series]) -> pl.Series:
    distinct = column.unique().drop_nulls()
    values = read(distinct)
    if distinct.is_empty():
        return column.cast(values.dtype)
    return column.replace_strict(distinct, values, default=None, return_dtype=values.dtype)


def _known(cells: pl.Series) -> pl.Series:
    return cells.set(cells.is_in(_UNKNOWN).fill_null(False), None)


def _whole(cells: pl.Series) -> pl.Series:
    """Strip ".0" from whole numbers: pandas writes 438 as 438.0 in a column with an empty cell."""
    return cells.str.replace(r"^([0-9]+)\.0$", "$1")


def _is_not(column: pl.Series, what: str) -> Callable[[int], str]:
    return lambda index: f"{quoted(column[index])} in {quoted(column.name)} is not {what}"
