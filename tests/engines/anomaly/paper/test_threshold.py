import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from mining.engines.anomaly.paper.threshold import theta_flagging


@settings(deadline=None, derandomize=True)
@given(st.lists(st.floats(0, 1), min_size=20, unique=True), st.floats(0.05, 0.9))
def test_theta_flags_the_share(values, share):
    normality = np.array(values)
    assert (normality < theta_flagging(normality, round(share * len(values)))).sum() == round(
        share * len(values)
    )


def test_theta_is_short_and_never_splits_a_tie():
    assert theta_flagging(np.array([0.2111, 0.3456, 0.8, 0.9]), 1) == 0.34
    assert theta_flagging(np.array([0.3412, 0.3456, 0.8, 0.9]), 1) == 0.345
    assert theta_flagging(np.array([0.1, 0.5, 0.5, 0.9]), 2) == 0.5
