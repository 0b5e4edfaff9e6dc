"""A tiny export in each standard."""

import json

OMOP = {
    "person.csv": "person_id,gender_concept_id,year_of_birth\n1,8532,1950\n2,8507,1960\n",
    "VISIT.csv": "PERSON_ID,VISIT_OCCURRENCE_ID,VISIT_CONCEPT_ID,VISIT_START_DATE,VISIT_END_DATE\n"
    "1,10,9201,2024-01-01,2024-01-03\n",
    "conditions.csv": "person_id,visit_occurrence_id,condition_concept_id,condition_start_date,"
    "condition_start_datetime,condition_end_date\n1,10.0,30,2024-01-01,2024-01-01 10:30:00,2024-01-01\n",
    "drug_exposure.csv": "person_id,visit_occurrence_id,drug_concept_id,drug_exposure_start_date,"
    "drug_exposure_end_date\n1,10,20,2024-01-02,2024-02-01\n2,,99,2024-03-01,\n",
    "measurement.csv": "person_id,visit_occurrence_id,measurement_concept_id,measurement_date,"
    "value_as_number,measurement_source_value\n1,10,0,2024-01-02,139.5,NA+\n",
    "death.csv": "person_id,death_date,death_datetime\n2,2024-03-05,\n",
    "period.csv": "person_id,observation_period_start_date,observation_period_end_date\n"
    "1,2020-01-01,2024-12-31\n",
    "concept.csv": "concept_id\tconcept_name\tvocabulary_id\tconcept_code\n20\tValproate 500 mg\tRxNorm\t1\n"
    "30\tEpilepsy\tSNOMED\t2\n40\tValproic acid\tATC\tN03AG01\n41\tAntiepileptics\tATC\tN03A\n",
    "ancestor.csv": "ancestor_concept_id,descendant_concept_id\n41,20\n40,20\n20,20\n",
}


def lines(*resources):
    return "".join(json.dumps(resource) + "\n" for resource in resources)


def _of_patient(kind, key, name=None, **fields):
    code = {"code": {"coding": [{"code": key, "display": name}], "text": "Typed by hand"}} if name else {}
    return (
        {"resourceType": kind, "id": key, "subject": {"reference": "https://host/Patient/p"}} | code | fields
    )


def _at(clock):
    return f"2024-01-01T{clock}:00+01:00"


FHIR = {
    "events.ndjson": lines(
        _of_patient("Encounter", "1", period={"start": _at("09:00")}),
        _of_patient("Encounter", "1", period={"start": _at("09:00"), "end": _at("13:00")})
        | {"class": {"code": "EMER"}},
        _of_patient("Condition", "1", "Sepsis", onsetDateTime=_at("09:30"), abatementDateTime="2024-01-01"),
        _of_patient(
            "Observation", "2", "CRP", issued=_at("10:00"), valueQuantity={"value": 5, "comparator": "<"}
        ),
        _of_patient("Observation", "3", "Note", issued=_at("10:10"), valueString="Names the patient"),
        _of_patient("Procedure", "4", "Scan", performedDateTime=_at("10:30"), status="not-done"),
        _of_patient(
            "MedicationRequest",
            "5",
            authoredOn=_at("11:00"),
            medicationReference={"reference": "Medication/m"},
        ),
        {"resourceType": "Organization"},
    ),
    "people.ndjson": lines(
        {"resourceType": "Patient", "id": "p", "gender": "female", "deceasedDateTime": "2024-02-01"},
        {
            "resourceType": "Medication",
            "id": "m",
            "code": {"coding": [{"code": "723", "display": "Amoxicillin"}]},
        },
    ),
}


SNOMED, ICD_10, ICD_9 = (
    "http://snomed.info/sct",
    "http://hl7.org/fhir/sid/icd-10",
    "http://hl7.org/fhir/sid/icd-9-cm",
)
RXNORM, ATC, LOINC = (
    "http://www.nlm.nih.gov/research/umls/rxnorm",
    "http://www.whocc.no/atc",
    "http://loinc.org",
)
_TIMES = {
    "Condition": "onsetDateTime",
    "AllergyIntolerance": "onsetDateTime",
    "Procedure": "performedDateTime",
    "Immunization": "occurrenceDateTime",
    "ServiceRequest": "authoredOn",
    "MedicationRequest": "authoredOn",
    "MedicationDispense": "whenPrepared",
}


def coded(*codings):
    """A CodeableConcept from a system, a code and perhaps a display for each coding."""
    return {"coding": [dict(zip(("system", "code", "display"), coding, strict=False)) for coding in codings]}


def resource(kind, what="A", patient="Patient/p", when="2024-01-01", **fields):
    """A resource of any kind. `what` is a local code or a CodeableConcept; a field of None is left out."""
    element = {"Encounter": "type", "Immunization": "vaccineCode"}.get(kind, "code")
    whole = {
        "resourceType": kind,
        "subject": {"reference": patient} if isinstance(patient, str) else patient,
        "medicationCodeableConcept" if "Medication" in kind else element: coded(("local", what))
        if isinstance(what, str)
        else what,
        **(
            {"period": {"start": when}}
            if kind == "Encounter"
            else {_TIMES.get(kind, "effectiveDateTime"): when}
        ),
    }
    return {key: value for key, value in (whole | fields).items() if value is not None}


def folder(path, files):
    for name, text in files.items():
        (path / name).write_text(text)
    return path
