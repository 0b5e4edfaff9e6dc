"""A synthetic emergency chest-pain unit: many short cases, paced in minutes, with tests side by side."""

from collections.abc import Iterator

from benchmarks.units.chart import Chart, breach, lateness
from benchmarks.units.simulation import Patient, Unit, hour
from mining.engines.time_units import HOUR, MINUTE

TO_DOCTOR = {"very urgent": 12 * MINUTE, "urgent": 35 * MINUTE, "standard": 75 * MINUTE}
RULED_OUT, RULED_IN = 5, 52  # Troponin, ng/l. Between them the test is repeated.
D_DIMER_LIMIT = 500


def care(p: Patient) -> None:
    age = round(min(max(p.gauss(61, 15), 18), 98))
    acuity = p.pick({"very urgent": age / 240, "urgent": 0.35, "standard": 0.4})
    allergic, kidney_disease = p.chance(0.12), p.chance(age / 220)
    infarct = p.chance({"very urgent": 0.5, "urgent": 0.22, "standard": 0.08}[acuity])
    p.describe({"age": age, "acuity": acuity, "aspirin allergy": allergic, "kidney disease": kidney_disease})
    p.describe({"sex": p.choice("FM"), "smoker": p.chance(0.25), "district": p.randint(1, 30)}, missing=0.1)
    nurse, doctor = p.staff("Nurse", 14), p.staff("Doctor", 9)

    arrived = p.record("Arrival", p.arrival(), "Reception")
    pain = p.randint(1, 10)
    triaged = p.record("Triage", arrived + p.about(6 * MINUTE, 0.5), nurse, pain)
    elevated = infarct and acuity == "very urgent" and p.chance(0.3)
    finding = "ST elevation" if elevated else p.pick({"normal": 1 if infarct else 6, "non-specific": 1})
    p.record("ECG", triaged + p.about(5 * MINUTE), nurse, finding)
    drawn = p.record("Blood draw", triaged + p.about(14 * MINUTE, 0.4), nurse)
    pace = "standard" if acuity == "very urgent" and p.errs("slow for a severe case") else acuity
    seen = p.record("Doctor assessment", triaged + p.about(TO_DOCTOR[pace] * _crowding(triaged)), doctor)
    drug = "Clopidogrel" if allergic and not p.errs("drug against an attribute") else "Aspirin"
    p.record(drug, seen + p.about(9 * MINUTE, 0.5), nurse)
    if p.chance(pain / 12):
        p.record("Analgesia", seen + p.about(12 * MINUTE, 0.6), nurse)
    if elevated:
        p.record("Heparin", seen + p.about(12 * MINUTE), nurse)
        opened = p.record("Angioplasty", seen + p.about(45 * MINUTE), "Catheter laboratory")
        if p.chance(0.08):
            p.record("Resuscitation", opened + p.about(10 * MINUTE), doctor)
        p.record("Admission to coronary care", opened + p.about(70 * MINUTE), "Coronary care")
        return
    if p.chance(0.55):
        p.record("Chest X-ray", seen + p.about(25 * MINUTE, 0.5), "Radiology")
    if p.chance(0.015):
        p.record("Interpreter", seen + p.about(10 * MINUTE), "Reception")

    reported = drawn + p.about(45 * MINUTE, 0.2)
    troponin = round(p.about(90, 0.8) if infarct else p.about(4.5, 0.8))
    p.record("Troponin", reported, "Laboratory", troponin)
    p.record("Creatinine", reported, "Laboratory", round(p.about(170 if kidney_disease else 78, 0.2)))
    p.record("Haemoglobin", reported, "Laboratory", "" if p.chance(0.03) else round(p.gauss(13.6, 1.4), 1))
    now = max(reported, seen + 20 * MINUTE)
    if not infarct and p.chance(0.6):
        d_dimer = round(p.about(520, 0.8))
        p.record("D-dimer", reported, "Laboratory", d_dimer)
        if d_dimer >= D_DIMER_LIMIT and not p.errs("abnormal result with no follow-up"):
            no_contrast = kidney_disease and not p.errs("wrong alternative")
            scan = "Perfusion scan" if no_contrast else "CT angiography"
            now = p.record(scan, now + p.about(50 * MINUTE, 0.4), "Radiology")
    if RULED_OUT <= troponin < RULED_IN and not p.errs("repeat test withheld"):
        drawn = p.record("Blood draw", max(drawn + p.about(2 * HOUR, 0.15), now + 5 * MINUTE), nurse)
        troponin = round(p.about(140, 0.4) if infarct else p.about(troponin, 0.15))
        now = p.record("Troponin", drawn + p.about(45 * MINUTE, 0.2), "Laboratory", troponin)
    _decide(p, p.record("Doctor review", now + p.about(20 * MINUTE, 0.5), doctor), troponin, age, nurse)


def _decide(p: Patient, now: float, troponin: int, age: int, nurse: str) -> None:
    ruled_in = troponin >= RULED_IN and not p.errs("early discharge")
    if ruled_in and not p.errs("treatment withheld after a result"):
        p.record("Heparin", now + p.about(15 * MINUTE, 0.4), nurse)
    if ruled_in or (troponin < RULED_IN and p.chance(age / 350)):
        now = p.record("Cardiology consult", now + p.about(45 * MINUTE, 0.4), p.staff("Cardiologist", 4))
        p.record("Admission to ward", now + p.about(80 * MINUTE, 0.6), "Bed management")
    elif troponin < RULED_IN and p.chance(0.015):
        p.record("Left before discharge", now + p.about(15 * MINUTE), nurse)
    else:
        if p.chance(0.3):
            p.record("Clinic referral", now + p.about(8 * MINUTE), "Reception")
        p.record("Discharge home", now + p.about(25 * MINUTE, 0.4), nurse)


def _crowding(time: float) -> float:
    return 1.25 if 16 <= hour(time) < 23 else 1


def audit(c: Chart) -> Iterator[float]:
    if c.attributes["acuity"] == "very urgent":
        triaged = c.time("Triage")
        yield lateness(c.time("Doctor assessment") - triaged, TO_DOCTOR["very urgent"] * _crowding(triaged))
    yield breach(c.attributes["aspirin allergy"] == "yes" and c.has("Aspirin"))
    yield breach(c.attributes["kidney disease"] == "yes" and c.has("CT angiography"))
    scanned = c.has("CT angiography") or c.has("Perfusion scan")
    yield breach(max(c.values("D-dimer"), default=0) >= D_DIMER_LIMIT and not scanned)
    if troponins := c.values("Troponin"):
        repeated = c.has("Troponin", since=c.time("Troponin") + 20 * MINUTE)
        yield breach(RULED_OUT <= troponins[0] < RULED_IN and not repeated)
        yield breach(troponins[-1] >= RULED_IN and not c.has("Heparin"))


CHEST_PAIN = Unit(cases=4000, slack=10 * MINUTE, care=care, audit=audit)
