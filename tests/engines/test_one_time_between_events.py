"""A time limit in conformance, a criterion and a monitor give the same time for the same case."""

from dataclasses import replace
from random import Random

import numpy as np
import pytest

from mining.engines.criteria.between import TimeBetween
from mining.engines.criteria.cases import LogCases
from mining.engines.logs.event_log import Event, EventLog
from mining.engines.monitoring.limits import finish, timers
from mining.engines.pathways.branches import Branches
from mining.engines.pathways.conformance.limits import delays
from mining.engines.pathways.discovery.inference import infer
from mining.engines.pathways.machine import Machine
from mining.engines.pathways.model import TimeLimit
from mining.engines.time_units import DAY, MINUTE

WITHIN = 2 * MINUTE


def random_log(seed):
    """So few instants that ties, repeats and overlaps are common."""
    random = Random(seed)

    def event():
        start = 19_000 * DAY + random.randrange(12) * MINUTE
        return Event(random.choice("ABC"), start, random.choice([None, start + random.randrange(4) * MINUTE]))

    return EventLog.of({str(case): [event() for _ in range(random.randint(1, 8))] for case in range(300)})


def by_stopwatch(events, limit):
    """The time of each wait that ended."""
    times, since = [], None
    for instant in sorted({it.start for it in events}):
        ends = [finish(it) for it in events if it.start == instant and it.activity == limit.after]
        is_done = any(it.start == instant and it.activity == limit.activity for it in events)
        if ends and since is None and limit.after != limit.activity:
            since = min(ends)
        if is_done and since is not None:
            times.append(max(0, instant - since))
            since = None
        if ends and limit.after == limit.activity:
            since = min(ends)
    return times


def watching(steps, limit):
    pathway = infer(EventLog.of({"": [Event(step, place * MINUTE) for place, step in enumerate(steps)]}))
    return Branches(Machine(replace(pathway, limits=(limit,))))


def criterion(limit, **options):
    after, then = ({"activities": [name]} for name in (limit.after, limit.activity))
    return TimeBetween(after=after, then=then, unit="minutes", **options)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("step", "AB")
def test_all_three_agree_with_a_stopwatch(seed, step):
    log, limit = random_log(seed), TimeLimit("A", step, WITHIN)
    cases, branches = LogCases(log, "UTC"), watching("BAC", limit)
    judged = delays(branches.pathway, log, limit)
    events, took = (column[judged.events >= 0] for column in (judged.events, judged.times.values))
    first = criterion(limit).timing(cases).times
    is_late = criterion(limit, which="each", over=2).evaluate(cases)
    assert 0 < is_late.sum() < log.case_count
    assert {log.activity[it] for it in events} == {step}
    for case in range(log.case_count):
        expected = by_stopwatch(log.events(case), limit)
        assert took[log.case_of_event[events] == case].tolist() == expected
        assert first[case] == expected[0] if expected else np.isnan(first[case])
        assert is_late[case] == any(time > WITHIN for time in expected)
        # A step at the anchor's own instant starts no timer.
        met = [it for it in timers(branches, log.events(case), 20_000 * DAY) if it.met_at is not None]
        timed = [it.met_at - finish(it.anchor) for it in sorted(met, key=lambda it: it.met_at)]
        assert [it for it in timed if it > 0] == [it for it in expected if it]


def test_a_monitor_counts_a_step_before_the_first_anchor_as_the_criterion_with_that_option_does():
    log, limit = random_log(4), TimeLimit("A", "B", WITHIN)
    late = criterion(limit, over=2, never="include", any_time_before=True).evaluate(LogCases(log, "UTC"))
    branches, now = watching("ABC", limit), 20_000 * DAY
    missed = [
        any(it.is_first and it.is_missed(now) for it in timers(branches, log.events(case), now))
        for case in range(log.case_count)
    ]
    assert missed == late.tolist()
    assert 0 < late.sum() < criterion(limit, over=2, never="include").evaluate(LogCases(log, "UTC")).sum()
