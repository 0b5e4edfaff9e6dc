"""Drivers, on synthetic departments whose truth is known."""

from collections import Counter
from dataclasses import replace
from statistics import mean

import numpy as np
import pytest
from scipy.stats import binomtest, chi2_contingency

from mining.engines.criteria.base import Visibility
from mining.engines.criteria.cases import LogCases
from mining.engines.indicators.definition import Indicator
from mining.engines.indicators.drivers import delays, drivers_among, find_drivers
from mining.engines.indicators.factors import Known, factors_at
from mining.engines.indicators.funnel import funnel
from mining.engines.logs.editing import place_dates
from mining.engines.logs.event_log import Event, EventLog, Precision, TextColumn
from mining.engines.stats.stepwise import associations
from mining.engines.synthetic.emergency import emergency_log
from mining.engines.time_units import DAY, HOUR

PAIR = {"after": {"activities": ["Triage"]}, "then": {"activities": ["Antibiotics"]}}
IN_AN_HOUR = Indicator.checked({"measure": {"kind": "in_time", "within": 1} | PAIR})


def drivers_of(log, indicator=IN_AN_HOUR, **visibility):
    cases = LogCases(log, "UTC")
    known = Known(log.activity.names, list(log.case_attributes), visibility=Visibility(**visibility))
    return find_drivers(indicator, indicator.evaluate(cases), cases, known)


def significant(found):
    return {it.factor.name for it in found.tested if it.is_significant}


def steps(log):
    return [{it.activity: it for it in log.events(case)} for case in range(log.case_count)]


def is_late(case):
    return "Antibiotics" not in case or case["Antibiotics"].start - case["Triage"].start > HOUR


@pytest.mark.parametrize(
    ("slowing", "driver", "bystander"),
    [
        (lambda it: 1 + (it.hour < 8), "hour", "resource"),
        (lambda it: 1 + (it.team == 3), "resource", "hour"),
        (lambda it: 1 + (it.age > 78), "age", "care home"),
        (lambda it: 1 + (it.day % 7 > 4), "weekday", None),
        (lambda it: 1 + (it.lactate < 1.5), "Lactate", None),
    ],
)
def test_the_planted_driver_is_found_and_explains_its_bystander(slowing, driver, bystander):
    found = drivers_of(emergency_log(3000, 1, slowing))
    assert significant(found) == {driver} == {found.tested[0].factor.name}
    assert not bystander or next(it for it in found.tested if it.factor.name == bystander).p_alone < 0.05


@pytest.mark.parametrize("share", [0.03, 0.4])
def test_misses_at_random_seldom_have_a_driver(share):
    factors, random = drivers_of(emergency_log(600, 2)).factors, np.random.default_rng(0)
    trials = (drivers_among(random.random(600) < share, factors, np.arange(600)) for _ in range(200))
    assert mean(any(it.is_significant for it in tested) for tested in trials) <= 0.07


def test_one_factor_is_tested_as_pearson_would():
    random = np.random.default_rng(1)
    level, outcome = random.integers(4, size=500), random.random(500) < 0.3
    table = np.bincount(2 * level + outcome).reshape(-1, 2)
    assert np.exp(associations(outcome, [level])[0].log_p) == pytest.approx(
        chi2_contingency(table).pvalue, 0.01
    )


def test_rates_units_and_delays_are_those_of_the_events():
    log = emergency_log(1500, 3, lambda it: 1 + 1.5 * (it.team == 1))
    found, cases = drivers_of(log), steps(log)
    patients = Counter(it["Triage"].resource for it in cases)
    misses = Counter(it["Triage"].resource for it in cases if is_late(it))
    team = found.tested[0]
    assert [it[:3] for it in team.levels] == [
        (name, patients[name], misses[name]) for name in sorted(patients)
    ]
    for unit in funnel(team.factor, found.is_miss):
        tails = (
            binomtest(unit.misses, unit.patients, found.is_miss.mean(), it) for it in ("greater", "less")
        )
        above, below = (it.pvalue < 0.001 for it in tails)
        assert unit.side == int(above) - int(below)
        assert above == (unit.label == "Green")

    columns = LogCases(log, "UTC")
    first, last = delays(IN_AN_HOUR, IN_AN_HOUR.evaluate(columns), columns, log.activity.names)
    late = [it for it in cases if "Antibiotics" in it and is_late(it)]
    assert first.part == "waiting for “Seen by doctor”"
    assert last.part == "waiting for “Antibiotics” after the last other step"
    assert first.of_misses == pytest.approx(
        mean(it["Seen by doctor"].start - it["Triage"].start for it in late)
    )


def test_nothing_from_after_the_clock_started_is_a_driver():
    log = emergency_log(1500, 4, lambda it: 1 + (it.lactate < 1.5))
    cases = steps(log)
    afterwards = {
        "flag": [str(is_late(it)) for it in cases],
        "given": [str("Antibiotics" in it) for it in cases],
        "days": [str((it["Discharge"].start - it["Arrival"].start) // HOUR) for it in cases],
        "Discharged to": [str(number % 2) for number in range(len(cases))],
    }
    log = replace(log, case_attributes={name: TextColumn.of(values) for name, values in afterwards.items()})
    from_arrival = {"kind": "in_time", "within": 1} | PAIR | {"after": {"activities": ["Arrival"]}}
    assert drivers_of(log).hindsight == list(afterwards)
    assert "Lactate" not in [it.name for it in drivers_of(log, Indicator(measure=from_arrival)).factors]


def test_a_reader_gets_no_factor_that_is_hidden_from_them():
    found = drivers_of(emergency_log(300, 5), attributes=["sex"], dates=False)
    assert {it.name for it in found.factors} == {"workload", "resource", "sex", "Lactate"}


def test_hours_are_the_hospitals_even_if_the_log_has_dates_in_another_zone():
    monday, date = 19_723 * DAY, Precision.DATE_START.value
    traces = {
        "timed": [Event("Triage", monday + 2 * HOUR)],
        "dated": [Event("Triage", monday, precision=date)],
        "ends on a date": [Event("Triage", monday, monday + DAY, precision=Precision.DATE_END.value)],
    }
    cases, clock = LogCases(EventLog.of(traces, "UTC"), "America/New_York"), np.array([0, 0, DAY])
    found = factors_at(cases, np.arange(3), clock, IN_AN_HOUR.measure.after, Known([], []))
    labels = {it.name: [it.labels[level] for level in it.level] for it in found}
    assert labels["hour"] == ["20:00 to 24:00", "Not recorded", "Not recorded"]
    assert labels["weekday"] == ["Sunday", "Monday", "Tuesday"]


def test_a_stay_starts_with_its_timed_event_and_not_with_a_date_of_that_day():
    def events(hour, team):
        drug = Event("Drug", 0, resource="Pharmacy", precision=Precision.DATE_START.value)
        return [Event("Admitted", hour * HOUR, resource=team), drug]

    log = place_dates(EventLog.of({str(it): events(*[(1, "A"), (9, "B")][it % 2]) for it in range(4)}, "UTC"))
    found = factors_at(LogCases(log, "UTC"), np.arange(4), np.zeros(4, int), None, Known([], []))
    labels = {it.name: [it.labels[level] for level in it.level] for it in found}
    assert labels["resource"] == ["A", "B"] * 2
    assert labels["hour"] == ["00:00 to 04:00", "08:00 to 12:00"] * 2
