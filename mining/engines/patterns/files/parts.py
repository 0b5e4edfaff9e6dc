"""Reads one file of claims or knowledge into a table with known columns."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import polars as pl

from careweb.errors import Refusal
from mining.engines.logs.readers.columns import guess_column, key_of, named_column, no_column
from mining.engines.logs.readers.input_files import Files
from mining.engines.logs.readers.options import ReadOptions
from mining.engines.logs.readers.refusals import BadRow
from mining.engines.logs.readers.row_errors import RowErrors
from mining.engines.logs.readers.tables import Table, read_table
from mining.engines.patterns.files import french, stays
from mining.engines.patterns.files.cells import ColumnParser
from mining.engines.patterns.files.large import read_in_parts
from mining.engines.patterns.files.roles import RECORDS, ROLES
from mining.engines.progress import Progress, silent
from mining.engines.words import quoted

Columns = Mapping[str, str | None]  # None asks for a guess, and "" says that the file has no such column.
_WANTED = "wanted"  # A column that says which rows to keep.


@dataclass(frozen=True, eq=False)
class ClaimsPart:
    """One of the tables that make up claims, with the rows that were left out."""

    kind: str  # A role, or one of the French tables.
    frame: pl.DataFrame
    columns: Columns
    skipped: list[BadRow]
    skipped_count: int = 0


def column_names(role: str) -> list[str]:
    return [name for names in ROLES[role].columns.values() for name in names]


def read_part(
    path: Files, role: str, options: ReadOptions, columns: Columns | None = None, progress: Progress = silent
) -> ClaimsPart:
    given, names = columns or {}, column_names(role)
    table = None
    if role in RECORDS:
        table = read_in_parts(path, options, progress, names, lambda it: guessed_columns(it, role, given))
    return part_from(table or reader_of(role)(path, options, progress, names=names), role, options, given)


def reader_of(role: str) -> Callable[..., Table]:
    return stays.read_diagnoses if role == "diagnoses" else read_table


def guessed_columns(table: Table, role: str, given: Columns) -> dict[str, str]:
    """Return the column for each field of a role, or "" if it is missing."""
    chosen = {
        field: name and named_column(table.columns, name, field)
        for field, name in given.items()
        if name is not None
    }
    for field, synonyms in ROLES[role].columns.items():
        if field not in chosen:
            chosen[field] = (
                guess_column([name for name in table.columns if name not in chosen.values()], synonyms) or ""
            )
    return chosen


def part_from(table: Table, role: str, options: ReadOptions, given: Columns) -> ClaimsPart:
    if role == "drugs" and not given.get("drug") and (kind := french.kind_of(table)):
        return ClaimsPart(kind, french.frame_of(kind, table), {}, [])
    columns = guessed_columns(table, role, given)
    if role == "diagnoses" and not columns["date"] and stays.lacks_dates(table):
        raise stays.StaysNeeded
    for field in ROLES[role].required:
        if not columns[field]:
            raise no_column(table.columns, field)
    row_errors = RowErrors(table)
    frame = pl.DataFrame(_READERS[role](ColumnParser(table, columns, options, row_errors)))
    row_errors.refuse_unless(options.skip_bad_rows)
    if row_errors.count:
        frame = frame.filter(row_errors.good)
    if _WANTED in frame:
        frame = frame.filter(_WANTED).drop(_WANTED)
    if frame.is_empty():
        raise Refusal("The file has a header, but no row that can be read.")
    return ClaimsPart(role, frame, columns, row_errors.first_rows(), row_errors.count)


def _deliveries(cells: ColumnParser) -> dict[str, pl.Series]:
    columns = {"patient": cells.patients(), "day": cells.days("date")[0], "code": cells.drugs()}
    quantity = cells.whole_numbers("quantity")
    cells.row_errors.add(
        quantity < 0, "its quantity is negative; take out a cancelled delivery with its original"
    )
    columns |= {"quantity": quantity.fill_null(1), **cells.if_given("label")}
    if (cells.columns["supply"] or cells.columns["until"]) and (
        supply := cells.supplies(columns["day"])
    ).max():
        columns["supply"] = supply
    return columns


def _diagnoses(cells: ColumnParser) -> dict[str, pl.Series]:
    columns = {
        "patient": cells.patients(),
        "day": cells.days("date")[0],
        "code": cells.codes("code", needed=True),
    }
    if key_of(cells.columns["code"]).endswith("conceptid"):
        columns["is_concept"] = pl.repeat(True, cells.table.frame.height, eager=True)
    if cells.columns["setting"]:
        columns["inpatient"] = cells.is_inpatient("setting")
    if cells.columns["discharge"]:
        columns["discharge"] = cells.last_days("discharge")
    return columns | cells.if_given("label")


def _patients(cells: ColumnParser) -> dict[str, pl.Series]:
    if not (cells.columns["born"] or cells.columns["sex"]):
        raise no_column(cells.table.columns, "born")
    columns = {"patient": cells.patients(), "born": cells.births("born"), "sex": cells.sexes("sex")}
    _check_agreement(cells, columns, "patient", {"born": "date of birth", "sex": "sex"})
    return columns


def _stays(cells: ColumnParser) -> dict[str, pl.Series]:
    """A stay with no discharge counts for the day of admission."""
    patients = cells.patients()
    first, last = cells.days("admission", "discharge")
    cells.row_errors.add(last < first, "it ends before it starts")
    columns = {"patient": patients, "first": first, "last": last.fill_null(first)}
    if not cells.columns["setting"]:
        return columns
    if not (is_inpatient := cells.is_inpatient("setting")).any():
        raise Refusal(f"No row is “inpatient” in {quoted(cells.columns['setting'])}.")
    return columns | {_WANTED: is_inpatient}


def _periods(cells: ColumnParser) -> dict[str, pl.Series]:
    patients = cells.patients()
    first, last = cells.days("start", "end")
    cells.row_errors.add(last < first, "it ends before it starts")
    return {"patient": patients, "first": first, "last": last}


def _drugs(cells: ColumnParser) -> dict[str, pl.Series]:
    if not any(name for field, name in cells.columns.items() if field != "drug"):
        raise no_column(cells.table.columns, "atc")
    columns = {
        "drug": cells.drugs(),
        "atc": cells.codes("atc"),
        "group": cells.identifiers("group"),
        "generic": cells.statuses("generic"),
        "units": cells.whole_numbers("units"),
    } | {field: cells.text(field) for field in ("strength", "label", "group_label")}
    _check_agreement(
        cells, columns, "drug", {"atc": "ATC class", "group": "group", "generic": "generic status"}
    )
    if cells.columns["ingredient"]:  # A combination may have a row for each.
        frame = pl.DataFrame({"drug": columns["drug"], "name": cells.identifiers("ingredient")})
        joined = frame.select(pl.col("name").unique().sort().str.join("+").over("drug"))
        columns["ingredient"] = joined.to_series().replace("", None)
    return columns


def _check_agreement(
    cells: ColumnParser, columns: Mapping[str, pl.Series], key: str, facts: Mapping[str, str]
) -> None:
    """Mark the rows that contradict an earlier one about the same drug or patient."""
    frame = pl.DataFrame(columns).with_row_index()
    for field, fact in facts.items():
        first = pl.col("index").filter(pl.col(field).is_not_null()).first().over(key)
        earlier = frame.select(first).to_series()
        reason = _contradiction(cells.table, f"the same {key} another {fact}", earlier)
        cells.row_errors.add(frame[field] != frame[field].gather(earlier), reason)


def _contradiction(table: Table, what: str, earlier: pl.Series) -> Callable[[int], str]:
    return lambda index: f"{table.place(earlier[index])} gives {what}"


def _codes(cells: ColumnParser) -> dict[str, pl.Series]:
    if not (cells.columns["parent"] or cells.columns["label"]):
        raise no_column(cells.table.columns, "label")
    return {
        "code": cells.codes("code", needed=True),
        "parent": cells.codes("parent"),
        "label": cells.text("label"),
    }


_READERS = {
    "deliveries": _deliveries,
    "diagnoses": _diagnoses,
    "periods": _periods,
    "patients": _patients,
    "stays": _stays,
    "drugs": _drugs,
    "codes": _codes,
}
