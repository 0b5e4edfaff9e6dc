"""A synthetic ward for jaundiced newborns: each bilirubin result decides the next step, round after round."""

from collections.abc import Iterator
from math import inf

from benchmarks.units.chart import Chart, breach, lateness
from benchmarks.units.simulation import Patient, Unit, hour
from mining.engines.time_units import DAY, HOUR, MINUTE

TERM_LIMIT, PRETERM_LIMIT, DANGER = 280, 220, 380  # Bilirubin, µmol/L.
TERM = 37  # Weeks.
WEIGHT_LOSS = 10  # %


def _limit(weeks: int) -> int:
    return TERM_LIMIT if weeks >= TERM else PRETERM_LIMIT


def care(p: Patient) -> None:
    weeks, source = p.choice([35, 36, 36, 37, 38, 39, 39, 40, 41]), p.pick({"home": 6, "postnatal ward": 4})
    p.describe({"gestation": weeks, "admitted from": source}, 0.005)
    p.describe({"sex": p.choice("FM"), "birth weight": round(p.gauss(90 * weeks, 400), -1)}, 0.05)
    p.describe({"feeding": p.pick({"breast": 6, "bottle": 2, "mixed": 2}), "first child": p.chance(0.4)})
    now = door = p.record("Admission", p.arrival(), p.staff("Midwife", 15))
    loss = round(max(p.gauss(7, 3.5), 0), 1)
    weighed = p.record("Weight loss", door + p.about(20 * MINUTE, 0.5), p.staff("Midwife", 15), loss)
    if loss >= WEIGHT_LOSS and not p.errs("feeding plan withheld"):
        p.record("Feeding plan", weighed + p.about(2 * HOUR, 0.5), p.staff("Midwife", 15))
    if source == "home" or p.errs("needless screening"):
        p.record(
            "Infection screen", door + p.about(HOUR, 0.5), "Laboratory", p.pick({"clear": 9, "raised": 1})
        )
    by_day = 8 <= hour(door) < 18 and not p.errs("night team by day")
    p.record(
        "Consultant review" if by_day else "Registrar review", door + p.about(HOUR), p.staff("Doctor", 6)
    )
    level, now = p.gauss(300, 60), door + p.about(40 * MINUTE)
    p.record("Haematocrit", now, "Laboratory", round(p.gauss(52, 6)))
    while True:
        p.record("Bilirubin", now, "Laboratory", result := round(level))
        if result < _limit(weeks) or (result > TERM_LIMIT + 20 and p.errs("sent home with a high result")):
            break
        urgent = result >= DANGER and not p.errs("lamp delayed at a dangerous level")
        lit = now + p.about(15 * MINUTE if urgent else 90 * MINUTE)
        p.record("Phototherapy", lit, p.staff("Midwife", 15))
        if p.chance(0.4):
            p.record("Temperature", lit + p.about(HOUR), p.staff("Midwife", 15), round(p.gauss(36.9, 0.3), 1))
        soon = result >= DANGER and not p.errs("recheck at the routine interval")
        now, level = lit + p.about(3 * HOUR if soon else 12 * HOUR), level - p.gauss(40, 20)
    left = p.record("Discharge", max(now, door + 3 * HOUR) + p.about(3 * HOUR, 0.5), p.staff("Doctor", 6))
    if (weeks < TERM and not p.errs("no follow-up")) or p.chance(0.15):
        p.record("Home visit", left + p.about(2 * DAY), p.staff("Midwife", 15))


def audit(c: Chart) -> Iterator[float]:
    yield breach(c.values("Weight loss")[0] >= WEIGHT_LOSS and not c.has("Feeding plan"))
    yield breach(c.attributes["admitted from"] == "postnatal ward" and c.has("Infection screen"))
    yield breach(8 <= hour(c.time("Admission")) < 18 and c.has("Registrar review"))
    yield breach(int(c.attributes["gestation"] or TERM) < TERM and not c.has("Home visit"))
    for test in c.all("Bilirubin"):
        lit = c.time("Phototherapy", test.start - 10 * MINUTE)
        yield breach(int(test.result) >= TERM_LIMIT and lit == inf)
        if int(test.result) >= DANGER:
            yield lateness(lit - test.start, 15 * MINUTE)
            yield lateness(c.time("Bilirubin", lit + 20 * MINUTE) - lit, 3 * HOUR)


NEWBORN_JAUNDICE = Unit(cases=2000, slack=5 * MINUTE, care=care, audit=audit)
