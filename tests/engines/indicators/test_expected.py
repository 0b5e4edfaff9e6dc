import numpy as np

from mining.engines.indicators.expected import Expectation
from mining.engines.indicators.factors import Factor


def test_intervals_hold_zero_where_only_a_confounder_tells_a_group_apart():
    random, held, day = np.random.default_rng(0), 0, np.zeros(800, np.int64)
    for _ in range(200):
        sick = random.integers(2, size=800)
        outcome, flagged = (random.random(800) < chance for chance in (0.1 + 0.4 * sick, 0.02 + 0.2 * sick))
        factor = Factor("sick", "attribute", "sick", sick, ["No", "Yes"])
        found = Expectation(outcome, [factor], day, ~flagged).of(np.flatnonzero(flagged))
        by_hand = np.array([outcome[~flagged & (sick == it)].mean() for it in (0, 1)])[sick[flagged]].mean()
        assert abs(found.expected.value - by_hand) < 0.002
        held += found.difference.low < 0 < found.difference.high
    assert 180 <= held < 200
