"""Synthetic claims whose truth is known, with the features that mislead a case-crossover study.

Outcomes come from a daily hazard, which a patient's frailty and any harmful exposure multiply. The frail also
take more drugs, so cases differ from other patients in every scenario.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from mining.engines.patterns.claims import Claims, Periods, Records
from mining.engines.patterns.knowledge import Drug, Knowledge
from mining.engines.patterns.sequences import Integers, moment_of

OUTCOME = "G40"
HARMFUL, COMPANION, PARTNER, STATIN = "M01AE01", "A02BC01", "B01AA03", "C10AA05"
BRAND, GENERIC = "N03AX14/1/brand", "N03AX14/1/generic"
_FIRST_DAY, _DAYS, _REFILL = 18_000, 4 * 365, 30
_BYSTANDERS = [f"R0{1 + number % 5}AA0{1 + number // 5}" for number in range(10)]
_MARKET = [(f"N03AX{14 + group}", str(1 + group)) for group in range(3)]

Deliveries = tuple[Integers, Integers]  # Patients and days.


@dataclass(frozen=True)
class Scenario:
    trend: Literal["none", "rising", "falling"] = "none"  # Of generics' share, and of some drugs' use.
    lifelong: bool = False  # Patients start a statin, and stay on it.
    late_entry: bool = False  # Half join late, and a fifth leave early.
    hospital: bool = False  # Many cases had a stay, with no deliveries, in their control window.
    effect: Literal["none", "drug", "switch", "interaction", "first symptoms"] = "none"
    ratio: float = 3
    risk_days: int = 90
    cases_only: bool = False
    periods: bool = False  # Whether the files say when each patient was observed.
    patients: int = 3000  # About a quarter have the outcome.


def scenario_claims(scenario: Scenario, seed: int) -> Claims:
    generator, count = np.random.default_rng(seed), scenario.patients
    frailty = generator.gamma(4, 1 / 4, count)
    drugs = _occasional(generator, scenario, frailty) | _market(generator, scenario)
    if scenario.lifelong:
        takers = np.flatnonzero(generator.random(count) < 0.4 * frailty)
        drugs[STATIN] = _refills(generator, takers, generator.integers(-200, _DAYS, len(takers)))
    outcome = _outcomes(generator, scenario, frailty, drugs)
    if scenario.effect == "first symptoms":
        treated = np.flatnonzero((outcome < _DAYS) & (generator.random(count) < 0.15))
        extra = treated, outcome[treated] - generator.integers(1, 11, len(treated))
        drugs[COMPANION] = _joined(drugs[COMPANION], extra)

    entry, last = np.zeros(count, np.int64), np.full(count, _DAYS - 1)
    if scenario.late_entry:
        entry = generator.integers(_DAYS, size=count) * (generator.random(count) < 0.5)
        last = np.where(generator.random(count) < 0.2, generator.integers(entry, _DAYS), last)
    is_case = (entry <= outcome) & (outcome <= last)
    has_stay = is_case & (generator.random(count) < 0.5 * scenario.hospital)
    admission = outcome - generator.integers(130, 180, count)
    discharge = admission + generator.integers(14, 40, count)

    drugs = dict(sorted(drugs.items()))
    patient, day = _joined(*drugs.values())
    code = np.repeat(np.arange(len(drugs)), [len(days) for _, days in drugs.values()])
    seen = (entry[patient] <= day) & (day <= last[patient]) & (is_case[patient] | (not scenario.cases_only))
    seen &= ~(has_stay[patient] & (admission[patient] <= day) & (day <= discharge[patient]))
    kept = is_case | (np.bincount(patient[seen], minlength=count) > 0)
    number = (np.cumsum(kept) - 1).astype(np.int32)

    def records(patient: Integers, day: Integers, code: Integers, codes: list[str]) -> Records:
        days, packs = (day + _FIRST_DAY).astype(np.int32), np.ones(len(day), np.int32)
        return Records(number[patient], days, code.astype(np.int32), codes, packs)

    def periods(who: NDArray[np.bool_], *ends: Integers) -> Periods:
        return Periods(number[who], *((end[who] + _FIRST_DAY).astype(np.int32) for end in ends))

    cases = np.flatnonzero(is_case)
    return Claims(
        [f"S{at:06}" for at in range(int(kept.sum()))],
        records(patient[seen], day[seen], code[seen], list(drugs)),
        records(cases, outcome[cases], np.zeros_like(cases), [OUTCOME]),
        periods(kept, entry, last) if scenario.periods else None,
        _knowledge(tuple(drugs)),
        periods(has_stay, admission, discharge) if scenario.hospital else None,
    )


def _occasional(
    generator: np.random.Generator, scenario: Scenario, frailty: NDArray[np.float64]
) -> dict[str, Deliveries]:
    """Generate drugs that are given now and then. The companion often comes soon after the harmful drug."""

    def deliveries(a_year: float, follows_trend: bool = False) -> Deliveries:
        liking = frailty * generator.gamma(2, 1 / 2, len(frailty))
        patient = np.repeat(np.arange(len(frailty)), generator.poisson(a_year * _DAYS / 365 * liking))
        when = generator.random(len(patient))
        if follows_trend and scenario.trend != "none":
            when = when ** (1 / 3) if scenario.trend == "rising" else 1 - when ** (1 / 3)
        return patient, (when * _DAYS).astype(np.int64)

    drugs = {code: deliveries(3 / (1 + rank), rank % 2 == 1) for rank, code in enumerate(_BYSTANDERS)}
    common = 1.2 if scenario.effect == "interaction" else 0.4
    drugs |= {HARMFUL: deliveries(common), PARTNER: deliveries(common)}
    patient, day = (column[::2] for column in drugs[HARMFUL])
    return drugs | {
        COMPANION: _joined(deliveries(0.2), (patient, day + generator.integers(4, size=len(day))))
    }


def _market(generator: np.random.Generator, scenario: Scenario) -> dict[str, Deliveries]:
    """Generate monthly refills. One in six is chosen afresh, as a generic by that day's market share."""
    drugs, group = {}, generator.integers(len(_MARKET), size=scenario.patients)
    for number, (atc, name) in enumerate(_MARKET):
        takers = np.flatnonzero(group == number)
        patient, day = _refills(generator, takers, generator.integers(-_REFILL, 0, len(takers)))
        share = 0.5 + {"none": 0, "rising": 0.9, "falling": -0.9}[scenario.trend] * (day / _DAYS - 0.5)
        is_chosen = (generator.random(len(day)) < 1 / 6) | (np.diff(patient, prepend=-1) != 0)
        is_generic = (generator.random(len(day)) < share)[
            np.maximum.accumulate(is_chosen * np.arange(len(day)))
        ]
        for status, rows in (("brand", ~is_generic), ("generic", is_generic)):
            drugs[f"{atc}/{name}/{status}"] = patient[rows], day[rows]
    return drugs


