"""The audit trail lists the patients whom an upload's preview shows, or whose timeline is downloaded."""

import csv
import io

import lxml.html
import pytest

from careweb.audit.models import Entry
from mining.datasets.services.logs.storage import events_of
from tests.site.api.client import Api
from tests.site.monitoring import alerting_stay
from tests.site.ward import IDENTIFIER, client_of, run_jobs

FIRST = [f"P{number}" for number in range(15)]


def pseudonyms(ward, identifiers):
    return sorted(map(ward.hospital.pseudonym, identifiers))


def recorded(ward, upload):
    """Those whom the page records, which the API must too."""
    client_of(ward.admin).get(upload.get_absolute_url())
    by_page = Entry.objects.latest("pk")
    Api(ward.admin)("get", "upload", upload.pk)
    by_api = Entry.objects.latest("pk")
    assert (by_page.path, by_api.path) == (upload.get_absolute_url(), f"/api/uploads/{upload.pk}/")
    assert by_page.patients == by_api.patients
    return by_page.patients


@pytest.mark.parametrize(
    ("kind", "header", "good", "bad"),
    [
        ("log", "case,activity,time", "Admit,2024-01-01", "Admit,soon"),
        ("deliveries", "patient,date,drug", "2024-01-01,D1", "soon,D1"),
    ],
)
def test_a_preview_records_its_first_rows_and_bad_rows(ward, kind, header, good, bad):
    rows = [header, *(f"P{number},{bad if number == 30 else good}" for number in range(40))]
    assert recorded(ward, ward.upload("\n".join(rows), kind)) == pseudonyms(ward, [*FIRST, "P30"])


def test_an_import_refused_without_a_preview_records_its_bad_rows(ward):
    rows = [f"P{number},Admit,{'soon' if number == 30 else '2024-01-01'}" for number in range(40)]
    file = io.BytesIO("\n".join(["case,activity,time", *rows]).encode())
    file.name, api = "ward.csv", Api(ward.admin)
    api("post", "import", api("post", "uploads", body={"file": file})["id"], body={})
    run_jobs()
    upload = ward.hospital.uploads.get()
    assert upload.preview is None
    assert ward.hospital.pseudonym("P30") in recorded(ward, upload)


def test_labels_name_patients_by_identifier_or_pseudonym(ward):
    first, second = ward.log.cases.all()[:2]
    upload = ward.upload(
        f"case,anomalous\n{first.identifier},1\n{second.pseudonym},0\n", "labels", into=ward.log
    )
    assert recorded(ward, upload) == sorted([first.pseudonym, second.pseudonym])


def test_known_patients_are_recorded_before_their_column_is_chosen(ward):
    upload = ward.upload(f"who,anomalous\n{IDENTIFIER}-3,1\n", "labels", into=ward.log)
    assert upload.preview["problem"]["field"] == "case"
    assert recorded(ward, upload) == pseudonyms(ward, [f"{IDENTIFIER}-3"])


def test_the_quality_report_records_the_patients_of_left_out_rows(ward):
    upload = ward.upload("case,activity,time\nA,Admit,2024-01-01\nB,Admit,2024-01-01\nB,Scan,soon\n")
    ward.confirm(upload, skip_bad_rows="on")
    for member, shown in [(ward.admin, ["B"]), (ward.physician, [])]:
        client_of(member).get(ward.url("log:quality", ward.hospital.datasets.get().pk))
        assert Entry.objects.latest("pk").patients == pseudonyms(ward, shown)


def signed_in_page(member, address):
    (signed,) = lxml.html.fromstring(client_of(member).get(address).content).xpath(
        "//*[@name='signed']/@value"
    )
    return {"signed": signed}


def test_downloading_a_timeline_is_an_export_of_its_patient(ward):
    trace, run, stay = ward.log.version.traces.first(), ward.study("anomaly"), alerting_stay(ward)
    for member, case, address in [
        (ward.physician, stay.case, ward.url("monitor:patient", stay.monitor_id, stay.case.pseudonym)),
        (ward.physician, trace.case, ward.url("anomaly:case", run.pk, trace.case.pseudonym)),
        (ward.researcher, trace.case, ward.url("case:page", ward.log.pk, trace.case.pseudonym)),
    ]:
        file = client_of(member).post(ward.url("timeline_data"), signed_in_page(member, address))
        entry = Entry.objects.latest("pk")
        assert (entry.kind, entry.actor, entry.patients) == ("export", member.user.email, [case.pseudonym])
    activities = [row["activity"] for row in csv.DictReader(io.StringIO(file.content.decode("utf-8-sig")))]
    assert activities == [f"'{event.activity}" for event in events_of(trace, ward.log.version.vocabulary)]


def test_a_timeline_is_given_only_to_the_member_who_was_shown_it(ward):
    address = ward.url("case:page", ward.log.pk, ward.log.cases.first().pseudonym)
    signed = signed_in_page(ward.physician, address)
    assert client_of(ward.researcher).post(ward.url("timeline_data"), signed).status_code == 409
