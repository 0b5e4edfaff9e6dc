from itertools import combinations

import numpy as np
import pytest
from sklearn.metrics import cohen_kappa_score

from mining.engines.stats.raters import UNANSWERED, cohen, fleiss


@pytest.mark.parametrize("seed", range(10))
def test_kappas_match_their_definitions(seed):
    answers = np.random.default_rng(seed).choice([UNANSWERED, 0, 1], (40, 3), p=[0.2, 0.5, 0.3])
    both = (answers[:, :2] != UNANSWERED).all(axis=1)
    assert cohen(answers[:, 0], answers[:, 1]).kappa == pytest.approx(cohen_kappa_score(*answers[both, :2].T))

    rows = [given for row in answers if len(given := row[row != UNANSWERED]) > 1]
    observed = np.mean([np.mean([a == b for a, b in combinations(row, 2)]) for row in rows])
    chance = sum(np.mean([np.mean(row == answer) for row in rows]) ** 2 for answer in (0, 1))
    assert fleiss(answers) == pytest.approx((len(rows), observed, (observed - chance) / (1 - chance)))


def test_without_overlap_or_variety_there_is_no_kappa():
    assert fleiss(np.array([[1, UNANSWERED], [UNANSWERED, 0]])) is None
    assert fleiss(np.zeros((4, 2), int)) == (4, 1, None)
