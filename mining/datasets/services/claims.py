"""Claims in the database. Each file is kept as a table, and a version is a set of files."""

import hashlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from io import BytesIO
from typing import Any

import numpy as np
import polars as pl
import polars.selectors as cs
from django.db import transaction
from django.db.models import Case, F, QuerySet, When

from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from careweb.audit import trail
from careweb.errors import Refusal
from mining.caches import expiring_cache
from mining.datasets.services import datasets, erased_patients
from mining.engines.criteria.cohorts import Definition
from mining.engines.patterns.catalogue import Catalogues
from mining.engines.patterns.claims import NEVER, Claims, Records
from mining.engines.patterns.coverage import unknown_codes
from mining.engines.patterns.files.claims_builder import (
    build_claims,
    catalogues,
    check_leading_zeros,
    tally,
)
from mining.engines.patterns.files.overlap import repeated_rows
from mining.engines.patterns.files.roles import OF_PATIENTS, RECORDS
from mining.engines.patterns.selection import restricted
from mining.engines.words import counted
from mining.models.bulk import read_bytes
from mining.models.datasets import Dataset, Version
from mining.models.patterns import ClaimsFile

COMMONEST_SHOWN = 8
_ROWS_PER_GROUP = 100_000
# Marks the rows that an earlier file has too. They are kept, to count again if that file is taken out.
_REPEATED = "repeated"


def load_claims(version: Version) -> Claims:
    """Load a version's claims. Patients are pseudonyms, in order."""
    claims = _load_files(version.claims_files.order_by("pk").values_list("pk", flat=True))
    return (
        restricted(claims, Definition.checked(version.source["definition"])) if version.parent_id else claims
    )


def open_claims(version: Version) -> Claims:
    """Return a version's claims from a cache, for the counts that a form asks for at every change."""
    return _cached_claims(version.pk, version.content_hash)


@expiring_cache(maxsize=2)
def _cached_claims(version: int, content_hash: str) -> Claims:
    return load_claims(Version.objects.get(pk=version))


def open_catalogues(version: Version) -> Catalogues:
    """Return the codes of a dataset's own version. It loads no record, so it is as quick for any number."""
    return _cached_catalogues(version.pk, version.content_hash)


@expiring_cache(maxsize=8)
def _cached_catalogues(version: int, content_hash: str) -> Catalogues:
    files = ClaimsFile.objects.filter(versions=version).exclude(kind__in={*OF_PATIENTS} - {*RECORDS})
    return catalogues(_tables(files, Case(When(kind__in=RECORDS, then="tally"), default="table")))


def tables_of_patient(version: Version, pseudonym: str) -> list[tuple[str, pl.DataFrame]]:
    """Return a patient's deliveries and diagnoses. Files are in order of patient, so few rows are decoded."""
    files = version.claims_files.filter(kind__in=RECORDS)
    return _tables(files, F("table"), pl.col("patient") == pseudonym)


def _tables(files: QuerySet[ClaimsFile], field: F | Case, *wanted: pl.Expr) -> list[tuple[str, pl.DataFrame]]:
    files = files.order_by("pk")
    kinds = list(files.values_list("kind", flat=True))
    tables = [
        _counting(pl.scan_parquet(data)).filter(*wanted or [True]).collect()
        for data in read_bytes(files.annotate(data=field))
    ]
    return list(zip(kinds, tables, strict=True))


def _counting(table: pl.LazyFrame) -> pl.LazyFrame:
    return table.filter(~pl.col(_REPEATED)).drop(_REPEATED) if _REPEATED in table.collect_schema() else table


