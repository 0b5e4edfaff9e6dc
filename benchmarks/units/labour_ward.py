"""A synthetic labour ward: steps that last, findings in words, and mother and baby cared for side by side.

Some rules rest on two facts together, on a number's threshold, on who acts or on how long a step lasts.
"""

from collections.abc import Iterator

from benchmarks.units.chart import Chart, breach, lateness
from benchmarks.units.simulation import Patient, Unit, hour
from mining.engines.time_units import HOUR, MINUTE

TERM = 37  # weeks
HEAVY_LOSS = 700  # ml
TO_THEATRE = {"pathological": 20 * MINUTE, "normal": 95 * MINUTE}
TO_REPAIR = {"day": 20 * MINUTE, "night": 90 * MINUTE}
OBSERVATION = {"at risk": 24 * HOUR, "well": 5 * HOUR}


def care(p: Patient) -> None:
    weeks = min(round(p.gauss(38.7, 2.1)), 42)
    carrier, negative, first = p.chance(0.22), p.chance(0.25), p.chance(0.45)
    p.describe({"gestation": weeks, "GBS": "carrier" if carrier else "not found"})
    p.describe({"blood group": p.choice(["O", "A", "B", "AB"]), "rhesus": "neg" if negative else "pos"})
    p.describe({"parity": 0 if first else p.randint(1, 4), "age": round(p.gauss(31, 5))})
    p.describe({"language": p.pick({"en": 8, "pl": 1, "ur": 1}), "height": round(p.gauss(165, 7))}, 0.3)
    midwife = p.staff("Midwife", 30)

    now = p.record("Admission", p.arrival(), midwife)
    now = p.record("Examination", now + p.about(20 * MINUTE, 0.6), midwife, lasts=p.about(10 * MINUTE))
    if p.chance(0.02):
        p.record("Home, not in labour", now + p.about(HOUR), midwife)
        return
    if carrier and not p.errs("step withheld despite an attribute"):
        p.record("Penicillin", now + p.about(20 * MINUTE, 0.5), midwife)
    if p.chance(0.5 if first else 0.2):
        p.record("Epidural", now + p.about(40 * MINUTE), "Anaesthetist", lasts=p.about(20 * MINUTE))
    born, mode = _labour(p, now, midwife, first)
    p.describe({"mode of birth": mode})
    ready = max(_mother(p, born, mode, midwife), _baby(p, born, weeks, negative, midwife))
    p.record("Discharge", ready + p.about(HOUR, 0.6), p.staff("Midwife", 30))


def _labour(p: Patient, now: float, midwife: str, first: bool) -> tuple[float, str]:
    for _ in range(p.randint(1, 5 if first else 3)):
        trace = p.pick({"normal": 80, "suspicious": 12, "pathological": 8})
        now = p.record("CTG", now + p.about(80 * MINUTE, 0.5), midwife, trace, p.about(25 * MINUTE))
        if trace == "suspicious":
            now = p.record("Obstetric review", now + p.about(15 * MINUTE), p.staff("Registrar", 6))
        elif trace == "pathological" or p.chance(0.07):
            pace = "normal" if trace == "normal" or p.errs("slow after a severe result") else trace
            cut = now + p.about(TO_THEATRE[pace])
            p.record("Caesarean section", cut, p.staff("Registrar", 6), lasts=p.about(45 * MINUTE))
            return p.record("Birth", cut + p.about(7 * MINUTE), midwife), "caesarean"
    now += p.about(70 * MINUTE, 0.5)
    if assisted := p.chance(0.2 if first else 0.05):
        now = p.record("Ventouse", now, p.staff("Registrar", 6), lasts=p.about(12 * MINUTE))
    return p.record("Birth", now + 2 * MINUTE, midwife), "assisted" if assisted else "spontaneous"


