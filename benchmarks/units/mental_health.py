"""A synthetic community mental health team: months of contacts, which patients miss, move and abandon.

Waits and doses follow the patient by degrees. Care can also go on too long, or end at the wrong point.
"""

from collections.abc import Iterator
from itertools import pairwise
from math import exp, log

from benchmarks.units.chart import Chart, breach
from benchmarks.units.simulation import Patient, Unit, appointment
from mining.engines.time_units import DAY, HOUR

LOOSE = 0.45  # The standard deviation of a wait's logarithm.
HIGH_RISK = 6
STILL_ILL = 15  # PHQ-9


def _to_assessment(risk: float) -> float:
    return 75 * DAY * exp(-0.36 * risk)


def _lithium_dose(clearance: float) -> float:
    return 9 * clearance


def care(p: Patient) -> None:
    risk, age = round(10 * p.betavariate(1.6, 2)), p.randint(18, 88)
    diagnosis = p.pick({"depression": 5, "anxiety": 2, "bipolar": 3})
    p.describe({"risk score": risk, "diagnosis": diagnosis, "age": age})
    p.describe({"referrer": p.pick({"GP": 6, "self": 2, "ED": 1}), "employed": p.chance(0.5)}, 0.15)
    p.describe({"team": p.choice(["North", "South", "East"]), "sex": p.choice("FM")})
    worker = p.staff("Care coordinator", 18)
    referred = p.record("Referral", appointment(p, p.arrival()), "Office")
    queued = risk >= HIGH_RISK and p.errs("wait of a safer patient, by degrees")
    wait = p.about(_to_assessment(0 if queued else risk), LOOSE)
    now = p.record("Assessment", appointment(p, referred + DAY + wait), worker)
    if p.chance(0.06):
        p.record("Signposted elsewhere", now + p.about(HOUR), worker)
        return
    if p.chance(0.8):
        p.record("Care plan", appointment(p, now + DAY + p.about(5 * DAY, 0.9)), worker)
    if p.chance(0.3):
        _sedate(p, now, age)
    if diagnosis == "bipolar" and p.chance(0.75):
        _lithium(p, now, age)
    elif p.chance(0.6):
        p.record("Antidepressant", appointment(p, now + DAY + p.about(6 * DAY, 0.9)), "Psychiatrist")
    _treat(p, now, risk, worker)


def _sedate(p: Patient, now: float, age: int) -> None:
    """Prescribe for a week at a time: once or twice for the old, and for longer for the young."""
    prolonged = age >= 65 and p.errs("course too long for an attribute")
    weeks = p.randint(6, 9) if prolonged else p.randint(1, max(2, round((75 - age) / 6)))
    for _ in range(weeks):
        now = p.record("Sedative", appointment(p, now + DAY + p.about(6 * DAY)), "Psychiatrist")


def _lithium(p: Patient, now: float, age: int) -> None:
    clearance = max(25, round(p.gauss(125 - 0.95 * age, 16)))
    now = p.record("eGFR", appointment(p, now + DAY + p.about(4 * DAY, 0.7)), "Laboratory", clearance)
    excessive = clearance <= 55 and p.errs("dose too high for a result, by degrees")
    dose = 50 * round(p.about(_lithium_dose(115 if excessive else clearance), 0.17) / 50)
    at = appointment(p, now + DAY + p.about(4 * DAY, 0.7))
    now = p.record("Lithium started", at, "Psychiatrist", f"{dose} mg")
    for _ in range(p.randint(1, 3)):
        at = appointment(p, now + DAY + p.about(10 * DAY, 0.6))
        now = p.record("Lithium level", at, "Laboratory", round(p.about(0.65, 0.25), 2))


def _treat(p: Patient, now: float, risk: int, worker: str) -> None:
    score, response = p.gauss(15 + risk / 2, 3.5), p.gauss(1.3, 0.7)
    planned, reliability = p.randint(3, 8), p.betavariate(8, 1.5)
    for session in range(1, 25):
        now = appointment(p, now + DAY + p.about(12 * DAY, 0.6))
        if p.chance(0.1):
            now = appointment(p, p.record("Appointment moved", now, "Office") + DAY + p.about(5 * DAY, 0.6))
        if not p.chance(reliability):
            p.record("Did not attend", now, worker)
            chased = p.chance(risk / 8) or risk >= HIGH_RISK
            if chased and not (risk >= HIGH_RISK and p.errs("one of several missed visits not chased")):
                p.record("Outreach call", now + p.about(4 * HOUR, 0.7), worker)
            elif p.chance(0.7):
                p.record("Letter", now + p.about(DAY, 0.5), "Office")
            if risk < HIGH_RISK and p.chance(0.12):
                p.record("Lost to follow-up", appointment(p, now + p.about(30 * DAY)), "Office")
                return
            continue
        score = max(0, min(27, score - response + p.gauss(0, 2)))
        p.record("Therapy session", now, worker, round(score))
        if p.chance(0.08):
            p.record(p.choice(["Carer contact", "Benefits advice", "Group"]), now + p.about(DAY), worker)
        if session < planned:
            continue
        ready = round(score) < STILL_ILL and p.chance((STILL_ILL + 1 - score) / 8)
        if ready or (round(score) > STILL_ILL + 1 and p.errs("discharged while still ill")):
            p.record("Discharge to GP", now + p.about(3 * DAY, 0.8), worker)
            return
        if score >= STILL_ILL and p.chance(0.25):
            break
    p.record("Stepped up", now + p.about(3 * DAY, 0.8), "Psychiatrist")


def audit(c: Chart) -> Iterator[float]:
    risk, age = c.attributes["risk score"], c.attributes["age"]
    if risk and int(risk) >= HIGH_RISK:
        wait = c.time("Assessment") - c.time("Referral") - 2 * DAY
        yield log(max(wait, DAY) / _to_assessment(int(risk))) / LOOSE
        for missed in c.all("Did not attend"):
            yield breach(not c.has("Outreach call", missed.start - DAY, missed.start + 2 * DAY))
    issues = [event.start for event in c.all("Sedative")]
    yield breach(age and int(age) >= 65 and sum(b - a > DAY for a, b in pairwise(issues)) >= 4)
    for dose in c.results("Lithium started"):
        yield log(int(dose.removesuffix(" mg")) / _lithium_dose(c.values("eGFR")[0])) / 0.17
    yield breach(c.has("Discharge to GP") and c.values("Therapy session")[-1] > STILL_ILL)


MENTAL_HEALTH = Unit(cases=2500, slack=DAY, care=care, audit=audit)
