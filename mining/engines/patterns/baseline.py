"""Describes the cases of a study of claims on their index dates: a paper's Table 1."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mining.engines.patterns.claims import SEXES, UNKNOWN_AGE, Records
from mining.engines.patterns.claims_input import ClaimsInput
from mining.engines.patterns.claims_parameters import OLDEST
from mining.engines.patterns.eligibility import age_groups
from mining.engines.patterns.history import History
from mining.engines.patterns.items import DrugItems
from mining.engines.patterns.sequences import CASE, CONTROL, Integers
from mining.engines.spans import spans

AGE, SEX = "Age", "Sex"
PARTITIONS = (AGE, SEX)  # Groups whose counts add up to all the cases.
DIAGNOSES, DRUGS = "Commonest diagnoses in the year before", "Commonest drugs in the year before"
COMMONEST = 8
_AGE_BANDS = (18, 45, 65, 75, 85)
_YEAR = 365
_CASES_AT_ONCE = 10_000


class Characteristic(NamedTuple):
    """A row of the table: how many cases have something, or the quartiles of those with a value."""

    group: str
    name: str
    cases: int
    quartiles: tuple[float, float, float] | None = None


def baseline(study: ClaimsInput) -> list[Characteristic]:
    if not len(study.patients):
        return []
    return [*_people(study), *_observation(study), *_exposure(study), *_history(study)]


def _spread(group: str, name: str, values: NDArray[Any]) -> Characteristic:
    low, median, high = np.percentile(values, [25, 50, 75]).round(1).tolist()
    return Characteristic(group, name, len(values), (low, median, high))


def _people(study: ClaimsInput) -> Iterator[Characteristic]:
    if not (people := study.claims.people):
        return
    ages, sexes = people.ages(study.patients, study.cohort.index_day), people.sex[study.patients]
    counts = {}
    if len(known := ages[ages != UNKNOWN_AGE].clip(max=OLDEST)):
        yield _spread(AGE, f"Years, with older counted as {OLDEST}" if OLDEST in known else "Years", known)
        for name, (youngest, oldest) in age_groups(_AGE_BANDS).items():
            counts[AGE, name.capitalize()] = (known >= youngest) & (known <= (oldest or OLDEST))
        counts[AGE, "Unknown"] = ages == UNKNOWN_AGE
    if sexes.any():
        counts |= {(SEX, name.capitalize()): sexes == SEXES[name] for name in sorted(SEXES)}
        counts[SEX, "Unknown"] = sexes == 0
    yield from (Characteristic(*row, int(has.sum())) for row, has in counts.items() if has.any())


def _observation(study: ClaimsInput) -> Iterator[Characteristic]:
    claims, patients, day = study.claims, study.patients, study.cohort.index_day
    period = claims.observed.holding(patients, day - 1)
    if (period >= 0).all():
        years = (day - claims.observed.first[period]) / 365.25
        yield _spread("Before the index date", "Years observed", years)
    if claims.stays:
        days = claims.stays.days_in(patients, day - _YEAR, day - 1)
        yield Characteristic(
            "Before the index date", "In hospital in the year before", int(np.count_nonzero(days))
        )


def _exposure(study: ClaimsInput) -> Iterator[Characteristic]:
    _, patient, day, _ = study.events()
    side = study.side_of(patient, day)
    windows = {"In the case window": CASE} | (
        {"In the control window": CONTROL} if study.query.compares else {}
    )
    for name, wanted in windows.items():
        yield Characteristic("Any drug of the study", name, len(np.unique(patient[side == wanted])))


def _history(study: ClaimsInput) -> Iterator[Characteristic]:
    claims = study.claims
    labels, items = claims.knowledge.diagnoses.labels, DrugItems(claims, {})
    diagnosed = [[labels.get(code, code)] for code in claims.diagnoses.codes]
    delivered = [[it.label for it in items.items(code, "ingredient")] for code in claims.deliveries.codes]
    for group, records, names in (
        (DIAGNOSES, claims.diagnoses, diagnosed),
        (DRUGS, claims.deliveries, delivered),
    ):
        counts = _cases_by_name(records, names, study.patients, study.cohort.index_day)
        for name in sorted(counts, key=lambda name: (-counts[name], name))[:COMMONEST]:
            yield Characteristic(group, name, counts[name])


def _cases_by_name(
    records: Records, names: Sequence[Sequence[str]], patients: Integers, day: Integers
) -> dict[str, int]:
    """Count the cases with a record of each name in the year before. `names` has those of each code."""
    distinct, numbers = np.unique([*chain(*names)], return_inverse=True)
    sizes = np.array([*map(len, names)], np.int64)
    history, counts = History(records, sizes > 0), np.zeros(len(distinct), np.int64)
    for start in range(0, len(patients), _CASES_AT_ONCE):
        some = slice(start, start + _CASES_AT_ONCE)
        rows, case = history.between(patients[some], day[some] - _YEAR, day[some] - 1)
        code = records.code[rows]
        name = numbers[spans((np.cumsum(sizes) - sizes)[code], sizes[code])]
        pairs = np.unique(name * _CASES_AT_ONCE + np.repeat(case, sizes[code]))
        counts += np.bincount(pairs // _CASES_AT_ONCE, minlength=len(distinct))
    return {name: count for name, count in zip(distinct.tolist(), counts.tolist(), strict=True) if count}
