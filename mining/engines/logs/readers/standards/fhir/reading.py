"""Gathers the resources of an export, and joins their latest versions into events."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import polars as pl

from mining.engines.logs import limits
from mining.engines.logs.readers.input_files import InputFile
from mining.engines.logs.readers.standards.clinical_records import (
    ORDERED,
    TEXT,
    ClinicalRecords,
    Concept,
    build_event_table,
    code_as_result,
    texts_to_show,
)
from mining.engines.logs.readers.standards.fhir import resources
from mining.engines.logs.readers.standards.fhir.concepts import Written, activity_names, name_concepts
from mining.engines.logs.readers.standards.fhir.elements import at, each, text
from mining.engines.logs.readers.standards.fhir.files import Entry, entries
from mining.engines.logs.readers.standards.fhir.references import Directory, reference_of
from mining.engines.progress import Progress
from mining.engines.words import counted, listed

_BATCH = 50_000
_DELETED = "deleted"
_LAST_MOMENT = "9999-12-31T00:00:00Z"


class _Row(NamedTuple):
    """A version of a resource. References are not resolved yet."""

    file: str
    row: int
    kind: str
    id: str | None
    changed: str | None = None
    version: str | None = None
    not_happened: str | None = None
    patient: str | None = None
    visit: str | None = None
    concept: int | None = None
    medication: str | None = None
    link: str | None = None  # The prescription that it fills; of a Patient, the one that replaces it.
    start: str | None = None
    end: str | None = None
    result: str | None = None
    unit: str | None = None
    value: int | None = None  # A concept.
    resource: str | None = None
    gender: str | None = None
    born: str | None = None
    supply: str | None = None
    is_inpatient: bool = False


_SCHEMA = (
    dict.fromkeys(_Row._fields, pl.String)
    | dict.fromkeys(("row", "concept", "value"), pl.Int64)
    | {"is_inpatient": pl.Boolean}
)


def read_fhir(sources: Sequence[tuple[str, InputFile]], progress: Progress) -> ClinicalRecords:
    export, parts, rows = _Export(), [], []
    for file, line, entry in entries(sources, progress):
        if row := export.row_of(file, line, entry):
            rows.append(row)
        if len(rows) == _BATCH:
            parts.append(_as_frame(rows))
            limits.check(len(parts) * _BATCH, limits.ROWS, "rows or events")
            rows = []
    notes = export.notes()
    current = _current(pl.concat([*parts, _as_frame(rows)]), notes)
    kind = pl.col("kind")
    patients = current.filter(kind == "Patient")
    deaths = patients.drop_nulls("start").with_columns(kind=pl.lit("Death"))
    events = pl.concat([current.filter(kind.is_in(list(resources.KINDS))), deaths])
    events = export.with_drugs(export.with_patients(events, patients, notes), current, notes)
    events, concepts = export.with_names(_dated(events, notes), notes)
    people = patients.select("gender", patient="id", **{"year of birth": pl.col("born").str.head(4)})
    table = build_event_table("fhir", [events.with_columns(overlong=False, is_typed=True)], people, notes)
    return ClinicalRecords(
        table,
        events.select("concept", "supply", "id", "request"),
        concepts,
        patients.select("born", patient="id", sex="gender").drop_nulls("patient"),
        events.filter("is_inpatient").select("patient", "start", "end", "visit"),
    )


def _as_frame(rows: Sequence[_Row]) -> pl.DataFrame:
    return pl.DataFrame(list(zip(*rows, strict=True)) or None, _SCHEMA, orient="col")


def _current(rows: pl.DataFrame, notes: list[str]) -> pl.DataFrame:
    """Keep each resource's latest version, unless it is deleted or did not happen."""
    rows = rows.with_row_index()
    repeated = rows.filter(pl.col("id").is_not_null(), pl.struct("kind", "id").is_duplicated())
    changed = pl.col("changed").str.replace("Z$", "+00:00")
    in_order = repeated.sort(
        changed.str.to_datetime("%Y-%m-%dT%H:%M:%S%.f%:z", strict=False),
        pl.col("version").cast(pl.Int64, strict=False),
        "index",
    )
    is_deletion = pl.col("not_happened").eq_missing(_DELETED)
    older = in_order.with_columns(is_gone=is_deletion.last().over("kind", "id")).filter(
        ~pl.struct("kind", "id").is_last_distinct()
    )
    if count := older.filter(~pl.col("is_gone"), ~is_deletion).n_unique(["kind", "id"]):
        notes.append(f"Took the latest version of {counted(count, 'resource')} given more than once.")
    if count := older.filter("is_gone", ~is_deletion).n_unique(["kind", "id"]):
        notes.append(f"Left out {counted(count, 'resource')} that the export lists as deleted.")
    rows = rows.filter(~pl.col("index").is_in(older["index"].implode()), ~is_deletion)
    if statuses := sorted(rows["not_happened"].drop_nulls().value_counts().rows()):
        total, each_status = (
            sum(count for _, count in statuses),
            (f"{it} {count:,}" for it, count in statuses),
        )
        notes.append(
            f"Left out {counted(total, 'resource')} of what did not happen: {', '.join(each_status)}."
        )
    return rows.filter(pl.col("not_happened").is_null())


