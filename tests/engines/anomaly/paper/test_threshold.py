import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from mining.engines.anomaly.paper.threshold import propose_theta


@settings(deadline=None, derandomize=True)
@given(st.lists(st.floats(0, 1), min_size=20, unique=True), st.floats(0.05, 0.9))
def test_theta_flags_the_share(values, share):
    normality = np.array(values)
    assert (normality < propose_theta(normality, share)).sum() == round(share * len(values))


def test_theta_is_short_and_never_splits_a_tie():
    assert propose_theta(np.array([0.2111, 0.3456, 0.8, 0.9]), 0.01) == 0.34
    assert propose_theta(np.array([0.3412, 0.3456, 0.8, 0.9]), 0.25) == 0.345
    assert propose_theta(np.array([0.1, 0.5, 0.5, 0.9]), 0.5) == 0.5
