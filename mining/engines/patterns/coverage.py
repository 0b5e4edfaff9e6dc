"""Counts the codes in the claims that no drug table or code list explains."""

from collections.abc import Sequence
from typing import NamedTuple

from mining.engines.patterns.claims import Claims, Records
from mining.engines.patterns.codes import canonical

EXAMPLES = 5


class UnknownCodes(NamedTuple):
    what: str
    effect: str
    codes: int
    records: int
    of_records: int
    commonest: list[tuple[str, int]]


def unknown_codes(claims: Claims) -> list[UnknownCodes]:
    knowledge, deliveries, diagnoses = claims.knowledge, claims.deliveries, claims.diagnoses
    drugs = [knowledge.drugs.get(code) for code in deliveries.codes]
    classes, diseases = knowledge.classes, knowledge.diagnoses
    gaps = [
        _gap(
            "Drug codes that no drug table or code list has",
            "No drug class covers them.",
            deliveries,
            [
                drug is None and (own := canonical(code)) not in classes.labels and own not in classes.parents
                for code, drug in zip(deliveries.codes, drugs, strict=True)
            ],
        ),
        _gap(
            "Drug codes with no ATC class",
            "No ATC class covers them.",
            deliveries,
            [drug is not None and drug.atc is None for drug in drugs],
        ),
        _gap(
            "Drug codes with no generic status",
            "They never make a switch.",
            deliveries,
            [drug is not None and drug.generic is None for drug in drugs],
        ),
    ]
    if diseases.labels or diseases.parents:
        unlisted = [code not in diseases.labels and code not in diseases.parents for code in diagnoses.codes]
        effect = "Their parents follow from their spelling alone."
        gaps.append(_gap("Diagnosis codes that are not in the code list", effect, diagnoses, unlisted))
    return [gap for gap in gaps if gap.codes]


def _gap(what: str, effect: str, records: Records, unknown: Sequence[bool]) -> UnknownCodes:
    counts = zip(records.codes, records.code_counts.tolist(), unknown, strict=True)
    found = sorted(((code, count) for code, count, wanted in counts if wanted), key=lambda pair: -pair[1])
    return UnknownCodes(
        what, effect, len(found), sum(count for _, count in found), len(records), found[:EXAMPLES]
    )
