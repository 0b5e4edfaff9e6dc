"""Reads a FHIR bulk export (NDJSON, a resource a line; R4 and R5) as one table of events."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import polars as pl
from pydantic_core import from_json

from careweb.errors import Refusal
from mining.engines.logs import limits
from mining.engines.logs.readers.input_files import InputFile
from mining.engines.logs.readers.standards.clinical_records import (
    COLUMNS,
    ORDERED,
    ClinicalRecords,
    build_event_table,
)
from mining.engines.progress import Progress
from mining.engines.words import counted, listed, quoted


class ResourceFields(NamedTuple):
    """The fields of a resource type that hold an event's parts. The first that is filled counts."""

    what: tuple[str, ...]
    when: tuple[str, ...]  # A time, or a period.
    end: str = ""
    prefix: str = ""


_DRUG = ("medicationCodeableConcept", "medication", "medicationReference")
_EFFECTIVE = ("effectiveDateTime", "effectivePeriod", "effectiveInstant")
# R5 spells it "occurence" in MedicationAdministration.
_OCCURRENCE = ("occurrenceDateTime", "occurrencePeriod", "occurenceDateTime", "occurencePeriod")
_KINDS = {
    "Encounter": ResourceFields(("type", "class"), ("period", "actualPeriod")),
    "Condition": ResourceFields(
        ("code",), ("onsetDateTime", "onsetPeriod", "recordedDate"), "abatementDateTime"
    ),
    "Procedure": ResourceFields(("code",), ("performedDateTime", "performedPeriod", *_OCCURRENCE)),
    "Observation": ResourceFields(("code",), (*_EFFECTIVE, "issued")),
    "DiagnosticReport": ResourceFields(("code",), (*_EFFECTIVE, "issued")),
    "Immunization": ResourceFields(("vaccineCode",), (*_OCCURRENCE, "recorded")),
    "AllergyIntolerance": ResourceFields(("code",), ("onsetDateTime", "recordedDate")),
    "ServiceRequest": ResourceFields(("code",), ("authoredOn", *_OCCURRENCE), prefix=ORDERED),
    "MedicationRequest": ResourceFields(_DRUG, ("authoredOn",), prefix=ORDERED),
    "MedicationDispense": ResourceFields(_DRUG, ("whenHandedOver", "whenPrepared")),
    "MedicationAdministration": ResourceFields(_DRUG, (*_EFFECTIVE, *_OCCURRENCE)),
    "MedicationStatement": ResourceFields(_DRUG, (*_EFFECTIVE, "dateAsserted")),
}
_DID_NOT_HAPPEN = {
    "entered-in-error",
    "not-done",
    "not-taken",
    "cancelled",
    "declined",
    "refuted",
    "draft",
    "planned",
}
_SCHEMA = dict.fromkeys((*COLUMNS, "id", "medication", "file"), pl.String) | {
    "row": pl.Int64,
    "is_void": pl.Boolean,
}
_STAFF = re.compile(r"(?:^|/)(?:Practitioner|PractitionerRole|Organization|CareTeam|Device)[/?]")
_BATCH = 50_000


def holds_resources(source: InputFile) -> bool:
    """Return whether a file holds resources, as an export's manifest and its log do not."""
    with source.open() as stream:
        return b'"resourceType"' in stream.readline(limits.JSON_LINE_BYTES)


def read_fhir(sources: Sequence[tuple[str, InputFile]], progress: Progress) -> ClinicalRecords:
    parts, rows, people, drugs = [], [], [], {}
    others = Counter[str]()
    for file, line, resource in _resources(sources, progress):
        kind = _text(resource.get("resourceType")) or "unknown"
        if kind in _KINDS:
            rows.append(_event(kind, resource) | {"file": file, "row": line})
        elif kind == "Patient":
            patient, born = _text(resource.get("id")), _text(resource.get("birthDate"))
            people.append((patient, _text(resource.get("gender")), born and born[:4]))
            if died := _text(resource.get("deceasedDateTime")):
                death = {
                    "patient": patient,
                    "id": patient,
                    "activity": "Death",
                    "kind": "Death",
                    "start": died,
                }
                rows.append(death | {"file": file, "row": line, "is_void": False})
        elif kind == "Medication":
            drugs[_text(resource.get("id"))] = _concept(resource.get("code"))
        else:
            others[kind[:40]] += 1
        if len(rows) == _BATCH:
            parts.append(pl.DataFrame(rows, _SCHEMA))
            limits.check(len(parts) * _BATCH, limits.ROWS, "rows or events")
            rows = []
    events = pl.concat([*parts, pl.DataFrame(rows, _SCHEMA)])
    latest = events.filter(pl.col("id").is_null() | pl.struct("kind", "id").is_last_distinct())
    notes = [f"Passed over resources that are not events: {listed(sorted(others), 10)}."] if others else []
    if repeats := events.height - latest.height:
        notes.append(f"Took the last of {counted(repeats, 'resource')} given twice.")
    if void := int(latest["is_void"].sum()):
        notes.append(
            f"Left out {counted(void, 'resource')} marked as not done, cancelled or entered in error."
        )
    events = _with_drugs(latest.filter(~pl.col("is_void")), drugs).with_columns(overlong=False)
    facts = pl.DataFrame(
        people, dict.fromkeys(("patient", "gender", "year of birth"), pl.String), orient="row"
    )
    return ClinicalRecords(build_event_table("fhir", [events], facts, notes))


