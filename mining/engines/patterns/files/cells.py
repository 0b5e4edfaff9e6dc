"""Parses columns as days, codes and numbers. Each distinct cell is read once: claims repeat themselves."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from careweb.errors import Refusal
from mining.engines.logs.readers.options import ReadOptions
from mining.engines.logs.readers.results import with_decimal_points
from mining.engines.logs.readers.row_errors import RowErrors
from mining.engines.logs.readers.standards.clinical_records import INPATIENT_VISITS
from mining.engines.logs.readers.synonyms import names_in
from mining.engines.logs.readers.tables import Table
from mining.engines.logs.readers.time_of_day import split_times
from mining.engines.logs.readers.times import BLANKS, read_times
from mining.engines.patterns.claims import SEXES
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
_INPATIENT = names_in(
    "inpatient, in patient, ip, i, imp, acute, nonac, hospital, hospitalisation, hospitalization, admitted, "
    "inpatient visit, inpatient encounter, 1, 1.0, true, t, yes, y"
)
_SEXES = {
    **dict.fromkeys(names_in("m, male, man, h, homme, masculin, 1, 8507"), SEXES["male"]),
    **dict.fromkeys(names_in("f, female, woman, w, femme, feminin, féminin, 2, 8532"), SEXES["female"]),
    **dict.fromkeys(names_in("u, o, x, i, other, unknown, indeterminate, 0, 3, 9, 8521, 8551, 8570"), 0),
}
_MAX_SUPPLY = 36_500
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
        if not distinct_texts(codes).str.contains(_IN_THOUSANDS).any():
            return codes
        return _each(
            codes, lambda it: it.str.replace_all(r"\D", "").zip_with(it.str.contains(_IN_THOUSANDS), it)
        )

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

    def is_inpatient(self, field: str) -> pl.Series:
        known = [*_INPATIENT, *INPATIENT_VISITS]
        return _each(self.text(field), lambda it: _whole(it).str.to_lowercase().is_in(known)).fill_null(False)

    def sexes(self, field: str) -> pl.Series:
        cells = _known(self.text(field))
        spelled = _whole(cells).str.to_lowercase()
        found = set(spelled.drop_nulls())
        for pair, settling in (({"0", "1"}, "2"), ({"h", "m"}, "f")):
            if pair <= found and settling not in found:
                codes = " and ".join(sorted(pair)).upper()
                raise Refusal(f"{quoted(cells.name)} has {codes}, and either could be female. Write F and M.")
        sex = spelled.replace_strict(_SEXES, default=None, return_dtype=pl.Int8)
        self.row_errors.add(sex.is_null() & cells.is_not_null(), _is_not(cells, "F, M or empty"))
        return sex.replace(0, None)

    def births(self, field: str) -> pl.Series:
        """Return the days of birth. A year alone gives its 1 July, and a month its 15th."""
        cells = _whole(_known(self.text(field)))
        if not cells.count():
            return cells.cast(pl.Int32)
        dates = cells.str.replace(r"^([12][0-9]{3})$", "$1-07-01").str.replace(
            r"^[0-9]{4}-[0-9]{2}$", "$0-15"
        )
        table = replace(self.table, frame=self.table.frame.with_columns(dates))
        return replace(self, table=table).days(field, needed=False)[0]

    def supplies(self, first_day: pl.Series) -> pl.Series:
        """Return the days that each delivery lasts, or 0. Few studies need them, so no row is refused."""
        lenient = replace(self, row_errors=RowErrors(self.table))
        given = lenient.whole_numbers("supply")
        if self.columns["until"]:
            given = given.zip_with((given > 0).fill_null(False), self.last_days("until") - first_day + 1)
        return given.fill_null(0).clip(0, _MAX_SUPPLY)

    def last_days(self, field: str) -> pl.Series:
        """Return the days of an optional column beside the date. What cannot be read is null."""
        try:
            return replace(self, row_errors=RowErrors(self.table)).days("date", field)[1]
        except Refusal:
            return pl.repeat(None, self.table.frame.height, dtype=pl.Int32, eager=True)

    def whole_numbers(self, field: str) -> pl.Series:
        """Return a column's numbers rounded, as ASP has no fractions."""

        def read(cells: pl.Series) -> pl.Series:
            number = cells.cast(pl.Float64, strict=False)
            if cells.str.contains("[, ]").any():
                firsts = column.arg_unique()
                texts = column[firsts].cast(pl.String)
                whole = with_decimal_points(self._rows(firsts), [texts], self.options.decimal_mark)[0]
                number = cells.replace_strict(texts, whole).cast(pl.Float64, strict=False)
            return number.round().cast(pl.Int32, strict=False)

        column = self.text(field)
        numbers = _each(column, read)
        if numbers.null_count() > column.null_count():
            self.row_errors.add(numbers.is_null() & _known(column).is_not_null(), _is_not(column, "a number"))
        return numbers

    def days(self, *fields: str, needed: bool = True) -> list[pl.Series]:
        """Return the days as written, whatever the time and offset. Only the first field is `needed`."""
        options = self.options.model_copy(update={"timezone": "UTC"})
        columns = [self.text(field) for field in fields]
        firsts = pl.concat([column.arg_unique() for column in columns]).unique().sort()
        distinct = self._rows(firsts)
        cells = [column[firsts].cast(pl.String) for column in columns]
        row_errors = RowErrors(distinct)
        times = read_times(distinct, cells, options, row_errors).values
        if row_errors.count:  # To name every row, not only the first of each spelling.
            read_times(self.table, [it.cast(pl.String) for it in columns], options, self.row_errors)
        days = []
        for column, texts, values in zip(columns, cells, times, strict=True):
            day = ((values + split_times(texts)["offset"].fill_null(0)) // DAY).cast(pl.Int32)
            once = texts.is_first_distinct() & texts.is_not_null()
            days.append(_looked_up(column, texts.filter(once), day.filter(once)))
        if needed:
            self.row_errors.add(days[0].is_null(), f"it has no {fields[0]}")
        return days

    def _rows(self, places: pl.Series) -> Table:
        table = self.table
        frame = table.frame[places].cast(pl.String)
        return replace(table, frame=frame, rows=table.rows[places], overlong=table.overlong[places])

    def _identifying(self, field: str, column: pl.Series) -> pl.Series:
        self.row_errors.add(column.is_null(), f"it has no {field}")
        distinct = distinct_texts(column)
        if len(rounded := distinct.filter(distinct.str.contains(r"^[0-9][.,][0-9]+[Ee]\+[0-9]+$"))):
            reason = _is_not(column, "a code: a spreadsheet has rounded it. Export the column as text")
            self.row_errors.add(column.is_in(rounded.implode()), reason)
        if (distinct.str.len_chars() > MAX_CODE_LENGTH).any():
            self._check_length(column)
        return column if _whole(distinct).equals(distinct) else _each(column, _whole)

    def _check_length(self, column: pl.Series) -> None:
        is_long = _each(column, lambda cells: cells.str.len_chars() > MAX_CODE_LENGTH)
        self.row_errors.add(is_long, f"it has a code of over {MAX_CODE_LENGTH} characters")


def distinct_texts(column: pl.Series) -> pl.Series:
    # Of categories, this takes a quarter of the time of `unique`.
    return column.gather(column.arg_unique()).drop_nulls().cast(pl.String)


def _each(column: pl.Series, read: Callable[[pl.Series], pl.Series]) -> pl.Series:
    distinct = distinct_texts(column)
    return _looked_up(column, distinct, read(distinct))


def _looked_up(column: pl.Series, distinct: pl.Series, values: pl.Series) -> pl.Series:
    """Return the value of each cell. The texts of a categorical column stay categorical."""
    if distinct.is_empty():
        return values.clear(len(column)).rename(column.name)
    if column.dtype == pl.String:
        return column.replace_strict(distinct, values, default=None, return_dtype=values.dtype)
    numbers = distinct.cast(column.dtype).to_physical().to_numpy()
    places = np.zeros(numbers.max() + 1, np.uint32)
    places[numbers] = np.arange(len(numbers))
    values = values.cast(column.dtype) if values.dtype == pl.String else values
    return values.gather(places).gather(column.to_physical()).rename(column.name)


def _known(cells: pl.Series) -> pl.Series:
    return cells.set(cells.is_in(_UNKNOWN).fill_null(False), None)


def _whole(cells: pl.Series) -> pl.Series:
    """Strip ".0" from whole numbers: pandas writes 438 as 438.0 in a column with an empty cell."""
    return cells.str.replace(r"^([0-9]+)\.0$", "$1")


def _is_not(column: pl.Series, what: str) -> Callable[[int], str]:
    return lambda index: f"{quoted(column[index])} in {quoted(column.name)} is not {what}"
