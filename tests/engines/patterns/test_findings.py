"""Controls, estimates, folding and sensitivity, in studies of claims."""

from collections import Counter, defaultdict
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from scipy import optimize, stats

from mining.engines.patterns.claims_input import ClaimsInput
from mining.engines.patterns.claims_parameters import ClaimsQuery
from mining.engines.patterns.sensitivity import exposure_by_day
from mining.engines.patterns.study import find_patterns
from mining.engines.patterns.supports import supports
from mining.engines.patterns.table import pattern_table, windows_table
from mining.engines.stats import two_by_two
from mining.engines.stats.logistic import fit_logistic
from mining.engines.synthetic import claims_scenarios as made
from mining.engines.synthetic.claims_scenarios import COMPANION, HARMFUL, Scenario, scenario_claims
from mining.engines.words import percent
from tests.engines.patterns import reference

MISLEADING = Scenario("rising", lifelong=True, late_entry=True, hospital=True, patients=5000)


def study(claims, **settings):
    query = ClaimsQuery(outcome=(made.OUTCOME,), **{"max_length": 2, "permutations": 199} | settings)
    return find_patterns(ClaimsInput(claims, query))


def findings(result):
    return pattern_table(result).filter(finding=1)["pattern"].to_list()


def row_of(result, pattern):
    return pattern_table(result).row(by_predicate=pl.col("pattern") == pattern, named=True)


def days_of(claims, code):
    days, records = defaultdict(set), claims.deliveries
    rows = records.code == records.codes.index(code)
    for patient, day in zip(records.patient[rows].tolist(), records.day[rows].tolist(), strict=True):
        days[patient].add(day)
    return days


@pytest.mark.parametrize("cases_only", [False, True])
def test_trends_lifelong_drugs_late_entry_and_stays_mislead_only_the_case_crossover_design(cases_only):
    claims = scenario_claims(replace(MISLEADING, cases_only=cases_only), 0)
    assert findings(study(claims)) == []
    assert len(findings(study(claims, design="case-crossover"))) > 2


def test_a_harmful_start_of_a_drug_that_nobody_stops_is_named_and_makes_no_finding_of_bystanders():
    claims, statin = scenario_claims(Scenario(lifelong=True, patients=6000), 0), made.STATIN
    days, outcomes = days_of(claims, statin), claims.diagnoses.day.copy()
    for row, who in enumerate(claims.diagnoses.patient.tolist()):
        if who % 2 and 400 < min(days[who], default=0) - claims.deliveries.day.min() < 900:
            outcomes[row] = min(days[who]) + 20 + who % 60
    claims = replace(claims, diagnoses=replace(claims.diagnoses, day=outcomes))
    result = study(claims)
    assert findings(result) == [] and set(pattern_table(result)["explained_by"]) == {None, statin}
    comparison = result.assessment.comparison
    pairs = zip(comparison.pairs.patients, comparison.pairs.cohort.index_day, strict=True)
    is_new = np.array([date - 90 <= min(days[who], default=date) < date for who, date in pairs])
    cases, controls = (percent(is_new[comparison.is_case == side].mean()) for side in (True, False))
    assert len(result.assessment.never_stopped) == 1 and "may still be harmful" in result.notes[-1]
    assert f"for {cases} of the cases and {controls} of their controls" in result.notes[-1]


def test_a_harmful_drug_is_the_one_finding_and_explains_its_companion():
    result = study(scenario_claims(replace(MISLEADING, effect="drug", patients=8000), 0))
    row = row_of(result, HARMFUL)
    assert findings(result) == [HARMFUL] == pattern_table(result)["pattern"][:1].to_list()
    assert row["adjusted_ci_low"] < 3 < row["adjusted_ci_high"] and not row["rests_on_last_days"]
    assert row_of(result, f"{HARMFUL} > {COMPANION}")["explained_by"] == HARMFUL


def test_a_part_that_the_study_leaves_out_still_explains():
    table = pattern_table(study(scenario_claims(Scenario(effect="drug"), 0), min_length=2))
    assert not table["finding"].sum() and set(table["explained_by"]) == {None, HARMFUL}


@pytest.mark.parametrize(
    ("scenario", "wanted"),
    [
        (Scenario("rising", effect="switch", risk_days=60), {f"{made.BRAND} > {made.GENERIC}"}),
        (
            Scenario(effect="interaction", ratio=4),
            {f"{HARMFUL} > {made.PARTNER}", f"{made.PARTNER} > {HARMFUL}"},
        ),
    ],
)
def test_a_switch_and_an_interaction_are_findings_and_their_parts_are_not(scenario, wanted):
    assert set(findings(study(scenario_claims(replace(scenario, patients=10_000), 0)))) == wanted


def test_a_drug_for_first_symptoms_is_marked_and_a_lag_removes_it():
    claims = scenario_claims(Scenario(effect="first symptoms", patients=6000), 0)
    result = study(claims, max_length=1)
    assert findings(result) == [COMPANION] and row_of(result, COMPANION)["rests_on_last_days"]
    windows = windows_table(result)
    assert (
        windows.filter(window=90, lag=0)["odds_ratio"].item()
        == row_of(result, COMPANION)["adjusted_odds_ratio"]
    )
    lagged = windows.filter(window=30, lag=14).row(0, named=True)
    assert lagged["ci_low"] < 1 < windows.filter(window=30, lag=0)["ci_low"].item()
    assert findings(study(claims, max_length=1, lag=14)) == []


