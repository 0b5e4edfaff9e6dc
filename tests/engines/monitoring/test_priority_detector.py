import re
from dataclasses import replace

import numpy as np
import pytest

from mining.engines.anomaly.priority import scoring
from mining.engines.anomaly.priority.model import Stakes
from mining.engines.anomaly.priority.weights import weigh
from mining.engines.logs.event_log import Event, EventLog
from mining.engines.monitoring.calibration import allowance
from mining.engines.monitoring.parameters import MonitorParameters
from mining.engines.monitoring.priority_detector import PRIORITY
from mining.engines.monitoring.replay import prepare
from mining.engines.monitoring.stream import EventReport, attributes_from, timeline_at, with_attributes
from mining.engines.synthetic.planting import plant
from mining.engines.time_units import DAY, MINUTE
from tests.engines.monitoring.emergency import START, emergency_log

PAST = emergency_log(400)
INFECTED, WELL = {"Infection": "suspected"}, {"Infection": "unlikely"}
TRIAGED = [("Arrival", 0), ("Triage", 10)]
TREATED = [*TRIAGED, ("Antibiotics", 40), ("Lactate", 80, "1"), ("Discharge", 600)]


@pytest.fixture(scope="module")
def prepared():
    return prepare(PAST, Stakes(), None, MonitorParameters(closing=["Discharge"]))


@pytest.fixture(scope="module")
def assessor(prepared):
    return replace(prepared[0], waits={})  # With no silences.


def assess(assessor, steps, minute, attributes=INFECTED):
    events = [Event(name, START + at * MINUTE, None, *result) for name, at, *result in steps]
    return assess_at(assessor, EventLog.of({"": events}).events(0), START + minute * MINUTE, attributes)


def assess_at(assessor, events, now, attributes):
    timeline = timeline_at(events, ["Discharge"], None, now)._replace(attributes=attributes)
    return assessor.assess([timeline], now)[0]


def titles(found):
    return [cause.title for cause in (*found.causes, *found.ended)]


def test_a_step_is_overdue_by_the_clock_alone_and_its_counts_are_true(assessor):
    waiting = assess(assessor, TRIAGED, 10)
    assert not waiting.causes
    due = (waiting.next_look - START) // MINUTE
    assert 50 < due < 120
    assert not assess(assessor, TRIAGED, due - 1).causes
    (overdue,) = assess(assessor, TRIAGED, due).causes
    assert (overdue.source, overdue.title, overdue.since) == (
        "overdue",
        "Antibiotics overdue",
        waiting.next_look,
    )

    told = r"No Antibiotics .* after (\w+)\. Of (\d+) patients who .*, (.*) waited at most (\d+) min\."
    anchor, total, kept, limit = re.match(told, overdue.text).groups()
    times = [{it.activity: it.start for it in PAST.events(case)} for case in range(PAST.case_count)]
    waits = np.array([it["Antibiotics"] - it[anchor] for it in times if "Antibiotics" in it])
    assert int(total) == len(waits)
    assert kept == {9: "9 in 10", 10: "nearly all"}[round(10 * np.mean(waits <= int(limit) * MINUTE))]
    assert f"{total} of {total} situations like this one (Infection: suspected)" in overdue.text


@pytest.mark.parametrize("attributes", [WELL, {}, {"Infection": "a new value"}])
def test_a_step_is_not_expected_of_other_patients_nor_of_those_not_described(assessor, attributes):
    assert "Antibiotics overdue" not in titles(assess(assessor, TRIAGED, 500, attributes))


def test_an_attribute_is_known_however_its_name_is_spelt(assessor):
    assert "Antibiotics overdue" in titles(assess(assessor, TRIAGED, 500, {"case:INFECTION": "suspected"}))


def test_a_result_calls_for_its_step_only_once_it_is_in(assessor):
    for result, expected in (("6", ["Fluids overdue"]), ("1", []), ("", [])):
        assert titles(assess(assessor, [*TRIAGED, ("Lactate", 80, result)], 300, WELL)) == expected


def test_an_overdue_step_is_told_once_and_says_how_it_ended(assessor):
    others = [step for step in TREATED if step[0] != "Antibiotics"]
    (overdue,) = assess(assessor, others, 300).causes
    late = assess(assessor, [*others, ("Antibiotics", 400)], 5000)
    assert (late.causes, [it.key for it in late.ended]) == ([], [overdue.key])
    assert late.ended[0].outcome.startswith("Recorded 5 h")
    assert assess(assessor, others, 5000).causes == [replace(overdue, outcome="Missed: never recorded")]


