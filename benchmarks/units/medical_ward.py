"""A synthetic ward for infections: long cases, paced in hours, with daily tests and changes of dose."""

from collections.abc import Iterator

from benchmarks.units.chart import Chart, breach, lateness
from benchmarks.units.simulation import Patient, Unit, midnight, weekday
from mining.engines.time_units import DAY, HOUR, MINUTE

TO_CONSULTANT = {"weekday": 2.5 * HOUR, "weekend": 13 * HOUR}
TO_DOCTOR = {"high score": 25 * MINUTE, "raised score": 150 * MINUTE}
RAISED_SCORE, HIGH_SCORE = 4, 6
LOW_POTASSIUM = 3.5
LOW_LEVEL, HIGH_LEVEL = 12, 20  # Of vancomycin, mg/l.
SETTLED_CRP = 50


def care(p: Patient) -> None:
    diabetes, bleeding_risk, resistant = p.chance(0.3), p.chance(0.22), p.chance(0.4)
    age = round(min(p.gauss(72, 12), 101))
    p.describe({"age": age, "diabetes": diabetes, "bleeding risk": bleeding_risk, "MRSA risk": resistant})
    source = p.pick({"lung": 5, "urine": 3, "skin": 2, "unknown": 1})
    p.describe({"source": source, "weight": round(p.about(76, 0.2)), "insurer": p.choice("ABCD")}, 0.15)

    admitted = p.record("Admission", p.arrival(), "Bed management")
    nursed = p.record("Nursing assessment", admitted + p.about(25 * MINUTE, 0.5), p.staff("Nurse", 20))
    clerked = p.record("Medical assessment", nursed + p.about(35 * MINUTE), p.staff("Doctor", 8))
    cultured = p.record("Blood culture", clerked + p.about(15 * MINUTE), "Laboratory")
    p.record("Vancomycin" if resistant else "Ceftriaxone", cultured + p.about(25 * MINUTE), "Pharmacy")
    slow = _day_type(admitted) == "weekend" or p.errs("weekend pace on a weekday")
    wait = p.about(TO_CONSULTANT["weekend" if slow else "weekday"])
    p.record("Consultant review", admitted + wait, p.staff("Consultant", 5))
    stockings = bleeding_risk and not p.errs("drug against an attribute")
    p.record("Compression stockings" if stockings else "Enoxaparin", clerked + p.about(3 * HOUR), "Pharmacy")
    if diabetes and not p.errs("step withheld despite an attribute"):
        p.record("Glucose monitoring", nursed + p.about(HOUR, 0.5), p.staff("Nurse", 20))
    if p.chance(0.9 if source == "lung" else 0.25):
        p.record("Chest X-ray", clerked + p.about(2 * HOUR, 0.6), "Radiology")

    day, crp = midnight(admitted), max(p.about(170, 0.45), 70)
    while True:
        day += DAY
        seen = _ward_day(p, day, round(crp), resistant)
        if round(crp) < SETTLED_CRP or (crp > 75 and day > admitted + DAY and p.errs("early discharge")):
            break
        crp *= min(p.about(0.7, 0.15), 0.95)
    p.record("Oral antibiotics", seen + p.about(HOUR), "Pharmacy")
    written = p.record("Discharge letter", seen + p.about(2 * HOUR), p.staff("Doctor", 8))
    destination = p.pick({"Discharge home": 80, "Discharge to care home": age / 5, "Hospice transfer": 1})
    p.record(destination, written + p.about(2 * HOUR), "Bed management")


def _ward_day(p: Patient, day: float, crp: int, on_vancomycin: bool) -> float:
    """Record a day's tests and what they call for, and return the time of the ward round."""
    nurse, doctor = p.staff("Nurse", 20), p.staff("Doctor", 8)
    drawn, potassium = day + 6 * HOUR + p.about(HOUR), round(p.gauss(4, 0.5), 1)
    p.record("CRP", drawn, "Laboratory", crp)
    p.record("Potassium", drawn, "Laboratory", potassium)
    p.record("Creatinine", drawn, "Laboratory", "" if p.chance(0.02) else round(p.about(90, 0.25)))
    seen = p.record("Ward round", day + 9 * HOUR + p.about(HOUR * (1.8 if weekday(day) > 4 else 1)), doctor)
    if potassium < LOW_POTASSIUM and not p.errs("abnormal repeat result with no follow-up"):
        p.record("Potassium replacement", seen + p.about(50 * MINUTE, 0.4), nurse)
    if on_vancomycin:
        level = round(p.about(15.5), 1)
        p.record("Vancomycin level", drawn, "Laboratory", level)
        if not LOW_LEVEL <= level <= HIGH_LEVEL:
            raised = (level < LOW_LEVEL) != p.errs("dose changed the wrong way")
            p.record("Dose increased" if raised else "Dose reduced", seen + p.about(25 * MINUTE), "Pharmacy")
    score = round(p.about(1.5 + crp / 80, 0.5))
    observed = p.record("Early warning score", day + 8 * HOUR + p.about(HOUR, 0.4), nurse, score)
    if score >= RAISED_SCORE:
        prompt = score >= HIGH_SCORE and not p.errs("slow after a severe result")
        wait = p.about(TO_DOCTOR["high score" if prompt else "raised score"])
        reviewed = p.record("Bedside review", observed + wait, doctor)
        if score >= 9 and p.chance(0.3):
            p.record("Critical care outreach", reviewed + p.about(40 * MINUTE), "Intensive care")
    if weekday(day) < 5 and p.chance(0.3):
        p.record("Physiotherapy", seen + p.about(HOUR, 0.5), p.staff("Physiotherapist", 3))
    return seen


def _day_type(time: float) -> str:
    return "weekend" if weekday(time) > 4 else "weekday"


def audit(c: Chart) -> Iterator[float]:
    admitted = c.time("Admission")
    yield lateness(c.time("Consultant review") - admitted, TO_CONSULTANT[_day_type(admitted)])
    yield breach(c.attributes["bleeding risk"] == "yes" and c.has("Enoxaparin"))
    yield breach(c.attributes["diabetes"] == "yes" and not c.has("Glucose monitoring"))
    yield breach(c.values("CRP")[-1] >= SETTLED_CRP)
    for event in c.events:
        that_day = event.start, event.start + 12 * HOUR
        if event.activity == "Potassium" and float(event.result) < LOW_POTASSIUM:
            yield breach(not c.has("Potassium replacement", *that_day))
        elif event.activity == "Vancomycin level":
            wrong = "Dose reduced" if float(event.result) < LOW_LEVEL else "Dose increased"
            yield breach(c.has(wrong, *that_day))
        elif event.activity == "Early warning score" and int(event.result) >= HIGH_SCORE:
            reviewed = c.time("Bedside review", since=event.start - HOUR)
            yield lateness(reviewed - event.start, TO_DOCTOR["high score"])


MEDICAL_WARD = Unit(cases=1200, slack=30 * MINUTE, care=care, audit=audit)
