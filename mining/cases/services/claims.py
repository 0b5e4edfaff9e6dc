"""Cohorts of claims. Their versions share the parent's files, and `load_claims` keeps their patients."""

import hashlib
from collections.abc import Callable

import numpy as np

from mining.datasets.services.claims import open_catalogues, open_claims
from mining.engines.criteria.cohorts import Definition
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
    starts = selection.ClaimsCases(open_claims(version)).starts
    return np.unique(starts.astype("datetime64[us]").astype("datetime64[M]")).astype(str).tolist()


def cases(version: Version) -> selection.ClaimsCases:
    return selection.ClaimsCases(open_claims(version))


def position(version: Version, case: Case) -> list[int]:
    return [place for place, name in enumerate(open_claims(version).patients) if name == case.pseudonym]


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