def _resources(
    sources: Sequence[tuple[str, InputFile]], progress: Progress
) -> Iterator[tuple[str, int, dict[str, Any]]]:
    done, total = 0, sum(source.size for _, source in sources)
    for name, source in sources:
        with source.open() as stream:
            for number, line in enumerate(iter(lambda: stream.readline(limits.JSON_LINE_BYTES + 1), b""), 1):
                limits.check(len(line), limits.JSON_LINE_BYTES, "bytes a line of JSON", "Export less.")
                done += len(line)
                if number % 10_000 == 0:
                    progress(done / total, "Reading the file")
                if not line.isspace():
                    yield name, number, _parsed(line, number, name)


def _parsed(line: bytes, number: int, name: str) -> dict[str, Any]:
    try:
        resource = from_json(line.removeprefix(b"\xef\xbb\xbf"))
    except ValueError:
        resource = None
    if not isinstance(resource, dict):
        raise Refusal(
            f"Line {number} of {quoted(name)} is not a whole FHIR resource. "
            "A bulk export has one on each line: export or copy it again."
        )
    return resource


def _event(name: str, resource: dict[str, Any]) -> dict[str, Any]:
    kind = _KINDS[name]
    what, when = (next(filter(None, map(resource.get, fields)), None) for fields in (kind.what, kind.when))
    code, label = _concept(what)
    medication = _reference_id(_at(what, "reference", "reference") or _at(what, "reference"))
    for contained in (
        resource["contained"] if medication and isinstance(resource.get("contained"), list) else ()
    ):
        if f"#{_at(contained, 'id')}" == medication:
            code, label = _concept(_at(contained, "code"))
    who = (
        _at(resource, "performer", "actor")
        or _at(resource, "performer")
        or _at(resource, "participant", "individual")
        or _at(resource, "requester")
    )
    # The patient or a relative can be the performer, and researchers see resources.
    who = who if _STAFF.search(_text(_at(who, "reference")) or "") else None
    # Not valueString: free text can name the patient, and researchers see results.
    value = _text(_at(resource, "valueQuantity", "value"))
    statuses = {_text(resource.get("status")), _concept(resource.get("verificationStatus"))[0]}
    return {
        "patient": _reference_id(
            _at(resource, "subject", "reference") or _at(resource, "patient", "reference")
        ),
        "visit": _text(resource.get("id"))
        if name == "Encounter"
        else _reference_id(_at(resource, "encounter", "reference") or _at(resource, "context", "reference")),
        "activity": kind.prefix + (label or code or name),
        "start": _text(when) or _text(_at(when, "start")),
        "end": _text(resource.get(kind.end)) or _text(_at(when, "end")),
        "result": (value and (_text(_at(resource, "valueQuantity", "comparator")) or "") + value)
        or _concept(resource.get("valueCodeableConcept"))[1]
        or _text(resource.get("valueInteger", resource.get("valueBoolean"))),
        "resource": _text(_at(who, "display")) or _reference_id(_at(who, "reference")),
        "kind": name,
        "code": code,
        "unit": _text(_at(resource, "valueQuantity", "unit")),
        "id": _text(resource.get("id")),
        "medication": medication,
        "is_void": not statuses.isdisjoint(_DID_NOT_HAPPEN) or resource.get("doNotPerform") is True,
    }


def _with_drugs(events: pl.DataFrame, drugs: dict[str | None, tuple[str | None, str | None]]) -> pl.DataFrame:
    """Name each drug that refers to a Medication, which can be in any of the files."""
    rows = [(key, code, label or code) for key, (code, label) in drugs.items()]
    table = pl.DataFrame(rows, dict.fromkeys(("medication", "drug_code", "drug"), pl.String), orient="row")
    prefix = pl.when(pl.col("kind") == "MedicationRequest").then(pl.lit(ORDERED)).otherwise(pl.lit(""))
    return events.join(table, on="medication", how="left", maintain_order="left").with_columns(
        activity=pl.coalesce(prefix + pl.col("drug"), "activity"), code=pl.coalesce("drug_code", "code")
    )


def _concept(value: object) -> tuple[str | None, str | None]:
    """Return the code and name of a CodeableConcept or a Coding. A coding's name goes before free text."""
    value = _at(value, "concept") or value
    coding = _at(value, "coding") or value
    return _text(_at(coding, "code")), _text(_at(coding, "display")) or _text(_at(value, "text"))


def _at(value: Any, *path: str) -> Any:
    """Follow a path of keys, taking the first of each list. Return None if the path ends early."""
    for key in path:
        if isinstance(value, list):
            value = value[0] if value else None
        if not isinstance(value, dict):
            return None
        value = value.get(key)
    return value


def _text(value: object) -> str | None:
    if not isinstance(value, str | int | float):
        return None
    return str(value)[: limits.CELL_LENGTH].replace("\0", "").strip() or None


def _reference_id(reference: object) -> str | None:
    """Return the id in "Patient/7", "https://host/Patient/7/_history/2" or "urn:uuid:7"."""
    text = _text(reference)
    return text and text.partition("/_history")[0].rpartition("/")[2].removeprefix("urn:uuid:")
