"""Reads the tables of the OMOP Common Data Model (5.x), told by their columns, as one table of events."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import polars as pl

from mining.engines.logs.readers.standards.clinical_records import ClinicalRecords, build_event_table
from mining.engines.logs.readers.tables import Table
from mining.engines.logs.readers.times import BLANKS


class Domain(NamedTuple):
    kind: str
    prefix: str  # Of its concept and source value.
    start: str  # Each has a _date, and may have a _datetime.
    end: str = ""


_DOMAINS = {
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
    **{key: {"person_id", f"{domain.prefix or 'death_type'}_concept_id"} for key, domain in _DOMAINS.items()},
    PERSON: {"person_id"},
    PERIOD: {"person_id"},
    CONCEPT: {"concept_id"},
    ANCESTOR: {"descendant_concept_id"},
}
KEY_COLUMNS = list(_SIGNATURES)
HEADER_NAMES = [*_SIGNATURES, "person_id"]
# Exports often come without the vocabulary, and these few concepts are in all of them.
_WELL_KNOWN = {
    "8507": "Male",
    "8532": "Female",
    "9201": "Inpatient Visit",
    "9202": "Outpatient Visit",
    "9203": "Emergency Room Visit",
    "262": "Emergency Room and Inpatient Visit",
}


def key_column_of(names: Sequence[str]) -> str | None:
    columns = {name.lower() for name in names}
    return next((key for key, others in _SIGNATURES.items() if {key, *others} <= columns), None)


def is_event_key(key: str | None) -> bool:
    return key in _DOMAINS


def holds_events(table: Table) -> bool:
    return key_column_of(table.columns) in _DOMAINS


def read_omop(tables: Sequence[tuple[str, Table]]) -> ClinicalRecords:
    """Read named OMOP tables, of which several may be parts of one."""
    keyed = [(key_column_of(table.columns), name, table) for name, table in tables]

    def columns_of(key: str, **wanted: str) -> pl.DataFrame:
        parts = [
            pl.DataFrame({name: _cells(table, column) for name, column in wanted.items()})
            for its_key, _, table in keyed
            if its_key == key
        ]
        return pl.concat([pl.DataFrame(schema=dict.fromkeys(wanted, pl.String)), *parts])

    concepts = columns_of(
        CONCEPT, code="concept_id", label="concept_name", vocabulary="vocabulary_id", own_code="concept_code"
    )
    concepts = concepts.unique("code", maintain_order=True)
    names = pl.concat(
        [
            concepts.select("code", "label"),
            pl.DataFrame({"code": list(_WELL_KNOWN), "label": list(_WELL_KNOWN.values())}),
        ]
    )
    names = names.unique("code", keep="first")
    events = [_events(name, table, _DOMAINS[key], names) for key, name, table in keyed if key in _DOMAINS]
    facts = {fact: f"{fact}_concept_id" for fact in ("gender", "race")}
    persons = columns_of(
        PERSON,
        patient="person_id",
        born=PERSON,
        **facts,
        **{f"own_{fact}": f"{fact}_source_value" for fact in facts},
    )
    people = persons.select(
        "patient",
        *(_named(persons[fact], names).fill_null(persons[f"own_{fact}"]).alias(fact) for fact in facts),
        pl.col("born").alias("year of birth"),
    )
    notes = (
        []
        if concepts.height
        else ["There is no CONCEPT table, so activities are named by their source values."]
    )
    return ClinicalRecords(
        events=build_event_table("omop", events, people, notes),
        periods=columns_of(PERIOD, patient="person_id", start=PERIOD, end="observation_period_end_date"),
        concepts=concepts,
        ancestors=columns_of(ANCESTOR, code="descendant_concept_id", parent=ANCESTOR),
    )


def _events(name: str, table: Table, domain: Domain, names: pl.DataFrame) -> pl.DataFrame:
    def time(prefix: str) -> pl.Series:
        return _cells(table, f"{prefix}_datetime").fill_null(_cells(table, f"{prefix}_date"))

    concept, source = (_cells(table, f"{domain.prefix}_{part}") for part in ("concept_id", "source_value"))
    activity = _named(concept, names).fill_null(f"{domain.kind} " + source.fill_null(concept))
    columns: Mapping[str, pl.Series] = {
        "patient": _cells(table, "person_id"),
        "visit": _cells(table, "visit_occurrence_id"),
        "activity": activity.fill_null(domain.kind),
        "start": time(domain.start),
        "end": time(domain.end),
        # Not value_as_string: free text can name the patient, and researchers see results.
        "result": _cells(table, "value_as_number").fill_null(
            _named(_cells(table, "value_as_concept_id"), names)
        ),
        "resource": _cells(table, "provider_id"),
        "code": concept.fill_null(source),
        "unit": _named(_cells(table, "unit_concept_id"), names).fill_null(_cells(table, "unit_source_value")),
        "row": table.rows,
        "overlong": table.overlong,
    }
    return pl.DataFrame(columns).with_columns(kind=pl.lit(domain.kind), file=pl.lit(name))


def _cells(table: Table, name: str) -> pl.Series:
    """Return a column with its blanks and concept 0 as null, or all nulls if it is missing."""
    column = next((column for column in table.columns if column.lower() == name), None)
    if column is None:
        return pl.repeat(None, table.frame.height, dtype=pl.String, eager=True)
    cells = table.frame[column]
    if name.endswith("_id"):  # pandas writes whole numbers as floats once one is missing.
        cells = cells.str.strip_suffix(".0")
    blanks = [*BLANKS, "0"] if name.endswith(("concept_id", "provider_id", "occurrence_id")) else BLANKS
    return cells.set(cells.is_in(blanks).fill_null(False), None)


def _named(concepts: pl.Series, names: pl.DataFrame) -> pl.Series:
    return (
        concepts.rename("code").to_frame().join(names, on="code", how="left", maintain_order="left")["label"]
    )
