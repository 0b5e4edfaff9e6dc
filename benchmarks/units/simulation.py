"""Simulates a hospital unit, one patient at a time, with care faults in 4% of the cases.

Every fault is care that would be ordinary for another patient, result or day. A unit's `care` marks where
each can happen. A faulty case is simulated again from the same seed, and goes wrong at one of those places.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import cycle, islice
from random import Random

import numpy as np
from numpy.typing import NDArray

from benchmarks.units.chart import SPREAD, Chart
from benchmarks.units.labelled import LabelledLog, variants
from benchmarks.units.untidiness import make_untidy
from mining.engines.logs.event_log import Event, EventLog, TextColumn
from mining.engines.time_units import DAY, HOUR, MINUTE, SECOND

FAULT_SHARE = 0.04
EXCEPTION_RATE = 0.0005  # How often proper care departs from a rule, for a reason that the log lacks.
FIRST_MONDAY = int(datetime(2024, 1, 1, tzinfo=UTC).timestamp()) * SECOND


class Patient(Random):
    """One case as it is simulated, and the source of its random numbers."""

    def __init__(self, seed: str) -> None:
        super().__init__(seed)
        self.attributes = {"record number": str(self.randrange(10**7, 10**8))}
        self.events: list[Event] = []
        self.opportunities: Counter[str] = Counter()
        self.fault = "", 0  # The kind of fault, and at which of its opportunities it happens.

    def chance(self, probability: float) -> bool:
        return self.random() < probability

    def pick(self, weights: Mapping[str, float]) -> str:
        return self.choices(list(weights), list(weights.values()))[0]

    def about(self, median: float, spread: float = SPREAD) -> float:
        return median * self.lognormvariate(0, spread)

    def arrival(self) -> float:
        """Draw a time in the year, most often in the early afternoon."""
        return FIRST_MONDAY + self.randrange(364) * DAY + self.gauss(14, 5.5) % 24 * HOUR

    def describe(self, attributes: Mapping[str, object], missing: float = 0.01) -> None:
        for name, value in attributes.items():
            text = ("yes" if value else "no") if isinstance(value, bool) else str(value)
            self.attributes[name] = "" if self.chance(missing) else text

    def record(self, activity: str, at: float, by: str, result: object = "", lasts: float = 0) -> float:
        """Add an event, timed to the minute, and return when it is over."""
        start, end = (int(time // MINUTE) * MINUTE for time in (at, at + lasts))
        self.events.append(Event(activity, start, end if lasts else None, str(result), by))
        return at + lasts

    def staff(self, role: str, count: int) -> str:
        return f"{role} {self.randint(1, count)}"

    def errs(self, kind: str) -> bool:
        """Note an opportunity for a fault, and return whether care departs from the rule here."""
        self.opportunities[kind] += 1
        return self.chance(EXCEPTION_RATE) or self.fault == (kind, self.opportunities[kind])


@dataclass(frozen=True)
class Unit:
    cases: int
    slack: int  # The largest error in a recorded time.
    care: Callable[[Patient], None]
    # Knows the rules of `care`, and reads only the log. For each rule it gives how far a case is from it.
    audit: Callable[[Chart], Iterable[float]]

    def generate(self, seed: int = 0, faulty: float = FAULT_SHARE) -> LabelledLog:
        random = Random(seed)
        patients = [self._simulate(f"{seed} {case}") for case in range(self.cases)]
        kinds = sorted({kind for patient in patients for kind in patient.opportunities})
        for kind in islice(cycle(kinds), round(faulty * self.cases)):
            at_risk = [case for case, it in enumerate(patients) if it.opportunities[kind] and not it.fault[0]]
            case = random.choice(at_risk)
            fault = kind, random.randint(1, patients[case].opportunities[kind])
            patients[case] = self._simulate(f"{seed} {case}", fault)
        traces = [sorted(patient.events, key=lambda event: event.start) for patient in patients]
        untidy = make_untidy(traces, self.slack, random)
        log = EventLog.of({f"{case + 1:05}": trace for case, trace in enumerate(traces)})
        attributes = {
            name: TextColumn.of([patient.attributes.get(name, "") for patient in patients])
            for name in sorted({name for patient in patients for name in patient.attributes})
        }
        log = replace(log, case_attributes=attributes | {"variant": variants(log)})
        return LabelledLog(log, np.array([patient.fault[0] for patient in patients]), untidy)

    def oracle(self, log: EventLog) -> NDArray[np.float64]:
        """Score each case by the rule that it is farthest from."""
        return np.array([max([0, *self.audit(Chart(log, case))]) for case in range(log.case_count)], float)

    def _simulate(self, seed: str, fault: tuple[str, int] = ("", 0)) -> Patient:
        patient = Patient(seed)
        patient.fault = fault
        self.care(patient)
        return patient


def weekday(time: float) -> int:
    """Return 0 for a Monday, up to 6 for a Sunday."""
    return int((time - FIRST_MONDAY) // DAY % 7)


def hour(time: float) -> float:
    return time % DAY / HOUR


def midnight(time: float) -> float:
    return time // DAY * DAY


def appointment(patient: Patient, time: float, days: Iterable[int] = range(5)) -> float:
    """Book a time from 9:00 to 15:00, on the day of `time` or the next that is one of these weekdays."""
    ahead = min((day - weekday(time)) % 7 for day in days)
    return midnight(time) + ahead * DAY + patient.uniform(9, 15) * HOUR
