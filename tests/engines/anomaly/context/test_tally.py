import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from mining.engines.anomaly.context.tally import Tally

VALUES = st.floats(width=32, allow_nan=False, allow_infinity=False) | st.sampled_from([-1.0, -0.0, 0.0, 2.5])
ROWS = st.lists(st.tuples(st.integers(0, 2), VALUES), min_size=1, max_size=20)


def tally_of(rows):
    return Tally.of(np.array([group for group, _ in rows]), np.array([value for _, value in rows]))


@settings(derandomize=True, max_examples=150, deadline=None)
@given(ROWS, ROWS, VALUES)
def test_a_tally_counts_as_a_list_does(rows, others, limit):
    tally = Tally.sum_of([tally_of(rows), tally_of(others)]).without(tally_of(others))
    values = sorted(value for group, value in rows if group == rows[0][0])
    group, at = np.array([rows[0][0]]), np.array([limit])
    assert tally.size(group) == len(values)
    assert tally.below(group, at) == sum(value < limit for value in values)
    assert tally.at_most(group, at) == sum(value <= limit for value in values)
    assert tally.quantile(group, 0.5) == values[(len(values) - 1) // 2]
    assert tally.variety(group) == (len(set(values)), sum(map(values.count, values)))
