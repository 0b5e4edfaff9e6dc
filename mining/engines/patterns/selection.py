"""A saved cohort on claims, where a patient is a case, and a drug or diagnosis an activity."""

from collections.abc import Collection
from dataclasses import replace
from functools import cached_property

import numpy as np

from careweb.errors import Refusal
from mining.engines.criteria.base import Part
from mining.engines.criteria.between import TimeBetween
from mining.engines.criteria.case_facts import LengthOfStay, Period
from mining.engines.criteria.cases import EventTable, Integers
from mining.engines.criteria.cohorts import Definition
from mining.engines.criteria.events import EndsWith, EventFilter, StartsWith
from mining.engines.criteria.logic import Combination, meeting_all
from mining.engines.logs.event_log import TextColumn
from mining.engines.patterns.claims import Claims, People, Periods, Records
from mining.engines.patterns.codes import canonical
from mining.engines.time_units import DAY

DRUG, DIAGNOSIS = "Drug", "Diagnosis"
_BEFORE_LABEL = " — "
_FAR_DAY = 10**7
_DOES_NOT_APPLY = "A cohort of claims can ask only about a period, a span, and drugs and diagnoses."


def activity_name(kind: str, code: str, label: str) -> str:
    """The kind is part of it, since N03 is both a class of drugs and a disease."""
    return f"{kind} {code}{_BEFORE_LABEL}{label}" if label else f"{kind} {code}"


class ClaimsCases:
    """The `CaseColumns` of claims. A code covers all below it, and records have no time of day."""

    timezone, dates, has_times = "UTC", None, True

    def __init__(self, claims: Claims) -> None:
        self._claims, self.count = claims, len(claims.patients)

    @cached_property
    def starts(self) -> Integers:
        return self._days(np.minimum, _FAR_DAY) * DAY

    @cached_property
    def stays(self) -> Integers:
        return self._days(np.maximum, -_FAR_DAY) * DAY - self.starts

    @property
    def last_starts(self) -> Integers:
        return self.stays

    @property
    def lengths(self) -> Integers:
        return np.bincount(self.events(()).case, minlength=self.count)

    @property
    def flaws(self) -> Integers:
        raise Refusal(_DOES_NOT_APPLY)

    def attribute(self, name: str) -> TextColumn:
        raise Refusal(_DOES_NOT_APPLY)

    def events(self, activities: Collection[str]) -> EventTable:
        claims, parts, first_code = self._claims, [], 0
        asked = [kind_and_code(name) for name in activities]
        for kind, records in ((DRUG, claims.deliveries), (DIAGNOSIS, claims.diagnoses)):
            is_covered = np.full(len(records.codes), not activities)
            if codes := {code for of, code in asked if of == kind}:
                lineages = claims.drug_classes if kind == DRUG else claims.diagnosis_classes
                is_covered = np.array([not codes.isdisjoint(lineage) for lineage in lineages], bool)
            rows = is_covered[records.code]
            parts.append([records.patient[rows], records.code[rows] + first_code, records.day[rows]])
            first_code += len(records.codes)
        patient, code, day = np.hstack(parts).astype(np.int64)
        start = day * DAY - self.starts[patient]
        return EventTable(patient, code, start, start)

    def prefetch(self, activities: Collection[str]) -> None:
        pass

    def _days(self, extreme: np.ufunc, without_records: int) -> Integers:
        days = np.full(self.count, without_records, np.int32)
        for records in (self._claims.deliveries, self._claims.diagnoses):
            extreme.at(days, records.patient, records.day)
        return days.astype(np.int64)


def applies(part: type[Part]) -> bool:
    """Tell whether a criterion, or a group of fields in one, has a meaning for claims."""
    is_of_events = issubclass(part, EventFilter | TimeBetween | StartsWith | EndsWith)
    return is_of_events or issubclass(part, Period | LengthOfStay | Combination)


def check_applies(definition: Definition) -> None:
    if definition.new_names:
        raise Refusal("A cohort of claims cannot rename. A study groups drugs by their classes.")
    if not all(applies(type(part)) for step in definition.steps for part in step.walk()):
        raise Refusal(_DOES_NOT_APPLY)


def restricted(claims: Claims, definition: Definition) -> Claims:
    """Return the claims of the cohort's patients alone."""
    check_applies(definition)
    kept = meeting_all(definition.steps, ClaimsCases(claims))
    renumbered = (np.cumsum(kept) - 1).astype(np.int32)

    def of_kept(records: Records) -> Records:
        rows = kept[records.patient]
        used, codes = np.unique(records.code[rows], return_inverse=True)
        supply = None if records.supply is None else records.supply[rows]
        inpatient = None if records.inpatient is None else records.inpatient[rows]
        return Records(
            renumbered[records.patient[rows]],
            records.day[rows],
            codes.astype(np.int32),
            [records.codes[code] for code in used.tolist()],
            records.quantity[rows],
            supply,
            inpatient,
        )

    def periods_of_kept(periods: Periods) -> Periods:
        rows = kept[periods.patient]
        return Periods(renumbered[periods.patient[rows]], periods.first[rows], periods.last[rows])

    return replace(
        claims,
        patients=[claims.patients[patient] for patient in np.flatnonzero(kept).tolist()],
        deliveries=of_kept(claims.deliveries),
        diagnoses=of_kept(claims.diagnoses),
        periods=claims.periods and periods_of_kept(claims.periods),
        stays=claims.stays and periods_of_kept(claims.stays),
        people=claims.people and People(claims.people.birth_day[kept], claims.people.sex[kept]),
    )


def kind_and_code(name: str) -> tuple[str, str]:
    kind, _, code = name.partition(_BEFORE_LABEL)[0].partition(" ")
    if kind not in (DRUG, DIAGNOSIS):
        raise Refusal(f"Choose from the list, or write a code as “{DRUG} N03A” or “{DIAGNOSIS} G40”.")
    return kind, canonical(code)