def add_files(
    dataset: Dataset, tables: Mapping[str, tuple[str, pl.DataFrame]], source: Mapping[str, Any]
) -> Version:
    """Store tables, given by name with their kinds, as the next version. Call inside a transaction."""
    files = _current_files(dataset)
    tables = {name: (kind, it.cast({cs.categorical(): pl.String})) for name, (kind, it) in tables.items()}
    named = {name for _, table in tables.values() if "patient" in table for name in table["patient"].unique()}
    if erased := erased_patients.erased_among(dataset.hospital, named, erased_patients.PATIENTS):
        if erased == named:
            raise Refusal(erased_patients.ONLY_ERASED)
        source = {**source, "notes": [erased_patients.left_out_note(len(erased)), *source.get("notes", ())]}
    known, repeats = list(files), 0
    for name, (kind, table) in tables.items():
        if "patient" in table:
            table = table.filter(~pl.col("patient").is_in(erased))
            check_leading_zeros(table["patient"].unique(), _identifiers(dataset, files))
            # Someone with only a birth or a stay needs a case too, by which an erasure finds them.
            table = _pseudonymise(dataset, table, has_cases=kind != "periods")
        table = _mark_repeats(table, kind, files)
        file = _set_table(ClaimsFile(dataset=dataset, kind=kind, name=name), table)
        if not (same := next((other for other in files if other.content_hash == file.content_hash), None)):
            file.save()
            files.append(file)
            repeats += int(table[_REPEATED].sum()) if _REPEATED in table else 0
    if same and files == known:
        raise Refusal(f"These rows were already imported, from “{same.name}”. Discard this file.")
    if repeats:
        note = f"Already in these claims, and not doubled: {counted(repeats, 'row')}."
        source = {**source, "notes": [note, *source.get("notes", ())]}
    return _add_version(dataset, files, source)


def _mark_repeats(table: pl.DataFrame, kind: str, earlier: Sequence[ClaimsFile]) -> pl.DataFrame:
    if kind not in RECORDS:
        return table
    repeated = repeated_rows(table, (_whole_table(file) for file in earlier if file.kind == kind))
    return table.with_columns(repeated.alias(_REPEATED)) if repeated.any() else table


def _whole_table(file: ClaimsFile) -> pl.DataFrame:
    (data,) = read_bytes(ClaimsFile.objects.filter(pk=file.pk).annotate(data=F("table")))
    return pl.read_parquet(data)


def _marked_anew(file: ClaimsFile, earlier: Sequence[ClaimsFile]) -> ClaimsFile:
    """Return the file, or a copy of it if other rows are now repeats. Earlier versions keep the original."""
    table = _whole_table(file)
    marked = _mark_repeats(table.drop(_REPEATED, strict=False), file.kind, earlier)
    if marked.equals(table):
        return file
    copy = _set_table(ClaimsFile(dataset=file.dataset, kind=file.kind, name=file.name), marked)
    copy.save()
    return copy


@transaction.atomic
def remove_file(*, actor: Member, file: ClaimsFile) -> None:
    """Remove a file from the next version on. Earlier versions keep it, as their results rest on it."""
    actor.require(Permission.MANAGE_DATA)
    dataset = file.dataset
    datasets.lock(dataset)
    files = _current_files(dataset)
    if files == [file]:
        raise Refusal("This is the last file of these claims. To remove it, delete them in their settings.")
    if file in files:
        files.remove(file)
        for place, other in enumerate(files):
            if other.kind == file.kind and file.kind in RECORDS:
                files[place] = _marked_anew(other, files[:place])
        _add_version(dataset, files, {"notes": [f"Took out “{file.name}”."]})
        trail.changed(actor, f"Took a file out of “{dataset}”")


def erase_patient(dataset: Dataset, pseudonym: str) -> None:
    """Erase a patient from every file and version.

    The caller, in its transaction, deals with the case's row and with results.
    """
    for file in dataset.claims_files.filter(kind__in=OF_PATIENTS).iterator(chunk_size=1):
        table = pl.read_parquet(BytesIO(file.table))
        if pseudonym in table["patient"]:
            _set_table(file, table.filter(pl.col("patient") != pseudonym)).save()
    for version in dataset.versions.all():
        figures = _version_fields(
            load_claims(version), list(version.claims_files.defer("table").order_by("pk"))
        )
        if version.parent_id:  # A cohort shares its parent's files, so their hash does not tell it apart.
            figures["content_hash"] = _hash(f"{figures['content_hash']}{version.definition_hash}")
        Version.objects.filter(pk=version.pk).update(**figures)


def _set_table(file: ClaimsFile, table: pl.DataFrame) -> ClaimsFile:
    file.table, file.row_count = _to_parquet(table), table.height
    file.content_hash = _hash(table.drop(_REPEATED, strict=False).write_csv())
    file.tally = _to_parquet(tally(_counting(table.lazy()).collect())) if file.kind in RECORDS else b""
    return file


