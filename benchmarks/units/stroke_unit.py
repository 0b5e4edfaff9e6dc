"""A synthetic stroke unit: minutes at the door, then days of rehabilitation, with wide natural spread.

Pace and amount of care follow the patient by degrees. Care can also come too soon, or be needless.
"""

from collections.abc import Iterator
from itertools import pairwise
from math import exp, isfinite, log

from benchmarks.units.chart import Chart, breach
from benchmarks.units.simulation import Patient, Unit, appointment
from mining.engines.time_units import DAY, HOUR, MINUTE

LOOSE = 0.45  # The standard deviation of a wait's logarithm.
WINDOW = 4.5  # Hours from onset within which a clot is dissolved.
TIGHT_STENOSIS = 60  # %


def _to_scan(onset_hours: float) -> float:
    return 11 * MINUTE * max(onset_hours, 1) ** 0.85


def _to_anticoagulant(severity: float) -> float:
    return DAY * (0.5 + 0.6 * severity)


def _sessions(independence: float) -> float:
    return 1 + 13 * (1 - independence / 100)


def care(p: Patient) -> None:
    onset, severity = round(min(p.about(5, 1), 72), 1), min(round(p.about(7, 0.75)), 35)
    fibrillation, age = p.chance(0.3), min(round(p.gauss(73, 12)), 101)
    p.describe({"hours since onset": onset, "NIHSS": severity, "atrial fibrillation": fibrillation})
    p.describe({"age": age, "sex": p.choice("FM"), "lives alone": p.chance(0.35)}, 0.05)
    p.describe({"district": p.randint(1, 14), "smoker": p.chance(0.2)}, 0.2)
    door = p.record("Arrival", p.arrival(), p.staff("Nurse", 25))
    p.record("Glucose", door + p.about(8 * MINUTE, 0.8), p.staff("Nurse", 25), round(p.about(6.8), 1))
    if p.chance(0.9):
        p.record("ECG", door + p.about(40 * MINUTE, 1), p.staff("Nurse", 25))
    slow = onset <= 3 and p.errs("pace of a less urgent patient, by degrees")
    finding = p.pick({"no bleed": 87, "bleed": 13})
    wait = p.about(_to_scan(p.uniform(24, 48) if slow else onset), LOOSE)
    scanned = p.record("Head CT", door + wait, "Radiology", finding)
    seen = p.record("Stroke physician", scanned + p.about(15 * MINUTE, 0.7), p.staff("Doctor", 8))
    lysed = finding == "no bleed" and onset <= WINDOW and p.chance(1 / (1 + exp((4 - severity) / 1.5)))
    if lysed:
        seen = p.record("Thrombolysis", seen + p.about(12 * MINUTE, 0.6), p.staff("Doctor", 8))
    ward = p.record("Stroke ward", seen + p.about(2 * HOUR, 0.7), p.staff("Nurse", 25))
    _observe(p, ward, lysed)
    last = [_feed(p, ward, severity), _rehabilitate(p, ward, severity)]
    if finding == "no bleed":
        last.append(_prevent(p, seen, lysed, fibrillation, severity))
    else:
        last.append(p.record("Neurosurgical opinion", seen + p.about(HOUR, 0.8), "Neurosurgery"))
    for extra in ("Chest X-ray", "Dietitian", "Social worker", "Echocardiogram", "Urine culture"):
        if p.chance(0.1 + severity / 80):
            last.append(p.record(extra, ward + p.about(2 * DAY, 0.8), extra))
    ready = max(*last, *(event.start for event in p.events))
    p.record("Discharge", appointment(p, ready + DAY + p.about(DAY, 0.8), range(6)), p.staff("Doctor", 8))


def _observe(p: Patient, now: float, lysed: bool) -> None:
    close = lysed and not p.errs("monitoring too sparse after a step")
    for _ in range(p.randint(4, 7)):
        now += p.about(HOUR if close else 6 * HOUR, 0.55)
        p.record("Neuro observations", now, p.staff("Nurse", 25), min(round(p.gauss(14.3, 1)), 15))


