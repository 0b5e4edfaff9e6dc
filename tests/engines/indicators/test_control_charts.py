"""Limits, signals and the sentence that reads them."""

from datetime import date
from math import sqrt

import numpy as np
import pytest
from scipy.stats import binom

from mining.engines.indicators.control_chart import FEW_CROSSINGS, control_chart, run_signals
from mining.engines.indicators.definition import Evaluation, Indicator
from mining.engines.indicators.measures import Measured, Status
from mining.engines.indicators.periods import day_number
from mining.engines.indicators.reading import read_chart
from mining.engines.indicators.series import Period, series_of

SHARE = {"kind": "share", "criteria": [{"kind": "event", "activities": ["a"]}]}


def months(successes, sizes=100):
    return [
        Period(day_number(date(2020 + at // 12, at % 12 + 1, 1)), yes, size, yes / size, yes, 30, [], False)
        for at, (yes, size) in enumerate(np.broadcast(successes, sizes))
    ]


def signals(series):
    return [it.signal for phase in control_chart(series, "share") for it in phase.points]


def test_the_limits_of_a_p_chart_follow_each_periods_size():
    (phase,) = control_chart(months([10, 45, 2, 43], [40, 100, 10, 50]), "share")
    for point in phase.points:
        width = 3 * sqrt(0.25 / point.period.denominator)
        assert (point.centre, point.lower, point.upper) == pytest.approx((0.5, 0.5 - width, 0.5 + width))
    assert [it.signal for it in phase.points] == ["below the limit", "", "", "above the limit"]


@pytest.mark.parametrize(("points", "longest"), [(11, 6), (12, 7), (22, 7), (23, 8)])
def test_a_run_signals_only_past_its_limit(points, longest):
    def has_run(length):
        sides = np.array([1] * length + [0] + [(-1) ** (at + 1) for at in range(points - length)])
        return "long run above" in run_signals(sides)

    assert (has_run(longest), has_run(longest + 1)) == (False, True)


@pytest.mark.parametrize("points", [10, 16, 24, 40])
def test_crossings_are_few_below_the_binomial_quantile(points):
    def are_few(crossings):
        return FEW_CROSSINGS in run_signals((-1) ** (np.arange(points) * (crossings + 1) // points))

    fewest = int(binom.ppf(0.05, points - 1, 0.5))
    assert (are_few(fewest - 1), are_few(fewest)) == (True, False)


@pytest.mark.parametrize(("size", "share", "wobble"), [(80, 0.4, 0), (5000, 0.4, 0.03), (300, 0.05, 0)])
def test_stable_series_seldom_signal_and_a_shift_is_found(size, share, wobble):
    random = np.random.default_rng(size)

    def signalling(shift):
        chances = share + random.normal(0, wobble, (200, 24)) + shift * (np.arange(24) >= 12)
        return np.mean([any(signals(months(it, size))) for it in random.binomial(size, chances)])

    # Limits at three sigma promise 6% over 24 points, and Anhøj's rules about 8%.
    assert signalling(0) <= 0.18
    assert signalling(3 * sqrt(share * (1 - share) / size + wobble**2)) >= 0.9


STEADY = [40, 44, 37, 42, 36, 41] * 2


@pytest.mark.parametrize(
    ("successes", "settings", "trend", "text"),
    [
        (
            STEADY,
            {"target": 0.8},
            "steady",
            "ordinary variation around 40%. The target of 80% is out of reach",
        ),
        (STEADY, {"target": 0.45}, "steady", "The target of 45% is within reach in some months, but not"),
        (STEADY, {"target": 0.6, "better": "lower"}, "steady", "The target of 60% is being met."),
        ([*STEADY, 70], {}, "better", "Better in Jan 2021: 70%, against 40% otherwise."),
        ([*STEADY, 70], {"better": "lower"}, "worse", "Worse in Jan 2021"),
        ([10, *STEADY], {}, "steady", "No signal since Feb 2020, at 40%. It was worse in Jan 2020, at 10%."),
        (STEADY + [52] * 9, {}, "better", "Better from Jan 2021 to Sep 2021: 52%, against 40% otherwise."),
        (
            [*STEADY, 58, 62],
            {"changes": ["2021-01-10"]},
            "better",
            "change in Jan 2021: 60%, against 40% before",
        ),
        ([*STEADY, 44, 42], {"changes": ["2021-01-10"]}, "steady", "No clear difference since the change"),
        (STEADY[:2], {}, "unknown", "It is 42% so far. There are too few months"),
        ([], {}, "unknown", "No patient is included"),
    ],
)
def test_the_sentence_says_what_the_chart_shows(successes, settings, trend, text):
    reading = read_chart(Indicator.checked({"measure": SHARE} | settings), months(successes))
    assert reading.trend == trend
    assert text in f"{reading.sentence} {reading.on_target}"


@pytest.mark.parametrize("size", [8, 60, 3000])
def test_a_median_seldom_leaves_its_limits_unless_the_times_change(size):
    random, day = np.random.default_rng(size), np.repeat(np.arange(12), size)

    def outside(factor):
        times = random.lognormal(20, 1, len(day)) * np.where(day == 11, factor, 1)
        measured = Measured(np.full(len(day), Status.MEASURED), times, day * 0)
        (phase,) = control_chart(
            series_of(Evaluation(measured, day, day < 0, (0, 11), 11), "time", "day"), "time"
        )
        return ["limit" in it.signal for it in phase.points]

    assert np.mean([outside(1) for _ in range(60)]) <= 0.01
    assert size < 60 or np.mean([outside(2)[-1] for _ in range(20)]) >= 0.8
