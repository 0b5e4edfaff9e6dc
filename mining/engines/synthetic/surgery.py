"""A synthetic surgical ward: a year of hip replacements, colectomies and emergency appendectomies.

Every step is drawn for all patients at once, so a large log takes no longer than sorting it.
"""

from dataclasses import dataclass, field
from datetime import UTC, datetime

import numpy as np
from numpy.typing import NDArray

from mining.engines.logs.event_log import NO_END, EventLog, TextColumn
from mining.engines.time_units import DAY, HOUR, MINUTE, SECOND

Times = NDArray[np.int64]
Mask = NDArray[np.bool_]

FIRST_MONDAY = int(datetime(2024, 1, 1, tzinfo=UTC).timestamp()) * SECOND
PROCEDURES = ("Appendectomy", "Colectomy", "Hip replacement")
WARDS = ("General surgery ward", "General surgery ward", "Orthopaedic ward")


@dataclass
class _Ward:
    """The patients, and their events so far."""

    random: np.random.Generator
    procedure: NDArray[np.int64]
    age: NDArray[np.int64]
    asa: NDArray[np.int64]
    rows: list[tuple[str, str, NDArray[np.intp], Times, Times, NDArray[np.float64]]] = field(
        default_factory=list
    )

    def has(self, procedure: str) -> Mask:
        return self.procedure == PROCEDURES.index(procedure)

    def chance(self, probability: float | NDArray[np.float64]) -> Mask:
        return self.random.random(len(self.age)) < probability

    def about(self, usual: float | NDArray[np.integer], spread: float = 0.35) -> Times:
        """Draw durations around a median, in whole minutes."""
        drawn = usual * self.random.lognormal(0, spread, len(self.age))
        return np.maximum(drawn // MINUTE, 1).astype(np.int64) * MINUTE

    def record(
        self,
        activity: str,
        department: str,
        start: Times,
        who: Mask | bool = True,
        *,
        end: Times | None = None,
        result: NDArray[np.float64] | None = None,
    ) -> None:
        """Add an event for some patients. With no department, the patient's own ward does it."""
        for procedure, ward in enumerate(WARDS):
            cases = np.flatnonzero(who & (self.procedure == procedure))
            ends = np.full(len(cases), NO_END) if end is None else end[cases]
            results = np.full(len(cases), np.nan) if result is None else result[cases].round(1)
            self.rows.append((activity, department or ward, cases, start[cases], ends, results))

    def draw_blood(self, when: Times, who: Mask | bool, *, inflamed: Mask, bled: Mask) -> None:
        noise = self.random.normal(size=(3, len(self.age)))
        results = {
            "Haemoglobin": np.where(bled, 7.2 + 0.4 * noise[0], 14.4 - self.age / 45 + noise[0]),
            "White cell count": np.where(inflamed, 15.0, 7.5) * np.exp(0.18 * noise[1]),
            "CRP": np.where(inflamed, 110.0, 9.0) * np.exp(0.45 * noise[2]),
        }
        for test, result in results.items():
            self.record(test, "Laboratory", when, who, result=result)


def surgical_log(cases: int, seed: int = 0) -> EventLog:
    """Generate ordinary care: complications lengthen some stays, but each is handled as it should be."""
    random = np.random.default_rng(seed)
    procedure = random.choice(len(PROCEDURES), cases, p=[0.3, 0.25, 0.45])
    age = np.clip(random.normal(np.array([36, 66, 71])[procedure], 11), 18, 96).astype(np.int64)
    asa = np.clip(np.round(random.normal(0.7 + age / 42, 0.6)), 1, 4).astype(np.int64)
    ward = _Ward(random, procedure, age, asa)
    _recover(ward, _operate(ward, _prepare(ward, _admit(ward))))
    attributes = {
        "age": TextColumn.of(list(map(str, age.tolist()))),
        "sex": TextColumn(random.integers(0, 2, cases, np.int32), ["female", "male"]),
        "procedure": TextColumn(procedure.astype(np.int32), PROCEDURES),
        "ASA class": TextColumn((asa - 1).astype(np.int32), ["I", "II", "III", "IV"]),
    }
    return _as_log(ward, attributes)


def _admit(ward: _Ward) -> Times:
    """Admit planned patients on a morning from Monday to Thursday, and emergencies at any hour."""
    cases = len(ward.age)
    week = FIRST_MONDAY + np.arange(cases) * 52 // max(cases, 1) * 7 * DAY
    planned = week + ward.random.integers(0, 4, cases) * DAY + 7 * HOUR + ward.about(2 * HOUR)
    unplanned = week + ward.random.integers(0, 7 * DAY // MINUTE, cases) * MINUTE
    emergency = ward.has("Appendectomy")
    admitted = np.where(emergency, unplanned, planned)
    ward.record("Admission", "Emergency department", admitted, emergency)
    ward.record("Admission", "Admissions office", admitted, ~emergency)
    return admitted


def _prepare(ward: _Ward, admitted: Times) -> Times:
    emergency = ward.has("Appendectomy")
    assessed = admitted + ward.about(30 * MINUTE)
    ward.record("Nursing assessment", "", assessed)
    drawn = assessed + ward.about(25 * MINUTE)
    ward.draw_blood(drawn, True, inflamed=emergency, bled=ward.chance(0))
    ward.record("ECG", "Cardiology", assessed + ward.about(35 * MINUTE), (ward.age >= 65) | (ward.asa >= 3))
    imaged = drawn + ward.about(70 * MINUTE)
    ward.record("CT abdomen", "Radiology", imaged, emergency, end=imaged + ward.about(15 * MINUTE, 0.2))
    ward.record("Hip X-ray", "Radiology", imaged, ward.has("Hip replacement"))
    seen = imaged + 30 * MINUTE + ward.about(HOUR)
    ward.record("Anaesthesia assessment", "Anaesthesia", seen, result=ward.asa.astype(np.float64))
    consented = seen + ward.about(40 * MINUTE)
    ward.record("Consent", "", consented)
    ward.record("Bowel preparation", "", consented + ward.about(2 * HOUR), ward.has("Colectomy"))
    return np.where(
        emergency, consented + ward.about(3 * HOUR), _morning(consented, 1) + ward.about(2 * HOUR, 0.5)
    )


def _operate(ward: _Ward, called: Times) -> Times:
    ward.record("Antibiotic prophylaxis", "Anaesthesia", called)
    cut = called + ward.about(35 * MINUTE, 0.2)
    closed = cut + ward.about(np.array([55, 170, 95])[ward.procedure] * MINUTE, 0.22)
    ward.record("Surgery", "Operating theatre", cut, end=closed)
    moved = closed + ward.about(12 * MINUTE)
    frail = (ward.asa == 4) | ((ward.asa == 3) & ward.has("Colectomy") & ward.chance(0.6))
    back = moved + np.where(frail, ward.about(20 * HOUR, 0.25), ward.about(100 * MINUTE))
    ward.record("Intensive care", "Intensive care unit", moved, frail, end=back)
    ward.record("Recovery room", "Anaesthesia", moved, ~frail, end=back)
    dosed = back + ward.about(3 * HOUR)
    ward.record("Thrombosis prophylaxis", "", dosed, ~ward.has("Appendectomy"))
    return dosed


def _recover(ward: _Ward, settled: Times) -> None:
    hip, nobody = ward.has("Hip replacement"), ward.chance(0)
    bled = ward.chance(np.array([0.0, 0.1, 0.12])[ward.procedure])
    infected = ward.chance(np.array([0.04, 0.12, 0.03])[ward.procedure] * (0.4 + 0.3 * ward.asa))
    reopened = infected & ward.has("Colectomy") & ward.chance(0.4)
    usual_days = np.array([1, 4, 3])[ward.procedure] + ward.random.binomial(2, 0.1 * ward.asa)
    days = np.where(infected, np.maximum(usual_days, 3) + 4, usual_days) + bled + 4 * reopened
    for day in range(1, days.max(initial=0) + 1):
        here, morning = day <= days, _morning(settled, day)
        tested = (day == 1) | (bled & (day == 2)) | (infected & (day % 3 == 0))
        drawn = morning - ward.about(30 * MINUTE)
        ward.draw_blood(
            drawn, here & tested, inflamed=infected & (day == 3), bled=bled if day == 1 else nobody
        )
        seen = morning + ward.about(70 * MINUTE)
        ward.record("Ward round", "", seen, here)
        soon, later = seen + ward.about(50 * MINUTE), seen + 2 * HOUR + ward.about(2 * HOUR)
        ward.record("Blood transfusion", "", soon, bled & (day == 1), end=soon + ward.about(2 * HOUR, 0.15))
        exercised = hip & (day < days)
        ward.record("Physiotherapy", "Physiotherapy", later, exercised, end=later + ward.about(30 * MINUTE))
        ward.record("Wound culture", "Laboratory", soon, infected & (day == 3))
        ward.record("IV antibiotics", "", soon + ward.about(HOUR), infected & (day >= 3) & (day < days))
        again = reopened & (day == 4)
        ward.record("Reoperation", "Operating theatre", later, again, end=later + ward.about(2 * HOUR))
        ward.record("Discharge letter", "", soon, day == days)
        left = soon + ward.about(2 * HOUR)
        rehabilitation = hip & ward.chance(np.where(ward.age >= 78, 0.7, 0.1))
        ward.record("Transfer to rehabilitation", "", left, (day == days) & rehabilitation)
        ward.record("Discharge home", "", left, (day == days) & ~rehabilitation)


def _morning(time: Times, days_later: int) -> Times:
    return (time // DAY + days_later) * DAY + 7 * HOUR


def _as_log(ward: _Ward, attributes: dict[str, TextColumn]) -> EventLog:
    activities, departments, *columns = zip(*ward.rows, strict=True)
    row = np.repeat(np.arange(len(ward.rows)), [len(cases) for cases in columns[0]])
    case, start, end, result = map(np.concatenate, columns)
    activity = TextColumn.of(activities).take(row)
    values, value_of_event = np.unique(result, return_inverse=True)
    texts = TextColumn.of(["" if np.isnan(value) else f"{value:g}" for value in values])
    order = np.lexsort((activity.codes, start, case))
    return EventLog(
        case_ids=[f"S-{number:05}" for number in range(1, len(ward.age) + 1)],
        offsets=np.searchsorted(case[order], np.arange(len(ward.age) + 1)),
        activity=activity.take(order),
        start=start[order],
        end=end[order],
        result=texts.take(value_of_event[order]),
        resource=TextColumn.of(departments).take(row[order]),
        case_attributes=attributes,
    )
