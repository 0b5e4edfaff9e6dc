"""Reads the parts of an event from each kind of resource."""

import re
from typing import NamedTuple

from mining.engines.logs.readers.standards.clinical_records import Coding
from mining.engines.logs.readers.standards.fhir.concepts import Written, written
from mining.engines.logs.readers.standards.fhir.elements import Resource, at, each, text
from mining.engines.logs.readers.standards.fhir.references import contained_in


class Fields(NamedTuple):
    """The elements of a kind of resource that hold an event's parts. The first that is filled counts."""

    what: tuple[str, ...]
    when: tuple[str, ...]  # A time, a period or a timing.
    not_happened: tuple[str, ...] = ()  # Statuses and intents, beside those of _NOT_HAPPENED.


_DRUG = ("medicationCodeableConcept", "medication", "medicationReference")
_EFFECTIVE = ("effectiveDateTime", "effectivePeriod", "effectiveInstant", "effectiveTiming")
# R5 spells it "occurence" in MedicationAdministration.
_OCCURRENCE = tuple(
    stem + form for stem in ("occurrence", "occurence") for form in ("DateTime", "Period", "Timing")
)
_ONSET = ("onsetDateTime", "onsetPeriod", "recordedDate", "assertedDate")
_NOT_ORDERED = ("revoked", "proposal", "plan", "option")
KINDS = {
    "Encounter": Fields(("type", "class"), ("period", "actualPeriod")),
    "Condition": Fields(("code",), _ONSET, ("unconfirmed", "provisional", "differential")),
    "Procedure": Fields(("code",), ("performedDateTime", "performedPeriod", *_OCCURRENCE), ("preparation",)),
    "Observation": Fields(("code",), (*_EFFECTIVE, "issued"), ("registered",)),
    "DiagnosticReport": Fields(("code",), (*_EFFECTIVE, "issued"), ("registered",)),
    "Immunization": Fields(("vaccineCode",), (*_OCCURRENCE, "date", "recorded")),
    "AllergyIntolerance": Fields(("code",), _ONSET),
    "ServiceRequest": Fields(("code",), ("authoredOn", *_OCCURRENCE), _NOT_ORDERED),
    "MedicationRequest": Fields(_DRUG, ("authoredOn",), _NOT_ORDERED),
    # In progress, a dispense is ready to be picked up.
    "MedicationDispense": Fields(
        _DRUG, ("whenHandedOver", "whenPrepared"), ("preparation", "in-progress", "on-hold", "stopped")
    ),
    "MedicationAdministration": Fields(_DRUG, (*_EFFECTIVE, *_OCCURRENCE)),
    "MedicationStatement": Fields(_DRUG, (*_EFFECTIVE, "dateAsserted"), ("intended", "not-taking")),
}
_NOT_HAPPENED = {
    "entered-in-error",
    "not-done",
    "not-taken",
    "not-performed",
    "cancelled",
    "declined",
    "refuted",
    "draft",
    "planned",
}
_NEGATIONS = {"doNotPerform": "do not perform", "notDone": "not-done", "notGiven": "not-done"}
_DAYS_IN = {"d": 1, "day": 1, "wk": 7, "week": 7, "mo": 30, "month": 30, "a": 365, "year": 365}
_INPATIENT = ("IMP", "ACUTE", "NONAC", "INPATIENT")
_YEAR_OR_MONTH = re.compile(r"[0-9]{4}(?:-[0-9]{2})?")
_STAFF = re.compile(r"(?:^|/)(?:Practitioner|PractitionerRole|Organization|CareTeam|Device)[/?]")


def why_not_happened(kind: str, resource: Resource) -> str | None:
    """Return the status by which a resource is no record of something that happened."""
    statuses = [resource.get("status"), resource.get("intent")]
    coded = resource.get("verificationStatus"), resource.get("dataAbsentReason")
    for element in (*coded, at(resource.get("adherence"), "code")):
        if element:
            statuses += [element, *(coding.get("code") for coding in each(at(element, "coding")))]
    was_handed_over = ("on-hold", "stopped") if "whenHandedOver" in resource else ()
    for status in statuses:
        if type(status) is not str or status in was_handed_over:
            continue
        if status in _NOT_HAPPENED or status in KINDS[kind].not_happened:
            return status
    if resource.get("taken") == "n":  # Before R4.
        return "not-taken"
    return next((word for key, word in _NEGATIONS.items() if resource.get(key) is True), None)


def full_date(value: object) -> str | None:
    """Return a date or time, unless it is only a year or a month."""
    given = text(value)
    return None if given and len(given) < 10 and _YEAR_OR_MONTH.fullmatch(given) else given


def times_of(kind: str, resource: Resource) -> tuple[str | None, str | None]:
    start = end = None
    for name in KINDS[kind].when:
        if (value := resource.get(name)) is None:
            continue
        if type(value) is dict:
            period = at(value, "repeat", "boundsPeriod") or value
            moments = value["event"] if type(value.get("event")) is list else []
            start = full_date(period.get("start") if type(period) is dict else None) or min(
                filter(None, map(full_date, moments)), default=None
            )
            end = full_date(at(period, "end"))
        else:
            start = full_date(value)
        if start or end:
            break
    if kind == "Condition":  # The end of its onset is not its own.
        start = start or end
        end = full_date(resource.get("abatementDateTime") or at(resource, "abatementPeriod", "end"))
        if end and name in _ONSET[2:] and (not start or end < start):  # It was over before it was recorded.
            end = None
    # With its offset, a time may fall on another day in the log's zone than the date that is written in it.
    if start and end and start[:10] == end[:10] and (len(start) == 10) != (len(end) == 10):
        end = None
    return start, end


