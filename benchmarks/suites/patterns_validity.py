"""Whether the findings of a claims study are true, over many synthetic cohorts for each scenario."""

import json
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
from scipy import stats

from benchmarks.harness import Bench, peer, report
from mining.engines.patterns.claims_input import ClaimsInput
from mining.engines.patterns.claims_parameters import ClaimsQuery
from mining.engines.patterns.study import find_patterns
from mining.engines.patterns.table import pattern_table
from mining.engines.stats.logistic import fit_logistic
from mining.engines.synthetic.claims_scenarios import (
    BRAND,
    COMPANION,
    GENERIC,
    HARMFUL,
    OUTCOME,
    PARTNER,
    Scenario,
    scenario_claims,
)

QUERY = ClaimsQuery(outcome=(OUTCOME,))
FIRST_SEED = 1000  # The method was developed on lower ones.
WITH_NO_EFFECT = {
    "nothing amiss": Scenario(),
    "a rising trend": Scenario(trend="rising"),
    "a falling trend": Scenario(trend="falling"),
    "lifelong treatment": Scenario(lifelong=True),
    "late entry": Scenario(late_entry=True),
    "hospital stays": Scenario(hospital=True),
    "all of them": Scenario("rising", lifelong=True, late_entry=True, hospital=True),
}


def run(bench: Bench) -> None:
    seeds = range(FIRST_SEED, FIRST_SEED + (12 if bench.quick else 200))
    print(f"{len(seeds)} cohorts a scenario. Every other one has cases only; one in four has periods.")
    no_effect(seeds)
    harmful_drug(seeds)
    other_effects(seeds)
    _against_statsmodels()


def tables(scenario: Scenario, seeds: range, query: ClaimsQuery = QUERY) -> Iterator[pl.DataFrame]:
    for seed in seeds:
        claims = scenario_claims(replace(scenario, cases_only=seed % 2 == 1, periods=seed % 8 < 2), seed)
        yield pattern_table(find_patterns(ClaimsInput(claims, query)))


def findings(table: pl.DataFrame) -> list[str]:
    return table.filter(pl.col("finding") == 1)["pattern"].to_list()


def no_effect(seeds: range) -> None:
    # The most that a true rate of 5% gives, 19 times in 20.
    most = stats.binom.ppf(0.95, len(seeds), 0.05) / len(seeds)
    for name, scenario in WITH_NO_EFFECT.items():
        found = list(tables(scenario, seeds))
        report(f"{name}: share with a finding", _share([findings(t) for t in found]), at_most=most)
        report(
            f"{name}: share with any adjusted p < 0.05",
            _share([(t["p_adjusted"] < 0.05).any() for t in found]),
        )
        report(f"{name}: intervals that cover 1", _coverage(pl.concat(found), 1), at_least=0.93)
        crude = tables(scenario, seeds[:20], QUERY.model_copy(update={"design": "case-crossover"}))
        report(f"{name}: share with a finding by case-crossover alone", _share([*map(findings, crude)]))


def harmful_drug(seeds: range) -> None:
    for name, scenario in {
        "threefold risk": Scenario(effect="drug"),
        "threefold risk, trends": Scenario(
            "rising", lifelong=True, late_entry=True, effect="drug", patients=5000
        ),
    }.items():
        found = list(tables(scenario, seeds))
        each, rows = [*map(findings, found)], pl.concat(found).filter(pattern=HARMFUL)
        report(f"{name}: the drug is a finding", _share([HARMFUL in it for it in each]), at_least=0.9)
        report(f"{name}: median number of findings", float(np.median([*map(len, each)])), at_most=1)
        report(f"{name}: share with any other finding", _share([set(it) - {HARMFUL} for it in each]))
        report(
            f"{name}: its companion is in one", _share([COMPANION in str(it) for it in each]), at_most=0.05
        )
        report(f"{name}: marked as resting on the last days", _share(rows["rests_on_last_days"].to_list()))
        report(f"{name}: median estimate", float(np.median(rows["adjusted_odds_ratio"])))
        report(f"{name}: intervals that cover 3", _coverage(rows, 3), at_least=0.92)


def other_effects(seeds: range) -> None:
    switch = Scenario("rising", effect="switch", risk_days=60, patients=8000)
    for name, scenario, query, wanted in (
        ("a switch under a market trend", switch, QUERY, {f"{BRAND} > {GENERIC}"}),
        (
            "the same, asking for switches",
            switch,
            QUERY.model_copy(update={"switches": 1}),
            {f"{BRAND} > {GENERIC}"},
        ),
        (
            "an interaction",
            Scenario(effect="interaction", ratio=4, patients=8000),
            QUERY,
            {f"{HARMFUL} > {PARTNER}", f"{PARTNER} > {HARMFUL}"},
        ),
    ):
        each = [*map(findings, tables(scenario, seeds, query))]
        report(f"{name}: it is a finding", _share([wanted.intersection(it) for it in each]), at_least=0.9)
        report(f"{name}: median number of findings", float(np.median([*map(len, each)])))
    rows = pl.concat(tables(Scenario(effect="first symptoms"), seeds)).filter(pattern=COMPANION, finding=1)
    marked = _share(rows["rests_on_last_days"].to_list())
    report("a drug for first symptoms: marked as resting on the last days", marked, at_least=0.9)


def _against_statsmodels() -> None:
    """Fit the same pairs of windows with statsmodels' conditional logit: one drug, and then two together."""
    claims = scenario_claims(Scenario("rising", effect="drug", patients=2500), FIRST_SEED)
    result = find_patterns(ClaimsInput(claims, QUERY))
    comparison = result.assessment and result.assessment.comparison
    assert comparison
    sequences, texts = comparison.sequences, [item.text for item in comparison.sequences.items]
    exposed = np.zeros((2 * sequences.patient_count, len(texts)))
    exposed[sequences.sequence, sequences.item] = 1
    exposed = exposed[:, [texts.index(HARMFUL), texts.index(COMPANION)]]
    x = np.hstack([exposed, exposed * np.repeat(comparison.is_case, 2)[:, None]])
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder, "windows.json")).write_text(json.dumps([x[:, ::2].tolist(), x.tolist()]))
        alone, together = peer("patterns_statsmodels.py", file)
    row = pattern_table(result).row(by_predicate=pl.col("pattern") == HARMFUL, named=True)
    gap = abs(np.log(row["adjusted_odds_ratio"]) - alone["coefficients"][1])
    report("log odds ratio, distance from statsmodels'", gap, at_most=1e-3)
    width = np.log(row["adjusted_ci_high"] / row["adjusted_ci_low"]) / (2 * 1.96 * alone["errors"][1])
    report("interval's width over statsmodels', which takes controls as independent", width)
    fit = fit_logistic(x[::2] - x[1::2], np.ones(len(x) // 2), np.zeros(len(x) // 2), ridge=0)
    for name, ours in (("coefficients", fit.coefficients), ("errors", np.sqrt(fit.covariance.diagonal()))):
        report(
            f"two drugs, {name}, distance from statsmodels'",
            np.abs(ours - together[name]).max(),
            at_most=1e-3,
        )


def _share(outcomes: list[object]) -> float:
    return float(np.mean([*map(bool, outcomes)]))


def _coverage(rows: pl.DataFrame, truth: float) -> float:
    known = rows.drop_nulls("adjusted_ci_low")
    return _share(((known["adjusted_ci_low"] <= truth) & (truth <= known["adjusted_ci_high"])).to_list())
