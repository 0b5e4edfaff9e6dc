"""Odd logs give a result, or a refusal that says why."""

import numpy as np
import pytest

from careweb.errors import Refusal
from mining.engines.anomaly.detection import detect
from mining.engines.anomaly.parameters import AnomalyParameters
from mining.engines.logs.event_log import Event
from mining.engines.time_units import DAY, HOUR
from tests.engines.anomaly.priority.wards import edited, log_of, traces_of, ward, without

EXTREMES = ["1e308", "-1e308", "1e999", "inf", "nan", "1e-320", "0", "-0", "9" * 30, "5", "6", "7"]
MARKUP = "<b>{a}</b> {0} %s | ”"


def steps(*names, apart=HOUR):
    return [Event(name, place * apart) for place, name in enumerate(names)]


ODD_LOGS = {
    "ten cases": ward(10),
    "one activity": log_of([steps(*"a" * (1 + case % 4)) for case in range(40)]),
    "unique activities": log_of([steps(f"a{case}", f"b{case}") for case in range(40)]),
    "one event a case": log_of([steps("ab"[case % 2]) for case in range(40)]),
    "equal times": log_of([steps(*"abc"[: 2 + bool(case)], apart=0) for case in range(40)]),
    "microseconds apart": log_of([steps(*"abc", apart=1 + case % 3) for case in range(40)]),
    "decades apart": log_of([steps(*"abc", apart=(4000 + case**3) * DAY) for case in range(40)]),
    "thousands of activities": log_of(
        [steps(*(f"a{(case * 31 + it * it) % 2500}" for it in range(30))) for case in range(300)]
    ),
    "extreme numbers": log_of(
        [
            [Event("a", it * DAY, result=EXTREMES[(case + it * case // 12) % 12]) for it in range(3)]
            for case in range(120)
        ],
        weight=EXTREMES * 10,
    ),
}


def assert_sound(findings, log):
    assert len(findings.priority) == len(findings.category) == log.case_count
    assert np.isfinite(findings.priority).all()
    assert [bool(it) for it in findings.reasons] == findings.flagged.tolist()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", ODD_LOGS)
def test_an_odd_log_is_judged_and_can_be_learnt_from(name):
    odd, usual, parameters = ODD_LOGS[name], ward(40), AnomalyParameters(folds=2)
    assert_sound(detect(odd, parameters), odd)
    assert_sound(detect(usual, parameters, train=odd), usual)
    assert_sound(detect(odd, parameters, train=usual), odd)


def test_too_few_cases_are_refused():
    with pytest.raises(Refusal, match="at least 10"):
        detect(ward(9), AnomalyParameters())


def test_markup_in_a_name_stays_as_it_is():
    traces = [
        [it._replace(activity=it.activity.replace("Review", MARKUP)) for it in trace]
        for trace in traces_of(ward(40))
    ]
    findings = detect(edited(log_of(traces), {0: without(MARKUP)}), AnomalyParameters())
    assert findings.reasons[0].startswith(f"No {MARKUP}. 39 of 40 ")


def test_a_single_death_is_the_reason_and_not_what_never_came_after_it():
    log = edited(ward(), {0: lambda it: [*it[:5], Event("Death", it[4].start + 5 * HOUR)]})
    assert detect(log, AnomalyParameters(folds=2)).reasons[0] == "Death. Only 1 of 300 patients had it."
