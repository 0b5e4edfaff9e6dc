"""Counts the codes in the claims that no drug table or code list explains."""

from collections.abc import Sequence
from typing import NamedTuple

from mining.engines.patterns.claims import Claims, Records
from mining.engines.patterns.codes import canonical
from mining.engines.patterns.knowledge import Drug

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
    # A drug of which only the ingredients are known, as from OMOP's vocabulary, is in no drug table.
    drugs = [knowledge.drugs.get(code) for code in deliveries.codes]
    drugs = [None if it and it.ingredient and it == Drug(ingredient=it.ingredient) else it for it in drugs]
    classes, diseases = knowledge.classes, knowledge.diagnoses
    gaps = [
        _gap(
            "Drug codes that no drug table or code list has",
            "No drug class covers them.",
            deliveries,
            [
                code not in knowledge.drugs
                and (own := canonical(code)) not in classes.labels
                and own not in classes.parents
                for code in deliveries.codes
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
