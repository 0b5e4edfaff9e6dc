"""Joins the tables of an export into events."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from mining.engines.logs import limits
from mining.engines.logs.readers.input_files import InputFile
from mining.engines.logs.readers.options import TableOptions
from mining.engines.logs.readers.standards.clinical_records import (
    INPATIENT_VISITS,
    ClinicalRecords,
    build_event_table,
    texts_to_show,
)
from mining.engines.logs.readers.standards.omop.codings import concepts_of
from mining.engines.logs.readers.standards.omop.tables import (
    ANCESTOR,
    CONCEPT,
    DOMAINS,
    HEADER_NAMES,
    PERIOD,
    PERSON,
    Domain,
    cells_of,
    columns_of,
    header_of,
    key_column_of,
    naming_file,
)
from mining.engines.logs.readers.standards.omop.vocabulary import Vocabulary
from mining.engines.logs.readers.tables import Table, parse_table
from mining.engines.logs.readers.time_of_day import without_midnight
from mining.engines.progress import Progress, part_of

_VISIT = "visit_start_date"
_OF_CLAIMS = ("drug_exposure_start_date", "condition_start_date", _VISIT, PERIOD, PERSON)
_OPERATORS = {"4171756": "<", "4171754": "<=", "4172704": ">", "4171755": ">="}
_CONCEPT_COLUMNS = ("standard", "source_concept", "value_concept", "unit_concept")


def read_export(
    sources: Sequence[tuple[str, InputFile]], options: TableOptions, progress: Progress, for_claims: bool
) -> tuple[ClinicalRecords, set[str]] | None:
    """Return the records and the names of the files that were used; None if no file is an OMOP table."""
    tables, vocabulary, cells, is_omop = [], Vocabulary([], options, progress), 0, False
    for done, (name, source) in enumerate(sources):
        with naming_file(name):
            key = key_column_of(header_of(source, options))
            is_omop |= key is not None
            if key == CONCEPT or (key == ANCESTOR and for_claims):
                vocabulary.files.append((key, name, source))
            elif key in (_OF_CLAIMS if for_claims else (*DOMAINS, PERSON)):
                share = part_of(progress, done / len(sources), (done + 1) / len(sources))
                table = parse_table(source, options, share, names=HEADER_NAMES, header=True)
                cells += table.frame.height * table.frame.width
                limits.check(cells, limits.CELLS, "cells", "Export fewer tables.")
                tables.append((name, table))
    if not is_omop:
        return None
    used = {name for name, _ in tables} | {name for _, name, _ in vocabulary.files}
    return read_omop(tables, vocabulary, for_claims), used


def read_omop(
    tables: Sequence[tuple[str, Table]], vocabulary: Vocabulary, for_claims: bool
) -> ClinicalRecords:
    """Read named OMOP tables, of which several may be parts of one."""
    keyed = [(key_column_of(table.columns), name, table) for name, table in tables]

    def parts(wanted: str) -> list[Table]:
        return [table for key, _, table in keyed if key == wanted]

    domains = DOMAINS.keys() - {_VISIT} if for_claims else DOMAINS.keys()
    records = [_records(name, table, DOMAINS[key]) for key, name, table in keyed if key and key in domains]
    facts = {fact: f"{fact}_concept_id" for fact in ("gender", "race")}
    own = {f"own_{fact}": f"{fact}_source_value" for fact in facts}
    persons = columns_of(parts(PERSON), patient="person_id", born=PERSON, **facts, **own)
    persons = persons.clear() if for_claims else persons  # Claims have them as a table of their own.
    used = pl.concat(
        [*(part[name].unique() for part in records for name in _CONCEPT_COLUMNS), *persons.select(*facts)]
    )
    ancestors = vocabulary.ancestors(used)
    concepts = vocabulary.concepts(pl.concat([used, ancestors["parent"]]))
    people = persons.select(
        "patient",
        *(pl.coalesce(_named(fact, concepts), f"own_{fact}").alias(fact) for fact in facts),
        pl.col("born").alias("year of birth"),
    )
    notes = [f"In “{name}”: {note}" for name, table in tables for note in table.notes]
    if not vocabulary.has_names:
        notes.append("There is no CONCEPT table, so activities are named by their source values.")
    export = ClinicalRecords(
        build_event_table("omop", [_events(it, concepts) for it in records], people, notes)
    )
    if not for_claims:
        return export
    details, listed = concepts_of(pl.concat(records), concepts)
    atc = pl.when(pl.col("vocabulary") == "ATC").then("own_code")
    above = concepts.select("label", parent="code", atc=atc)
    return replace(
        export,
        details=details.with_columns(pl.concat(part["supply"] for part in records)),
        people=_people(parts(PERSON)),
        stays=_stays(parts(_VISIT)),
        ingredients=_ingredients(ancestors, concepts),
        concepts=listed,
        periods=columns_of(
            parts(PERIOD), patient="person_id", start=PERIOD, end="observation_period_end_date"
        ),
        ancestors=ancestors.join(above, on="parent", how="left", maintain_order="left"),
    )


def _people(tables: Sequence[Table]) -> pl.DataFrame:
    dates = {part: f"{part}_of_birth" for part in ("year", "month", "day")}
    persons = columns_of(
        tables, patient="person_id", sex="gender_concept_id", own="gender_source_value", **dates
    )
    year, month, day = (pl.col(part).str.strip_suffix(".0").replace("0", None).str.zfill(2) for part in dates)
    own = pl.col("own").str.to_lowercase()
    return persons.select(
        "patient",
        born=pl.coalesce(year + "-" + month + "-" + day, year + "-" + month, year),
        sex=pl.coalesce(
            pl.when(pl.col("sex").is_in(["8507", "8532"])).then("sex"),
            pl.when(own.is_in(["m", "f", "male", "female"])).then(own),
        ),
    )


def _stays(tables: Sequence[Table]) -> pl.DataFrame:
    visits = columns_of(
        tables,
        patient="person_id",
        start=_VISIT,
        end="visit_end_date",
        kind="visit_concept_id",
        visit="visit_occurrence_id",
    )
    return visits.filter(pl.col("kind").is_in(INPATIENT_VISITS)).drop("kind")


def _ingredients(ancestors: pl.DataFrame, concepts: pl.DataFrame) -> pl.DataFrame:
    """Return a row for each ingredient of each drug. An ingredient is its own."""
    named = concepts.filter(pl.col("class") == "Ingredient").select(parent="code", ingredient="label")
    pairs = pl.concat([ancestors, named.select(code="parent", parent="parent")])
    return pairs.join(named, on="parent").select(drug="code", ingredient="ingredient")


def _records(name: str, table: Table, domain: Domain) -> pl.DataFrame:
    """Return a table's cells under the same names, whichever table it is."""
    names = {
        "patient": "person_id",
        "visit": "visit_occurrence_id",
        "resource": "provider_id",
        "standard": f"{domain.prefix}_concept_id",
        "source": f"{domain.prefix}_source_value",
        "source_concept": f"{domain.prefix}_source_concept_id",
        "number": "value_as_number",
        "operator": "operator_concept_id",
        "value_concept": "value_as_concept_id",
        "string": "value_as_string",
        "source_result": "value_source_value",
        "unit_concept": "unit_concept_id",
        "source_unit": "unit_source_value",
        "supply": "days_supply",
    }
    return columns_of([table], **names).with_columns(
        start=_times(table, domain.start),
        end=_times(table, domain.end),
        row=table.rows,
        overlong=table.overlong,
        kind=pl.lit(domain.kind),
        file=pl.lit(name),
        is_typed=pl.col("number").is_in(list(table.typed_numbers)),
    )


