"""Turns an OMOP or FHIR export into the tables that make up claims."""

from dataclasses import replace
from typing import Literal

import polars as pl

from careweb.errors import Refusal
from mining.engines.logs.readers.options import ReadOptions
from mining.engines.logs.readers.standards.clinical_records import ClinicalRecords
from mining.engines.logs.readers.tables import Table
from mining.engines.patterns.files.code_tables import CodeTables, diagnosis_codes, drug_codes
from mining.engines.patterns.files.parts import ClaimsPart, part_from
from mining.engines.words import counted

_GIVEN = ("Drug", "MedicationDispense", "MedicationAdministration")
_REQUEST, _STATEMENT = "MedicationRequest", "MedicationStatement"
_DRUG_KINDS = (*_GIVEN, _REQUEST, _STATEMENT)
_COLUMNS = {"deliveries": {"patient": "patient", "drug": "code"}}
MAX_DAYS_TO_FILL = 90


def parts_of(export: ClinicalRecords, options: ReadOptions) -> tuple[list[ClaimsPart], list[str]]:
    """Return the export's tables of claims, and notes for the user."""
    kinds, notes = export.events.frame["kind"], list[str]()
    drugs, drug_tables = _records(export, kinds.is_in(_DRUG_KINDS), notes, of_drugs=True)
    if drugs.frame.is_empty():
        advice = "Add DRUG_EXPOSURE, or the FHIR medication resources."
        raise Refusal(" ".join(["The export has no drugs.", *notes, advice]))
    diagnoses, diagnosis_tables = _records(export, kinds == "Condition", notes, of_drugs=False)
    if "request" in drugs.frame:
        drugs = _counted_once(drugs, drug_tables, notes)
    tables = {"deliveries": drugs, "diagnoses": diagnoses, "periods": _as_table(export.periods)}
    tables["drugs"] = _as_table(_drug_table(drug_tables, export))
    parts = [
        part_from(table, role, options, _COLUMNS.get(role, {}))
        for role, table in tables.items()
        if table.frame.height
    ]
    for role, frame in (("patients", export.people), ("stays", _in_order(export.stays))):
        parts += _optional_part(frame, role, options, notes)
    codes = pl.concat([drug_tables.codes, diagnosis_tables.codes])
    return [*parts, *([ClaimsPart("codes", codes, {}, [])] if codes.height else [])], notes


def _optional_part(
    frame: pl.DataFrame, role: str, options: ReadOptions, notes: list[str]
) -> list[ClaimsPart]:
    """Read a table that a study can do without. What is wrong with it does not stop the others."""
    if frame.is_empty() or not any(column.count() for column in frame.drop("patient")):
        return []
    try:
        return [part_from(_as_table(frame), role, options.model_copy(update={"skip_bad_rows": True}), {})]
    except Refusal as refusal:
        notes.append(f"Left out the {role}. {refusal}")
        return []


def _in_order(stays: pl.DataFrame) -> pl.DataFrame:
    """Keep the stays that have a patient and a start. One that ends before it starts has no known end."""
    if stays.is_empty():
        return stays
    start, end = (
        pl.col(name).str.head(10).str.to_date("%Y-%m-%d", strict=False) for name in ("start", "end")
    )
    return stays.drop_nulls(["patient", "start"]).with_columns(
        end=pl.when((end < start).fill_null(False)).then(None).otherwise("end")
    )


def _drug_table(tables: CodeTables, export: ClinicalRecords) -> pl.DataFrame:
    if export.ingredients.is_empty():
        return tables.classes
    delivered = export.ingredients.filter(pl.col("drug").is_in(tables.records["code"].implode()))
    return tables.classes.join(delivered, on="drug", how="full", coalesce=True).sort(pl.all())


def records_of(export: ClinicalRecords) -> Table:
    """Return the events that can be claims."""
    events = export.events.filter(export.events.frame["kind"].is_in(["Condition", *_DRUG_KINDS]))
    return replace(events, frame=events.frame.select("patient", "start", "kind", "code", name="activity"))


def _records(
    export: ClinicalRecords, wanted: pl.Series, notes: list[str], *, of_drugs: bool
) -> tuple[Table, CodeTables]:
    events, details = export.events.filter(wanted), export.details.filter(wanted)
    used = {index: export.concepts[index] for index in details["concept"].unique().sort()}
    tables = (drug_codes if of_drugs else diagnosis_codes)(used, export.ancestors)
    named = details.join(tables.records, on="concept", how="left", maintain_order="left")
    frame = named.with_columns(events.frame.select("patient", "kind", date=pl.coalesce("start", "end")))
    if of_drugs:
        frame = frame.with_columns(until=events.frame["end"])
    elif export.stays.height:  # The diagnosis of a stay may be dated a day outside it.
        stays = export.stays.select("patient", "visit", inpatient=pl.lit("yes")).unique()
        links = events.frame.select("patient", "visit").join(
            stays, on=["patient", "visit"], how="left", maintain_order="left"
        )
        frame = frame.with_columns(links["inpatient"])
    if uncoded := frame["code"].null_count():
        notes.append(f"Left out {counted(uncoded, 'drug record' if of_drugs else 'condition')} with no code.")
    return replace(events, frame=frame).filter(frame["code"].is_not_null()), tables


def _counted_once(drugs: Table, tables: CodeTables, notes: list[str]) -> Table:
    """Keep what was given, each prescription that nothing given fills, and each statement that is alone."""
    classes = dict(tables.classes.rows())
    rows = drugs.frame.with_row_index().with_columns(
        drug=pl.col("code").replace(classes) if classes else pl.col("code"),
        day=pl.col("date").str.head(10).str.to_date("%Y-%m-%d", strict=False),
    )
    kind = pl.col("kind")
    given, requests = rows.filter(kind.is_in(_GIVEN)), rows.filter(kind == _REQUEST)
    statements = rows.filter(kind == _STATEMENT)
    repeats = [
        requests.filter(pl.col("id").is_in(given["request"].drop_nulls().implode()))["index"],
        _near(
            requests,
            given.filter(~pl.col("request").is_in(requests["id"].implode()).fill_null(False)),
            "forward",
        ),
        _near(statements, rows.filter(kind != _STATEMENT), "nearest"),
    ]
    kept = drugs.filter(~rows["index"].is_in(pl.concat(repeats).implode()))
    for name, word in ((_REQUEST, "prescription"), (_STATEMENT, "statement")):
        if count := int((kept.frame["kind"] == name).sum()):
            notes.append(f"Took {counted(count, word)} for deliveries, as none is recorded for them.")
    if count := rows.height - kept.frame.height:
        notes.append(
            f"Left out {counted(count, 'drug record')} covered by another, such as a filled prescription."
        )
    return kept


def _near(rows: pl.DataFrame, others: pl.DataFrame, strategy: Literal["forward", "nearest"]) -> pl.Series:
    """Return the rows whose patient has another record of the drug, soon after or at about that time."""
    rows, others = (frame.drop_nulls("day").sort("day") for frame in (rows, others))
    matched = rows.join_asof(
        others.select("patient", "drug", "day", is_near=True),
        on="day",
        by=["patient", "drug"],
        strategy=strategy,
        tolerance=f"{MAX_DAYS_TO_FILL}d",
        check_sortedness=False,
    )
    return matched.filter("is_near")["index"]


def _as_table(frame: pl.DataFrame) -> Table:
    return Table(
        frame, pl.int_range(2, frame.height + 2, eager=True), pl.repeat(False, frame.height, eager=True)
    )
