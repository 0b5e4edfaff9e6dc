"""A saved cohort on claims, where a patient is a case, and a drug or diagnosis an activity."""

from dataclasses import replace
from datetime import date
from functools import reduce

import numpy as np
from numpy.typing import NDArray

from careweb.errors import Refusal
from mining.engines.logs.cohorts import Definition, Step
from mining.engines.patterns.claims import Claims, Periods, Records

DRUG, DIAGNOSIS = "Drug", "Diagnosis"
_BEFORE_LABEL = " — "
_EPOCH = date(1970, 1, 1)


def activity_name(kind: str, code: str, label: str) -> str:
    """The kind is part of it, since N03 is both a class of drugs and a disease."""
    return f"{kind} {code}{_BEFORE_LABEL}{label}" if label else f"{kind} {code}"


def first_and_last_days(claims: Claims) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    first, last = (np.full(len(claims.patients), extreme, np.int64) for extreme in (2**31, -(2**31)))
    for records in (claims.deliveries, claims.diagnoses):
        np.minimum.at(first, records.patient, records.day.astype(np.int64))
        np.maximum.at(last, records.patient, records.day.astype(np.int64))
    return first, last


def left_after_each_step(claims: Claims, definition: Definition) -> list[NDArray[np.bool_]]:
    """Starting with everyone."""
    if definition.new_names:
        raise Refusal("A cohort of claims cannot rename. A study groups drugs by their classes.")
    left = [np.ones(len(claims.patients), bool)]
    for step in definition.steps:
        left.append(left[-1] & _passing(claims, step))
    return left


def restricted(claims: Claims, definition: Definition) -> Claims:
    kept = left_after_each_step(claims, definition)[-1]
    renumbered = (np.cumsum(kept) - 1).astype(np.int32)

    def of_kept(records: Records) -> Records:
        rows = kept[records.patient]
        used, codes = np.unique(records.code[rows], return_inverse=True)
        patients, names = renumbered[records.patient[rows]], [records.codes[code] for code in used.tolist()]
        return Records(patients, records.day[rows], codes.astype(np.int32), names, records.quantity[rows])

    if periods := claims.periods:
        rows = kept[periods.patient]
        periods = Periods(renumbered[periods.patient[rows]], periods.first[rows], periods.last[rows])
    return replace(
        claims,
        patients=[claims.patients[patient] for patient in np.flatnonzero(kept).tolist()],
        deliveries=of_kept(claims.deliveries),
        diagnoses=of_kept(claims.diagnoses),
        periods=periods,
    )


def _passing(claims: Claims, step: Step) -> NDArray[np.bool_]:
    if step.rule in ("has_any", "lacks"):
        has = reduce(np.logical_or, (_having(claims, name) for name in step.value))
        return has if step.rule == "has_any" else ~has
    if step.rule not in ("period", "stay"):
        raise Refusal("A cohort of claims can ask only for a period, a span, drugs and diagnoses.")
    first, last = first_and_last_days(claims)
    days = first if step.rule == "period" else last - first
    low, high = ((bound - _EPOCH).days if isinstance(bound, date) else bound for bound in step.value)
    return (days >= (-np.inf if low is None else low)) & (days <= (np.inf if high is None else high))


def _having(claims: Claims, name: str) -> NDArray[np.bool_]:
    kind, _, code = name.partition(_BEFORE_LABEL)[0].partition(" ")
    if kind == DRUG:
        records, lineages = claims.deliveries, claims.drug_classes
    elif kind == DIAGNOSIS:
        records = claims.diagnoses
        lineages = list(map(claims.knowledge.diagnoses.lineage, records.codes))
    else:
        raise Refusal(f"Choose from the list, or write a code as “{DRUG} N03A” or “{DIAGNOSIS} G40”.")
    is_covered = np.array([code in lineage for lineage in lineages], bool)
    return np.bincount(records.patient[is_covered[records.code]], minlength=len(claims.patients)) > 0
