from itertools import product

import pytest
from scipy import stats

from mining.engines.stats.disclosure import HIDDEN, Disclosure
from mining.patterns.report.odds import odds_range, published_estimate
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


def test_an_estimate_against_controls_is_given_unless_it_would_tell_a_count():
    def written(counts, ratio, has_controls=True):
        return published_estimate(
            counts, (ratio, ratio / 2, ratio * 2), Disclosure(), has_controls=has_controls
        )

    assert written([76, 13], 4.44) == ("4.4", "2.2–8.9")
    assert written([76, 13], 76 / 13)[0] == written([76, 13], 76 / 13, False)[0] == "5.4–7.6"
    alike = {
        written([case, control], case / control / 1.5) for case in range(75, 85) for control in (1, 4, 10)
    }
    assert alike == {("5.0 or more", HIDDEN)}
    assert written([7, 13], 0.5) == (HIDDEN, HIDDEN)
