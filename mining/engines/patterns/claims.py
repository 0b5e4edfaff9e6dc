"""Claims as columns: who was given which drug, or which diagnosis, on which day."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from mining.engines.patterns.knowledge import Knowledge
from mining.engines.patterns.sequences import Integers, moment_of

NEVER = np.iinfo(np.int32).max
SEXES = {"male": 1, "female": 2}  # As in ISO 5218, where 0 is unknown.
UNKNOWN_AGE = -1
_HALF_YEAR = 183


@dataclass(frozen=True, eq=False)
class Records:
    """Deliveries or diagnoses, in any order. Days count from 1970."""

    patient: NDArray[np.int32]
    day: NDArray[np.int32]
    code: NDArray[np.int32]  # Into `codes`, which are sorted.
    codes: Sequence[str]
    quantity: NDArray[np.int32]
    supply: NDArray[np.int32] | None = None  # The days that a delivery lasts; 0 where unknown.
    inpatient: NDArray[np.bool_] | None = None  # Whether a diagnosis is marked as made in hospital.

    def __len__(self) -> int:
        return len(self.day)

    @cached_property
    def code_counts(self) -> NDArray[np.int64]:
        return np.bincount(self.code, minlength=len(self.codes))


@dataclass(frozen=True, eq=False)
class Periods:
    """Observation periods or hospital stays, both days included, in order of patient and day.

    One patient's periods neither touch nor overlap. The methods take any patients, each with their own days.
    """

    patient: NDArray[np.int32]
    first: NDArray[np.int32]
    last: NDArray[np.int32]

    def holding(self, patient: Integers, day: Integers) -> NDArray[np.int64]:
        """Return the period in which each day lies, or -1."""
        if not len(self.patient):
            return np.full(len(patient), -1)
        latest = self._latest(patient, day)
        return np.where((self.patient[latest] == patient) & (day <= self.last[latest]), latest, -1)

    def covers(self, patient: Integers, first: Integers, last: Integers) -> NDArray[np.bool_]:
        period = self.holding(patient, first)
        begins, ends = np.append(self.first, 0)[period], np.append(self.last, 0)[period]
        return (period >= 0) & (begins <= last) & (last <= ends)

    def days_in(self, patient: Integers, first: Integers, last: Integers) -> NDArray[np.int64]:
        """Count the days from `first` to `last` that lie in a period."""
        totals = np.cumsum(np.concatenate([[0], self.last - self.first + 1]), dtype=np.int64)
        ends = np.append(self.last, 0)

        def up_to(day: Integers) -> NDArray[np.int64]:
            period = self.holding(patient, day)
            return totals[self._latest(patient, day) + 1] - (period >= 0) * (ends[period] - day)

        return up_to(last) - up_to(first - 1)

    def _latest(self, patient: Integers, day: Integers) -> NDArray[np.int64]:
        return np.searchsorted(moment_of(self.patient, self.first), moment_of(patient, day), "right") - 1


@dataclass(frozen=True, eq=False)
class People:
    """What is known of each patient of the claims."""

    birth_day: NDArray[np.int32]  # NEVER where unknown. A year of birth alone gives its 1 July.
    sex: NDArray[np.int8]

    @property
    def has_ages(self) -> bool:
        return bool((self.birth_day != NEVER).any())

    def ages(self, patient: Integers, day: Integers) -> NDArray[np.int64]:
        """Return each age in whole years on that day, or UNKNOWN_AGE."""
        born = self.birth_day[patient].astype(np.int64)
        is_known = born <= day + _HALF_YEAR  # 1 July may lie after an infant's first records.
        years = (_as_yyyymmdd(day) - _as_yyyymmdd(np.minimum(born, day))) // 10_000
        return np.where(is_known, years, UNKNOWN_AGE)


def _as_yyyymmdd(day: Integers) -> NDArray[np.int64]:
    date = day.astype("datetime64[D]")
    month = date.astype("datetime64[M]")
    years, months = np.divmod(month.astype(np.int64), 12)
    return 10_000 * years + 100 * months + (date - month).astype(np.int64)


@dataclass(frozen=True, eq=False)
class Claims:
    patients: Sequence[str]
    deliveries: Records
    diagnoses: Records
    periods: Periods | None
    knowledge: Knowledge
    stays: Periods | None = None  # In hospital, from admission to discharge.
    people: People | None = None

    @cached_property
    def first_day(self) -> int:
        return min(
            (int(kind.day.min()) for kind in (self.deliveries, self.diagnoses) if len(kind)), default=0
        )

    @cached_property
    def recorded(self) -> Periods:
        """Return each patient's time from their first record to their last."""
        first, last = (np.full(len(self.patients), day, np.int32) for day in (NEVER, -NEVER))
        for records in (self.deliveries, self.diagnoses):
            np.minimum.at(first, records.patient, records.day)
            np.maximum.at(last, records.patient, records.day)
        patient = np.flatnonzero(first <= last).astype(np.int32)
        return Periods(patient, first[patient], last[patient])

    @property
    def observed(self) -> Periods:
        return self.periods or self.recorded

    @cached_property
    def drug_classes(self) -> list[frozenset[str]]:
        """Return the classes of each delivered code."""
        return [self.knowledge.classes_of(code) for code in self.deliveries.codes]

    @cached_property
    def diagnosis_classes(self) -> list[frozenset[str]]:
        """Return each diagnosed code with all above it."""
        return [self.knowledge.diagnoses.lineage(code) for code in self.diagnoses.codes]