def _to_parquet(table: pl.DataFrame) -> bytes:
    table.write_parquet(packed := BytesIO(), row_group_size=_ROWS_PER_GROUP)
    return packed.getvalue()


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def _current_files(dataset: Dataset) -> list[ClaimsFile]:
    return list(dataset.current.claims_files.defer("table").order_by("pk")) if dataset.current else []


def _identifiers(dataset: Dataset, files: Sequence[ClaimsFile]) -> pl.Series:
    """Return the identifiers of the patients in these files. A removed file leaves its cases behind."""
    records = ClaimsFile.objects.filter(pk__in=[file.pk for file in files], kind__in=RECORDS)
    present: set[str] = set()
    for packed in records.values_list("table", flat=True).iterator(chunk_size=1):
        present.update(pl.read_parquet(BytesIO(packed), columns=["patient"])["patient"].unique())
    cases = dataset.cases.values_list("identifier", "pseudonym")
    return pl.Series([identifier for identifier, pseudonym in cases if pseudonym in present], dtype=pl.String)


def _pseudonymise(dataset: Dataset, table: pl.DataFrame, *, has_cases: bool) -> pl.DataFrame:
    """Replace identifiers by pseudonyms, and sort the rows so that the file's order leaves no trace."""
    identifiers = table["patient"].unique().to_list()
    pseudonyms = [dataset.hospital.pseudonym(identifier) for identifier in identifiers]
    if has_cases:
        datasets.ensure_cases(dataset, identifiers, pseudonyms)
    patient = pl.col("patient").replace_strict(
        identifiers, pseudonyms, return_dtype=pl.Enum(sorted(pseudonyms))
    )
    return table.with_columns(patient).sort(pl.all()).with_columns(pl.col("patient").cast(pl.String))


def _load_files(keys: Iterable[int]) -> Claims:
    return build_claims(_tables(ClaimsFile.objects.filter(pk__in=keys), F("table")))


def _add_version(dataset: Dataset, files: Sequence[ClaimsFile], source: Mapping[str, object]) -> Version:
    figures = _version_fields(_load_files([file.pk for file in files]), files)
    version = datasets.add_version(dataset, source=source, **figures)
    version.claims_files.set(files)
    return version


def _version_fields(claims: Claims, files: Sequence[ClaimsFile]) -> dict[str, object]:
    delivered, diagnosed = (
        set(np.unique(records.patient).tolist()) for records in (claims.deliveries, claims.diagnoses)
    )
    diseases, people, supply = claims.knowledge.diagnoses.labels, claims.people, claims.deliveries.supply
    summary = {
        "deliveries": len(claims.deliveries),
        "diagnoses": len(claims.diagnoses),
        "drug_codes": len(claims.deliveries.codes),
        "with_both": len(delivered & diagnosed),
        "with_periods": None if claims.periods is None else len(set(claims.periods.patient.tolist())),
        "with_age": int((people.birth_day != NEVER).sum()) if people else 0,
        "with_sex": int(np.count_nonzero(people.sex)) if people else 0,
        "stays": len(claims.stays.patient) if claims.stays else 0,
        "knows_inpatient": bool(claims.stays) or claims.diagnoses.inpatient is not None,
        "with_supply": 0 if supply is None else int(np.count_nonzero(supply)),
        "days": int(claims.deliveries.day.max() - claims.deliveries.day.min()) + 1 if delivered else 0,
        "commonest_diagnoses": _commonest(claims.diagnoses, lambda code: diseases.get(code, code)),
        "commonest_drugs": _commonest(claims.deliveries, claims.knowledge.drug_name),
        "gaps": [
            gap._asdict()
            | {"commonest": [(code, claims.knowledge.drug(code).label, n) for code, n in gap.commonest]}
            for gap in unknown_codes(claims)
        ],
    }
    return {
        "content_hash": _hash("".join(file.content_hash for file in files)),
        "case_count": len(claims.patients),
        "event_count": len(claims.deliveries) + len(claims.diagnoses),
        "summary": summary,
    }


def _commonest(records: Records, name_of: Callable[[str], str]) -> list[tuple[str, str, int]]:
    codes = np.argsort(-records.code_counts, kind="stable")[:COMMONEST_SHOWN].tolist()
    return [(records.codes[at], name_of(records.codes[at]), int(records.code_counts[at])) for at in codes]
