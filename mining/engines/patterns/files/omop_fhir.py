"""Turns an OMOP or FHIR export into the tables that make up claims."""

from dataclasses import replace

import polars as pl

from careweb.errors import Refusal
from mining.engines.logs.readers.options import ReadOptions
from mining.engines.logs.readers.standards.clinical_records import ORDERED, ClinicalRecords
from mining.engines.logs.readers.tables import Table
from mining.engines.patterns.codes import ATC
from mining.engines.patterns.files.parts import ClaimsPart, part_from

# What a patient was given comes first. Prescriptions stand in only for want of it, or each would count twice.
_DRUG_KINDS = (
    ("Drug", "MedicationDispense", "MedicationAdministration"),
    ("MedicationRequest",),
    ("MedicationStatement",),
)


def parts_of(export: ClinicalRecords, options: ReadOptions) -> tuple[list[ClaimsPart], list[str]]:
    """Return the export's tables of claims, and notes for the user."""
    events, kinds = export.events, export.events.frame["kind"]
    drug_kinds = next((group for group in _DRUG_KINDS if kinds.is_in(group).any()), None)
    if not drug_kinds:
        raise Refusal("The export has no drugs. Add DRUG_EXPOSURE, or the FHIR medication resources.")
    notes = (
        []
        if drug_kinds == _DRUG_KINDS[0]
        else [f"Took each {drug_kinds[0]} for a delivery, as none is recorded."]
    )
    tables = {"deliveries": _records(events, kinds.is_in(drug_kinds), "drug")}
    tables["diagnoses"] = _records(events, kinds == "Condition", "code")
    tables["periods"] = _as_table(export.periods)
    if export.ancestors.height:
        drugs, diagnoses = tables["deliveries"].frame["drug"], tables["diagnoses"].frame["code"]
        used = pl.concat([drugs, diagnoses]).unique().implode()
        above = export.ancestors.filter(pl.col("code").is_in(used), pl.col("code") != pl.col("parent"))
        named = export.concepts.filter(pl.col("code").is_in(above["parent"].implode()))
        # An ancestor with no name could not be asked for.
        above = above.filter(pl.col("parent").is_in(named["code"].implode()))
        tables["codes"] = _as_table(pl.concat([above, named.select("code", "label")], how="diagonal"))
        tables["drugs"] = _as_table(_classes(above, export.concepts))
    filled = {role: table for role, table in tables.items() if table.frame.height}
    return [part_from(table, role, options, {}) for role, table in filled.items()], notes


def records_of(export: ClinicalRecords) -> Table:
    """Return the events that can be claims."""
    kinds = ["Condition", *(kind for group in _DRUG_KINDS for kind in group)]
    events = _only(export.events, export.events.frame["kind"].is_in(kinds))
    return replace(events, frame=events.frame.select("patient", "start", "kind", "code", name="activity"))


def _records(events: Table, wanted: pl.Series, code: str) -> Table:
    events, label = _only(events, wanted), pl.col("activity").str.strip_prefix(ORDERED)
    frame = events.frame.select("patient", pl.col("code").alias(code), date="start", description=label)
    return replace(events, frame=frame)


def _only(table: Table, wanted: pl.Series) -> Table:
    return replace(
        table,
        frame=table.frame.filter(wanted),
        rows=table.rows.filter(wanted),
        overlong=table.overlong.filter(wanted),
        files=None if table.files is None else table.files.filter(wanted),
    )


def _classes(above: pl.DataFrame, concepts: pl.DataFrame) -> pl.DataFrame:
    """Return each drug's finest ATC class; the first by code, if it has several."""
    classes = concepts.filter(
        pl.col("vocabulary") == "ATC", pl.col("own_code").str.contains(f"^{ATC.pattern}$")
    )
    pairs = above.join(classes, left_on="parent", right_on="code").select(drug="code", atc="own_code")
    ordered = pairs.sort("drug", -pl.col("atc").str.len_bytes().cast(pl.Int32), "atc")
    return ordered.unique("drug", keep="first", maintain_order=True)


def _as_table(frame: pl.DataFrame) -> Table:
    return Table(
        frame, pl.int_range(2, frame.height + 2, eager=True), pl.repeat(False, frame.height, eager=True)
    )
