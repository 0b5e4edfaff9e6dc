"""Synthetic logs that are unlike Sepsis: overlapping, of dates alone, of intensive care, of many activities.

Each generator adds cases until the log has about `events` events. With `ordered`, its docstring tells the
care that a study should find. Without, the same kinds of event come in no order at all.
"""

from collections.abc import Callable
from dataclasses import replace
from itertools import count

import numpy as np
from numpy.random import Generator

from mining.engines.logs.editing import place_dates
from mining.engines.logs.event_log import Event, EventLog, Precision, TextColumn
from mining.engines.synthetic.emergency import FIRST_DAY
from mining.engines.time_units import DAY, HOUR, MINUTE

INFUSIONS = [
    f"{drug} infusion"
    for drug in (
        "Saline",
        "Glucose",
        "Potassium",
        "Heparin",
        "Insulin",
        "Furosemide",
        "Morphine",
        "Vancomycin",
    )
]
CHECKS = ["Line check", "Pain check", "Skin check", "Wound check"]
# Each with its usual value, and its spread between patients.
VITAL_SIGNS = {
    "Heart rate": (88, 12),
    "Mean arterial pressure": (78, 8),
    "Respiratory rate": (18, 3),
    "Oxygen saturation": (95, 1.5),
    "Temperature": (37.2, 0.4),
}
LABORATORY = {"Lactate": (1.8, 0.4), "Creatinine": (110, 25), "Haemoglobin": (105, 12)}
DRUGS = ["Antibiotic", "Paracetamol", "Heparin"]
RESUSCITATION = "Adrenaline 1 mg"


def overlapping(events: int, seed: int = 0, *, ordered: bool = True) -> EventLog:
    """Generate stays of 5 days, each with a ward stay that spans it, 20 infusions and 20 short checks.

    Admission comes first and Discharge last. With `ordered`, Cannula comes before every infusion and check,
    and Cannula removed after them all.
    """

    def stay(random: Generator, start: int) -> list[Event]:
        end = start + 5 * DAY
        care = [
            Event("Admission", start),
            Event("Ward stay", start + 10 * MINUTE, end - 10 * MINUTE),
            Event("Discharge", end),
        ]
        if ordered:
            care += [Event("Cannula", start + 30 * MINUTE), Event("Cannula removed", end - 30 * MINUTE)]
        for names, shortest, longest in ((INFUSIONS, 2 * 60, 24 * 60), (CHECKS, 2, 10)):
            for name in random.choice(names, 20).tolist():
                length = int(random.integers(shortest, longest + 1))
                begins = start + HOUR + int(random.integers(118 * 60 - length)) * MINUTE
                care.append(Event(name, begins, begins + length * MINUTE))
        return care

    return _log(stay, events, seed)


def dates_only(events: int, seed: int = 0, *, ordered: bool = True) -> EventLog:
    """Generate stays of 3 to 8 days with no times of day, and 40 of 150 activities on each day.

    With `ordered`, Admission is on the first day and Discharge on the last. Six in ten patients have an
    Operation on the second day, and a Wound review on the third.
    """

    def stay(random: Generator, start: int) -> list[Event]:
        days = int(random.integers(3, 9))
        care = [
            (f"Item {item + 1:03}", day)
            for day in range(days)
            for item in random.choice(150, 40, replace=False).tolist()
        ]
        if ordered:
            care += [("Admission", 0), ("Discharge", days - 1)]
            care += [("Operation", 1), ("Wound review", 2)] * (random.random() < 0.6)
        return [Event(name, start + day * DAY, precision=Precision.DATE_START.value) for name, day in care]

    return place_dates(_log(stay, events, seed))


