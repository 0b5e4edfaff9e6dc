from itertools import groupby

import pytest

from benchmarks.random_pathways import random_pathway
from mining.engines.logs.event_log import Event
from mining.engines.monitoring.execution import Execution
from mining.engines.monitoring.tracking import Tracker
from mining.engines.pathways.conformance.alignment import align
from mining.engines.pathways.simulation import simulate
from mining.engines.synthetic.heart_failure import heart_failure_log, heart_failure_pathway
from mining.engines.synthetic.planting import plant
from mining.engines.time_units import HOUR, MINUTE

TRACKER = Tracker(heart_failure_pathway())


def executed(*steps):
    """A step every ten minutes, as "activity" or "activity=result"."""
    execution = Execution(TRACKER)
    for number, step in enumerate(steps):
        activity, _, result = step.partition("=")
        execution.add([Event(activity, number * 10 * MINUTE, None, result)])
    return execution


def instants(events):
    return [list(group) for _, group in groupby(events, lambda event: event.start)]


def next_steps(execution):
    return {due.activity for due in execution.standing([]).due if due.step is not None}


def titles(causes):
    return [cause.title for cause in causes]


@pytest.mark.parametrize("seed", range(12))
def test_a_case_that_keeps_to_its_pathway_never_departs_and_each_step_was_foreseen(seed):
    pathway = random_pathway(seed) if seed else heart_failure_pathway()
    log, tracker = simulate(pathway, 8, seed), Tracker(pathway)
    for case in range(log.case_count):
        execution = Execution(tracker)
        for instant in instants(log.events(case)):
            assert not execution.events or next_steps(execution) & {event.activity for event in instant}
            execution.add(instant)
            assert not execution.deviations()


def test_it_finds_a_deviation_in_the_cases_where_an_optimal_alignment_does():
    log = plant(heart_failure_log(80), 0.7, kinds=["skip"]).log
    for case, fits in enumerate(align(TRACKER.pathway, log).fits):
        execution = Execution(TRACKER)
        for instant in instants(log.events(case)):
            execution.add(instant)
        assert bool(execution.deviations()) != fits


def test_results_decide_what_is_due():
    moderate = ("Triage", "Clinical assessment=moderate", "ECG")
    assert next_steps(executed(*moderate, "BNP test=399")) == {"Lifestyle advice"}
    assert next_steps(executed(*moderate, "BNP test=400")) == {"Echocardiogram"}
    pending = executed(*moderate, "BNP test")
    assert next_steps(pending) == {"Lifestyle advice", "Echocardiogram"}
    assert pending.standing([]).awaited == ["BNP test"]
    assert executed(*moderate, "BNP test=400").standing([]).due[0].by == 30 * MINUTE + 45 * MINUTE + 2 * HOUR


def test_deviations_are_told_apart():
    skipped = ("Triage", "Clinical assessment=moderate", "BNP test=90")
    assert titles(executed(*skipped).deviations()) == ["Skipped ECG"]
    assert next_steps(executed(*skipped)) == {"Lifestyle advice"}
    assert titles(executed(*skipped, "ECG", "Lifestyle advice").deviations()) == ["ECG out of order"]
    assert titles(executed("Triage", "Haircut").deviations()) == ["Extra Haircut"]
    (wrong,) = executed("Triage", "Clinical assessment=severe", "Lifestyle advice").deviations()
    assert wrong.text == "Clinical assessment was severe, but the way to Lifestyle advice is for mild"


def test_events_at_one_instant_may_have_come_in_any_order():
    execution = executed("Triage", "Clinical assessment=moderate")
    execution.add([Event("BNP test", HOUR, None, "90"), Event("ECG", HOUR)])
    assert not execution.deviations()