def _refills(generator: np.random.Generator, patients: Integers, start: Integers) -> Deliveries:
    day = start[:, None] + _REFILL * np.arange(_DAYS // _REFILL + 8)
    day += generator.integers(-4, 5, day.shape)
    row, refill = np.nonzero((day < _DAYS) & (generator.random(day.shape) < 0.97))
    return patients[row], day[row, refill]


def _outcomes(
    generator: np.random.Generator,
    scenario: Scenario,
    frailty: NDArray[np.float64],
    drugs: dict[str, Deliveries],
) -> Integers:
    """Return each patient's first day with the outcome, or a day past the end.

    Days are proposed at the highest hazard, and those out of the risk period are thinned (Lewis and Shedler).
    """
    count, ratio = len(frailty), scenario.ratio
    patient = np.repeat(np.arange(count), generator.poisson(0.25 * ratio * frailty))
    day = generator.integers(_DAYS, size=len(patient))

    def lately(deliveries: Deliveries) -> NDArray[np.bool_]:
        moments = np.sort(moment_of(*deliveries))
        first, last = (
            np.searchsorted(moments, moment_of(patient, day - ago)) for ago in (scenario.risk_days, 0)
        )
        return last > first

    at_risk = np.zeros(len(day), np.bool_)
    if scenario.effect in ("drug", "interaction"):
        at_risk = lately(drugs[HARMFUL]) & (scenario.effect == "drug" or lately(drugs[PARTNER]))
    elif scenario.effect == "switch":
        who, when = _joined(drugs[BRAND], drugs[GENERIC])
        order = np.lexsort((when, who))
        is_generic = order >= len(drugs[BRAND][0])
        switches = order[1:][is_generic[1:] & ~is_generic[:-1] & (np.diff(who[order]) == 0)]
        at_risk = lately((who[switches], when[switches]))
    happens = at_risk | (generator.random(len(day)) < 1 / ratio)
    outcome = np.full(count, 2 * _DAYS)
    np.minimum.at(outcome, patient[happens], day[happens])
    return outcome


def _joined(*deliveries: Deliveries) -> Deliveries:
    return np.concatenate([each[0] for each in deliveries]), np.concatenate([each[1] for each in deliveries])


def _knowledge(codes: Sequence[str]) -> Knowledge:
    """Return a drug table in which each drug's item is written as its code is."""
    drugs = {}
    for code in codes:
        atc, *market = code.split("/")
        drugs[code] = Drug(atc=atc, group=market[0], generic=market[1] == "generic") if market else Drug()
    return Knowledge(drugs)
