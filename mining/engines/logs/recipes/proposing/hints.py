"""Words in a column's name that hint at what it holds. They tip a choice that the content leaves open."""

import re
from functools import lru_cache

from mining.engines.logs.readers.columns import words_of


class Hint:
    """Patterns in names, parted by commas. A name is matched as words with no capitals or accents."""

    def __init__(self, patterns: str) -> None:
        self._pattern = "|".join(pattern.strip() for pattern in patterns.split(","))

    def __call__(self, name: str) -> bool:
        return _matches(self._pattern, name)


@lru_cache(4096)
def _matches(pattern: str, name: str) -> bool:
    return bool(re.search(pattern, " ".join(words_of(name))))


STAY = Hint(
    r"\bh?adm, encounter, \benc\b, visit, stay, episod, spell, attend, sejour, venue, passage, \bfall, "
    r"aufenthalt, opname, ricover, ingreso, \bcase, \bcaso, \bcsn, \bnda\b, hospitali"
)
PATIENT = Hint(
    r"patient(?! ?(?:unit|health|visit|stay|enc)), \bpat\b, \bpat ?(?:id|nr), subject, person, pa[cz]ient, "
    r"\bmrn, \bipp\b, \bnhs, pid\b, hosp(?:ital)? n[ou], \bnhc\b"
)
ANONYMOUS = Hint(
    r"^(?:row |record |lfd )?(?:id|no|nr|num|number|key|index|code|pk)$, "
    r"^(?:[a-z]|col|column|field|var) ?\d*$"
)
ROW = Hint(r"^row ?(?:id|no|num|number)?$")
LINE = Hint(r"^(?:(?:row|line|lfd|s|sl|serial) ?)?(?:no|nr|num|number|index)?$")
BIRTH = Hint(
    r"birth, \bdob\b, \bborn, \bnais, \bddn\b, geburt, \bgeb\b, gebdat, geboorte, nacim, nascit, nascim, "
    r"fodd, fodsel"
)
DEATH = Hint(
    r"death, \bdod\b, \bdied, deceas, deces, \btod, sterbe, verstorben, overl, defunc, fallec, exitus, obito"
)
RECORDED = Hint(
    r"\bstore, report run, "
    r"^(?:date |time )?(?:entered|inserted|loaded|extracted|modified|created|changed|edited)"
    r"(?: on| at| date| time)*$, "
    r"(?:data|record|row|form|etl|last) ?(?:entry|enter|insert|load|modif|chang|edit|complet|submit|sav), "
    r"(?:\bload|extract|insert|modif\w*|creat(?:e|ed|ion)|\brun) ?(?:date|time|dt|ts|on\b|at\b), upda?t, "
    r"locked, (?:beg|end) effective, valid (?:from|until|to), export, refresh, verif, valida, authori[sz], "
    r"revised, saisie, creation, modification, \bmaj\b, mise a jour, erfass, andert, anderung, angelegt, "
    r"freigabe, gewijzigd, \bmut(?:atie)? ?dat, aangemaakt, modific, ac?tualiz, aggiorn"
)
KEY = Hint(r"\b(?:id|no|nr|num|key|[ck]ode)\b, (?:_|[a-z]{4})id$, number, nummer, numero")
DURATION = Hint(
    r"durat, \bwait, \blos\b, length, elapsed, delay, \bto\b.*\bmin, dauer, duree, delai, duur, total"
)
CLOCK = Hint(r"time, heure, zeit, \bhora, \bora\b, tijd, \btid\b")
NUMBERED_TIME = Hint(r"offset, time, date, \bdays?\b, \bhours?\b, \bmin(?:ute)?s?\b, second, elapsed")
AGE = Hint(
    r"^(?:pt |patient )?(?:age|alter|edad|leeftijd)(?: (?:at|on) (?:adm|arr)\w*)?(?: in)?(?: years| yrs)?$"
)
ARRIVAL = Hint(r"\barriv, \barr\b, ankunft, llegada, aankomst")
DISCHARGE = Hint(r"disch, entlass, sortie, ontsl, \balta\b, dimiss, utskriv, udskriv, \bdepart(?:ure|ed)?\b")
REQUEST = Hint(r"order, request, booked, solicit, peticion, demande, anford, auftrag, aanvra, richiest")
START = Hint(
    r"start, begin, debut, inicio, inizio, \bin ?time, \bfrom\b, \bvon\b, admit, admission, aufnahme, "
    r"entree, ingres"
)
END = Hint(
    r"\bend, end ?(?:time|date|offset), stop, finish, \bfin, out ?time, \bbis\b, disch, depart, entlass, "
    r"sortie, eind, ontslag, \balta"
)
ACTIVITY = Hint(
    r"activit, label, descr, libelle, bezeich, omschr, name, \bnom, test, drug, medi[ck], procedur, exam, "
    r"item, event, \bacte, analy, leistung, verricht, treatment, prueba, farmac, parameter, string"
)
CODE = Hint(r"[ck]ode, \bcd\b, codigo, codice")
KIND = Hint(r"type, event, art$, \btyp, tipo, soort, movement, mouvement, bewegung")
PLACE = Hint(r"unit, ward, station, service, afdeling, locat, depart, abteilung, reparto, unidad, servicio")
RESULT = Hint(r"result, value, \bval\b, valeur, wert, valor, waarde, uitslag, ergebnis, risultat, esito")
NOT_RESULT = Hint(
    r"cost, price, charge, cover, tari, \bid\b, id$, [ck]ode, \bcd\b, status, \bline, \bseq, \bref, \blow, "
    r"\bhigh, upper, \bnr\b, \bno\b, \bkey"
)
RANGE = Hint(r"\bref, \brange, \bnorm, \blow(?:er)?\b, \bhigh\b, \bupper\b")
STAFF = Hint(
    r"doctor, nurse, physician, surgeon, clinician, provider, staff, \buser, \bby\b, arzt, medecin, medico, "
    r"\barts\b, consultant"
)
ASIDE = Hint(
    r"reason, comment, \bnote, remark, flag, route, motif, grund, bemerk, categor, priorit, specimen, "
    r"frequen"
)
NAME = Hint(r"^(?:name|nom|naam|nombre|nome)$")  # Of a person or of a test, by its table.
REMARK = Hint(r"\b(?:comments?|notes?|remarks?|free text|commentaires?|bemerkung(?:en)?|opmerking(?:en)?)$")
NOT_A_PERSON = Hint(
    r"diagnos, \bdx\b, complaint, condition, problem, indicat, reason, procedur, operation, surgery, drug, "
    r"special, hospital, \bsite, clinic, \bteam, destinat, source, outcome, type, status, categor, ethnic"
)
WHO = Hint(r"^(?:pa[tcz]iente?|person|client)$")
PERSONAL = Hint(
    r"^(?:first|last|full|given|family|middle|maiden) ?name$, ^name (?:first|last|full), "
    r"^(?:pt|child|baby|mother|father|client|resident|person)(?: ?s)? ?name, "
    r"^name of (?:the )?(?:pat|child), \binitials\b, "
    r"^(?:first|last|middle|maiden|prefix|suffix)$, surname, forename, prenom, vorname, nachname, "
    r"\bpat(?:ient)? ?name, ^nom (?:usuel|de famille|patient), strasse, anschrift, straat, adres, "
    r"direccion, domicilio, indirizzo, telef, next of kin, achternaam, voornaam, apellido, cognome, "
    r"add?ress, street, phone, e ?mail, \bssn\b, passport, drivers, \blat(?:itude)?$, \blon(?:gitude)?$, "
    r"\bzip, post ?code, \bplz\b, birthplace"
)