def what_of(kind: str, resource: Resource) -> tuple[Written, object]:
    """Return what was done, and any Reference to the Medication that says it better."""
    fields = KINDS[kind].what
    element = next(filter(None, map(resource.get, fields)), None)
    concept = written(element)
    if concept.codings:
        return concept, None
    if kind == "Encounter":
        coded = [it for it in map(written, each(resource.get("type"))) if it.codings]
        setting = written(resource.get("class"))
        if coded or not concept.text:
            return next(iter(coded), setting), None
        return concept._replace(fallback=next((it.label or it.code for it in setting.codings), None)), None
    if fields is not _DRUG:
        return concept, None
    reference = element if type(at(element, "reference")) is not dict else at(element, "reference")
    if (url := text(at(reference, "reference"))) and url.startswith("#"):
        concept, reference = drug_of(contained_in(resource, url)), None
    return concept._replace(text=concept.text or text(at(reference, "display"))), reference


def drug_of(medication: Resource) -> Written:
    """Return a Medication's code or, for want of one, its active ingredients."""
    concept = written(medication.get("code"))
    items = [
        written(part.get("itemCodeableConcept") or part.get("item"))
        for part in each(medication.get("ingredient"))
        if part.get("isActive") is not False
    ]
    if concept.codings or not items:
        return concept
    if not all(item.codings for item in items):
        return concept if concept.text else Written(text=" + ".join(sorted(it.text or "?" for it in items)))
    if len(items) == 1:
        return items[0]
    firsts = sorted((min(item.codings, key=lambda it: it[:2]) for item in items), key=lambda it: it[:2])
    code, label = "+".join(it.code for it in firsts), " + ".join(it.label or it.code for it in firsts)
    return Written((Coding("ingredients", code, label),))


def value_of(resource: Resource) -> tuple[str | None, str | None, Written | None]:
    """Return an Observation's value: as text, with its unit; or as a concept."""
    if quantity := resource.get("valueQuantity"):
        return _amount(quantity), _unit(quantity), None
    if concept := resource.get("valueCodeableConcept"):
        return None, None, written(concept)
    if words := text(resource.get("valueString")):
        return None, None, Written(text=words)
    if ratio := resource.get("valueRatio"):
        above, below = at(ratio, "numerator"), at(ratio, "denominator")
        if _amount(below) == "1" and _unit(below):  # 5 mg per 1 mL.
            return _amount(above), f"{_unit(above) or ''}/{_unit(below)}", None
        return _amount(above) and f"{_amount(above)}:{_amount(below) or 1}", None, None
    if span := resource.get("valueRange"):
        low, high = _amount(at(span, "low")), _amount(at(span, "high"))
        shown = f"{low}-{high}" if low and high else (low and f">={low}") or (high and f"<={high}")
        return shown, _unit(at(span, "low") or at(span, "high")), None
    simple = text(resource.get("valueInteger", resource.get("valueBoolean")))
    return (
        simple or "; ".join(sorted(filter(None, map(_component, each(resource.get("component")))))) or None,
        None,
        None,
    )


def _component(component: Resource) -> str | None:
    value, unit, concept = value_of({key: it for key, it in component.items() if key != "component"})
    name, value = _coded_name(written(component.get("code"))), value or (concept and _coded_name(concept))
    return f"{re.sub('[=;]', ' ', name)}={value} {unit or ''}".strip() if name and value else None


def _coded_name(concept: Written) -> str | None:
    first = min(concept.codings, key=lambda coding: (not coding.label, coding[:2]), default=None)
    return first and (first.label or first.code)


def _amount(quantity: object) -> str | None:
    value = text(at(quantity, "value"))
    return value and (text(at(quantity, "comparator")) or "") + value


def _unit(quantity: object) -> str | None:
    """Return the unit; UCUM's code for it if there is one, since that has one spelling."""
    code, unit = text(at(quantity, "code")), text(at(quantity, "unit"))
    unit = code if code and (not unit or at(quantity, "system") == "http://unitsofmeasure.org") else unit
    return None if unit == "1" else unit


def days_supplied(resource: Resource) -> str | None:
    """Return how many days a dispense or a prescription lasts. A prescription includes its repeats."""
    request = resource.get("dispenseRequest")
    duration = resource.get("daysSupply") or at(request, "expectedSupplyDuration")
    unit = (text(at(duration, "code")) or text(at(duration, "unit")) or "d").lower().removesuffix("s")
    try:
        fills = 1 + int(text(at(request, "numberOfRepeatsAllowed")) or 0)
        return str(float(text(at(duration, "value")) or "") * _DAYS_IN[unit] * fills)
    except (KeyError, ValueError, OverflowError):
        return None


def is_inpatient(encounter: Resource) -> bool:
    """Tell it by the class: a Coding up to R4, and from R5 a list of concepts."""
    classes = each(encounter.get("class"))
    codings = [*classes, *(coding for it in classes for coding in each(it.get("coding")))]
    return any((text(coding.get("code")) or "").upper() in _INPATIENT for coding in codings)


def staff_of(resource: Resource) -> str | None:
    """Return who did it. The patient or a relative can be the performer, and researchers see resources."""
    if performer := resource.get("performer"):
        who = at(performer, "actor") or performer
    elif participant := resource.get("participant"):
        who = at(participant, "individual") or at(participant, "actor")
    else:
        who = resource.get("requester")
    reference = who and text(at(who, "reference"))
    if not reference or not _STAFF.search(reference):
        return None
    return text(at(who, "display")) or reference.partition("/_history")[0].rpartition("/")[2]