def test_the_estimate_and_the_exposure_by_day_are_recounted_from_the_records():
    claims = scenario_claims(replace(MISLEADING, effect="drug", periods=True, patients=2000), 1)
    result = study(claims, max_length=1, lag=3, washout=10)
    comparison, days = result.assessment.comparison, days_of(claims, HARMFUL)
    outcome = dict(zip(claims.diagnoses.patient.tolist(), claims.diagnoses.day.tolist(), strict=True))
    stays = {
        who: range(first, last + 1) for who, first, last in zip(*vars(claims.stays).values(), strict=True)
    }
    pairs = comparison.pairs.patients.tolist(), comparison.pairs.cohort.index_day.tolist()
    counts, by_day, dates = Counter(), np.zeros((2, 193)), (Counter(), Counter())
    for who, date, is_case, partner in zip(
        *pairs, comparison.is_case.tolist(), comparison.partners, strict=True
    ):
        assert (outcome.get(partner) == date) != is_case
        assert outcome[who] == date if is_case else outcome.get(who, date + 1) > date
        assert claims.periods.first[who] <= date - 193 and date - 1 <= claims.periods.last[who]
        stay, own = {*stays.get(who, ()), *stays.get(partner, ())}, [day - date for day in days[who]]
        later, earlier = (
            any(
                -93 <= day + back < -3
                and date + day + back not in stay
                and date + day + back - 100 not in stay
                for day in own
            )
            for back in (0, 100)
        )
        counts[is_case, later - earlier] += 1
        by_day[1 - is_case, [day for day in own if -193 <= day < 0]] += 1
        dates[is_case][date] += 1
    assert dates[False] == {date: 20 * count for date, count in dates[True].items()}
    expected = counts[True, 1] / counts[True, -1] / (counts[False, 1] / counts[False, -1])
    assert row_of(result, HARMFUL)["adjusted_odds_ratio"] == pytest.approx(expected)
    term = next(item.term for item in result.sequences.items if item.text == HARMFUL)
    sizes = [[dates[True].total()], [dates[False].total()]]
    assert exposure_by_day(comparison, [term])[0] == pytest.approx(by_day / sizes)


def test_cases_that_share_one_date_give_no_finding_but_keep_their_counts():
    claims = scenario_claims(Scenario(effect="drug", cases_only=True), 0)
    diagnoses = replace(claims.diagnoses, day=np.full_like(claims.diagnoses.day, 19_000))
    result = study(replace(claims, diagnoses=diagnoses))
    table = pattern_table(result)
    assert result.assessment.lines[0].startswith("No finding can be made")
    assert table["p_adjusted"].null_count() == table["odds_ratio"].count() > 0 == table["finding"].sum()


@pytest.mark.parametrize(("gap", "span"), [(None, None), (2, None), (None, 4), (3, 5)])
def test_given_patterns_are_matched_as_the_search_matches_them(gap, span):
    query = ClaimsQuery(
        outcome=("G4",), window=10, min_support=1, max_gap=gap, max_span=span, permutations=99
    )
    result = find_patterns(ClaimsInput(reference.random_raw(3, 40).claims(), query))
    family = result.family.take(np.random.default_rng(0).permutation(len(result.family)))
    for patterns in (result.family, family):
        found = supports(result.sequences, patterns.items, gap, span)
        assert len(patterns) > 50 and np.array_equal(found.members, patterns.members)
        assert np.array_equal(found.counts, patterns.counts)


def test_the_test_of_a_table_is_near_fishers_and_its_interval_near_woolfs():
    tables = np.array([[30, 5, 100, 100], [20, 0, 150, 140], [40, 1, 300, 60], [300, 200, 900, 1000]], float)
    exact = [stats.norm.isf(stats.fisher_exact(it.reshape(2, 2), "greater").pvalue) for it in tables]
    assert two_by_two.corrected_z(tables.T) == pytest.approx(exact, abs=0.15)
    low, high = two_by_two.profile_interval(tables.T)
    reach = 1.96 * np.sqrt((1 / tables[3]).sum())
    assert np.log([low[3], high[3]]) == pytest.approx(np.log(5 / 3) + np.array([-reach, reach]), abs=0.02)
    assert high[1] == np.inf and 3 < low[1] < 6


def test_logistic_regression_finds_the_greatest_likelihood():
    generator = np.random.default_rng(0)
    x, (successes, failures) = generator.normal(size=(40, 3)), generator.integers(5, size=(2, 40)) * 1.0
    best = optimize.minimize(
        lambda at: -stats.binom.logpmf(successes, successes + failures, stats.logistic.cdf(x @ at)).sum(),
        [0] * 3,
    )
    assert fit_logistic(x, successes, failures, ridge=0).coefficients == pytest.approx(best.x, abs=1e-4)