def _mother(p: Patient, born: float, mode: str, midwife: str) -> float:
    p.record("Oxytocin", born + p.about(3 * MINUTE), midwife)
    loss = int(round(p.about(600 if mode == "caesarean" else 380, 0.5), -1))
    now = p.record("Blood loss", born + p.about(20 * MINUTE), midwife, f"{loss} ml")
    if loss >= HEAVY_LOSS and not p.errs("abnormal result with no follow-up"):
        p.record("Tranexamic acid", now + p.about(10 * MINUTE, 0.5), midwife)
    if loss >= 1600:
        p.record("Transfusion", now + p.about(HOUR), "Blood bank", lasts=p.about(2 * HOUR))
    if mode == "caesarean":
        return born + p.about(40 * HOUR)
    tear = p.pick({"intact": 4, "minor": 4, "severe": 1.5})
    now = p.record("Perineal check", now + p.about(8 * MINUTE), midwife, tear)
    if tear != "intact":
        slow = _shift(now) == "night" or p.errs("night pace by day")
        by = "Obstetrician" if tear == "severe" and not p.errs("wrong grade of staff") else "Suturing midwife"
        begun = now + p.about(TO_REPAIR["night" if slow else "day"])
        now = p.record("Repair", begun, by, lasts=p.about(25 * MINUTE))
    return now


def _baby(p: Patient, born: float, weeks: int, mother_negative: bool, midwife: str) -> float:
    apgar = p.randint(3, 6) if p.chance(0.02) else p.randint(8, 10)
    p.record("Apgar score", born + 5 * MINUTE, midwife, apgar)
    p.record(
        "Birth weight", born + 5 * MINUTE, midwife, f"{round(p.gauss(3400 + 190 * (weeks - 40), 400))} g"
    )
    if apgar < 7:
        p.record("Neonatal team", born + p.about(9 * MINUTE), "Neonatology")
    if p.chance(0.96):
        p.record("Vitamin K", born + p.about(50 * MINUTE, 0.5), midwife)
    positive = p.chance(0.6 if mother_negative else 0.88)
    typed = p.record("Cord blood group", born + p.about(2 * HOUR), "Laboratory", "pos" if positive else "neg")
    if mother_negative and positive and not p.errs("step withheld despite an attribute and a result"):
        typed = p.record("Anti-D", typed + p.about(90 * MINUTE, 0.5), midwife)
    at_risk = weeks < TERM and not p.errs("step cut short")
    lasts = p.about(OBSERVATION["at risk" if at_risk else "well"])
    watched = p.record("Newborn observation", born + p.about(HOUR), "Postnatal ward", lasts=lasts)
    return max(typed, p.record("Newborn examination", watched + p.about(40 * MINUTE, 0.6), "Neonatology"))


def _shift(time: float) -> str:
    return "day" if 8 <= hour(time) < 20 else "night"


def audit(c: Chart) -> Iterator[float]:
    if not c.has("Birth"):
        return
    yield breach(c.attributes["GBS"] == "carrier" and not c.has("Penicillin"))
    positive = "pos" in c.results("Cord blood group")
    yield breach(c.attributes["rhesus"] == "neg" and positive and not c.has("Anti-D"))
    loss = int(c.results("Blood loss")[0].removesuffix(" ml"))
    yield breach(loss >= HEAVY_LOSS and not c.has("Tranexamic acid"))
    checked = c.time("Perineal check")
    for repair in c.all("Repair")[:1]:
        yield breach("severe" in c.results("Perineal check") and repair.resource != "Obstetrician")
        yield lateness(repair.start - checked, TO_REPAIR[_shift(checked)])
    for trace in c.all("CTG"):
        if trace.result == "pathological" and trace.end:
            yield lateness(c.time("Caesarean section") - trace.end, TO_THEATRE["pathological"])
    watch = c.all("Newborn observation")[0]
    if int(c.attributes["gestation"] or TERM) < TERM and watch.end:
        yield lateness(OBSERVATION["at risk"], watch.end - watch.start)


LABOUR_WARD = Unit(cases=5000, slack=5 * MINUTE, care=care, audit=audit)
