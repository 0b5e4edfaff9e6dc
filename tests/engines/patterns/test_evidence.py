"""Cohorts, and whether the statistics keep their promises."""

from itertools import product

import numpy as np
import polars as pl
import pytest
from scipy import stats

from careweb.errors import Refusal
from mining.engines.logs.event_log import Event, EventLog
from mining.engines.patterns.claims_input import ClaimsInput
from mining.engines.patterns.claims_parameters import ClaimsQuery, Design
from mining.engines.patterns.cohort import select_cohort
from mining.engines.patterns.event_log_input import EventLogInput
from mining.engines.patterns.log_parameters import LogQuery
from mining.engines.patterns.on_logs.groups import Group
from mining.engines.patterns.study import find_patterns
from mining.engines.patterns.table import pattern_table
from mining.engines.synthetic.claims import synthetic_claims
from mining.engines.time_units import HOUR
from tests.engines.patterns import reference

PAPER = {"outcome": ("G40", "G41"), "atc": ("N03A",), "switches": 1}


def test_cohorts_with_nothing_planted_seldom_give_a_finding():
    query = ClaimsQuery(**PAPER, min_support=3, permutations=199)
    alarms = unadjusted = 0
    for seed in range(60):
        claims = synthetic_claims(700, deliveries_each=0, drugs=0, effect=0, seed=seed).claims()
        table = pattern_table(find_patterns(ClaimsInput(claims, query)))
        alarms += (table["p_adjusted"] < 0.05).any()
        unadjusted += (table["p"] < 0.05).any()
    assert stats.binomtest(alarms, 60, 0.05, "greater").pvalue > 0.05
    assert unadjusted > 9


def test_a_planted_switch_is_found_and_its_placebo_is_not():
    claims, query = (
        synthetic_claims(2500, deliveries_each=0, drugs=0).claims(),
        ClaimsQuery(**PAPER, min_support=10),
    )
    real, placebo = (find_patterns(ClaimsInput(claims, query, placebo=moved)) for moved in (False, True))
    best = pattern_table(real, placebo).row(0, named=True)
    assert best["pattern"] == "N03AX14/104/brand > N03AX14/104/generic"
    assert best["p_adjusted"] < 0.01 and best["ci_low"] > 2
    assert best["placebo_ci_low"] < 1 < best["placebo_ci_high"]


def test_adjusted_p_is_near_that_of_trying_every_swap():
    raw = reference.random_raw(4, patients=12)
    settings = {"window": 9, "min_support": 2, "max_length": 2, "permutations": 20_000}
    query = ClaimsQuery(outcome=("G",), design="case-crossover", **settings)
    pairs = reference.windows(raw, query)
    family = [sets for sets in reference.supports(pairs, 2).values() if len(sets[0] | sets[1]) >= 2]
    signs = np.array([[(p in case) - (p in control) for p in range(len(pairs))] for case, control in family])
    swaps = np.array(list(product([1, -1], repeat=len(pairs))))
    strongest = (np.abs(swaps @ signs.T) / np.sqrt(np.maximum(np.abs(signs).sum(axis=1), 1))).max(axis=1)
    table = pattern_table(find_patterns(ClaimsInput(raw.claims(), query)))
    assert table["p_adjusted"].min() < 0.9
    for b, c, adjusted in table.select("case_only", "control_only", "p_adjusted").rows():
        assert adjusted == pytest.approx((strongest >= abs(b - c) / (b + c) ** 0.5 - 1e-9).mean(), abs=0.015)


def test_groups_dealt_at_random_seldom_differ_and_a_true_difference_shows():
    chance = np.random.default_rng(0)
    cases = {
        str(n): [Event("abcdef"[a], hour * HOUR) for hour, a in enumerate(chance.integers(6, size=5))]
        for n in range(600)
    }
    log, query = EventLog.of(cases), LogQuery(task="emerging", min_support=5, growth=1, permutations=199)

    def table(group):
        return pattern_table(find_patterns(EventLogInput(log, query, Group(group))))

    assert sum((table(chance.random(600) < 0.2)["p_adjusted"] < 0.05).any() for _ in range(40)) <= 5
    best = table(np.array([events[0].activity == "c" for events in cases.values()])).row(0, named=True)
    assert best["pattern"].startswith("c") and best["p_adjusted"] < 0.05


def test_observation_periods_decide_who_is_kept():
    periods = [("whole", 80, 99), ("renewed", 0, 89), ("renewed", 90, None), ("broken", 0, 88),
               ("broken", 90, 200), ("late", 81, 200), ("left", 0, 98), ("stranger", 0, 200)]  # fmt: skip
    names = ["whole", "renewed", "broken", "late", "left", "unlisted"]
    raw = reference.Raw([("well", 0, "21", 1)], [(name, 100, "G403") for name in names])
    frame = pl.DataFrame(periods, {"patient": pl.String, "first": pl.Int32, "last": pl.Int32}, orient="row")
    claims = raw.claims(("periods", frame))
    cohort = select_cohort(claims, Design(outcome=("g40.3",), window=10))
    assert [claims.patients[patient] for patient in cohort.patients] == ["renewed", "whole"]
    assert [step.remaining for step in cohort.attrition] == [7, 6, 2]


def test_stable_treatment_allows_another_maker_but_not_another_drug():
    given = {
        "same": ["21", "22"],
        "changed": ["21", "3400900000011"],
        "stopped": ["21", "41"],
        "none": ["41", "41"],
    }
    deliveries = [
        (name, day, drug, 1)
        for name, drugs in given.items()
        for day, drug in zip((0, 19), drugs, strict=True)
    ]
    claims = reference.Raw(deliveries, [(name, 40, "G40") for name in given]).claims()
    cohort = select_cohort(claims, Design(outcome=("G40",), atc=("N03",), window=10, stable_days=20))
    assert [claims.patients[patient] for patient in cohort.patients] == ["same"]


def test_codes_that_match_nothing_are_named():
    claims = reference.random_raw(0).claims()
    with pytest.raises(Refusal, match="No diagnosis is at or below K92"):
        select_cohort(claims, Design(outcome=("K92",)))
    assert (
        "No delivery is at or below C10."
        in select_cohort(claims, Design(outcome=("G40",), atc=("N03", "C10"))).notes
    )


def test_an_empty_cohort_gives_an_empty_table():
    for route in ("counts", "full"):
        query = ClaimsQuery(outcome=("G40",), window=1000, route=route)
        assert pattern_table(find_patterns(ClaimsInput(reference.random_raw(0).claims(), query))).is_empty()
