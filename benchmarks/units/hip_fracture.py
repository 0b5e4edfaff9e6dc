"""A synthetic hip fracture unit: care follows the fracture, the blood count, the hour and the weekday."""

from collections.abc import Iterator

from benchmarks.units.chart import Chart, breach, lateness
from benchmarks.units.simulation import Patient, Unit, hour, midnight, weekday
from mining.engines.time_units import DAY, HOUR, MINUTE

LOW_HAEMOGLOBIN = 85  # g/L
OPERATIONS = {"intracapsular": "Hemiarthroplasty", "trochanteric": "Hip screw", "subtrochanteric": "Nail"}


def _by_day(time: float) -> bool:
    return 8 <= hour(time) < 20


def care(p: Patient) -> None:
    fracture = p.pick({"intracapsular": 50, "trochanteric": 35, "subtrochanteric": 15})
    warfarin, frail, age = p.chance(0.2), p.chance(0.4), min(round(p.gauss(82, 8)), 104)
    p.describe({"age": age, "sex": p.choice("FFM"), "on warfarin": warfarin, "care home": frail})
    p.describe({"side": p.choice("LR"), "BMI": round(p.gauss(24, 4), 1), "practice": p.randint(1, 25)}, 0.1)
    door = p.record("Arrival", p.arrival(), p.staff("Nurse", 20))
    pain = p.randint(2, 10)
    asked = p.record("Pain score", door + p.about(12 * MINUTE, 0.5), p.staff("Nurse", 20), pain)
    prompt = pain >= 7 and not p.errs("analgesia delayed")
    p.record("Analgesia", asked + p.about(15 * MINUTE if prompt else 100 * MINUTE), p.staff("Nurse", 20))
    drawn = door + p.about(35 * MINUTE, 0.5)
    p.record("Creatinine", drawn, "Laboratory", round(p.about(90)))
    p.record("Sodium", drawn, "Laboratory", round(p.gauss(138, 4)))
    seen = p.record("X-ray", door + p.about(HOUR, 0.4), "Radiology", fracture)
    if warfarin and not p.errs("reversal withheld"):
        p.record("Vitamin K", drawn + p.about(2 * HOUR, 0.4), p.staff("Nurse", 20))
    quick = _by_day(seen) and not p.errs("night pace by day")
    seen = p.record("Orthopaedic review", seen + p.about(HOUR if quick else 5 * HOUR), p.staff("Surgeon", 9))
    ward = p.record("Ward admission", seen + p.about(2 * HOUR, 0.5), p.staff("Nurse", 20))
    if p.errs("wrong operation"):
        fracture = p.choice([other for other in OPERATIONS if other != fracture])
    theatre = midnight(ward) + DAY * (1 + p.chance(0.25)) + p.uniform(9, 16) * HOUR
    p.record("Antibiotic", theatre - p.about(30 * MINUTE), p.staff("Anaesthetist", 7))
    done = p.record(OPERATIONS[fracture], theatre, p.staff("Surgeon", 9), lasts=p.about(80 * MINUTE))
    _recover(p, done, frail)


def _recover(p: Patient, done: float, frail: bool) -> None:
    morning, haemoglobin = midnight(done) + DAY, round(p.gauss(100, 16))
    tested = p.record("Haemoglobin", morning + p.uniform(6, 9) * HOUR, "Laboratory", haemoglobin)
    if haemoglobin < LOW_HAEMOGLOBIN or (haemoglobin > 105 and p.errs("needless transfusion")):
        given = p.record("Transfusion", tested + p.about(4 * HOUR), p.staff("Nurse", 20))
        if not p.errs("no check after transfusion"):
            p.record("Haemoglobin", given + p.about(8 * HOUR), "Laboratory", haemoglobin + p.randint(20, 30))
    if weekday(morning) < 5 and not p.errs("weekend care on a weekday"):
        p.record("Geriatrician", morning + p.uniform(9, 16) * HOUR, p.staff("Geriatrician", 3))
    for extra in ("Dietitian", "Chest X-ray", "Urine culture"):
        if p.chance(0.2):
            p.record(extra, morning + p.about(DAY, 0.4), extra)
    long = frail and not p.errs("early discharge")
    days = max(2, round(p.about(11 if long else 3.5, 0.2)))
    for day in range(days):
        if p.chance(0.85):
            p.record("Physiotherapy", morning + day * DAY + p.uniform(9, 16) * HOUR, p.staff("Therapist", 5))
    p.record("Discharge", morning + days * DAY + p.uniform(11, 17) * HOUR, p.staff("Surgeon", 9))


def audit(c: Chart) -> Iterator[float]:
    operation = next(name for name in OPERATIONS.values() if c.has(name))
    yield breach(operation != OPERATIONS[c.results("X-ray")[0]])
    yield breach(c.attributes["on warfarin"] == "yes" and not c.has("Vitamin K"))
    if c.values("Pain score")[0] >= 7:
        yield lateness(c.time("Analgesia") - c.time("Pain score"), 15 * MINUTE)
    if _by_day(c.time("X-ray")):
        yield lateness(c.time("Orthopaedic review") - c.time("X-ray"), HOUR)
    if c.has("Transfusion"):
        yield breach(c.values("Haemoglobin")[0] >= LOW_HAEMOGLOBIN)
        yield breach(not c.has("Haemoglobin", c.time("Transfusion")))
    yield breach(weekday(c.time("Haemoglobin")) < 5 and not c.has("Geriatrician"))
    yield breach(c.attributes["care home"] == "yes" and c.time("Discharge") - c.time("Haemoglobin") < 6 * DAY)


HIP_FRACTURE = Unit(cases=1500, slack=10 * MINUTE, care=care, audit=audit)
