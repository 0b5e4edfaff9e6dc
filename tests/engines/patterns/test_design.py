"""Who and what is in a study of claims, recounted from the raw files."""

import random
import statistics
from collections import Counter

import numpy as np
import pytest
from scipy import stats

from mining.engines.parameters import InvalidParameter
from mining.engines.patterns import checks
from mining.engines.patterns.asp.bundle import bundle_files
from mining.engines.patterns.baseline import DIAGNOSES, DRUGS, baseline
from mining.engines.patterns.claims_input import ClaimsInput
from mining.engines.patterns.claims_parameters import ClaimsQuery
from mining.engines.patterns.study import find_patterns
from mining.engines.patterns.table import pattern_table
from tests.engines.patterns import raw_study, reference
from tests.engines.patterns.stock_clingo import patterns_as_terms, patterns_from_bundle

PLAIN = {
    "outcome": ["K92"],
    "window": 15,
    "min_support": 2,
    "max_length": 2,
    "permutations": 99,
    "item": "atc5",
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    raw_study.write_files(path := tmp_path_factory.mktemp("claims"), seed=0, patients=300)
    return path


@pytest.fixture(scope="module")
def claims(folder):
    return raw_study.claims_in(folder)


def random_query(seed):
    chance = random.Random(seed)
    choices = [
        {"outcome_setting": "inpatient"},
        {"clean_days": chance.choice([10, 40])},
        {"min_age": chance.choice([30, 65])},
        {"max_age": chance.choice([65, 80])},
        {"sex": chance.choice(["female", "male"])},
        {"prior_diagnoses": ["M15", "K25"], "prior_days": chance.choice([None, 50])},
        {
            "excluded_diagnoses": ["K25"],
            "excluded_drugs": ["B01"],
            "exclusion_days": chance.choice([None, 20]),
        },
        {"lag": chance.choice([1, 7])},
        {"washout": 4},
        {"exposure": "supply", "grace_days": chance.choice([0, 3])},
        {"item": "ingredient"},
        {"atc": ["M01"]},
        {"sets": ["Gut=A02+B01", "NSAID=M01AE01+M01AE52", "Both=M01AE52"]},
    ]
    return ClaimsQuery.checked(PLAIN | {k: v for it in chance.sample(choices, 4) for k, v in it.items()})


def test_attrition_and_counts_agree_with_the_files(folder, claims):
    with_patterns = 0
    for seed in range(40):
        query = random_query(seed).model_copy(update={"design": "case-crossover"})
        left, cases = raw_study.recount(folder, query)
        study = ClaimsInput(claims, query)
        assert [step.remaining for step in study.attrition] == left, seed
        expected = reference.expected(None, query, [raw_study.windows(case, query) for case in cases])
        assert reference.counts_in(pattern_table(find_patterns(study))) == expected, seed
        assert study.eligible(study.patients, study.cohort.index_day).all()
        with_patterns += bool(expected)
    assert with_patterns > 30


@pytest.mark.parametrize("more", [{"item": "ingredient"}, {"sets": ['"Gut" é=A02+B01'], "atc": ["M01"]}])
def test_routes_and_bundle_agree_on_supply_lag_ingredients_and_sets(claims, more, tmp_path):
    settings = (
        PLAIN | {"exposure": "supply", "grace_days": 2, "lag": 3, "washout": 2, "min_support": 1} | more
    )
    fast, *slow = (
        find_patterns(ClaimsInput(claims, ClaimsQuery.checked(settings | {"route": route})))
        for route in ("counts", "candidates", "full")
    )
    assert len(fast.patterns) > 5 and all(pattern_table(it).equals(pattern_table(fast)) for it in slow)
    files = bundle_files(fast.mining_input, fast.rules, fast.sequences)
    assert patterns_from_bundle(files, tmp_path) == patterns_as_terms(fast)


def test_table_1_agrees_with_the_files(folder, claims):
    query = ClaimsQuery.checked(PLAIN | {"clean_days": 20, "atc": ["M01"], "exposure": "supply"})
    cases, expected = raw_study.recount(folder, query)[1], Counter()
    bands = {
        18: "Under 18",
        45: "18 to 44",
        65: "45 to 64",
        75: "65 to 74",
        85: "75 to 84",
        999: "85 or over",
    }
    for it in cases:
        drugs = {drug for at, drug, _ in it.deliveries if at < it.index}
        names = {raw_study.DRUGS[drug][1] or raw_study.DRUGS[drug][0] or drug for drug in drugs}
        has = [
            ("Age", next(name for end, name in bands.items() if it.age < end) if it.born else "Unknown"),
            ("Sex", it.sex.capitalize() or "Unknown"),
            *{(DIAGNOSES, code) for at, code in it.diagnoses if at < it.index},
            *{(DRUGS, part) for name in names for part in name.split("+")},
            *{
                ("Before the index date", "In hospital in the year before")
                for at in it.in_hospital
                if at < it.index
            },
        ]
        for side, events in zip(("case", "control"), raw_study.windows(it, query), strict=True):
            has += [("Any drug of the study", f"In the {side} window")] * bool(events)
        expected.update(has)
    rows = baseline(ClaimsInput(claims, query))
    assert {row[:2]: row.cases for row in rows if not row.quartiles} == expected
    ages, years = (
        [min(it.age, 90) for it in cases if it.born],
        [(it.index - it.start) / 365.25 for it in cases],
    )
    for row, values in zip((row for row in rows if row.quartiles), (ages, years), strict=True):
        assert row.quartiles == pytest.approx(statistics.quantiles(values, method="inclusive"), abs=0.051)


def test_subgroups_and_negative_controls_agree_with_the_files(folder, claims):
    query = ClaimsQuery.checked(PLAIN | {"design": "case-crossover", "negative_controls": ["M15", "Z99"]})
    study, pattern = ClaimsInput(claims, query), [["atc(m01ae01)"]]
    cases = raw_study.recount(folder, query)[1]
    groups = {
        "Female": [it for it in cases if it.sex == "female"],
        "Male": [it for it in cases if it.sex == "male"],
        "Under 65": [it for it in cases if it.born and it.age < 65],
        "65 or over": [it for it in cases if it.born and it.age >= 65],
        "M15": raw_study.recount(folder, query.model_copy(update={"outcome": ("M15",)}))[1],
        "Z99": [],
    }
    found = [*checks.subgroups(study, pattern), *checks.negative_controls(study, pattern)]
    assert [it.name for it in found] == list(groups)
    for it in found:
        pairs = [raw_study.windows(case, query) for case in groups[it.name]]
        has = Counter(tuple(any(item[0] == "M01AE01" for _, item in side) for side in pair) for pair in pairs)
        assert (it.cases, it.case_only, it.control_only) == (len(pairs), has[True, False], has[False, True])
    ratios, errors = zip(
        *((np.log(it.odds_ratio), np.log(it.ci_high / it.ci_low) / 3.92) for it in found[:2]), strict=True
    )
    z = abs(ratios[0] - ratios[1]) / np.hypot(*errors)
    assert found[0].p_difference == pytest.approx(2 * stats.norm.sf(z), abs=0.001)


@pytest.mark.parametrize(
    ("raised", "clear", "words"),
    [(0, 0, "say nothing"), (0, 3, "none shows"), (1, 9, "chance can explain"), (3, 7, "more than chance")],
)
def test_the_verdict_on_negative_controls(raised, clear, words):
    lows = [1.1] * raised + [0.8] * clear + [np.nan] + [0.1] * (not clear)
    assert words in checks.verdict(
        [checks.Check(0, checks.NEGATIVE_CONTROL, "", 9, 5, 4, 2, it, 4) for it in lows]
    )


@pytest.mark.parametrize(
    "setting", [{"min_age": 18}, {"sex": "male"}, {"outcome_setting": "inpatient"}, {"exposure": "supply"}]
)
def test_a_setting_that_the_claims_hold_nothing_for_is_refused(setting):
    with pytest.raises(InvalidParameter) as refused:
        ClaimsInput(reference.random_raw(0).claims(), ClaimsQuery(outcome=["G40"], **setting))
    assert refused.value.field in setting
