"""A synthetic arthritis clinic: few patients, followed for a year or more, among many unrelated contacts.

Each visit sets the treatment and the time to the next. One rule rests on a result's change, not its level.
"""

from collections.abc import Iterator
from itertools import pairwise, product

from benchmarks.units.chart import Chart, breach, lateness
from benchmarks.units.simulation import Patient, Unit, appointment
from mining.engines.time_units import DAY, HOUR, MINUTE

RECALL = {"high": 21 * DAY, "other": 91 * DAY}
HIGH_ACTIVITY = 5.1  # DAS28
HIGH_ALT = 70
FALL = 2  # Of haemoglobin since the last visit, g/dl.
OLDER = 65
CLINIC_DAYS = [1, 3]
UNRELATED = [
    *map(
        " ".join,
        product(["Hand", "Foot", "Knee", "Hip", "Shoulder", "Spine"], ["X-ray", "ultrasound", "MRI"]),
    ),
    *(
        f"{name} visit"
        for name in ["Podiatry", "Dietetics", "Dermatology", "Eye clinic", "Dental", "Pain clinic"]
    ),
    *(f"{name} vaccine" for name in ["Influenza", "Pneumococcal", "Shingles"]),
    *[
        "Helpline call",
        "Physiotherapy",
        "Occupational therapy",
        "Splint fitting",
        "Sick note",
        "Hydrotherapy",
    ],
]


def care(p: Patient) -> None:
    age, lung_disease = round(min(max(p.gauss(58, 14), 18), 90)), p.chance(0.25)
    p.describe(
        {"age": age, "comorbidity": "lung" if lung_disease else p.choice(["none", "heart", "thyroid"])}
    )
    p.describe({"sex": p.pick({"F": 7, "M": 3}), "distance km": round(p.about(12, 0.9), 1)}, 0.05)
    p.describe({"occupation": p.choice(["manual", "office", "retired"]), "anti-CCP": p.chance(0.6)}, 0.4)
    doctor = p.staff("Rheumatologist", 4)

    began = now = p.record("Diagnosis", appointment(p, p.arrival(), CLINIC_DAYS), doctor)
    spare_lungs = lung_disease and not p.errs("wrong alternative")
    p.record("Sulfasalazine started" if spare_lungs else "Methotrexate started", now + p.about(HOUR), doctor)
    if p.chance(0.6):
        p.record("Prednisolone course", now + p.about(HOUR), doctor)
        if age >= OLDER and not p.errs("step withheld despite an attribute and a step"):
            p.record("Bone density scan", appointment(p, now + p.about(14 * DAY)), "Radiology")
    haemoglobin, activity, wait = round(p.gauss(13.4, 1.3), 1), p.gauss(5, 0.8), 42.0 * DAY
    visits = p.randint(5, 12)
    for visit in range(visits):
        now = appointment(p, now + p.about(wait, 0.2), CLINIC_DAYS)
        drawn = now - DAY - p.about(HOUR)
        bled = visit > 0 and p.chance(0.06)
        haemoglobin = round(haemoglobin + (-p.uniform(2.2, 3) if bled else p.gauss(0.15, 0.4)), 1)
        alt = round(p.about(38, 0.5))
        p.record("Haemoglobin", drawn, "Laboratory", haemoglobin)
        p.record("ALT", drawn, "Laboratory", alt)
        if p.chance(0.6):
            p.record("ESR", drawn, "Laboratory", "" if p.chance(0.05) else round(p.about(5 * activity, 0.5)))
        activity = round(max(0.5 * activity + p.gauss(1.95, 1), 1), 1)
        p.record("Disease activity score", now, p.staff("Nurse", 3), activity)
        hold = alt >= HIGH_ALT and not p.errs("treatment against a result")
        p.record("Treatment paused" if hold else "Prescription", now + p.about(40 * MINUTE), doctor)
        if bled and not p.errs("change in a result with no follow-up"):
            p.record("Endoscopy", appointment(p, now + p.about(7 * DAY)), "Gastroenterology")
        high = activity >= HIGH_ACTIVITY
        if high and not p.errs("treatment withheld after a result"):
            p.record("Steroid injection", now + p.about(HOUR), doctor)
        soon = high and visit < visits - 1 and not p.errs("routine recall after a severe result")
        wait = RECALL["high" if soon else "other"]
    for contact in p.choices(UNRELATED, [1 / n for n in range(len(UNRELATED), 0, -1)], k=p.randint(0, 12)):
        p.record(contact, appointment(p, p.uniform(began + DAY, now - 7 * DAY)), "Outpatients")
    ending = p.pick({"Annual review booked": 90, "Shared care with GP": 8, "Moved away": 2})
    p.record(ending, appointment(p, now + p.about(20 * DAY, 0.2)), "Secretary")


def audit(c: Chart) -> Iterator[float]:
    yield breach(c.attributes["comorbidity"] == "lung" and c.has("Methotrexate started"))
    older = int(c.attributes["age"] or 0) >= OLDER
    yield breach(older and c.has("Prednisolone course") and not c.has("Bone density scan"))
    for test in c.all("ALT"):
        yield breach(int(test.result) >= HIGH_ALT and c.has("Prescription", test.start, test.start + 4 * DAY))
    for before, after in pairwise(c.all("Haemoglobin")):
        fell = float(before.result) - float(after.result) >= FALL
        yield breach(fell and not c.has("Endoscopy", after.start, after.start + 30 * DAY))
    for score in c.all("Disease activity score"):
        if float(score.result) >= HIGH_ACTIVITY:
            yield breach(not c.has("Steroid injection", score.start - 2 * DAY, score.start + 2 * DAY))
            yield lateness(c.time(score.activity, score.start + 3 * DAY) - score.start, RECALL["high"])


ARTHRITIS_CLINIC = Unit(cases=600, slack=DAY, care=care, audit=audit)
