"""Erasing a patient from a log that has a case for each stay. The rows are synthetic."""

import pytest

from mining.datasets.services import erased_patients
from mining.erasure.services import requests
from mining.erasure.services.patient_index import PatientIndex
from mining.models.erasures import Erasure
from tests.engines.logs.standards import lines
from tests.site.api.client import Api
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


def finished_log(patient_of, header="visit_id,MRN"):
    rows = (f"{stay},{patient},Triage,2024-01-01 09:00\n" for stay, patient in patient_of.items())
    return f"{header},activity,time\n{''.join(rows)}"


@pytest.mark.parametrize("keeps_recipe", [True, False])
def test_a_finished_log_links_stays_by_its_patient_column(ward, keeps_recipe):
    log = ward.import_tables(finished_log(PATIENT_OF | {"900": "unknown", "901": "unknown"}))
    assert log.version.summary["patients"] == 10
    if not keeps_recipe:  # As release 0.1.0 stored it.
        del log.version.source["recipe"]
        log.version.save()
    before = stays_in(log)
    ward.erase("110")
    ward.erase("900")
    assert before - stays_in(log) == {"102", "110", "118", "900"}
    later = ward.import_tables(finished_log({"200": "103", "201": "102", "202": "unknown"}), into=log)
    assert stays_in(later) - before == {"201", "202"}


def test_live_stays_go_and_stay_away_with_the_patient_that_their_attributes_name(ward):
    log, admin = ward.import_tables(finished_log(PATIENT_OF)), Api(ward.admin)
    monitor = log.monitors.create(name="Ward", parameters={"closing": []})

    def send(case, **attributes):
        event = {"case": case, "activity": "Triage", "start": "2024-02-01T09:00Z", "attributes": attributes}
        return admin("post", "monitor_events", monitor.pk, body=event)["erased"]

    assert [send("200", mrn="103"), send("201", mrn="104"), send("202")] == [0, 0, 0]
    ward.erase("110")
    assert not log.cases.filter(identifier="200").exists()
    assert [send("200"), send("202", mrn="103"), send("202"), send("203", mrn="104")] == [1, 1, 1, 0]
    assert set(monitor.stays.values_list("case__identifier", flat=True)) == {"201", "203"}


@pytest.mark.parametrize("header", ["visit_id,patient_type", "visit_id,person", "patient_id,MRN"])
def test_no_other_column_links_stays(ward, header):
    log = ward.import_tables(finished_log(PATIENT_OF, header))
    ward.erase("110")
    assert PATIENT_OF.keys() - stays_in(log) == {"110"}


def omop(patient_of):
    header = "person_id,visit_occurrence_id,visit_concept_id,visit_start_date,visit_end_date\n"
    rows = (f"{patient},{stay},9201,2024-01-01,2024-01-03\n" for stay, patient in patient_of.items())
    return {"visit_occurrence.csv": header + "".join(rows)}


def fhir(patient_of):
    visits = (
        {"resourceType": "Encounter", "id": stay, "subject": {"reference": f"Patient/{patient}"}}
        | {"period": {"start": "2024-01-01T09:00:00Z"}}
        for stay, patient in patient_of.items()
    )
    return {"Encounter.ndjson": lines(*visits)}


def imported(ward, files, case="visit", into=None):
    upload = ward.upload(files, into=into)
    if not into:
        ward.confirm(upload, case=case)  # A change is previewed first.
    upload.refresh_from_db()
    if not upload.is_imported:
        ward.confirm(upload)
        upload.refresh_from_db()
    assert upload.is_imported
    return upload.dataset


@pytest.mark.parametrize(("export", "keeps_recipe"), [(omop, True), (fhir, True), (omop, False)])
def test_all_visits_of_an_export_go_and_later_ones_stay_away(ward, export, keeps_recipe):
    log, client = imported(ward, export(PATIENT_OF)), client_of(ward.admin)
    if not keeps_recipe:  # As release 0.1.0 stored it.
        del log.version.source["recipe"]
        log.version.save()
    page = client.post(ward.url("erase"), {"identifier": "103"}, follow=True)
    assert [case.identifier for case in page.context["impact"].cases] == ["102", "110", "118"]
    form_with(page, "Erase this patient").send(client, {"typed": "103"})
    run_jobs()
    others = {stay for stay, patient in PATIENT_OF.items() if patient != "103"}
    assert stays_in(log) == others
    assert erased_patients.erased_cases(log, ["102", "103"]) == {"102"}  # Of labels and live events.

    later = export({"110": "103", "200": "103", "201": "102", "103": "104"})
    assert stays_in(imported(ward, later, into=log)) == others | {"201"}
    assert stays_in(imported(ward, later)) == {"201", "103"}


