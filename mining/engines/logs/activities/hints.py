"""Words that hint at what an activity or a column is. The content must always bear a hint out."""

import re

from mining.engines.logs.spellings import plain_words


def _any_of(words: str) -> re.Pattern[str]:
    """Match any of these whole words. One that ends in * may go on."""
    forms = (word.strip().replace("*", r"\w*") for word in words.split(","))
    return re.compile(rf"\b(?:{'|'.join(forms)})\b")


DISCHARGE = _any_of(
    "disch*, release*, depart, departure, departed, check ?out, left, leaves?, exit, home, sortie, ontslag*, "
    "entlass*, alta, dimission*, utskriv*, (?:encounter|visit|stay|episode) (?:stop|end)"
)
# Leaving one of these does not end a stay, and planning to leave does not either.
NOT_YET = _any_of(
    "icu, ic, itu, intensive, theatre, theater, operating, recovery, pacu, plan*, order*, letter, summary, "
    "decision, ready, medication*"
)
DEATH = _any_of("death*, died, dead, dod, deceased, expired, deces, overl[ie]*den, verstorben, tod, exitus")
ABOUT_A_DEATH = _any_of("cause, certif*, place, report*, risk, family, fetal, foetal")
INTENSIVE_CARE = _any_of(
    "[a-z]?[a-z]?icu, ic, itu, ccu, intensi[ve]*, critical care, reanimation, uci, soins intensifs"
)
LEAVING = _any_of("disch*, out, outtime, from, leave*, left, end, exit")
RETURN = _any_of("return*, re ?admi*, re ?attend*, revisit*, heropname, wiederaufnahme, reingreso")
HINDSIGHT = _any_of(
    "outcome*, disch*, ontslag*, entlass*, disposition, mortality, surviv*, los, length of stay, breach*, "
    "time to, door to, variant, variant index"
)
FOLLOW_UP = _any_of("follow ?up, recall, nacontrole, nachsorge, suivi")
TREATMENT = _any_of(
    "surgery, operation, operating, operatie, theatre, theater, radiother*, chemo*, dialys*, ventilation, "
    "intubat*, transfus*, transplant*, thrombolys*, thrombectom*, resuscitat*"
)
MEDICATION = _any_of(
    "drug*, medicat*, medicament*, medicine*, meds, prescri*, pharma*, infusion*, e?mar, rx, "
    "arznei*, medikament*, geneesmiddel*"
)
FLUSH = _any_of("flush*")  # It keeps a line open, and is no treatment, whatever its unit.
ABOUT_A_DRUG = _any_of("level*, screen*, test*, assay*, monitoring, allerg*, review*")

CATEGORY = _any_of(
    "department*, dept, special*, service, section, group, categor*, class, type, kind, domain, stage, "
    "phase, discipline, chapter, afdeling, abteilung, fach*"
)
TEAM = _any_of("team*, ward, unit, site, firm, department*, dept, afdeling, abteilung, equipe")
OF_AN_AMOUNT = _any_of("dos*, form, result*, value*, measure*, quantity, amount, rate")  # As in "dose unit".
LOWER_LIMIT = _any_of("low, lower, lo, min, minimum, lln, ondergrens, untergrenze")
UPPER_LIMIT = _any_of("high, upper, hi, max, maximum, uln, bovengrens, obergrenze")
REFERENCE = _any_of("ref, referen*, range, normal*, norm, limit, lln, uln, \\w*grens, \\w*grenze, low, high")


def hints(words: re.Pattern[str], name: str) -> bool:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|[:()]", " ", name)
    # A question on a form, such as "Were you discharged from the army?", is about something else.
    return "?" not in name and bool(words.search(" ".join(plain_words(spaced))))


def is_death(name: str) -> bool:
    return hints(DEATH, name) and not hints(ABOUT_A_DEATH, name)


def is_intensive_care(name: str) -> bool:
    return hints(INTENSIVE_CARE, name) and not hints(LEAVING, name)


def is_medication(name: str) -> bool:
    return hints(MEDICATION, name) and not hints(ABOUT_A_DRUG, name)
