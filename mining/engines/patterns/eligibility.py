"""What a study of claims asks of a case or a control on their date, apart from the outcome."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from mining.engines.parameters import InvalidParameter
from mining.engines.patterns.claims import SEXES, Claims
from mining.engines.patterns.claims_parameters import Design
from mining.engines.patterns.history import EVER, History
from mining.engines.patterns.sequences import Integers

Mask = NDArray[np.bool_]


class Eligibility:
    """A design's criteria on some claims. Its methods take any pairs of a patient and a date."""

    def __init__(self, claims: Claims, design: Design) -> None:
        self.claims, self.design = claims, design
        self.notes: list[str] = []
        self.is_outcome = self._covered("outcome", design.outcome, of_drugs=False)
        self.is_exposure = np.ones(len(claims.deliveries.codes), np.bool_)
        if design.atc:
            self.is_exposure = self._covered("atc", design.atc, of_drugs=True)
        self._histories = {
            field: History(
                claims.deliveries if of_drugs else claims.diagnoses,
                self._covered(field, codes, of_drugs=of_drugs),
            )
            for field, of_drugs in (
                ("prior_diagnoses", False),
                ("excluded_diagnoses", False),
                ("excluded_drugs", True),
            )
            if (codes := getattr(design, field))
        }
        for members in design.drug_sets.values():
            self.is_exposure |= self._covered("sets", members, of_drugs=True)
        self._check_that_it_is_known()

    @cached_property
    def exposures(self) -> History:
        return History(self.claims.deliveries, self.is_exposure)

    def met(self, patient: Integers, day: Integers) -> Mask:
        return np.all([meets for _, meets in self.steps(patient, day)], axis=0)

    def steps(self, patient: Integers, day: Integers, moved_back: int = 0) -> Iterator[tuple[str, Mask]]:
        """Yield each criterion in words, with who meets it. `day` is `moved_back` days before the outcome."""
        claims, design = self.claims, self.design
        needed = design.days_observed
        yield f"Observed for the {needed + moved_back:,} days before it", self.observed(patient, day, needed)
        if claims.people and (design.min_age is not None or design.max_age is not None):
            age = claims.people.ages(patient, day)
            is_old_enough = age >= (design.min_age or 0)
            yield (
                f"Aged {age_range(design.min_age, design.max_age)}",
                is_old_enough if design.max_age is None else is_old_enough & (age <= design.max_age),
            )
        if claims.people and design.sex != "any":
            yield design.sex.capitalize(), claims.people.sex[patient] == SEXES[design.sex]
        for field, history in self._histories.items():
            is_needed = field == "prior_diagnoses"
            days = design.prior_days if is_needed else design.exclusion_days
            hierarchy = claims.knowledge.diagnoses
            names = in_words(
                getattr(design, field),
                {code: claims.knowledge.drug_name(code) for code in design.excluded_drugs}
                if field == "excluded_drugs"
                else hierarchy.labels,
            )
            what = f"{'With a' if is_needed else 'No'} {'delivery' if 'drugs' in field else 'diagnosis'}"
            when = f"in the {days:,} days before" if days else "at any time before"
            yield (
                f"{what} of {names} {when}",
                history.has(patient, day - (days or EVER), day - 1) == is_needed,
            )
        if days := design.stable_days:
            yield (
                f"On stable treatment for {days:,} days",
                self._stable(patient, day - design.reach - days, days),
            )

    def observed(self, patient: Integers, day: Integers, days: int) -> Mask:
        """Return who was observed on all of so many days before the date."""
        if self.claims.periods is None and not self.design.has_controls:
            return day - days >= self.claims.first_day
        return self.claims.observed.covers(patient, day - days, day - 1)

    def _covered(self, field: str, ancestors: Sequence[str], *, of_drugs: bool) -> Mask:
        lineages = self.claims.drug_classes if of_drugs else self.claims.diagnosis_classes
        met = [lineage.intersection(ancestors) for lineage in lineages]
        unmet = [ancestor for ancestor in ancestors if not any(ancestor in found for found in met)]
        message = f"No {'delivery' if of_drugs else 'diagnosis'} is at or below {', '.join(unmet)}."
        if len(unmet) == len(ancestors) and not field.startswith("excluded"):
            raise InvalidParameter(
                field, f"{message} Check the code, or add a drug table or code list that has it."
            )
        if unmet:
            self.notes.append(message)
        return np.array([bool(found) for found in met], np.bool_)

    def _check_that_it_is_known(self) -> None:
        """Refuse a setting that the claims hold nothing for."""
        claims, design, people = self.claims, self.design, self.claims.people
        for field in ("min_age", "max_age"):
            if getattr(design, field) is not None and not (people and people.has_ages):
                raise InvalidParameter(field, "No patient’s age is known. Add a table of patients.")
        if design.sex != "any" and not (people and people.sex.any()):
            raise InvalidParameter("sex", "No patient’s sex is known. Add a table of patients.")
        if design.exposure == "supply" and claims.deliveries.supply is None and not design.grace_days:
            raise InvalidParameter(
                "exposure", "No delivery has a days’ supply or an end. Give a grace period to stand for it."
            )
        if design.outcome_setting == "inpatient" and not claims.stays and claims.diagnoses.inpatient is None:
            raise InvalidParameter(
                "outcome_setting",
                "Nothing says which diagnoses were made in hospital. Add the hospital stays.",
            )

    def _stable(self, patient: Integers, begin: Integers, days: int) -> Mask:
        """Return who was treated in both halves of the period, with the same substances and strengths."""
        deliveries = self.claims.deliveries
        numbers: dict[tuple[str, str | None], int] = {}
        drugs = ((code, self.claims.knowledge.drug(code)) for code in deliveries.codes)
        treatment = np.array(
            [
                numbers.setdefault((drug.atc or code, drug.strength or drug.group), len(numbers))
                for code, drug in drugs
            ],
            np.int64,
        )
        halves = (begin, begin + days // 2 - 1), (begin + days // 2, begin + days - 1)
        early, late = (
            place.astype(np.int64) * len(numbers) + treatment[deliveries.code[rows]]
            for rows, place in (self.exposures.between(patient, *half) for half in halves)
        )
        stable = np.zeros(len(begin), np.bool_)
        stable[early // len(numbers)] = True
        stable[np.setxor1d(early, late) // len(numbers)] = False
        return stable


def age_range(youngest: int | None, oldest: int | None) -> str:
    if oldest is None:
        return f"{youngest} or over"
    return f"{youngest} to {oldest}" if youngest else f"under {oldest + 1}"


def age_groups(
    starts: Iterable[int], youngest: int | None = None, oldest: int | None = None
) -> dict[str, tuple[int, int | None]]:
    """Cut a range of ages where groups start. Return each group's youngest and oldest age, by its name."""
    youngest = youngest or 0
    cuts = sorted({age for age in starts if youngest < age and (oldest is None or age <= oldest)})
    ranges = zip([youngest, *cuts], [*(age - 1 for age in cuts), oldest], strict=True)
    return {age_range(low, high): (low, high) for low, high in ranges}


def in_words(codes: Sequence[str], labels: Mapping[str, str], most: int = 3) -> str:
    """Name codes as alternatives, as in "Epilepsy or Status epilepticus"."""
    names = [labels.get(code, code) for code in codes[:most]]
    return " or ".join(names + [f"{len(codes) - most:,} more"] * (len(codes) > most))
