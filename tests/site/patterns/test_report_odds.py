from itertools import product

import pytest
from scipy import stats

from mining.engines.stats.disclosure import Disclosure
from mining.patterns.report.odds import odds_range
from tests.site.printed import holds


def limits(interval):
    return [float(it.replace(",", "").replace("∞", "inf")) for it in interval.split("–")]


def test_a_matched_odds_ratio_is_true_of_all_counts_that_round_alike():
    printed = odds_range([76, 13], None, Disclosure()).texts
    assert printed[0] == "5.4–7.6"
    for case, control in product(range(75, 85), range(11, 15)):
        assert odds_range([case, control], None, Disclosure()).texts == printed
        low, high = stats.binomtest(case, case + control).proportion_ci()
        assert holds(printed[0], case / control)
        assert limits(printed[1])[0] <= low / (1 - low) < high / (1 - high) <= limits(printed[1])[1]


@pytest.mark.parametrize("group", [55, 64, 300])
def test_an_odds_ratio_between_groups_is_true(group):
    for having, others in product(range(11, 55, 3), (11, 14, 96, 700)):
        ratio, interval = odds_range([having, others], [group, 1004], Disclosure()).texts
        true = having * (1004 - others) / ((group - having) * others)
        margin = 2.718282 ** (
            1.96 * sum(1 / it for it in (having, others, group - having, 1004 - others)) ** 0.5
        )
        assert holds(ratio, true)
        assert limits(interval)[0] <= true / margin < true * margin <= limits(interval)[1]


def test_an_odds_ratio_is_hidden_with_a_small_count_or_a_group_that_may_be_full():
    assert odds_range([76, 10], None, Disclosure()) is None
    assert odds_range([56, 300], [62, 1000], Disclosure()) is None
    assert odds_range([76, 0], None, Disclosure()).texts[0] == "∞"
