"""A synthetic emergency unit. An infection calls for antibiotics, and a high lactate for fluids."""

from random import Random

from mining.engines.logs.event_log import Event, EventLog
from mining.engines.monitoring.stream import with_attributes
from mining.engines.time_units import DAY, MINUTE

START = 19_800 * DAY


def emergency_log(cases, seed=0):
    random, traces, attributes = Random(seed), {}, []
    for case in range(cases):
        begin, infected = START - random.randrange(10 * DAY, 300 * DAY, MINUTE), random.random() < 0.5
        lactate, sampled = random.choice([1, 1, 2, 5, 6]), random.randint(15, 25)
        steps = [("Arrival", 0, ""), ("Triage", 10, ""), ("Lactate", 60 + sampled, str(lactate))]
        steps += [("Antibiotics", 10 + round(30 * random.lognormvariate(0, 0.2)), "")] * infected
        steps += [("Fluids", 60 + sampled + round(20 * random.lognormvariate(0, 0.2)), "")] * (lactate > 4)
        steps += [("Discharge", round(600 * random.lognormvariate(0, 0.3)), "")]
        traces[f"E{case}"] = [Event(name, begin + at * MINUTE, None, result) for name, at, result in steps]
        attributes.append({"Infection": "suspected" if infected else "unlikely"})
    return with_attributes(EventLog.of(traces), attributes, ())