def _dated(events: pl.DataFrame, notes: list[str]) -> pl.DataFrame:
    dated = events.filter((pl.coalesce("start", "end").str.len_bytes() > 0) | pl.col("patient").is_null())
    if count := events.height - dated.height:
        notes.append(f"Left out {counted(count, 'resource')} with no date, or only a year or a month.")
    return dated


def _looked_up(column: str, values: Mapping[str, object] | Mapping[int, object]) -> pl.Expr:
    return pl.col(column).replace_strict(values, default=None, return_dtype=pl.String)


class _Export:
    """What the rows of an export refer to."""

    def __init__(self) -> None:
        self._directory = Directory()
        self._concepts: dict[Written, int] = {}
        self._others = Counter[str]()
        self._conditional_deletions = 0

    def row_of(self, file: str, line: int, entry: Entry) -> _Row | None:
        if entry.deleted:
            if "?" in entry.deleted:
                self._conditional_deletions += 1
                return None
            _, kind, deleted = self._directory.resolve(entry.deleted, "")
            return _Row(file, line, kind, deleted, entry.changed or _LAST_MOMENT, not_happened=_DELETED)
        resource, url = entry.resource, entry.full_url
        kind, key = text(resource.get("resourceType")) or "unknown", text(resource.get("id"))
        if url and (not key or (entry.is_new and url.startswith("urn:") and kind != "Patient")):
            key = self._directory.resolve(url, kind)[2]
        if key:
            self._directory.add(kind, key, resource, url)
        meta = resource.get("meta")
        common = (
            file,
            line,
            kind,
            key,
            text(at(meta, "lastUpdated")) or entry.changed,
            text(at(meta, "versionId")),
        )
        if kind == "Medication":
            drug = resources.drug_of(resource)._replace(fallback=f"Medication {key}")
            return _Row(*common, concept=self._number(drug))
        owner = f"{kind} {key or f'{file} {line}'}"
        if kind == "Patient":
            born, died = text(resource.get("birthDate")), resource.get("deceasedDateTime")
            links = (it.get("other") for it in each(resource.get("link")) if it.get("type") == "replaced-by")
            return _Row(
                *common,
                patient=key and f"Patient/{key}",
                link=reference_of(next(links, None), resource, owner),
                start=died and (resources.full_date(died) or ""),
                gender=text(resource.get("gender")),
                born=born,
            )
        if kind not in resources.KINDS:
            self._others[kind[:40]] += 1
            return None
        what, medication = resources.what_of(kind, resource)
        result, unit, value = resources.value_of(resource) if kind == "Observation" else (None, None, None)
        visit = resource.get("encounter") or resource.get("context")
        request = resource.get("authorizingPrescription") or resource.get("request")
        return _Row(
            *common,
            resources.why_not_happened(kind, resource),
            reference_of(resource.get("subject") or resource.get("patient"), resource, owner),
            key and f"Encounter/{key}" if kind == "Encounter" else reference_of(visit, resource, owner),
            self._number(what),
            reference_of(medication, resource, owner) if medication else None,
            reference_of(request, resource, owner) if request else None,
            *resources.times_of(kind, resource),
            result,
            unit,
            None if value is None else self._number(value),
            resources.staff_of(resource),
            supply=resources.days_supplied(resource) if kind.startswith("Medication") else None,
            is_inpatient=kind == "Encounter" and resources.is_inpatient(resource),
        )

    def _number(self, concept: Written) -> int:
        return self._concepts.setdefault(concept, len(self._concepts))

    def notes(self) -> list[str]:
        notes = []
        if self._others:
            notes.append(f"Passed over resources that are not events: {listed(sorted(self._others), 10)}.")
        if self._conditional_deletions:
            notes.append(f"Did not apply {counted(self._conditional_deletions, 'deletion')} by a search.")
        return notes

    def _ids(self, rows: pl.DataFrame, column: str, kind: str) -> pl.Expr:
        return _looked_up(column, self._directory.ids_of(rows[column].unique().drop_nulls(), kind))

    def with_patients(self, events: pl.DataFrame, patients: pl.DataFrame, notes: list[str]) -> pl.DataFrame:
        """Resolve patients and visits. An event with no subject has that of its visit."""
        events = events.with_columns(
            subject="patient",
            patient=self._ids(events, "patient", "Patient"),
            visit=self._ids(events, "visit", "Encounter"),
            request=self._ids(events, "link", "MedicationRequest"),
        )
        kept = events.filter(pl.col("patient").is_not_null() | pl.col("subject").is_null())
        if count := events.height - kept.height:
            notes.append(f"Left out {counted(count, 'resource')} about a place, a device or a group.")
        patient = pl.col("patient")
        if kept["patient"].has_nulls():
            visits = kept.filter(pl.col("kind") == "Encounter").select("visit", "patient").drop_nulls()
            patient = patient.fill_null(_looked_up("visit", dict(visits.rows())))
        merged = dict(patients.select("id", self._ids(patients, "link", "Patient")).drop_nulls().rows())
        for old, new in merged.items():
            seen = {old}
            while new in merged and new not in seen:
                seen.add(new)
                new = merged[new]
            merged[old] = new
        return kept.with_columns(patient=patient.replace(merged) if merged else patient)

    def with_drugs(self, events: pl.DataFrame, current: pl.DataFrame, notes: list[str]) -> pl.DataFrame:
        """Give each event the concept of the Medication that it refers to, in any of the files."""
        drugs = dict(current.filter(pl.col("kind") == "Medication").select("id", "concept").rows())
        referring = events.select("concept", "medication").drop_nulls().unique(maintain_order=True)
        ids, concepts = self._directory.ids_of(referring["medication"], "Medication"), list(self._concepts)
        found = [
            drugs[key]
            if (key := ids[url]) in drugs
            else self._number(concepts[own]._replace(fallback=f"Medication {key}"))
            for own, url in referring.rows()
        ]
        if missing := set(ids.values()) - drugs.keys():
            notes.append(
                f"The export refers to {counted(len(missing), 'Medication')} that it does not hold. "
                "Add them, to have those drugs’ codes and names."
            )
        referring = referring.with_columns(drug=pl.Series(found, dtype=pl.Int64))
        events = events.join(referring, on=["concept", "medication"], how="left", maintain_order="left")
        return events.with_columns(concept=pl.coalesce("drug", "concept"))

    def with_names(self, events: pl.DataFrame, notes: list[str]) -> tuple[pl.DataFrame, list[Concept]]:
        """Name activities and coded results. Free text is read only where it cannot name a patient."""
        written = list(self._concepts)
        uses = pl.concat(
            [events.select("patient", concept=name) for name in ("concept", "value")]
        ).drop_nulls()
        texts = {index: concept.text for index, concept in enumerate(written) if concept.text}
        shown = texts_to_show(uses.select("patient", text=_looked_up("concept", texts)))
        concepts = name_concepts(written, dict(uses["concept"].value_counts().rows()), shown)
        mains = {index: concept.main for index, concept in enumerate(concepts) if concept.main}
        results = {index: main.label or code_as_result(main.code) for index, main in mains.items()}
        unread = list(texts.keys() - mains.keys())
        kind, is_unread = pl.col("kind"), pl.col("concept").is_in(unread).fill_null(False)
        if count := events.filter(is_unread | pl.col("value").is_in(unread)).height:
            notes.append(
                f"Did not read the free text of {counted(count, 'resource')}, as it can name a patient."
            )
        name = _looked_up("concept", dict(enumerate(activity_names(concepts))))
        prefix = pl.when(kind.str.ends_with("Request")).then(pl.lit(ORDERED)).otherwise(pl.lit(""))
        return events.with_columns(
            activity=prefix + pl.when(is_unread).then(kind + " (free text)").otherwise(name.fill_null(kind)),
            code=_looked_up("concept", {index: it.code for index, it in mains.items() if it.system != TEXT}),
            # The results of tests that cannot be told apart must not be pooled.
            result=pl.when(~is_unread).then(pl.coalesce("result", _looked_up("value", results))),
        ), concepts
