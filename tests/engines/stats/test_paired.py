from itertools import product

import numpy as np
import pytest
from scipy import stats

from mining.engines.stats.paired import paired_evidence
from mining.engines.stats.unpaired import unpaired_evidence


def test_paired_evidence_is_that_of_the_exact_binomial_test():
    pairs = list(product([0, 1, 2, 7, 20, 343], repeat=2))[1:]
    evidence = paired_evidence(*np.array(pairs).T)
    for (b, c), ratio, low, high, p in zip(pairs, *evidence, strict=True):
        test = stats.binomtest(b, b + c)
        shares = test.proportion_ci()
        assert ratio == (b / c if c else np.inf)
        assert p == pytest.approx(test.pvalue, rel=1e-9, abs=0)
        assert low == pytest.approx(shares.low / (1 - shares.low))
        assert high == (pytest.approx(shares.high / (1 - shares.high)) if c else np.inf)


def test_no_discordant_pair_is_no_evidence():
    ratio, low, high, p = (column[0] for column in paired_evidence(np.array([0]), np.array([0])))
    assert np.isnan(ratio) and (low, high, p) == (0, np.inf, 1)


def test_unpaired_evidence_is_fishers_and_woolfs():
    pairs = list(product([1, 5, 12, 30], [0, 3, 40, 69]))
    for (a, c), ratio, low, high, p in zip(
        pairs, *unpaired_evidence(*np.array(pairs).T, 30, 70), strict=True
    ):
        table = [[a, 30 - a], [c, 70 - c]]
        assert (ratio, p) == pytest.approx(tuple(stats.fisher_exact(table)), rel=1e-6, abs=0)
        if np.min(table):
            interval = stats.contingency.odds_ratio(table, kind="sample").confidence_interval()
            assert (low, high) == pytest.approx(tuple(interval))
