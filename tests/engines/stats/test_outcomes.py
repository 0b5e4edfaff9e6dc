import numpy as np
import pytest
from scipy.stats import binomtest, quantile_test

from mining.engines.stats.outcomes import contrasts


def contrast(values, in_group):
    return next(contrasts(values, [values[in_group]]))


def test_shares_have_wilsons_intervals():
    values = np.r_[np.arange(70) < 56, np.arange(80) < 48]
    found = contrast(values, np.arange(150) < 70)
    assert found.group[1:] == pytest.approx(tuple(binomtest(56, 70).proportion_ci(method="wilson")))
    assert found.difference == pytest.approx((0.2, 0.0524, 0.3339), abs=1e-4)


@pytest.mark.parametrize("size", [6, 7, 9, 20, 101, 5000])
def test_medians_have_exact_intervals(size):
    values = np.random.default_rng(size).lognormal(size=size + 10)
    found = contrast(values, np.arange(size + 10) < size)
    assert found.group[1:] == pytest.approx(tuple(quantile_test(values[:size]).confidence_interval()))
    assert (found.group_size, found.rest_size) == (size, 10)


def test_the_rest_is_as_if_it_were_listed():
    random = np.random.default_rng(0)
    for _ in range(200):
        values = random.integers(random.integers(2, 60), size=random.integers(12, 50)).astype(float)
        in_group = random.permutation(len(values)) < random.integers(6, len(values) - 5)
        rest = values[~in_group]
        assert contrast(values, in_group).rest == (
            np.median(rest),
            *quantile_test(rest).confidence_interval(),
        )


def test_a_difference_of_skewed_medians_is_covered():
    random, group = np.random.default_rng(0), np.arange(400) < 15
    intervals = [contrast(random.lognormal(size=400) + 2 * group, group).difference for _ in range(300)]
    assert sum(low <= 2 <= high for _, low, high in intervals) >= 278


def test_a_tiny_group_gives_nothing():
    assert contrast(np.arange(50.0), np.arange(50) < 5) is None
