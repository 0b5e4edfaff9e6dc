import numpy as np
import pytest
from scipy.stats import fisher_exact, mannwhitneyu

from mining.engines.pathways.conformance.comparison import SIGNIFICANT, GradedTimes, compare, holm


def times_of(values, members):
    return GradedTimes.of(np.packbits(members), values[members])


def test_holm_steps_down():
    assert holm(np.array([0.04, 0.01, 0.03, 0.9])) == pytest.approx([0.09, 0.04, 0.09, 0.9])


def test_only_real_differences_survive_the_correction():
    random, first = np.random.default_rng(0), np.arange(400) < 200
    shares = {f"noise {number}": random.random(400) < 0.5 for number in range(100)}
    shares |= {"share": random.random(400) < 0.2 + 0.3 * first, "everyone": np.ones(400, bool)}
    times = {"time": times_of(random.random(400) + 0.4 * first, random.random(400) < 0.5)}
    found = compare({key: np.packbits(each) for key, each in shares.items()}, times, first, ~first)
    assert {each.key for each in found if each.p_adjusted < SIGNIFICANT} == {"share", "time"}
    assert sum(each.p < SIGNIFICANT for each in found) > 2
    assert "everyone" not in [each.key for each in found]


@pytest.mark.parametrize("patients", [101, 400, 50_001])
@pytest.mark.parametrize("effect", [0, 0.05, 0.6])
def test_p_values_and_medians_are_scipys(patients, effect):
    random = np.random.default_rng(patients)
    side = random.integers(3, size=patients)
    first, second = side == 1, side == 2
    members = random.random(patients) < 0.4 + effect * first
    minutes = np.round(random.exponential(20 + 20 * effect * first)) * 6e7
    minutes[random.random(patients) < 0.1] = np.nan
    shares, times = {"share": np.packbits(members)}, {"time": times_of(minutes, members)}
    found = {each.key: each[1:4] for each in compare(shares, times, first, second)}
    table = [[(members & group).sum(), (~members & group).sum()] for group in (first, second)]
    a, b = (minutes[group & members & ~np.isnan(minutes)] for group in (first, second))
    expected = members[first].mean(), members[second].mean(), fisher_exact(table).pvalue
    assert found["share"] == pytest.approx(expected, rel=1e-6, abs=1e-300)
    expected = np.median(a), np.median(b), mannwhitneyu(a, b, method="asymptotic").pvalue
    assert found["time"] == pytest.approx(expected, rel=1e-6, abs=1e-300)
