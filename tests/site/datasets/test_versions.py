"""Later files, the quality report and merged names."""

from django.core.files.uploadedfile import SimpleUploadedFile

from mining.datasets.services.logs.storage import load_log
from mining.engines.logs.readers import reading
from mining.engines.logs.writing import log_table
from mining.engines.synthetic.surgery import surgical_log
from tests.site.read_back import stored
from tests.site.ward import client_of, run_jobs

HEADER = "ref,what,when,result,dose\n"
JANUARY = HEADER + "1,Triage,30/01/2024 09:00,,a\n1,Lab,31/01/2024 23:00,,b\n2,Triage,31/01/2024 10:00,,\n"
FEBRUARY = HEADER + "1,Lab,31/01/2024 23:00,5,b\n1,Leave,01/02/2024 10:00,,c\n3,Triage,02/02/2024 10:00,,\n"
DIRTY = (
    "case,activity,start,end\n"
    + "".join(f"{case},Triage,2024-01-01 09:00,\n" for case in range(5))
    + "5,Trage,2024-01-01 09:00,\n1,Scan,2024-01-01 11:00,2024-01-01 10:00\n"
)


def first_import(ward):
    return ward.confirm(ward.upload(JANUARY), case="ref", activity="what").context["dataset"]


def activities(ward):
    return {case: [event.activity for event in events] for case, events in stored(ward).items()}


def cases_with(ward, dataset, flaw):
    page = client_of(ward.admin).get(ward.url("case:list", dataset.pk), {"flaw": flaw}).context["page"]
    return [trace.case.identifier for trace in page]


def test_the_next_file_is_read_as_the_last_and_added(ward):
    dataset = first_import(ward)
    upload = ward.upload(FEBRUARY, into=dataset)
    assert "2 events (1 new case, 1 continued)" in client_of(ward.admin).get(upload.get_absolute_url()).text
    assert "Given a missing end, result or resource: 1 event" in ward.confirm(upload).text
    assert activities(ward) == {"1": ["Triage", "Lab", "Leave"], "2": ["Triage"], "3": ["Triage"]}
    assert stored(ward)["1"][1].result == "5"
    assert load_log(dataset.version).event_count == 3


def test_the_order_of_day_and_month_is_remembered_and_a_new_column_is_used(ward):
    later = "REF;What;When;end\n4;Triage;01/03/2024 09:00;01/03/2024 09:30\n"
    ward.confirm(ward.upload(later, into=first_import(ward)))
    (event,) = stored(ward)["4"]
    assert (event.start - stored(ward)["2"][0].start) // 3_600_000_000 == 30 * 24 - 1
    assert event.end


def test_replacing_is_a_choice_and_can_be_undone(ward):
    dataset, client = first_import(ward), client_of(ward.admin)
    file = SimpleUploadedFile("february.csv", FEBRUARY.encode())
    client.post(ward.url("upload_into", dataset.pk, "log"), {"file": file, "way": "replace"})
    run_jobs()
    upload = ward.hospital.uploads.latest("pk")
    assert "1 case will leave the log" in client.get(upload.get_absolute_url()).text
    ward.confirm(upload)
    assert set(stored(ward)) == {"1", "3"}
    gone = ward.url("case:page", dataset.pk, ward.hospital.pseudonym("2"))
    assert "as it was in version 1" in client.get(gone).text
    client.post(ward.url("restore_version", dataset.current_id))
    assert set(stored(ward)) == {"1", "2"}


def test_a_file_is_read_once_unless_its_settings_change(ward, monkeypatch):
    reads, read_log = [], reading.read_log
    monkeypatch.setattr(reading, "read_log", lambda *args, **more: reads.append(1) or read_log(*args, **more))
    dataset = first_import(ward)
    ward.confirm(ward.upload(FEBRUARY, into=dataset))
    assert len(reads) == 1


def test_event_attributes_are_shown_to_researchers_only_when_shared(ward):
    dataset = first_import(ward)
    address = ward.url("case:page", dataset.pk, ward.hospital.pseudonym("1"))
    assert [texts for _, texts in client_of(ward.physician).get(address).context["event_rows"]] == [
        ("a",),
        ("b",),
    ]
    assert client_of(ward.researcher).get(address).context["event_attributes"] == []
    client_of(ward.admin).post(
        ward.url("dataset_settings", dataset.pk), {"name": "x", "shared_attributes": "dose"}
    )
    assert client_of(ward.researcher).get(address).context["event_attributes"] == ["dose"]


def test_the_report_links_to_cases_and_a_merge_holds_for_later_files(ward):
    dataset = ward.confirm(ward.upload(DIRTY), skip_bad_rows="on").context["dataset"]
    client, report = client_of(ward.admin), ward.url("log:quality", dataset.pk)
    assert (cases_with(ward, dataset, "spellings"), cases_with(ward, dataset, "reversed")) == (["5"], ["1"])
    assert "2024" not in client_of(ward.researcher).get(report).text
    for _ in range(2):  # The second is from a page that is out of date.
        client.post(ward.url("log:merge", dataset.pk), {"version": dataset.current_id, "spelling": "0"})
        run_jobs()
    assert dataset.versions.count() == 2
    ward.confirm(
        ward.upload("case,activity,start\n5,Trage,2024-01-01 09:00\n6,Trage,2024-02-01\n", into=dataset)
    )
    assert activities(ward) == {str(case): ["Triage"] for case in range(7)}
    assert (cases_with(ward, dataset, "spellings"), cases_with(ward, dataset, "reversed")) == ([], ["1"])
    assert "is before its start" in client.get(report).text
    ward.confirm(ward.upload(DIRTY.replace("10:00", "12:00"), into=dataset))
    assert cases_with(ward, dataset, "reversed") == []


def test_the_standard_studies_can_start_with_the_import(ward):
    ward.admin = ward.add_member("admin", "researcher")
    page = ward.confirm(ward.upload(log_table(surgical_log(30, 1)).write_csv()), then_study="on")
    assert {study.kind: study.latest.job.is_done for study in page.context["studies"]} == {
        "anomaly": True,
        "pathway": True,
        "log_patterns": True,
    }
