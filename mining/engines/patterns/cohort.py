"""Selects who is in a study of claims, from which day, and counts who was left out."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mining.engines.patterns.claims import NEVER, Claims
from mining.engines.patterns.claims_parameters import Design
from mining.engines.patterns.eligibility import Eligibility
from mining.engines.patterns.history import History
from mining.engines.patterns.sequences import Integers


class AttritionStep(NamedTuple):
    """A row of the attrition table."""

    criterion: str
    remaining: int


@dataclass(frozen=True, eq=False)
class ClaimsCohort:
    patients: NDArray[np.int64]
    index_day: NDArray[np.int64]  # Of the outcome; `moved_back` is not taken off.
    moved_back: int
    first_outcome: NDArray[np.int64]  # Of every patient of the claims, in any setting; or NEVER.
    eligibility: Eligibility
    attrition: list[AttritionStep]
    notes: list[str]

    @property
    def is_outcome(self) -> NDArray[np.bool_]:
        """Return it for each diagnosis code."""
        return self.eligibility.is_outcome

    @property
    def is_exposure(self) -> NDArray[np.bool_]:
        """Return it for each drug code."""
        return self.eligibility.is_exposure


def select_cohort(claims: Claims, design: Design, moved_back: int = 0) -> ClaimsCohort:
    """Select the patients of a design. `moved_back` days put the index date earlier, for a placebo run."""
    eligibility, diagnoses, count = Eligibility(claims, design), claims.diagnoses, len(claims.patients)
    attrition = [AttritionStep("In the data", count)]

    def earliest(criterion: str, patient: Integers, day: Integers) -> NDArray[np.int64]:
        first = np.full(count, NEVER, np.int64)
        np.minimum.at(first, patient, day.astype(np.int64))
        attrition.append(AttritionStep(criterion, int((first != NEVER).sum())))
        return first

    rows = np.flatnonzero(eligibility.is_outcome[diagnoses.code])
    patient, day = diagnoses.patient[rows], diagnoses.day[rows]
    index = first = earliest("With the outcome", patient, day)
    if design.outcome_setting == "inpatient":
        patient, day = _admissions(claims, rows)
        index = earliest("Diagnosed in hospital", patient, day)
        first = np.minimum(first, index)
    if days := design.clean_days:
        is_clean = ~History(diagnoses, eligibility.is_outcome).has(patient, day - days, day - 1)
        is_clean &= eligibility.observed(patient, day, days)
        index = earliest(f"After {days:,} observed days without it", patient[is_clean], day[is_clean])

    patients = np.flatnonzero(index != NEVER)
    kept = np.ones(len(patients), np.bool_)
    for criterion, meets in eligibility.steps(patients, index[patients] - moved_back, moved_back):
        kept &= meets
        attrition.append(AttritionStep(criterion, int(kept.sum())))
    patients = patients[kept]
    notes = [*eligibility.notes, *_doubts(claims, patients, index[patients] - moved_back - design.reach)]
    return ClaimsCohort(patients, index[patients], moved_back, first, eligibility, attrition, notes)


def _admissions(claims: Claims, rows: Integers) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """Return the patients of the diagnoses that were made in hospital, and the days of admission.

    Such a diagnosis is often dated at discharge, which would put its own treatment in the case window.
    """
    diagnoses = claims.diagnoses
    patient, day = diagnoses.patient[rows], diagnoses.day[rows]
    is_inpatient = np.zeros(len(rows), np.bool_) if diagnoses.inpatient is None else diagnoses.inpatient[rows]
    if claims.stays:
        stay = claims.stays.holding(patient, day)
        day[stay >= 0] = claims.stays.first[stay[stay >= 0]]
        is_inpatient |= stay >= 0
    return patient[is_inpatient], day[is_inpatient]


def _doubts(claims: Claims, patients: Integers, opening: Integers) -> list[str]:
    """Return what suggests that the files do not fit together. Control windows begin on `opening`."""
    notes, deliveries = [], claims.deliveries
    is_kept = np.zeros(len(claims.patients), np.bool_)
    is_kept[patients] = True
    if len(patients) and not is_kept[deliveries.patient].any():
        notes.append("No patient of the cohort has any delivery. Do both files write patients the same way?")
    if claims.periods is None and len(deliveries) and (early := int((opening < deliveries.day.min()).sum())):
        notes.append(
            f"For {early:,} of the patients, the control window opens before the first delivery in the "
            "data. If deliveries were not recorded then, give observation periods."
        )
    return notes
