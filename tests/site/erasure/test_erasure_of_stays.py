"""Erasing a patient from a log that has a case for each stay. The rows are synthetic."""

from mining.datasets.services import erased_patients
from mining.erasure.services import requests
from mining.erasure.services.patient_index import PatientIndex
from tests.site.html_forms import form_with
from tests.site.ward import client_of, run_jobs

# Stays and patients are numbered alike, and stay 103 is not patient 103's.
PATIENT_OF = {str(100 + at): str(100 + (at + 1) % 8) for at in range(24)}


def tables(patient_of):
    stays = [(stay, patient, f"2024-01-{at + 1:02}") for at, (stay, patient) in enumerate(patient_of.items())]
    admissions = "".join(f"{stay},{patient},{day} 08:00,{day} 18:30\n" for stay, patient, day in stays)
    labs = "".join(
        f"{stay},{test},{day} 1{at}:15\n"
        for stay, _, day in stays
        for at, test in enumerate(["Sodium", "Urea"])
    )
    return {
        "admissions.csv": f"visit_id,patient_id,admitted,discharged\n{admissions}",
        "labs.csv": f"visit_id,test,taken\n{labs}",
    }


def stays_in(log):
    log.refresh_from_db()
    return set(log.version.traces.values_list("case__identifier", flat=True))


def test_all_of_a_patients_stays_go_and_stay_away_until_they_are_allowed(ward):
    log, client = ward.import_tables(tables(PATIENT_OF)), client_of(ward.admin)
    page = client.post(ward.url("erase"), {"identifier": "103"}, follow=True)
    assert [case.identifier for case in page.context["impact"].cases] == ["102", "110", "118"]
    assert log.version.summary["patients"] == 8 and log.name == "Admissions"
    form_with(page, "Erase this patient").send(client, {"typed": "103"})
    run_jobs()
    others = {stay for stay, patient in PATIENT_OF.items() if patient != "103"}
    assert stays_in(log) == others == set(log.cases.values_list("identifier", flat=True))
    assert erased_patients.erased_among(ward.hospital, ["110", "111"]) == {"110"}
    assert not requests.patient_to_erase(ward.admin, "103")  # Asking again does not take stay 103's patient.

    later = tables({"110": "103", "200": "103", "201": "102", "103": "104"})
    assert stays_in(ward.import_tables(later, into=log)) == others | {"201"}
    erased_patients.readmit(actor=ward.admin, pseudonym=ward.hospital.pseudonym("103"))
    assert not ward.hospital.erased_patients.exists()


def test_a_stay_leads_to_its_own_patient(ward):
    log, pseudonym = ward.import_tables(tables(PATIENT_OF)), ward.hospital.pseudonym
    page = client_of(ward.admin).get(
        ward.url("erase_patient", pseudonym("103")), {"case_in": log.pk}, follow=True
    )
    assert page.context["impact"].identifier == "104"
    assert PatientIndex(ward.hospital).patient(pseudonym("111")) == pseudonym("104")
