"""Reads the attributes of cases: from tables with one row a case or many, and from a log's other columns."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from mining.engines.logs import limits
from mining.engines.logs.readers.log_builder import WRONG_COLUMN
from mining.engines.logs.readers.row_errors import RowErrors
from mining.engines.logs.readers.times import without_blanks
from mining.engines.logs.recipes.cells import CellReader
from mining.engines.logs.recipes.linked_table import LinkedTable
from mining.engines.logs.recipes.recipe import Attribute, Times
from mining.engines.logs.recipes.row_counts import RowCounts
from mining.engines.words import counted, quoted

MAX_AGE = 125
MAIN = r"(?i)^(?:main|prim|princip|haupt|hoofd|(?:hd|dp|p|h|y|yes|true|t|j|ja|oui|x)$)"


class CaseAttributes:
    """Gathers attributes table by table. Of two with one name, the first that has a value counts."""

    def __init__(self, reader: CellReader) -> None:
        self._reader = reader
        self._found: list[tuple[str, pl.DataFrame]] = []  # Each has `case`, and `value` or `born`.

    def add_named(self, linked: LinkedTable) -> RowCounts:
        """Read the attributes that a table's recipe names. A patient's row serves all their cases."""
        counts, cases = linked.counts.copy(), linked.cases
        rows = pl.DataFrame({"case": linked.case, "by_patient": linked.by_patient}).with_row_index()
        if linked.by_patient.any():
            rows = rows.with_columns(patient=cases.patients(linked.table.frame[linked.wanted.patient]))
        rows = rows.filter(counts.used)
        pairs = rows.drop_nulls("case").select("index", "case")
        if "patient" in rows:
            of_cases = pl.DataFrame({"patient": cases.patient_of_case}).with_row_index("case")
            own = rows.filter("by_patient").drop("case")
            count = own.join(of_cases["patient"].value_counts(), on="patient")["count"].cast(pl.Int64).sum()
            limits.check(int(count), limits.ROWS, "pairs of a patient’s rows and stays", WRONG_COLUMN)
            shared = own.join(of_cases, on="patient")
            pairs = pl.concat([pairs, shared.select("index", pl.col("case").cast(pl.Int32))]).sort("index")
        is_unlinked = np.ones(linked.table.frame.height, bool)
        is_unlinked[pairs["index"].to_numpy()] = False
        counts.unlink(is_unlinked)
        for attribute in linked.wanted.attributes:
            self._found.append((attribute.name, self._values(linked, attribute, pairs)))
        return counts

    def add_constant(self, linked: LinkedTable, names: Sequence[str], rows: pl.DataFrame) -> list[str]:
        """Take the columns that never hold two values in one case, and return those that do."""
        varying, constant, count = [], {}, len(linked.cases)
        is_whole = rows.height == linked.table.frame.height and len(linked.wanted.events) == 1
        for name in names:
            values = linked.table.frame[name] if is_whole else linked.table.frame[name].gather(rows["index"])
            cases = rows["case"].filter(values.is_not_null()).to_numpy()
            values = values.drop_nulls()
            if values.is_empty():
                continue
            # Most columns of events give themselves away in their first rows.
            is_constant = _single_value_positions(values[:1000], cases[:1000], count) is not None
            positions = _single_value_positions(values, cases, count) if is_constant else None
            if positions is None:
                varying.append(name)
                continue
            filled = np.flatnonzero(positions < len(values))
            found = {
                "case": filled,
                "value": self._reader.numbers(linked.table, values.gather(positions[filled])),
            }
            constant[name] = pl.DataFrame(found)
        for name, values_of_cases in constant.items():
            short_name = name.removeprefix("case:")
            self._found.append(
                (short_name if short_name and short_name not in constant else name, values_of_cases)
            )
        return varying

    @property
    def has_ages(self) -> bool:
        return any("born" in found for _, found in self._found)

    def by_case(self, count: int, starts: pl.Series, notes: list[str]) -> dict[str, pl.Series]:
        """Return each attribute with a value for every case. Ages are taken at `starts`."""
        attributes: dict[str, pl.Series] = {}
        for name, found in self._found:
            values = self._ages(name, found, starts, notes) if "born" in found else found["value"]
            places = np.full(count, len(values))
            places[found["case"].to_numpy()] = np.arange(len(values))
            column = values.extend_constant(None, 1).gather(places)
            attributes[name] = attributes[name].fill_null(column) if name in attributes else column
        return attributes

    def _values(self, linked: LinkedTable, attribute: Attribute, pairs: pl.DataFrame) -> pl.DataFrame:
        frame, value = linked.table.frame, pl.col("value")
        rows = pairs.with_columns(value=without_blanks(frame[attribute.column]).gather(pairs["index"]))
        if attribute.order_by:
            ranks = _ranks(frame[attribute.order_by]).gather(pairs["index"])
            rows = rows.with_columns(rank=ranks).sort("rank", nulls_last=True, maintain_order=True)
        rows = rows.drop_nulls("value")
        if attribute.take == "count":
            counts = np.bincount(rows["case"].to_numpy(), minlength=len(linked.cases))
            return pl.DataFrame({"value": pl.Series(counts).cast(pl.String)}).with_row_index("case")
        if attribute.take == "all":
            distinct = rows.unique(["case", "value"], keep="first", maintain_order=True)
            return distinct.group_by("case").agg(value.str.join("; "))
        case = rows["case"]
        rows = rows.filter(case.is_last_distinct() if attribute.take == "last" else case.is_first_distinct())
        if attribute.take == "age":
            return self._births(linked, attribute.column, rows)
        return rows.select("case", value=self._reader.numbers(linked.table, rows["value"]))

    def _births(self, linked: LinkedTable, column: str, rows: pl.DataFrame) -> pl.DataFrame:
        """Return the birth dates. One that cannot be read gives no age, and costs the case nothing else."""
        table = linked.table
        reader = CellReader(self._reader.options, self._reader.fallbacks, day_orders=self._reader.day_orders)
        born = reader.times(table, Times(start=column), RowErrors(table), []).start.gather(rows["index"])
        return rows.select("case", born=born, has_century=pl.col("value").str.contains("[0-9]{4}"))

    def _ages(self, name: str, births: pl.DataFrame, starts: pl.Series, notes: list[str]) -> pl.Series:
        zone = self._reader.options.timezone
        born, then = (
            pl.lit(times).cast(pl.Datetime("us", "UTC")).dt.convert_time_zone(zone).dt
            for times in (births["born"], starts.gather(births["case"]))
        )
        is_early = (
            then.month().cast(pl.Int32) * 100 + then.day() < born.month().cast(pl.Int32) * 100 + born.day()
        )
        years = pl.lit(pl.select(then.year() - born.year() - is_early.cast(pl.Int32)).to_series())
        # A year of two digits is read as from 1969 to 2068.
        years = pl.when(years < 0, ~pl.col("has_century")).then(years + 100).otherwise(years)
        ages = births.select(pl.when(years.is_between(0, MAX_AGE)).then(years).cast(pl.String)).to_series()
        if doubtful := int((ages.is_null() & starts.gather(births["case"]).is_not_null()).sum()):
            notes.append(
                f"Left {quoted(name)} empty in {counted(doubtful, 'case')} whose birth date cannot be read, "
                f"or gives an age below 0 or above {MAX_AGE}."
            )
        return ages


def _ranks(column: pl.Series) -> pl.Series:
    """Return what orders a case's rows: their numbers, or a mark such as "main" or "yes" first."""
    column = without_blanks(column)
    numbers = column.cast(pl.Float64, strict=False)
    if numbers.count() == column.count():
        return -numbers if numbers.is_in([0.0, 1.0]).all() else numbers
    is_main = column.str.contains(MAIN)
    return ~is_main if is_main.any() else column


def _single_value_positions(
    values: pl.Series, cases: NDArray[np.int32], case_count: int
) -> NDArray[np.int64] | None:
    """Return where each case's one value is (past the end if it has none), or None if a case has two."""
    positions = np.full(case_count, len(values))
    positions[cases] = np.arange(len(values))
    return positions if (values.gather(positions[cases]) == values).all() else None