def _feed(p: Patient, ward: float, severity: int) -> float:
    failed = p.chance(min(0.08 + severity / 35, 0.9))
    at = ward + p.about(HOUR, 0.8)
    now = p.record("Swallow screen", at, p.staff("Nurse", 25), "fail" if failed else "pass")
    if not failed:
        if p.chance(0.25):
            p.record("Speech therapist", appointment(p, now + 2 * DAY), "Therapy")
        return p.record("First meal", now + p.about(3 * HOUR, 0.7), "Catering")
    assessed = p.record("Speech therapist", appointment(p, now + DAY), "Therapy")
    after = now if p.errs("step before its precondition") else assessed
    return max(assessed, p.record("First meal", after + p.about(3 * HOUR, 0.7), "Catering"))


def _rehabilitate(p: Patient, ward: float, severity: int) -> float:
    independence = max(0, min(100, 5 * round(p.gauss(92 - 4 * severity, 16) / 5)))
    now = p.record("Barthel index", appointment(p, ward + DAY), "Therapy", independence)
    short = independence <= 45 and p.errs("too few sessions, by degrees")
    for _ in range(max(1, round(p.about(_sessions(100 if short else independence), 0.35)))):
        now = p.record("Physiotherapy", appointment(p, now + DAY), p.staff("Physiotherapist", 6))
    return now


def _prevent(p: Patient, now: float, lysed: bool, fibrillation: bool, severity: int) -> float:
    held = lysed and not p.errs("too soon after a step")
    wait = p.about(28 * HOUR, 0.2) if held else p.about(2 * HOUR, 0.7)
    last = [p.record("Aspirin", now + wait, p.staff("Nurse", 25))]
    if p.chance(0.85):
        last.append(p.record("Statin", now + p.about(DAY, 0.8), p.staff("Nurse", 25)))
    if fibrillation and p.chance(0.9):
        hasty = severity >= 10 and p.errs("too soon for a severe case, by degrees")
        wait = p.about(_to_anticoagulant(0.5 if hasty else severity), LOOSE)
        last.append(p.record("Anticoagulant", now + wait, p.staff("Doctor", 8)))
    if p.chance(0.7):
        stenosis = 5 * round(20 * p.betavariate(1.3, 2))
        last.append(p.record("Carotid duplex", appointment(p, now + DAY), "Radiology", f"{stenosis} %"))
        needless = stenosis <= 30 and p.errs("needless operation")
        if needless or (stenosis > 40 and p.chance(0.9 / (1 + exp((TIGHT_STENOSIS - stenosis) / 5)))):
            last.append(p.record("Endarterectomy", appointment(p, last[-1] + p.about(4 * DAY)), "Vascular"))
    return max(last)


def audit(c: Chart) -> Iterator[float]:
    onset, severity = c.attributes["hours since onset"], c.attributes["NIHSS"]
    door, lysis = c.time("Arrival"), c.time("Thrombolysis")
    if onset:
        yield log(max(c.time("Head CT") - door, MINUTE) / _to_scan(float(onset))) / LOOSE
    if isfinite(lysis):
        yield breach(c.time("Aspirin") - lysis < 12 * HOUR)
        times = [event.start for event in c.all("Neuro observations")]
        gaps = [b - a for a, b in pairwise(times) if b - a > 5 * MINUTE]
        yield breach(gaps and sum(log(gap / HOUR) for gap in gaps) / len(gaps) > 1)
    if severity and c.has("Anticoagulant"):
        wait = c.time("Anticoagulant") - c.time("Stroke physician")
        yield log(_to_anticoagulant(float(severity)) / max(wait, MINUTE)) / LOOSE
    yield breach("fail" in c.results("Swallow screen") and c.time("First meal") < c.time("Speech therapist"))
    if (independence := c.values("Barthel index")[0]) <= 45:
        yield log(_sessions(independence) / len(c.all("Physiotherapy"))) / 0.35
    for scan in c.results("Carotid duplex"):
        yield breach(int(scan.removesuffix(" %")) <= 40 and c.has("Endarterectomy"))


STROKE_UNIT = Unit(cases=3000, slack=5 * MINUTE, care=care, audit=audit)
