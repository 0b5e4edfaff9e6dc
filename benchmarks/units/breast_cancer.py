"""A synthetic outpatient breast cancer pathway: paced in days and weeks, on working days, in branches."""

from collections.abc import Iterator

from benchmarks.units.chart import Chart, breach, lateness
from benchmarks.units.simulation import Patient, Unit, appointment
from mining.engines.time_units import DAY, HOUR, MINUTE

TO_CLINIC = {"urgent": 7 * DAY, "routine": 38 * DAY}
LARGE_TUMOUR = 30  # mm
LOW_NEUTROPHILS = 1.5
WEDNESDAY = [2]


def care(p: Patient) -> None:
    age = round(min(max(p.gauss(58, 12), 25), 92))
    urgency, postmenopausal = p.pick({"urgent": 6, "routine": 4}), age > p.gauss(51, 3)
    p.describe({"age": age, "referral": urgency, "postmenopausal": postmenopausal})
    p.describe(
        {"side": p.choice("LR"), "practice": f"P{p.randint(1, 60)}", "BMI": round(p.about(27, 0.15))}, 0.2
    )
    surgeon = p.staff("Surgeon", 5)

    referred = p.record("Referral", appointment(p, p.arrival()), "General practice")
    pace = "routine" if urgency == "urgent" and p.errs("slow for a severe case") else urgency
    seen = p.record("First clinic visit", _after(p, referred, TO_CLINIC[pace]), surgeon)
    imaged = p.record("Mammogram", seen + p.about(40 * MINUTE), "Radiology")
    size = round(p.about(22, 0.5))
    imaged = p.record("Ultrasound", imaged + p.about(30 * MINUTE), "Radiology", size)
    sampled = imaged + p.about(30 * MINUTE) if p.chance(0.7) else _after(p, imaged, 4 * DAY)
    reported = _after(p, p.record("Core biopsy", sampled, "Radiology"), 5 * DAY)
    malignant = p.chance(0.8 if urgency == "urgent" else 0.5)
    p.record("Histology", reported, "Pathology", "malignant" if malignant else "benign")
    hormonal, her2 = p.chance(0.72), p.chance(0.25)
    if malignant:
        p.record("Oestrogen receptor", reported, "Pathology", "positive" if hormonal else "negative")
        p.record("HER2", reported, "Pathology", "positive" if her2 else "negative")
    discussed = p.record("Tumour board", appointment(p, reported + DAY, WEDNESDAY), "Tumour board")
    now = p.record("Results visit", _after(p, discussed, 3 * DAY), surgeon)
    if not malignant:
        p.record("Discharge", now + p.about(HOUR), surgeon)
        return
    for activity, share in {
        "Nurse counselling": 0.7,
        "Genetic counselling": 0.3 if age < 50 else 0.03,
    }.items():
        if p.chance(share):
            p.record(activity, _after(p, now, 2 * DAY), p.staff("Nurse", 4))
    if size >= LARGE_TUMOUR and not p.errs("test withheld after a result"):
        spread = p.chance(0.06)
        p.record("Staging CT", _after(p, now, 6 * DAY), "Radiology", "metastases" if spread else "clear")
        if spread:
            p.record("Palliative care referral", _after(p, now + 10 * DAY, 6 * DAY), surgeon)
            return
    conserving = p.chance(0.8 if size < LARGE_TUMOUR else 0.35)
    now = _operate(p, now, conserving, surgeon)
    if her2 or p.chance(0.15 if hormonal else 0.8):
        now = _chemotherapy(p, now, her2)
    if conserving and not p.errs("treatment withheld after a step"):
        now = p.record("Radiotherapy planning", _after(p, now, 18 * DAY), "Radiotherapy")
        now = p.record("Radiotherapy", _after(p, now, 10 * DAY), "Radiotherapy")
    if hormonal:
        tamoxifen = not postmenopausal and not p.errs("wrong alternative")
        now = p.record("Tamoxifen" if tamoxifen else "Letrozole", _after(p, now, 12 * DAY), "Oncology")
    p.record("Follow-up visit", _after(p, now, 42 * DAY), surgeon)


def _operate(p: Patient, now: float, conserving: bool, surgeon: str) -> float:
    now = p.record("Anaesthesia assessment", _after(p, now + 4 * DAY, 8 * DAY), "Anaesthesia")
    now = p.record("Lumpectomy" if conserving else "Mastectomy", _after(p, now, 8 * DAY), surgeon)
    p.record("Sentinel node biopsy", now + p.about(40 * MINUTE), surgeon)
    if p.chance(0.05):
        p.record("Seroma drainage", _after(p, now, 6 * DAY), p.staff("Nurse", 4))
    involved = p.chance(0.3 if conserving else 0.04)
    now = p.record("Margins", _after(p, now, 9 * DAY), "Pathology", "involved" if involved else "clear")
    now = p.record("Tumour board", appointment(p, now + DAY, WEDNESDAY), "Tumour board")
    if involved and not p.errs("abnormal result with no follow-up"):
        now = p.record("Re-excision", _after(p, now, 14 * DAY), surgeon)
    return now


def _chemotherapy(p: Patient, now: float, her2: bool) -> float:
    now = p.record("Oncology visit", _after(p, now, 12 * DAY), "Oncology")
    targeted = her2 and not p.errs("treatment withheld after a result")
    due, cycles = now + p.about(9 * DAY), p.choice([4, 4, 6])
    while cycles:
        count = round(p.about(2.6, 0.45), 1)
        now = p.record("Neutrophils", appointment(p, due), "Laboratory", count)
        p.record("Platelets", now, "Laboratory", "" if p.chance(0.03) else round(p.about(230)))
        if count < LOW_NEUTROPHILS and not p.errs("treatment against a result"):
            due = now + 7 * DAY
            continue
        now = p.record("Chemotherapy", now + p.about(2 * HOUR), "Day unit")
        if targeted:
            p.record("Trastuzumab", now + p.about(HOUR), "Day unit")
        due, cycles = now + 21 * DAY, cycles - 1
    return now


def _after(p: Patient, time: float, median: float) -> float:
    return appointment(p, time + max(p.about(median), DAY))


def audit(c: Chart) -> Iterator[float]:
    if c.attributes["referral"] == "urgent":
        yield lateness(c.time("First clinic visit") - c.time("Referral"), TO_CLINIC["urgent"] + DAY / 2)
    large = "malignant" in c.results("Histology") and c.values("Ultrasound")[0] >= LARGE_TUMOUR
    yield breach(large and not c.has("Staging CT"))
    yield breach("involved" in c.results("Margins") and not c.has("Re-excision"))
    yield breach(c.has("Lumpectomy") and not c.has("Radiotherapy"))
    yield breach(c.attributes["postmenopausal"] == "no" and c.has("Letrozole"))
    yield breach("positive" in c.results("HER2") and c.has("Chemotherapy") and not c.has("Trastuzumab"))
    for count in c.all("Neutrophils"):
        treated = c.has("Chemotherapy", count.start - 2 * DAY, count.start + 2 * DAY)
        yield breach(float(count.result) < LOW_NEUTROPHILS and treated)


BREAST_CANCER = Unit(cases=2500, slack=DAY, care=care, audit=audit)
