import numpy as np
import pytest

from mining.engines.stats.comparison import SIGNIFICANT, compare, holm


def test_holm_steps_down():
    assert holm(np.array([0.04, 0.01, 0.03, 0.9])) == pytest.approx([0.09, 0.04, 0.09, 0.9])


def test_only_real_differences_survive_the_correction():
    random, first = np.random.default_rng(0), np.arange(400) < 200
    measures = {f"noise {number}": random.random(400) < 0.5 for number in range(100)}
    measures |= {"share": random.random(400) < 0.2 + 0.3 * first, "everyone": np.ones(400, bool)}
    measures |= {"time": np.where(random.random(400) < 0.5, random.random(400) + 0.4 * first, np.nan)}
    found = compare(measures, first, ~first)
    assert {each.key for each in found if each.p_adjusted < SIGNIFICANT} == {"share", "time"}
    assert sum(each.p < SIGNIFICANT for each in found) > 2
    assert "everyone" not in [each.key for each in found]
