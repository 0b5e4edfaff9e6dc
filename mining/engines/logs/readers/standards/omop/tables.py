"""Tells the tables of OMOP by their columns, and reads their cells."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

import polars as pl

from careweb.errors import Refusal
from mining.engines.logs.readers.input_files import InputFile
from mining.engines.logs.readers.options import TableOptions
from mining.engines.logs.readers.tables import Table, parse_table
from mining.engines.logs.readers.times import BLANKS
from mining.engines.progress import silent
from mining.engines.words import quoted


class Domain(NamedTuple):
    kind: str
    prefix: str  # Of its concept and source value.
    start: str  # Each has a _date, and may have a _datetime.
    end: str = ""


DOMAINS = {
    "visit_start_date": Domain("Visit", "visit", "visit_start", "visit_end"),
    "visit_detail_start_date": Domain(
        "Visit detail", "visit_detail", "visit_detail_start", "visit_detail_end"
    ),
    "condition_start_date": Domain("Condition", "condition", "condition_start", "condition_end"),
    "drug_exposure_start_date": Domain("Drug", "drug", "drug_exposure_start", "drug_exposure_end"),
    "procedure_date": Domain("Procedure", "procedure", "procedure", "procedure_end"),
    "device_exposure_start_date": Domain("Device", "device", "device_exposure_start", "device_exposure_end"),
    "measurement_date": Domain("Measurement", "measurement", "measurement"),
    "observation_date": Domain("Observation", "observation", "observation"),
    "specimen_date": Domain("Specimen", "specimen", "specimen"),
    "death_date": Domain("Death", "", "death"),
}
PERSON, PERIOD, CONCEPT, ANCESTOR = (
    "year_of_birth",
    "observation_period_start_date",
    "concept_name",
    "ancestor_concept_id",
)
# The columns that tell each table, under the one that only it has.
_SIGNATURES = {
    **{key: {"person_id", f"{domain.prefix or 'death_type'}_concept_id"} for key, domain in DOMAINS.items()},
    PERSON: {"person_id"},
    PERIOD: {"person_id"},
    CONCEPT: {"concept_id"},
    ANCESTOR: {"descendant_concept_id"},
}
HEADER_NAMES = [*_SIGNATURES, "person_id", "concept_id", "descendant_concept_id"]
_HEAD_BYTES = 1 << 16


def key_column_of(names: Iterable[str]) -> str | None:
    """Return the column that tells which table has these columns."""
    columns = {name.lower() for name in names}
    if {"person_id", "death_date", "death_datetime"} <= columns:  # Its one concept is optional from 5.4.
        columns.add("death_type_concept_id")
    return next((key for key, others in _SIGNATURES.items() if {key, *others} <= columns), None)


def header_of(source: InputFile, options: TableOptions) -> list[str]:
    """Return the columns of a file that may be an OMOP table, from its first rows."""
    if source.format == "csv":
        source = source.first_lines(_HEAD_BYTES)[0]
        head = source.read().replace(b"\0", b"").lower()
        if not any(column.encode() in head for column in _SIGNATURES):
            return []
    elif source.format not in ("parquet", "excel"):
        return []
    return parse_table(source, options, silent, names=HEADER_NAMES, header=True, maximum_rows=1).columns


def holds_events(source: InputFile) -> bool:
    with suppress(Refusal):
        return key_column_of(header_of(source, TableOptions())) in DOMAINS
    return False


def cells_of(table: Table, name: str) -> pl.Series:
    """Return a column with its blanks and concept 0 as null, or all nulls if it is missing."""
    column = next((column for column in table.columns if column.lower() == name), None)
    if column is None:
        return pl.repeat(None, table.frame.height, dtype=pl.String, eager=True)
    cells = table.frame[column]
    if name.endswith("_id"):  # pandas writes whole numbers as floats once one is missing.
        cells = cells.str.strip_suffix(".0")
    blanks = [*BLANKS, "0"] if name.endswith(("concept_id", "provider_id", "occurrence_id")) else BLANKS
    return cells.set(cells.is_in(blanks).fill_null(False), None)


def columns_of(tables: Iterable[Table], **wanted: str) -> pl.DataFrame:
    """Return some columns, under new names, of a table that may be in several parts or in none."""
    parts = [pl.DataFrame({name: cells_of(it, column) for name, column in wanted.items()}) for it in tables]
    return pl.concat([pl.DataFrame(schema=dict.fromkeys(wanted, pl.String)), *parts])


@contextmanager
def naming_file(name: str) -> Iterator[None]:
    try:
        yield
    except Refusal as refusal:
        refusal.args = (f"In {quoted(name)}: {refusal}",)
        raise