def _times(table: Table, prefix: str) -> pl.Series:
    """Return each time, or the bare date where there is none. The CDM puts an unknown time at midnight."""
    dates, times, clocks = (cells_of(table, f"{prefix}_{part}") for part in ("date", "datetime", "time"))
    if dates.str.contains(":", literal=True).any():
        dates = without_midnight(dates)
    if clocks.count():  # Up to version 5.3, a measurement has its time of day apart.
        clocks = clocks.str.extract(r"(?i)([0-9]{1,2}:[0-9]{2}(?::[0-9]{2})?(?: ?[AP]M)?)")
        timed = without_midnight(dates + " " + clocks).fill_null(dates)
        dates = dates.zip_with(dates.str.contains(":", literal=True), timed)
    is_known = without_midnight(times).str.contains(":", literal=True)
    return times.zip_with(is_known.fill_null(False) | dates.is_null(), dates)


def _events(records: pl.DataFrame, concepts: pl.DataFrame) -> pl.DataFrame:
    kind, standard, source = pl.col("kind"), pl.col("standard"), pl.col("source")
    # A visit's source value is often its number.
    unnamed = (
        pl.when(kind.str.starts_with("Visit"))
        .then(standard.fill_null(source))
        .otherwise(source.fill_null(standard))
    )
    name = pl.coalesce(
        _named("standard", concepts), pl.when(standard.is_null()).then(_named("source_concept", concepts))
    )
    words = pl.coalesce("string", "source_result")
    shown = texts_to_show(records.filter(pl.col("number").is_null()).select("patient", text=words))
    operator = pl.coalesce(
        pl.col("operator").replace_strict(_OPERATORS, default=None),
        pl.col("source_result").str.extract(r"^([<>]=?) ?[-+.0-9]"),
        pl.lit(""),
    )
    return records.with_columns(
        activity=pl.coalesce(name, kind + " " + unnamed, kind),
        code=standard.fill_null(source),
        result=pl.coalesce(
            operator + pl.col("number"),
            _named("value_concept", concepts),
            pl.when(words.is_in(list(shown))).then(words),
            "code " + pl.col("value_concept"),
        ),
        unit=pl.coalesce(
            _named("unit_concept", concepts, "own_code"),
            _named("unit_concept", concepts),
            "source_unit",
            "unit " + pl.col("unit_concept"),
        ),
    )


def _named(column: str, concepts: pl.DataFrame, name: str = "label") -> pl.Expr:
    return pl.col(column).replace_strict(concepts["code"], concepts[name], default=None)