def test_a_row_with_another_patient_does_not_unlink_the_visits(ward):
    header = "person_id,visit_occurrence_id,condition_concept_id,condition_start_date\n"
    log = imported(ward, omop(PATIENT_OF) | {"wrong.csv": f"{header}105,100,30,2024-01-02\n"})
    ward.erase("103")
    assert set(PATIENT_OF) - stays_in(log) == {"102", "110", "118"}


def test_a_patient_is_not_erased_for_having_the_number_of_a_stay(ward):
    imported(ward, omop(PATIENT_OF))
    people = imported(ward, omop({"1": "102", "2": "103", "3": "111"}), case="patient")
    ward.erase("103")
    assert stays_in(people) == {"102", "111"}
    assert stays_in(imported(ward, omop({"4": "110", "5": "103"}), into=people)) == {"102", "110", "111"}
    assert requests.patient_to_erase(ward.admin, "111") == ward.hospital.pseudonym("111")


def other_log(column, days, activity="Scan"):
    return f"{column},activity,time\n" + "".join(
        f"{case},{activity},{day} 12:00\n" for case, day in days.items()
    )


DAY_OF = {stay: f"2024-01-{at + 1:02}" for at, stay in enumerate(PATIENT_OF)}


@pytest.mark.parametrize(
    ("column", "days", "theirs"),
    [
        ("MRN", DAY_OF, {"103"}),
        ("case", DAY_OF, {"102", "110", "118"}),  # The same stays. Stay 103 is patient 104's.
        ("case", {"110": "2021-05-01", "500": "2021-05-02"}, set()),  # Another system's numbers.
        ("case", {patient: DAY_OF[stay] for stay, patient in PATIENT_OF.items()}, {"103"}),
    ],
)
def test_another_log_loses_only_the_patients_own_cases(ward, column, days, theirs):
    ward.import_tables(tables(PATIENT_OF))
    log, client = ward.import_tables(other_log(column, days)), client_of(ward.admin)
    page = client.post(ward.url("erase"), {"identifier": "103"}, follow=True)
    left = {case.identifier for case in page.context["namesakes"]}
    assert left == {"102", "110", "118"} & days.keys() - theirs
    form_with(page, "Erase this patient").send(client, {"typed": "103"})
    run_jobs()
    assert stays_in(log) == days.keys() - theirs
    assert not requests.patient_to_erase(ward.admin, "103")
    ward.import_tables(other_log(column, days, "Biopsy"), into=log)
    assert stays_in(log) == days.keys() - theirs
    assert set(log.version.traces.values_list("event_count", flat=True)) == {2}


def test_a_case_with_the_number_of_an_unrelated_stay_is_erased_by_itself(ward):
    stays = ward.import_tables(tables(PATIENT_OF))
    log = ward.import_tables(other_log("case", {"110": "2021-05-01", "500": "2021-05-02"}))
    ward.erase("110")
    assert (stays_in(log), stays_in(stays)) == ({"500"}, set(PATIENT_OF))


def test_a_stay_that_was_erased_as_a_patient_stays_away(ward):
    ward.hospital.erased_patients.create(pseudonym=ward.hospital.pseudonym("110"))
    assert stays_in(imported(ward, omop(PATIENT_OF))) == set(PATIENT_OF) - {"110"}


def test_an_erasure_from_before_stays_were_linked_takes_only_what_it_showed(ward):
    log, pseudonym = imported(ward, omop(PATIENT_OF)), ward.hospital.pseudonym("103")
    requests.ask_to_erase(actor=ward.admin, pseudonym=pseudonym)
    Erasure.objects.update(finds_stays=False)
    run_jobs()
    assert set(PATIENT_OF) - stays_in(log) == {"103"}


def test_the_api_does_not_guess_between_a_patient_and_a_stay(ward):
    log, api = imported(ward, omop(PATIENT_OF)), Api(ward.admin)

    def erase(identifier, **of):
        status = api.send("post", "erasures", body={"identifier": identifier} | of).status_code
        run_jobs()
        return status

    assert (erase("103"), erase("111", of="patient")) == (409, 404)
    assert erase("103", of="stay") == 202 and set(PATIENT_OF) - stays_in(log) == {"103", "111", "119"}
    # Asking again takes neither patient 103, nor the patient of stay 104.
    assert (erase("103"), erase("103", of="stay"), erase("104"), erase("111")) == (409, 404, 404, 404)
    assert (erase("103", of="patient"), erase("108")) == (202, 202)
    assert stays_in(log) == {stay for stay, it in PATIENT_OF.items() if it not in ("101", "103", "104")}