def test_an_unexpected_step_alerts_as_it_is_recorded(assessor):
    for steps, title in (
        ([*TRIAGED, ("Antibiotics", 40)], "Antibiotics not expected"),
        ([*TRIAGED, ("Fall", 40)], "Fall not expected"),
    ):
        (cause,) = assess(assessor, steps, 40, WELL).causes
        assert (cause.title, cause.since, cause.events) == (title, START + 40 * MINUTE, (2,))


@pytest.mark.parametrize(
    "steps",
    [
        TREATED,
        [*TREATED, ("Antibiotics", 40)],
        [*TREATED, ("Antibiotics", 42)],
        [("Arrival", 10), *TREATED[1:]],
        [("Arrival", 12), *TREATED[1:]],
        [*TREATED[:3], ("Fluids", 88), ("Lactate", 90, "6"), TREATED[4]],
    ],
)
def test_an_untidy_record_never_alerts(assessor, steps):
    for minute in (*(step[1] for step in steps), 5000):
        assert titles(assess(assessor, steps, minute)) == []


def test_a_step_missing_at_the_close_alerts_unless_it_is_entered_just_after(assessor):
    steps = [*TRIAGED, ("Lactate", 80, "6"), ("Discharge", 95)]
    assert "No Fluids" in titles(assess(assessor, steps, 5000, WELL))
    for minute in (95, 5000):
        assert "No Fluids" not in titles(assess(assessor, [*steps, ("Fluids", 98)], minute, WELL))


def test_few_ordinary_unseen_cases_ever_alert(prepared):
    assessor, summary = prepared
    assert summary["alerting"] <= allowance(summary["cases"], 0.05)
    unseen = emergency_log(300, 1)
    for log in (unseen, replace(unseen, case_attributes={})):
        assert np.mean([bool(history) for history in assessor.history(log)]) <= 0.05


def test_it_agrees_with_judging_each_prefix_from_scratch(assessor):
    """Live, it is woken only by events and by its own deadlines, and sees nothing that comes later."""
    usual = emergency_log(40, 2)
    log = replace(plant(usual, 1, 2).log, case_attributes=usual.case_attributes)
    model, threshold = assessor.detector.model, assessor.thresholds.detector[PRIORITY]
    peaks, sources = assessor.detector.peaks(log)[:, 0], set()
    for case, history in enumerate(assessor.history(log)):
        events, attributes = log.events(case), {"Infection": log.case_attributes["Infection"][case]}
        raised, now = {}, events[0].start
        while now < events[-1].start + DAY:
            so_far = [event for event in events if event.start <= now]
            timeline = timeline_at(so_far, (), events[-1].start if so_far == events else None, now)
            (found,) = assessor.assess([timeline._replace(attributes=attributes)], now)
            assert raised.keys() <= {cause.key for cause in (*found.causes, *found.ended)}
            for cause in (it for it in found.causes if it.key not in raised):
                raised[cause.key] = now, cause.text
                sources.add(cause.source)
                if cause.source == "detector" and "Hardly" not in cause.text and "No " not in cause.title:
                    prefix = with_attributes(EventLog.of({"": so_far}), [attributes], ())
                    anew = scoring.apply(model, prefix, np.zeros(1)).found
                    assert cause.events[0] in anew.event[weigh(model, anew) > threshold]
            coming = [event.start for event in events[len(so_far) :]]
            now = min([*coming, found.next_look or events[-1].start + DAY])
        assert raised == {cause.key: (time, cause.text) for time, cause in history}
        assert peaks[case] > threshold or not history
    assert sources == {"detector", "overdue"}


def test_attributes_depend_only_on_the_set_of_reports():
    reports = [
        EventReport("Arrival", 0, attributes='{"Age": "70", "Ward": "A"}'),
        EventReport("Triage", 5, id="t", attributes='{"Allergy": "yes", "Ward": "C"}'),
        EventReport("Triage", 5, id="t", revision=1, attributes='{"Ward": "B"}'),
    ]
    assert attributes_from(reports) == attributes_from(reports[::-1] * 2) == {"Age": "70", "Ward": "B"}
