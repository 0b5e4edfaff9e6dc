"""Recording errors are named, and kept apart from care."""

import re

import numpy as np
import pytest

from mining.engines.anomaly.priority import scoring
from mining.engines.anomaly.priority.recording import MISSPELT, title_of
from mining.engines.logs.event_log import Event
from mining.engines.time_units import DAY, HOUR, MINUTE
from tests.engines.anomaly.priority.wards import delayed, edited, judge, log_of, titles, ward, without

WARD = ward()
ARRIVAL, TRIAGE, SODIUM, UREA, ANTIBIOTICS = range(5)


def retimed(place, to, minutes=0):
    """Return an edit that gives one event the time of another, or a few minutes more."""
    return lambda it: [
        *it[:place],
        it[place]._replace(start=it[to].start + minutes * MINUTE),
        *it[place + 1 :],
    ]


ERRORS = {
    "Antibiotics in a duplicate row": lambda it: [*it, it[ANTIBIOTICS]],
    "Antibiotics entered twice": lambda it: [it[ANTIBIOTICS], *retimed(ANTIBIOTICS, ANTIBIOTICS, 2)(it)],
    "Arrival and Triage given the same time": retimed(TRIAGE, ARRIVAL),
    "Sodium and Urea filed apart": retimed(UREA, SODIUM, 3),
    "Triage entered just before Arrival": retimed(TRIAGE, ARRIVAL, -2),
}


@pytest.mark.parametrize("title", ERRORS)
def test_an_error_is_named_and_is_no_deviation_of_care(title):
    judged = judge(edited(WARD, {0: ERRORS[title]}))
    errors, names = judged.errors, judged.model.activities.names
    found = zip(errors.case, errors.cause, errors.activity, errors.other, strict=True)
    assert [(case, title_of(cause, names[a], names[b])) for case, cause, a, b in found] == [(0, title)]
    assert judged.categories(np.zeros(WARD.case_count, bool))[0] == "recording"


@pytest.mark.parametrize("title", ERRORS)
def test_an_untidy_case_ranks_below_a_tidy_one_that_is_as_unusual(title):
    judged = scoring.fit(edited(WARD, {0: ERRORS[title]}), np.full(WARD.case_count, 5.0))
    priority = judged.evidence.priorities(varied=False)
    assert priority[0] < priority[1:].min()


@pytest.mark.parametrize("title", ERRORS)
def test_an_error_does_not_hide_a_deviation_beside_it(title):
    judged = judge(edited(WARD, {0: lambda it: ERRORS[title](without("Fluids")(it))}))
    assert titles(judged, 0)[0] == "No Fluids"
    assert judged.categories(np.zeros(WARD.case_count, bool))[0] == "care"


def test_a_tidy_log_has_no_errors():
    assert len(judge(WARD).errors.case) == 0


def test_an_error_does_not_hide_a_rare_event():
    def falls(trace):
        return [*trace, Event("Fall", trace[ANTIBIOTICS].start + 20 * MINUTE)]

    log = edited(WARD, {0: falls, 2: lambda it: [it[ARRIVAL], *falls(it)]})
    priority = scoring.fit(log, np.full(log.case_count, 6.0)).evidence.priorities(varied=False)
    assert priority[2] == pytest.approx(priority[0], rel=0.2)


def test_a_second_operation_days_later_was_not_entered_twice():
    names = ["Referral", "Clinic", "Operation", "Follow-up"]
    traces = [
        [
            Event(name, (case + 28 * place) * DAY + case * place % 48 * HOUR)
            for place, name in enumerate(names)
        ]
        for case in range(300)
    ]
    traces[0].append(Event("Operation", traces[0][2].start + 5 * DAY))
    assert 0 not in judge(log_of(traces)).errors.case


@pytest.mark.parametrize(("result", "errors"), [("1.2", [0]), ("7.9", [])])
def test_another_result_an_hour_later_is_a_repeated_test(result, errors):
    daily = [Event("Lactate", day * DAY, result="1.2") for day in range(4)]
    log = log_of([[*daily, Event("Lactate", HOUR, result=result)], *[daily] * 40])
    assert judge(log).errors.case.tolist() == errors


@pytest.mark.parametrize("cases", [1, 6])
def test_a_misspelt_activity_is_an_error_and_neither_missing_nor_rare(cases):
    def misspell(trace):
        return [it._replace(activity=it.activity.replace("Antibiotics", "Antibiotcs")) for it in trace]

    judged = scoring.fit(edited(WARD, dict.fromkeys(range(cases), misspell)), np.full(WARD.case_count, 8.0))
    assert judged.categories(np.ones(WARD.case_count, bool))[:cases] == ["recording"] * cases
    assert set(judged.errors.cause.tolist()) == {MISSPELT}


def a_day_late(trace):
    return [it._replace(start=it.start + DAY * (it.activity == "Fluids")) for it in trace]


@pytest.mark.parametrize(
    ("edit", "cases", "category"),
    [(a_day_late, 10, "recording"), (a_day_late, 4, "care"), (delayed("Fluids", DAY), 10, "care")],
)
def test_a_step_is_misdated_only_if_it_often_is_a_day_late_and_holds_up_nothing(edit, cases, category):
    judged = judge(edited(ward(600), dict.fromkeys(range(0, 2 * cases, 2), edit)))
    assert judged.categories(np.zeros(600, bool))[: 2 * cases : 2] == [category] * cases


def test_an_error_does_not_hide_an_extreme_result():
    def extreme(trace):
        return [trace[ARRIVAL], *(it._replace(result="900") if it.activity == "Urea" else it for it in trace)]

    priority = scoring.fit(edited(WARD, {0: extreme}), np.full(WARD.case_count, 5.0)).evidence.priorities()
    assert priority[0] >= 5


def test_a_wait_of_whole_days_and_a_usual_wait_stays_flagged_and_doubts_the_date():
    delays = {0: DAY, 2: 3 * DAY, 4: 15 * HOUR, 6: DAY + 9 * HOUR}
    judged = judge(edited(WARD, {case: delayed("Antibiotics", it) for case, it in delays.items()}))
    assert judged.categories(np.zeros(WARD.case_count, bool))[:8:2] == ["care"] * 4
    doubts = [re.findall("mistyped: (.*) earlier", judged.reasons(case)[0].text) for case in delays]
    assert doubts == [["a day"], ["3 days"], [], []]
