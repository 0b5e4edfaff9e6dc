"""Verdicts move the kind that they are about, and no other."""

import numpy as np
import pytest

from mining.engines.anomaly.labels import LESSONS
from mining.engines.anomaly.priority.ranking import Evidence

# Cases 0 to 3 have one kind of deviation and 4 to 7 another. Case 0 also has a trace of the second.
EVIDENCE = Evidence(
    case=np.array([0, 0, 1, 2, 3, 4, 5, 6, 7]),
    kind=np.array([0, 1, 0, 0, 0, 1, 1, 1, 1]),
    weight=np.array([12, 2, 11, 10, 9, 12, 11, 10, 9], float),
    floor=np.full(10, 0.5),
)


def after(verdicts):
    return EVIDENCE.priorities(EVIDENCE.learn({case: LESSONS[it] for case, it in verdicts.items()}))


@pytest.mark.parametrize(
    ("verdict", "sign"),
    [("care problem", 1), ("justified deviation", -1), ("data error", -1), ("normal", -1), ("unsure", 0)],
)
def test_a_verdict_moves_only_the_kind_of_the_strongest_reason(verdict, sign):
    assert np.sign(after({0: verdict}) - EVIDENCE.priorities()).tolist() == [sign] * 4 + [0] * 6


@pytest.mark.parametrize("verdicts", [{}, {9: "care problem"}, {9: "normal"}])
def test_no_verdict_on_a_deviation_changes_nothing(verdicts):
    assert after(verdicts).tolist() == EVIDENCE.priorities().tolist()


def test_more_verdicts_move_a_kind_further_and_keep_its_order():
    one, two = after({0: "normal"}), after({0: "normal", 1: "normal"})
    assert two[3] < one[3]
    assert two[0] > two[1] > two[2] > two[3]


def test_a_care_problem_outweighs_a_dismissal():
    assert after({0: "care problem", 1: "normal"})[3] > EVIDENCE.priorities()[3]


def test_later_cases_of_a_kind_give_way_to_a_kind_not_yet_seen():
    crowded = Evidence(
        np.arange(35),
        np.arange(35) // 30,
        np.append(np.linspace(10, 9.5, 30), np.linspace(9, 8, 5)),
        np.zeros(35),
    )
    assert 30 not in np.argsort(-crowded.priorities(varied=False))[:30]
    assert 30 in np.argsort(-crowded.priorities())[:5]
