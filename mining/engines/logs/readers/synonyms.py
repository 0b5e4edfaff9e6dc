"""The names that a log's columns go by, likeliest first. Case, accents and punctuation do not count."""


def names_in(text: str) -> list[str]:
    return [name.strip() for name in text.split(",")]


def _identifiers(things: str) -> list[str]:
    forms = ("{} id", "id {}", "{}", "{} number", "{} no", "{} nr", "{} num", "{} key", "{} identifier",
             "{} nummer", "numero {}", "no {}", "num {}", "{} code", "{} ref")  # fmt: skip
    return [form.format(thing) for thing in names_in(things) for form in forms]


def _times(moments: str) -> list[str]:
    forms = ("{} timestamp", "{} datetime", "{} ts", "{} at", "{} dttm", "{} dt", "{}", "{} date", "{} time",
             "timestamp {}", "time {}", "date {}", "date de {}", "date heure {}", "heure {}", "heure de {}",
             "fecha {}", "hora {}", "{} datum", "{} zeit", "{} tijd", "{} day", "event {}",
             "activity {}")  # fmt: skip
    return [form.format(moment) for form in forms for moment in names_in(moments)]


STAY = _identifiers(
    "episode, encounter, visit, patient visit, admission, hadm, stay, visit occurrence, spell, sejour"
)
PERSON = [
    *_identifiers("patient, person, subject, pat, patienten, paciente, paziente"),
    *names_in("mrn, medical record number, nhs number, ipp, nda, pid"),
]
# A stay is preferred to a patient, who may have several.
CASE = [
    "case:concept:name",
    *_identifiers("case, trace, process instance"),
    *STAY,
    *_identifiers("cas, fall, caso, episodio, casus, opname, dossier"),
    "case name",
    *PERSON,
]
# Only the names that can mean nothing else, since an erasure goes by them. A "person" may be the nurse.
PATIENT = [
    *(name for name in _identifiers("patient, patienten, paciente, paziente") if not name.endswith("code")),
    *names_in("pat id, subject id, person id, mrn, medical record number, nhs number, ipp"),
]
ACTIVITY = names_in(
    "concept:name, activity, activity name, activity label, event name, event, task, task name, action, "
    "activite, aktivitat, aktivitaet, actividad, attivita, activiteit, atividade, evenement, ereignis, "
    "evento, event type, activity type, step, step name, procedure, procedure name, intervention, acte, "
    "handling, handeling, verrichting, vorgang, leistung, tatigkeit, treatment, service, operation, "
    "activity description, event description, description, libelle, activity code, event code, activity "
    "id, drug, drug name, medication"
)
START = _times("start, started, begin, debut, beginn, inicio, inizio")
END = _times(
    "end, complete, completed, completion, ended, stop, finish, finished, fin, ende, einde, eind, fine, fim"
)
# Beside a start column, pm4py and its kin keep the end under these names.
STAMP = names_in("time:timestamp, timestamp")
TIME = STAMP + names_in(
    "event timestamp, event datetime, datetime, date and time, event date, activity date, date, event "
    "time, activity time, time, charttime, ts, when, occurred at, performed at, recorded at, horodatage, "
    "date heure, date et heure, zeitstempel, zeitpunkt, tijdstip, fecha hora, fecha y hora, data ora, "
    "datum, fecha, data, time of day, clock, clock time, "
    "heure, uhrzeit, zeit, hora, ora, tijd, day, day number, days, "
    "elapsed, elapsed time, hour, hours, minutes, seconds"
)
RESULT = names_in(
    "result, results, result value, test result, lab result, activity result, event result, value, lab "
    "value, resultat, ergebnis, resultado, risultato, resultaat, uitslag, valeur, wert, valor, waarde"
)
RESOURCE = names_in(
    "org:resource, resource, resource id, resource name, originator, performer, performed by, employee, "
    "staff, staff id, clinician, practitioner, provider, physician, doctor, nurse, user, ressource, "
    "recurso, intervenant, mitarbeiter, medewerker, org:group, org:role, group, department, ward"
)
LIFECYCLE = names_in("lifecycle:transition, lifecycle, lifecycle id, lifecycle state, transition")
INSTANCE = names_in("concept:instance, activity instance, activity instance id, instance, instance id")

EVERY_NAME = [*CASE, *ACTIVITY, *START, *END, *TIME, *RESULT, *RESOURCE, *LIFECYCLE, *INSTANCE]
