"""Time limits depend on the recorded events and results, and on nothing else."""

import math
from dataclasses import replace
from random import Random

import pytest

from benchmarks.random_pathways import random_pathway
from mining.engines.logs.event_log import Event, EventLog
from mining.engines.monitoring.assessment import Assessor
from mining.engines.monitoring.limits import timers
from mining.engines.monitoring.stream import timeline_at
from mining.engines.monitoring.tracking import Tracker
from mining.engines.pathways.branches import Branches
from mining.engines.pathways.machine import Machine
from mining.engines.pathways.model import (
    END,
    START,
    Guard,
    Node,
    Pathway,
    TimeLimit,
    Transition,
    TransitionSource,
)
from mining.engines.pathways.simulation import simulate
from mining.engines.synthetic.heart_failure import heart_failure_pathway
from mining.engines.time_units import HOUR, MINUTE


def watch_of(pathway, after, activity, within=HOUR):
    return Assessor(None, Tracker(replace(pathway, limits=(TimeLimit(after, activity, within),))), {})


def drawn(*arrows):
    """Each arrow is "A=result,B>C,D". A digit tells two steps of one activity apart."""
    numbers, transitions = {"start": START, "end": END}, []
    for arrow in arrows:
        left, right = (side.split(",") for side in arrow.split(">"))
        sources = []
        for name, _, result in (it.partition("=") for it in left):
            guard = {"": None, "400+": Guard(ranges=((400, math.inf),))}.get(
                result, Guard(frozenset([result]))
            )
            sources.append(TransitionSource(numbers.setdefault(name, len(numbers)), guard))
        transitions.append(
            Transition(tuple(sources), tuple(numbers.setdefault(it, len(numbers)) for it in right))
        )
    return Pathway((Node(), Node(), *(Node(it.rstrip("12")) for it in list(numbers)[2:])), tuple(transitions))


SEPSIS = drawn(
    "start>Triage",
    "Triage>Screen",
    "Screen=low>Home",
    "Screen=high>Lactate,Antibiotics,CRP",
    "Lactate,Antibiotics,CRP>Admission",
    "Admission>Home",
    "Home>end",
)


def missed(assessor, events, now, closing=(), reported=None):
    (found,) = assessor.assess(
        [timeline_at(EventLog.of({"": events}).events(0), closing, reported, now)], now
    )
    return sorted(
        (it.since, it.outcome.split(" ")[1] if it.outcome else "overdue")
        for it in (*found.causes, *found.ended)
        if it.source == "limit"
    )


def by_the_minute(events, now, reported):
    """The rule for `SEPSIS`, as a nurse with a stopwatch would apply it. Times are whole minutes."""
    events = [it for it in events if it.start <= now]
    closed = min(
        [now + 1, *(it.start for it in events if it.activity == "Home"), *([reported] if reported else [])]
    )
    first = min((it.start for it in events if it.activity == "Triage"), default=0)
    verdicts, started, is_low = {}, None, False
    for minute in range(0, now + 1, MINUTE):
        done = {it.activity for it in events if it.start == minute}
        if "Antibiotics" in done or ("Triage" in done and is_low):
            if started is not None and started + HOUR in verdicts and "Antibiotics" in done:
                verdicts[started + HOUR] = "given"
            started = None
        early = minute == first and any(it.activity == "Antibiotics" and it.start < first for it in events)
        if "Triage" in done and started is None and "Antibiotics" not in done and not early:
            started, is_low = minute, False
        if started is None or (is_low and minute > started + HOUR):
            continue
        since = 0 if started == first else started
        screens = {it.result for it in events if it.activity == "Screen" and since <= it.start <= minute}
        is_low = "low" in screens and "high" not in screens
        if minute == started + HOUR < min(now, closed) and not is_low:
            verdicts[minute] = "never" if closed <= now else "overdue"
        elif is_low and started + HOUR in verdicts:
            verdicts[started + HOUR] = "a"  # "a result ruled it out"
    return sorted(verdicts.items())


def test_random_events_in_any_order_miss_the_limits_that_a_stopwatch_says():
    random, assessor, seen = Random(1), watch_of(SEPSIS, "Triage", "Antibiotics"), set()
    names = [*SEPSIS.activities, "Triage", "Triage", "Screen", "Screen", "Haircut"]
    for _ in range(1000):
        events = [
            Event(
                name,
                random.randrange(20) * 10 * MINUTE,
                None,
                random.choice(["low", "low", "high", "", "lost"]),
            )
            for name in random.choices(names, k=random.randint(1, 9))
        ]
        now = random.randrange(10, 30) * 10 * MINUTE
        reported = random.choice([None, None, now - 50 * MINUTE])
        expected = by_the_minute(events, now, reported)
        assert missed(assessor, events, now, {"Home"}, reported) == expected, (events, now, reported)
        seen.update(verdict for _, verdict in expected)
    assert seen == {"overdue", "given", "never", "a"}


