"""Small synthetic logs, and short ways to judge them."""

from dataclasses import replace
from random import Random

import numpy as np

from benchmarks.units.simulation import FIRST_MONDAY
from mining.engines.anomaly.priority import scoring
from mining.engines.anomaly.priority.model import NO_STAKES
from mining.engines.logs.event_log import Event, EventLog, TextColumn
from mining.engines.time_units import DAY, HOUR, MINUTE


def log_of(traces, timezone="UTC", **attributes):
    log = EventLog.of({f"case {case}": trace for case, trace in enumerate(traces)}, timezone)
    return replace(
        log, case_attributes={name: TextColumn.of(list(map(str, it))) for name, it in attributes.items()}
    )


def traces_of(log):
    return [log.events(case) for case in range(log.case_count)]


def with_traces(log, traces):
    return replace(log_of(traces, log.timezone), case_attributes=log.case_attributes)


def edited(log, edits):
    """Return the log with some cases' events passed through a function, given by the case's place."""
    return with_traces(log, [edits.get(case, list)(trace) for case, trace in enumerate(traces_of(log))])


def without(activity):
    return lambda trace: [it for it in trace if it.activity != activity]


def delayed(activity, by):
    """Return an edit that puts off an activity and all that comes after it."""

    def edit(trace):
        since = next(it.start for it in trace if it.activity == activity)
        return [it._replace(start=it.start + by * (it.start >= since)) for it in trace]

    return edit


def ward(cases=300, seed=0):
    """Return a ward with proper care. Even cases are severe, and are treated sooner and given fluids."""
    random, traces = Random(seed), []

    def minutes(median):
        return round(median * random.lognormvariate(0, 0.2)) * MINUTE

    for case in range(cases):
        now = FIRST_MONDAY + random.randrange(300 * DAY // MINUTE) * MINUTE
        trace = [Event("Arrival", now), Event("Triage", now := now + minutes(8))]
        now += minutes(30)
        trace += [Event(name, now, result=str(random.randint(20, 60))) for name in ("Sodium", "Urea")]
        trace.append(Event("Antibiotics", now := now + minutes(240 if case % 2 else 30)))
        if case % 2 == 0:
            trace.append(Event("Fluids", now := now + minutes(40)))
        trace.append(Event("Review", now := now + minutes(90)))
        traces.append([*trace, Event("Discharge", now + minutes(120))])
    return log_of(traces, severity=["mild" if case % 2 else "severe" for case in range(cases)])


def tangled(seed, cases=260):
    """Return a log in which steps and waits loosely depend on attributes, results and the calendar."""
    random, traces, ages, wings = Random(seed), [], [], []
    for _ in range(cases):
        age, wing = random.randint(20, 90), random.choice(["east", "west", "north"])
        now = FIRST_MONDAY + random.randrange(300 * 24) * HOUR
        is_slow = now % DAY < 7 * HOUR or (now - FIRST_MONDAY) // DAY % 7 > 4
        trace, level = [Event("Admit", now)], 50

        def add(name, hours, trace=trace, **details):
            wait = hours * random.lognormvariate(0, 1.5 if random.random() < 0.06 else 0.3)
            trace.append(Event(name, trace[-1].start + round(wait * 12) * 5 * MINUTE, **details))

        def mostly(rule):
            return rule != (random.random() < 0.02)

        add("Consult", 9 if is_slow else 2, resource="Senior" if mostly(age > 60) else "Junior")
        for _ in range(random.randint(1, 4)):
            add("Test", 20, result=f"{(level := random.randint(1, 99))} mg/L")
            if mostly(level > 65):
                add("Dose", 2, result="high" if mostly(wing == "east") else "low")
        if mostly(wing != "west"):
            add("Scan", 6 if age > 50 else 40)
            trace[-1] = trace[-1]._replace(end=trace[-1].start + round(random.lognormvariate(3, 1)) * MINUTE)
        for _ in range(1 + mostly(False)):
            add("Letter", 5)
        add("Leave", 30 if level > 50 else 4)
        if mostly(False):
            trace[1] = trace[1]._replace(start=trace[-1].start - HOUR)
        traces.append(trace)
        ages.append(age)
        wings.append(wing)
    return log_of(traces, age=ages, wing=wings)


def judge(log, stakes=NO_STAKES):
    """Judge a log as if the context detector found nothing unusual."""
    return scoring.fit(log, np.zeros(log.case_count), stakes)


def priorities(log, stakes=NO_STAKES):
    return judge(log, stakes).evidence.priorities(varied=False)


def titles(judged, case):
    return [reason.title for reason in judged.reasons(case)]
