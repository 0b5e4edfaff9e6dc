"""Words in a column's name that hint at what it holds. They tip a choice that the content leaves open."""

import re

from mining.engines.logs.readers.columns import words_of


class Hint:
    """Patterns in names, parted by commas. A name is matched as words with no capitals or accents."""

    def __init__(self, patterns: str) -> None:
        self._pattern = re.compile("|".join(pattern.strip() for pattern in patterns.split(",")))

    def __call__(self, name: str) -> bool:
        return bool(self._pattern.search(" ".join(words_of(name))))


STAY = Hint(
    r"\bh?adm, encounter, \benc\b, visit, stay, episod, spell, attend, sejour, venue, passage, \bfall, "
    r"aufenthalt, opname, ricover, ingreso, \bcase, \bcaso, \bcsn, \bnda\b, hospitali"
)
PATIENT = Hint(
    r"patient(?! ?(?:unit|health|visit|stay|enc)), \bpat\b, \bpat ?(?:id|nr), subject, person, "
    r"pa[cz]ient, \bmrn, \bipp\b, \bnhs, pid\b, hospital n[ou], \bnhc\b"
)
ANONYMOUS = Hint(
    r"^(?:row |record |lfd )?(?:id|no|nr|num|number|key|index|code|pk)$, "
    r"^(?:[a-z]|col|column|field|var) ?\d*$"
)
BIRTH = Hint(
    r"birth, \bdob\b, \bborn, naiss, \bddn\b, geburt, \bgeb\b, gebdat, geboorte, nacim, nascit, nascim, "
    r"fodd, fodsel"
)
DEATH = Hint(
    r"death, \bdod\b, \bdied, deceas, deces, \btod, sterbe, verstorben, overl, defunc, fallec, exitus, "
    r"obito"
)
RECORDED = Hint(
    r"store, \bentered, updat, modif, creat, verif, valida, insert, \bload, export, extract, revised, "
    r"saisie, erfass, \bmaj\b"
)
DURATION = Hint(
    r"durat, \bwait, \blos\b, length, elapsed, delay, \bto\b.*\bmin, dauer, duree, delai, duur, total"
)
CLOCK = Hint(r"time, heure, zeit, \bhora, \bora\b, tijd, \btid\b")
NUMBERED_TIME = Hint(r"offset, time, date, \bdays?\b, \bhours?\b, \bmin(?:ute)?s?\b, second, elapsed")
START = Hint(
    r"start, begin, debut, inicio, inizio, \bin ?time, \bfrom\b, \bvon\b, admit, admission, aufnahme, "
    r"entree, ingres"
)
END = Hint(
    r"\bend, end ?(?:time|date|offset), stop, finish, \bfin, out ?time, \bbis\b, disch, depart, entlass, "
    r"sortie, eind, ontslag, \balta"
)
ACTIVITY = Hint(
    r"activit, label, descr, libelle, bezeich, omschr, name, \bnom, test, drug, medi[ck], procedur, "
    r"exam, item, event, \bacte, analy, leistung, verricht, treatment, prueba, farmac, parameter, string"
)
KIND = Hint(r"type, event, art$, \btyp, tipo, soort, movement, mouvement, bewegung")
PLACE = Hint(r"unit, ward, station, service, afdeling, locat, depart, abteilung, reparto, unidad, servicio")
RESULT = Hint(r"result, value, valeur, wert, valor, waarde, uitslag, ergebnis, risultat, esito")
NOT_RESULT = Hint(
    r"cost, price, charge, cover, tari, \bid\b, id$, code, \bseq, \bref, \blow, \bhigh, upper, \bnr\b, "
    r"\bno\b, \bkey"
)
RANGE = Hint(r"\bref, \brange, \bnorm, \blow(?:er)?\b, \bhigh\b, \bupper\b")
STAFF = Hint(
    r"doctor, nurse, physician, surgeon, clinician, provider, staff, \buser, \bby\b, arzt, medecin, "
    r"medico, \barts\b, consultant"
)
ASIDE = Hint(
    r"reason, comment, \bnote, remark, flag, route, motif, grund, bemerk, categor, priorit, specimen, "
    r"frequen"
)
PERSONAL = Hint(
    r"^(?:patient |first |last |full |given |family |middle |maiden )?name$, "
    r"^(?:first|last|middle|maiden|prefix|suffix)$, surname, forename, ^(?:pre)?nom$, vorname, nachname, "
    r"naam$, ^nombre$, apellido, cognome, add?ress, street, phone, e ?mail, \bssn\b, passport, drivers, "
    r"\blat(?:itude)?$, \blon(?:gitude)?$, \bzip, post ?code, \bplz\b, birthplace"
)