@pytest.mark.parametrize("seed", range(20))
def test_on_random_pathways_a_dropped_step_is_awaited_and_one_on_another_branch_is_not(seed):
    pathway = random_pathway(seed)
    log = simulate(pathway, 6, seed)
    first = log.events(0)[0].activity
    for activity in set(pathway.activities) - {first}:
        branches = Branches(Machine(replace(pathway, limits=(TimeLimit(first, activity, 1000 * HOUR),))))
        for events in map(log.events, range(log.case_count)):
            rest = [it for it in events if it.activity != activity]
            (timer,) = timers(branches, rest, events[-1].start + HOUR)
            if rest != events:
                assert timer.is_running
            elif len({it.activity for it in events}) == len(events):  # No test has had two results.
                assert not timer.is_running


HEART = heart_failure_pathway()
TWICE = drawn("start>A", "A>T1", "T1=+>X", "T1=->B", "B>T2", "T2=+>X", "T2=->end", "X>end")
BOTH = drawn("start>A", "A>T,U", "T=+,U=+>X", "T=-,U>end", "T,U=->end", "X>end")
EITHER = drawn("start>A", "A>T", "T=400+>X", "T>end", "X>end")
DOSES = drawn("start>Score1", "Score1>Opioid", "Opioid>Score2", "Score2>end")


@pytest.mark.parametrize(
    ("pathway", "limit", "steps", "deadlines"),
    [
        (SEPSIS, "Triage>Antibiotics", "Triage,Screen=high,Lactate,CRP,Admission", [60]),
        (SEPSIS, "Lactate>Antibiotics", "Triage,Antibiotics,Lactate", []),
        (SEPSIS, "Lactate>Antibiotics", "Triage,Screen=high,Lactate", [80]),
        (SEPSIS, "Admission>Home", "Triage,Screen=low,Admission", [80]),
        (DOSES, "Opioid>Score", "Score,Opioid", [70]),
        (HEART, "Triage>IV diuretic", "Triage,Lifestyle advice", [60]),
        (HEART, "Triage>Echocardiogram", "Triage,Clinical assessment=moderate,BNP test=90", []),
        (HEART, "Triage>Echocardiogram", "Triage,Clinical assessment=moderate,BNP test=>9000", [60]),
        (HEART, "Admission>Ward round", "Admission,Fluid balance=congested", [60]),
        (
            HEART,
            "Kidney function>Adjust dose",
            "Kidney function=worse,Adjust dose,Kidney function=stable",
            [],
        ),
        (HEART, "Kidney function>Adjust dose", "Kidney function=stable,Kidney function=worse", [70]),
        (HEART, "Fluid balance>Fluid balance", "Fluid balance=congested,Fluid balance=congested", [70]),
        (HEART, "Fluid balance>Fluid balance", "Fluid balance=congested,Fluid balance=dry", []),
        (TWICE, "A>X", "A,T=-", [60]),
        (TWICE, "A>X", "A,T=-,B,T=-", []),
        (TWICE, "B>X", "A,T=-,B", [80]),
        (BOTH, "A>X", "A,T=+", [60]),
        (BOTH, "A>X", "A,U=-", []),
        (EITHER, "A>X", "A,T=90", []),
        (EITHER, "A>X", "A,T=haemolysed", [60]),
    ],
)
def test_only_a_result_that_closes_every_way_rules_a_step_out(pathway, limit, steps, deadlines):
    parts = (step.partition("=") for step in steps.split(","))
    events = [Event(name, at * 10 * MINUTE, None, result) for at, (name, _, result) in enumerate(parts)]
    found = missed(watch_of(pathway, *limit.split(">")), events, 9 * HOUR)
    assert found == [(minutes * MINUTE, "overdue") for minutes in deadlines]


def test_a_result_counts_from_its_events_end_and_the_replay_counts_a_step_that_never_came():
    assessor = watch_of(SEPSIS, "Triage", "Antibiotics")
    events = [Event("Triage", 0), Event("Screen", MINUTE, 2 * HOUR, "low")]
    assert missed(assessor, events, 2 * HOUR - 1) == [(HOUR, "overdue")]
    assert missed(assessor, events, 2 * HOUR) == [(HOUR, "a")]
    admitted = [Event("Triage", 0), Event("Admission", MINUTE), Event("Home", 2 * HOUR)]
    assert [(at, it.title) for at, it in assessor.history(EventLog.of({"": admitted}))[0]] == [
        (HOUR, "Antibiotics overdue")
    ]
