"""Milestones and waits, against a plain count of the events."""

from collections import Counter, defaultdict
from random import Random
from statistics import median

import numpy as np
import pytest

from mining.engines.criteria.cases import LogCases
from mining.engines.logs.event_log import Event, EventLog
from mining.engines.pathways.timing.milestones import FirstTimes, Order, milestones
from mining.engines.pathways.timing.waits import ranked_waits
from mining.engines.time_units import DAY, HOUR
from tests.engines import dated_stays

STEPS = list("abcde")


def random_cases(seed):
    """With skips, repeats, ties and overlaps. Nobody asks for the step x."""
    random = Random(seed)

    def event():
        start = random.randrange(12) * HOUR
        end = start + random.randrange(6) * HOUR if random.random() < 0.3 else None
        return Event(random.choice("abcdex"), start, end)

    return {f"c{case}": [event() for _ in range(random.randint(1, 8))] for case in range(40)}


def firsts(events):
    """Each step's first start and its end, in hours since the case began."""
    began, found = min(it.start for it in events), {}
    for it in sorted(events, key=lambda it: (it.start, -(it.end or it.start))):
        found.setdefault(it.activity, ((it.start - began) // HOUR, ((it.end or it.start) - began) // HOUR))
    return found


@pytest.mark.parametrize("seed", range(8))
def test_each_hour_of_each_stay_is_in_exactly_one_part(seed):
    cases, random = random_cases(seed), Random(seed)
    begins, stays = ([random.randrange(limit) for _ in cases] for limit in (3, 15))
    steps = milestones(LogCases(EventLog.of(cases), "UTC"), STEPS)
    usual, expected = [it.name for it in steps], defaultdict(Counter)
    for case, (events, begin, stay) in enumerate(zip(cases.values(), begins, stays, strict=True)):
        own = firsts(events)
        inside = [name for name in usual if name in own and begin <= own[name][0] <= begin + stay]
        inside.sort(key=lambda name: own[name][0])
        for hour in range(begin, begin + stay):
            last = [None, *(name for name in inside if own[name][0] <= hour)][-1]
            coming = next((name for name in inside if own[name][0] > hour), None)
            expected[last, last if last and own[last][1] > hour else coming][case] += HOUR

    waits = ranked_waits(steps, np.array(begins) * HOUR, np.array(stays) * HOUR)
    assert {(it.origin, it.end): {at: it.time_of(at) for at in it.cases} for it in waits} == expected
    assert [it.hours for it in waits] == sorted((it.total() / HOUR for it in expected.values()), reverse=True)
    assert all(it.quantiles[0] == median(expected[it.origin, it.end].values()) for it in waits)


@pytest.mark.parametrize("seed", range(4))
def test_milestones_count_first_times_and_their_orders(seed):
    cases = random_cases(seed)
    own = [firsts(events) for events in cases.values()]
    steps = milestones(LogCases(EventLog.of(cases), "UTC"), [*STEPS, "absent"])
    medians = {name: median(it[name][0] * HOUR for it in own if name in it) for name in STEPS}
    assert {it.name: it.quantiles[1] for it in steps} == medians
    assert [medians[it.name] for it in steps] == sorted(medians.values())

    def order(it, one, other):
        if one in it and other in it:
            later = it[one][0] - it[other][0]
            return Order.AFTER if later > 0 else Order.BEFORE if later else Order.TOGETHER
        return Order.ALONE if one in it else Order.OTHER_ALONE if other in it else Order.NEITHER

    assert steps[0].order(steps[3]).tolist() == [order(it, steps[0].name, steps[3].name) for it in own]


def test_a_date_is_timed_in_days_and_cuts_no_stay_of_hours(tmp_path):
    rows = dated_stays.stays(60, 1, {"Surgery": 1})
    cases = LogCases(log := dated_stays.log_of(rows, tmp_path), dated_stays.ZONE)
    day = {(it.case, it.activity): dated_stays.day_of(it.start) for it in rows}
    surgery, ward = (FirstTimes.of(cases, name) for name in ("Surgery", "Ward"))
    days = [(day[case, "Surgery"] - day[case, "Arrival"]).days for case in log.case_ids]
    assert surgery.times.tolist() == [it * DAY for it in days]
    together = [day[case, "Surgery"] == day[case, "Ward"] for case in log.case_ids]
    assert (surgery.order(ward) == Order.TOGETHER).tolist() == together
    waits = ranked_waits(milestones(cases, dated_stays.STEPS), np.zeros(60, int), cases.stays)
    assert {it.title for it in waits} == {"Arrival → Admission", "Admission → Ward", "Ward → Discharge"}


def test_a_log_of_dates_waits_whole_days(tmp_path):
    rows = dated_stays.stays(60, 2, dict.fromkeys(dated_stays.STEPS, 1))
    cases = LogCases(dated_stays.log_of(rows, tmp_path), dated_stays.ZONE)
    waits = ranked_waits(milestones(cases, dated_stays.STEPS), np.zeros(60, int), cases.stays)
    days = sum((last.start - first.start).days for first, last in zip(rows[::5], rows[4::5], strict=True))
    assert sum(it.hours for it in waits) == 24 * days
    assert all(it.in_days.all() for it in waits)


def test_a_step_with_only_a_date_is_listed_after_the_timed_steps_of_its_day(tmp_path):
    cases = LogCases(dated_stays.log_of(dated_stays.dated_prescriptions(0), tmp_path), dated_stays.ZONE)
    steps = milestones(cases, ["Prescription", "Discharge", "Admission", "Arrival"])
    assert [it.name for it in steps] == ["Arrival", "Admission", "Prescription", "Discharge"]
