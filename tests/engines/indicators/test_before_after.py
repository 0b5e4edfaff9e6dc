from dataclasses import replace
from datetime import date

import numpy as np
import pytest

from mining.engines.indicators.before_after import compare
from mining.engines.indicators.definition import Indicator
from mining.engines.indicators.periods import date_of
from mining.engines.indicators.series import Period

SHARE = Indicator.checked(
    {"measure": {"kind": "share", "criteria": [{"kind": "count", "minimum": 2}]}, "by": "day"}
)
TIME = Indicator.checked({"measure": {"kind": "stay"}, "by": "day"})


def shares(hits, cases=60):
    return [Period(day, it, cases, it / cases, it, 1, (), False) for day, it in enumerate(hits)]


def times(medians):
    return [Period(day, it, 1, it, it**2, 1, (), False, [it]) for day, it in enumerate(medians)]


def test_the_periods_in_which_it_was_under_way_count_on_neither_side():
    found = compare(SHARE, shares([0] * 3 + [30] * 12 + [60, 0] + [45] * 12 + [0]), date_of(15), date_of(17))
    assert (found.before.value, found.after.value, found.verdict) == (0.5, 0.75, "better")
    assert (found.before.patients, found.after.patients) == (720, 720)


def test_it_is_too_early_however_large_the_difference_and_provisional_periods_do_not_count():
    series = shares([5] * 6 + [60] * 4)
    assert compare(SHARE, series, date_of(6), date_of(6)).verdict == "better"
    series[-1] = replace(series[-1], is_provisional=True)
    assert compare(SHARE, series, date_of(6), date_of(6)).verdict == "too_early"
    assert compare(SHARE, series, date_of(3), date_of(3)).verdict == "no_baseline"
    assert compare(SHARE, [], date.min, date.max).verdict == "no_baseline"


def test_neither_side_reaches_across_another_change():
    marked = SHARE.model_copy(update={"changes": (date_of(4), date_of(12))})
    found = compare(marked, shares([0] * 4 + [30] * 8 + [60] * 4), date_of(8), date_of(8))
    assert (found.before.value, found.after.value, found.verdict) == (0.5, 0.5, "no_clear_difference")


def test_a_return_to_the_usual_is_no_improvement_and_says_what_it_leaves_out():
    found = compare(SHARE, shares([30] * 5 + [0] + [30] * 6), date_of(6), date_of(6))
    assert (found.verdict, found.before.value) == ("no_clear_difference", 0.5)
    assert "6 Jan 1970 (0%)" in found.sentence


def test_a_longer_time_is_worse():
    assert compare(TIME, times(range(1, 9)), date_of(4), date_of(4)).verdict == "worse"


@pytest.mark.parametrize("after_a_bad_period", [False, True])
def test_an_action_that_does_nothing_is_seldom_credited(after_a_bad_period):
    random, verdicts = np.random.default_rng(1), []
    for _ in range(400):
        hits = random.binomial(60, 0.5, 18)
        if after_a_bad_period:
            hits[11] = 17  # At about the limit.
        verdicts.append(compare(SHARE, shares(hits.tolist()), date_of(12), date_of(12)).verdict)
    assert verdicts.count("better") <= 0.05 * len(verdicts)
    assert verdicts.count("worse") <= 0.05 * len(verdicts)
