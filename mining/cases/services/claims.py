"""Cohorts of claims. Their versions share the parent's files, and `load_claims` keeps their patients."""

import hashlib
from collections.abc import Callable

import numpy as np

from mining.datasets.services.claims import open_catalogues, open_claims
from mining.engines.logs.cohorts import Definition
from mining.engines.patterns import selection
from mining.models.datasets import Case, Version


def choices(version: Version) -> dict[str, str]:
    opened = open_catalogues(version)
    entries = [
        (selection.activity_name(kind, entry.code, entry.label), entry.records)
        for kind, catalogue in ((selection.DRUG, opened.drugs), (selection.DIAGNOSIS, opened.diagnoses))
        for entry in catalogue.entries.values()
    ]
    return {name: f"{records:,} records" for name, records in sorted(entries, key=lambda entry: -entry[1])}


def months(version: Version) -> list[str]:
    first = selection.first_and_last_days(open_claims(version))[0]
    return np.unique(first.astype("datetime64[D]").astype("datetime64[M]")).astype(str).tolist()


def counts(version: Version, definition: Definition, only: Case | None = None) -> list[int]:
    claims = open_claims(version)
    counted = np.array(claims.patients) == only.pseudonym if only else True
    return [int((left & counted).sum()) for left in selection.left_after_each_step(claims, definition)]


def derive(parent: Version, definition: Definition, create: Callable[..., Version]) -> Version:
    claims = selection.restricted(open_claims(parent), definition)
    version = create(
        content_hash=hashlib.sha256("".join([parent.content_hash, *claims.patients]).encode()).hexdigest(),
        case_count=len(claims.patients),
        event_count=len(claims.deliveries) + len(claims.diagnoses),
        summary={},
    )
    version.claims_files.set(parent.claims_files.values_list("pk", flat=True))
    return version
