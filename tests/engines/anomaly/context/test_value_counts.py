import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mining.engines.anomaly.context import details
from mining.engines.anomaly.context.details import GroupStatistics, count_details, score_details
from mining.engines.anomaly.context.encoding import DETAILS, NUMBER, EncodedLog, ReferenceNames
from mining.engines.anomaly.context.value_counts import ValueCounts
from mining.engines.logs.event_log import Event, EventLog

VALUES = st.floats(width=32, allow_nan=False, allow_infinity=False) | st.sampled_from([-1.0, -0.0, 0.0, 2.5])
ROWS = st.lists(st.tuples(st.sampled_from("abc"), VALUES), min_size=1, max_size=20)


def courses_of(rows):
    log = EventLog.of({str(n): [Event(name, 0, None, repr(value))] for n, (name, value) in enumerate(rows)})
    return EncodedLog.of(log, ReferenceNames(list("abc"), [], []))


def odds_of(results, reference):
    statistics = GroupStatistics.of(count_details(courses_of([("a", value) for value in reference])))
    return score_details(courses_of([("a", value) for value in results]), statistics).odds[:, NUMBER]


@settings(derandomize=True, max_examples=150, deadline=None)
@given(ROWS, ROWS, VALUES)
def test_value_counts_are_those_of_a_list(rows, others, limit):
    _, (_, value_counts) = ValueCounts.sum_of([count_details(courses_of(it)) for it in (rows, others)])
    values = sorted(value for name, value in rows if name == rows[0][0])
    counts = value_counts.group("abc".index(rows[0][0]) * len(DETAILS) + NUMBER)
    assert counts.total == len(values)
    assert counts.exactly(limit) == values.count(limit)
    assert counts.at_most(limit) == sum(value <= limit for value in values)
    assert counts.quantile(0.5) == values[(len(values) - 1) // 2]


@pytest.mark.parametrize("centre", [-40, 0, 3, 500])
def test_a_number_is_as_surprising_as_the_share_beyond_it_is_small(centre):
    random = np.random.default_rng(1)
    reference = (centre + np.round(random.standard_t(2, 301) * 32) / 8).tolist()
    results = [*reference[:40], *(centre + np.arange(-300, 300, 12.5)).tolist()]
    low, middle, top = np.quantile(reference, [0.03, 0.5, 0.97], method="inverted_cdf")

    def scaled(value):
        return math.asinh(value * 20 / (abs(low) + abs(top)))

    def odds(value):
        side = 1 if value > middle else -1
        least = min(details.MIN_BANDWIDTH, (scaled(top) - scaled(low)) / 4)
        blur = details.BANDWIDTH * abs(scaled(top if side > 0 else low) - scaled(middle)) + least
        behind = [max(math.ceil(side * (scaled(value) - scaled(other)) / blur), 0) for other in reference]
        as_far = sum(max(math.exp(-steps) - math.exp(-details.SMOOTHING_STEPS), 0) for steps in behind)
        return 302 / (as_far + details.UNSEEN) / math.exp(details.DISCOUNT)

    assert odds_of(results, reference) == pytest.approx(list(map(odds, results)), rel=1e-5)


def test_a_result_that_keeps_within_a_narrow_range_is_surprising_outside_it():
    acidity = np.random.default_rng(2).normal(7.4, 0.03, 500).round(2).tolist()
    ordinary, a_little_low, acidosis = np.log(odds_of([7.41, 7.33, 6.9], acidity))
    assert ordinary < a_little_low < 2 < 6 < acidosis
