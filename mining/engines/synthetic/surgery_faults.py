"""Plants faults of care on the synthetic surgical ward, and harmless recording errors."""

from collections.abc import Callable
from dataclasses import replace
from itertools import cycle, islice
from random import Random

from mining.engines.logs.event_log import Event, EventLog
from mining.engines.synthetic.planting import Plant, PlantedLog
from mining.engines.time_units import HOUR

Edit = Callable[[list[Event], Event], list[Event]]


def _omitted(trace: list[Event], event: Event) -> list[Event]:
    return [it for it in trace if it.activity != event.activity]


def _put_off(hours: int, *, with_the_rest: bool = False) -> Edit:
    def later(event: Event) -> Event:
        return event._replace(start=event.start + hours * HOUR, end=event.end and event.end + hours * HOUR)

    return lambda trace, event: [
        later(it) if it == event or (with_the_rest and it.start > event.start) else it for it in trace
    ]


# The kind of fault, its step, a step that the patient must also have had, and the edit.
FAULTS: list[tuple[str, str, str, Edit]] = [
    ("skip", "Antibiotic prophylaxis", "Surgery", _omitted),
    ("late", "Thrombosis prophylaxis", "Surgery", _put_off(20)),
    ("skip", "Blood transfusion", "Surgery", _omitted),
    ("late", "Anaesthesia assessment", "CT abdomen", _put_off(14, with_the_rest=True)),
    ("skip", "Thrombosis prophylaxis", "Surgery", _omitted),
    ("late", "Antibiotic prophylaxis", "Surgery", _put_off(2)),
    ("skip", "ECG", "Surgery", _omitted),
    ("skip", "Consent", "Surgery", _omitted),
]


def plant_faults(log: EventLog, faulty: float, untidy: float, seed: int = 0) -> PlantedLog:
    """Give one share of the cases a fault of care, and another a duplicate row, which is no anomaly."""
    random, traces = Random(seed), [log.events(case) for case in range(log.case_count)]
    plants: dict[int, Plant] = {}
    for kind, step, beside, edit in islice(cycle(FAULTS), round(faulty * len(traces))):
        at_risk = (case for case, own in enumerate(traces) if {step, beside} <= {it.activity for it in own})
        case = random.choice([case for case in at_risk if case not in plants])
        traces[case] = edit(traces[case], next(it for it in traces[case] if it.activity == step))
        plants[case] = Plant(case, kind, step, ())
    for case in random.sample(range(len(traces)), round(untidy * len(traces))):
        traces[case].append(random.choice(traces[case]))
    edited = EventLog.of(dict(zip(log.case_ids, traces, strict=True)))
    return PlantedLog(replace(edited, case_attributes=log.case_attributes), list(plants.values()))
