import random

import numpy as np
import pytest

from mining.engines.anomaly.paper import upper_bounds
from mining.engines.anomaly.paper.similarity import Similarities
from mining.engines.anomaly.paper.traces import traces_of
from mining.engines.anomaly.paper.upper_bounds import BOUND_SCALE, ROWS, UpperBounds, bin_events
from tests.engines.anomaly.paper.reference import log_of, random_log


def bounds_and_values(ours, theirs):
    rows = np.arange(ROWS) * len(ours) // ROWS
    found = UpperBounds(theirs, bin_events(theirs)).of(ours, rows)
    return found.transpose(0, 2, 1).reshape(ROWS, -1), BOUND_SCALE * Similarities(ours, theirs).of(rows)


@pytest.mark.parametrize("measure", ["paper", "edit"])
@pytest.mark.parametrize("bins", [1, 20, 10**6])
@pytest.mark.parametrize(("longest", "times"), [(3, 4), (14, 17), (14, 10**15), (300, 10**6)])
def test_no_bound_is_too_low(monkeypatch, measure, bins, longest, times):
    monkeypatch.setattr(upper_bounds, "BINS", bins)
    rng = random.Random(longest)
    logs = [random_log(rng, 12 if longest > 99 else 150, longest=longest, times=times, unit=1) for _ in "ab"]
    ours, theirs = (traces_of(log, measure, "exact") for log in logs)
    for rows in (ours, theirs):
        bounds, values = bounds_and_values(rows, theirs)
        assert ((bounds > values) | (bounds == BOUND_SCALE)).all()


def test_bounds_are_close():
    traces = traces_of(random_log(random.Random(0), 900, longest=14, times=10**9, unit=1), "paper", "exact")
    bounds, values = bounds_and_values(traces, traces)
    assert np.quantile(bounds - values, 0.99) < 0.02 * BOUND_SCALE


def test_an_activity_that_the_columns_lack_matches_nothing():
    ours, theirs = (
        traces_of(log_of([[(name, 0)] for name in names]), "paper", "exact", "abcde")
        for names in ("ace", "bd")
    )
    assert (bounds_and_values(ours, theirs)[0] == 1).all()