def intensive_care(
    events: int,
    seed: int = 0,
    *,
    ordered: bool = True,
    lengths: tuple[int, int] = (200, 4000),
    resuscitated: int = 0,
) -> EventLog:
    """Generate stays with five vital signs every 5 minutes, laboratory results and drugs.

    A stay's number of events is within `lengths`, evenly on a log scale. A day has about 1,460. Admission
    comes first and Discharge last. With `ordered`, every patient gets an Arterial line, and then six in ten
    have Intubation, Chest X-ray and Extubation; results come every 6 hours and drugs every 8.

    `resuscitated` stays, drawn at random, have one dose of RESUSCITATION. Nothing else differs in them.
    """

    def stay(random: Generator, start: int) -> list[Event]:
        rounds = max(int(np.exp(random.uniform(*np.log(lengths))) / 5.07), 12)
        minutes = 5 * rounds + 5
        care = [Event("Admission", start), Event("Discharge", start + minutes * MINUTE)]

        def times(first: int, every: int) -> list[int]:
            regular = np.arange(first, minutes, every)
            chosen = regular if ordered else random.integers(1, minutes, len(regular))
            return (start + chosen * MINUTE).tolist()

        def measure(name: str, usual: float, spread: float, at: list[int]) -> None:
            values = random.normal(random.normal(usual, spread), spread / 2, len(at)).clip(usual / 10)
            digits = int(spread < 1)
            care.extend(Event(name, t, result=f"{v:.{digits}f}") for t, v in zip(at, values, strict=True))

        for name, (usual, spread) in VITAL_SIGNS.items():
            measure(
                name, usual, spread, list(range(start + 5 * MINUTE, start + minutes * MINUTE, 5 * MINUTE))
            )
        drawn = times(int(random.integers(21, 25)), 6 * 60)
        for name, (usual, spread) in LABORATORY.items():
            measure(name, usual, spread, drawn)
        for name in DRUGS:
            care += [Event(name, time) for time in times(int(random.integers(26, 60)), 8 * 60)]
        if ordered:
            care.append(Event("Arterial line", start + int(random.integers(6, 10)) * MINUTE))
            if random.random() < 0.6:
                steps = {
                    "Intubation": 12,
                    "Chest X-ray": 18,
                    "Extubation": minutes * random.uniform(0.5, 0.9),
                }
                care += [Event(name, start + int(minute) * MINUTE) for name, minute in steps.items()]
        return care

    log = _log(stay, events, seed)
    if not resuscitated:
        return log
    random = np.random.default_rng([seed, 1])
    cases = {name: log.events(case) for case, name in enumerate(log.case_ids)}
    for name in random.choice(log.case_ids, resuscitated, replace=False).tolist():
        first, last = cases[name][0].start, cases[name][-1].start
        minute = int((last - first) // MINUTE * random.uniform(0.2, 0.8))
        cases[name].append(Event(RESUSCITATION, first + minute * MINUTE))
    return replace(EventLog.of(cases), case_attributes=log.case_attributes)


def many_activities(
    events: int, seed: int = 0, *, ordered: bool = True, activities: int = 27_000
) -> EventLog:
    """Generate visits of 5 to 35 orders, drawn by Zipf's law from a catalogue of `activities`.

    With `ordered`, Registration and Triage come before the orders. Then three in ten patients have Admission
    and Discharge, and the others Sent home.
    """
    shares = np.cumsum(1 / np.arange(1, activities + 1))

    def visit(random: Generator, start: int) -> list[Event]:
        orders = np.searchsorted(shares, random.uniform(0, shares[-1], random.integers(5, 36)))
        names = [f"Order {order + 1:05}" for order in orders.tolist()]
        if ordered:
            ending = ["Admission", "Discharge"] if random.random() < 0.3 else ["Sent home"]
            names = ["Registration", "Triage", *names, *ending]
        minutes = np.cumsum(random.integers(1, 60, len(names))).tolist()
        return [Event(name, start + minute * MINUTE) for name, minute in zip(names, minutes, strict=True)]

    return _log(visit, events, seed)


def with_vital_signs(log: EventLog, seed: int = 0, *, every: int, signs: int = 3) -> EventLog:
    """Add ordinary vital signs all through each case, `every` so many minutes."""
    random, cases = np.random.default_rng(seed), dict[str, list[Event]]()
    for case, name in enumerate(log.case_ids):
        care = cases[name] = log.events(case)
        times = range(care[0].start + int(random.integers(2, 15)) * MINUTE, care[-1].start, every * MINUTE)
        for sign, (usual, spread) in list(VITAL_SIGNS.items())[:signs]:
            values = random.normal(random.normal(usual, spread), spread / 2, len(times))
            care += [Event(sign, time, result=f"{it:.0f}") for time, it in zip(times, values, strict=True)]
    return replace(EventLog.of(cases), case_attributes=log.case_attributes)


SHAPES: dict[str, Callable[..., EventLog]] = {
    "overlapping": overlapping,
    "dates_only": dates_only,
    "intensive_care": intensive_care,
    "many_activities": many_activities,
}


def _log(care: Callable[[Generator, int], list[Event]], events: int, seed: int) -> EventLog:
    """Add cases, which begin during one year, until there are enough events. Age and sex affect nothing."""
    random = np.random.default_rng(seed)
    cases: dict[str, list[Event]] = {}
    for number in count(1):
        start = FIRST_DAY + int(random.integers(365 * 24 * 60)) * MINUTE
        cases[f"S{number:06}"] = case = care(random, start)
        events -= len(case)
        if events <= 0:
            break
    attributes = {
        "age": random.integers(18, 95, len(cases)).astype(str),
        "sex": random.choice(["female", "male"], len(cases)),
    }
    columns = {name: TextColumn.of(values.tolist()) for name, values in attributes.items()}
    return replace(EventLog.of(cases), case_attributes=columns)
