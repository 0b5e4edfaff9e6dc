import numpy as np
import pytest
from scipy.stats import binomtest, quantile_test

from mining.engines.stats.outcomes import contrast


def test_shares_have_wilsons_intervals():
    values = np.r_[np.arange(70) < 56, np.arange(80) < 48]
    found = contrast(values, np.arange(150) < 70)
    assert found.group[1:] == pytest.approx(tuple(binomtest(56, 70).proportion_ci(method="wilson")))
    assert found.difference == pytest.approx((0.2, 0.0524, 0.3339), abs=1e-4)


@pytest.mark.parametrize("size", [6, 7, 9, 20, 101, 5000])
def test_medians_have_exact_intervals(size):
    values = np.random.default_rng(size).lognormal(size=size + 10)
    found = contrast(np.append(values, np.nan), np.append(np.arange(size + 10) < size, True))
    assert found.group[1:] == pytest.approx(tuple(quantile_test(values[:size]).confidence_interval()))
    assert (found.group_size, found.rest_size) == (size, 10)


def test_a_difference_of_skewed_medians_is_covered():
    random, group = np.random.default_rng(0), np.arange(400) < 15
    intervals = [contrast(random.lognormal(size=400) + 2 * group, group).difference for _ in range(300)]
    assert sum(low <= 2 <= high for _, low, high in intervals) >= 278


def test_a_tiny_group_gives_nothing():
    assert contrast(np.arange(50.0), np.arange(50) < 5) is None
