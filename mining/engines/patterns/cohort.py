"""Selects who is in a study of claims, from which day, and counts who was left out."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mining.engines.parameters import InvalidParameter
from mining.engines.patterns.claims import Claims
from mining.engines.patterns.parameters import Design

_NEVER = np.iinfo(np.int32).max


class AttritionStep(NamedTuple):
    """A row of the attrition table."""

    criterion: str
    remaining: int


@dataclass(frozen=True, eq=False)
class ClaimsCohort:
    patients: NDArray[np.int64]
    index_day: NDArray[np.int64]  # Of the outcome; `moved_back` is not taken off.
    moved_back: int
    is_outcome: NDArray[np.bool_]  # For each diagnosis code.
    is_exposure: NDArray[np.bool_]  # For each drug code.
    attrition: list[AttritionStep]
    notes: list[str]


def select_cohort(claims: Claims, design: Design, moved_back: int = 0) -> ClaimsCohort:
    """Select the patients of a design. `moved_back` days put the index date earlier, for a placebo run."""
    notes: list[str] = []
    lineages = [claims.knowledge.diagnoses.lineage(code) for code in claims.diagnoses.codes]
    is_outcome = _covered(lineages, design.outcome, "outcome", "diagnosis", notes)
    is_exposure = _covered(claims.drug_classes, design.atc, "atc", "delivery", notes)

    diagnoses = claims.diagnoses
    outcomes = is_outcome[diagnoses.code]
    first = np.full(len(claims.patients), _NEVER, np.int64)
    np.minimum.at(first, diagnoses.patient[outcomes], diagnoses.day[outcomes].astype(np.int64))
    kept = first != _NEVER
    attrition = [AttritionStep("In the data", len(kept)), AttritionStep("With the outcome", int(kept.sum()))]

    index = first - moved_back
    needed = design.reach + (design.stable_days or 0)
    kept &= _observed(claims, index - needed, index - 1)
    attrition.append(
        AttritionStep(f"Observed for the {needed + moved_back:,} days before it", int(kept.sum()))
    )
    if design.stable_days:
        kept &= _stable(claims, is_exposure, index - needed, design.stable_days)
        attrition.append(
            AttritionStep(f"On stable treatment for {design.stable_days:,} days", int(kept.sum()))
        )

    if kept.any() and not kept[claims.deliveries.patient].any():
        notes.append("No patient of the cohort has any delivery. Do both files write patients the same way?")
    if claims.periods is None and len(claims.deliveries):
        early = int((kept & (index - design.reach < claims.deliveries.day.min())).sum())
        if early:
            notes.append(
                f"For {early:,} of the patients, the control window opens before the first delivery in the "
                "data. If deliveries were not recorded then, give observation periods."
            )
    return ClaimsCohort(
        np.flatnonzero(kept), first[kept], moved_back, is_outcome, is_exposure, attrition, notes
    )


def _covered(
    lineages: list[frozenset[str]], ancestors: tuple[str, ...], field: str, record: str, notes: list[str]
) -> NDArray[np.bool_]:
    if not ancestors:
        return np.ones(len(lineages), np.bool_)
    met = [lineage.intersection(ancestors) for lineage in lineages]
    unmet = [ancestor for ancestor in ancestors if not any(ancestor in found for found in met)]
    message = f"No {record} is at or below {', '.join(unmet)}."
    if len(unmet) == len(ancestors):
        raise InvalidParameter(
            field, f"{message} Check the code, or add a drug table or code list that has it."
        )
    if unmet:
        notes.append(message)
    return np.array([bool(found) for found in met], np.bool_)


def _observed(claims: Claims, first: NDArray[np.int64], last: NDArray[np.int64]) -> NDArray[np.bool_]:
    periods = claims.periods
    if periods is None:
        return first >= claims.first_day
    covers = (periods.first <= first[periods.patient]) & (last[periods.patient] <= periods.last)
    return np.bincount(periods.patient[covers], minlength=len(first)) > 0


def _stable(
    claims: Claims, is_exposure: NDArray[np.bool_], begin: NDArray[np.int64], days: int
) -> NDArray[np.bool_]:
    """Return who was treated in both halves of the period, with the same substances and strengths."""
    deliveries = claims.deliveries
    numbers: dict[tuple[str, str | None], int] = {}
    drugs = ((code, claims.knowledge.drug(code)) for code in deliveries.codes)
    treatment = np.array(
        [
            numbers.setdefault((drug.atc or code, drug.strength or drug.group), len(numbers))
            for code, drug in drugs
        ],
        np.int64,
    )
    rows = np.flatnonzero(is_exposure[deliveries.code])
    patient = deliveries.patient[rows].astype(np.int64)
    day = deliveries.day[rows] - begin[patient]
    pairs = patient * len(numbers) + treatment[deliveries.code[rows]]
    early, late = pairs[(day >= 0) & (day < days // 2)], pairs[(day >= days // 2) & (day < days)]
    stable = np.zeros(len(begin), np.bool_)
    stable[early // len(numbers)] = True
    stable[np.setxor1d(early, late) // len(numbers)] = False
    return stable
