import gzip
from datetime import timedelta

import pytest
from django.utils import timezone

from careweb.errors import Refusal
from mining.datasets.services import uploads
from mining.datasets.services.logs.storage import load_log
from mining.engines.logs.writing import log_table, xes_pieces
from mining.engines.synthetic.surgery import surgical_log
from mining.engines.time_units import HOUR
from mining.models.datasets import Case, Dataset, Trace
from mining.models.jobs import Job
from mining.models.uploads import Chunk, Upload
from tests.engines.event_logs import events_by_case
from tests.site.read_back import stored
from tests.site.ward import client_of

CLEAN = (
    "case,activity,time\n007,Admit,2024-01-01 09:00\n007,Scan,2024-01-01 12:00\nNA,Admit,2024-07-01 09:00\n"
)


def test_a_file_is_previewed_then_imported_in_the_hospitals_time_zone(ward):
    upload = ward.upload(CLEAN)
    assert (upload.preview["case_count"], upload.preview["options"]["start"]) == (2, "time")
    assert not Dataset.objects.exists()
    page = ward.confirm(upload)
    assert page.context["summary"]["stay"]["most"] == 3 * HOUR
    assert [trace.started_at.hour for trace in Trace.objects.order_by("started_at")] == [8, 7]
    assert set(stored(ward)) == {"007", "NA"}
    assert not Chunk.objects.exists()
    assert Upload.objects.get().preview is None


@pytest.mark.parametrize(
    "write",
    [
        lambda log: log_table(log, resource=True).write_csv(),
        lambda log: gzip.compress(b"".join(xes_pieces(log))),
    ],
)
def test_what_is_stored_is_what_the_file_held(ward, write, monkeypatch):
    monkeypatch.setattr(uploads, "CHUNK_BYTES", 1000)
    log = surgical_log(20, 3)
    ward.confirm(ward.upload(write(log)))
    assert stored(ward) == events_by_case(log)


def test_a_wrong_guess_can_be_corrected(ward):
    upload = ward.upload("case,stay,activity,time\n1,a,Admit,2024-01-01\n1,b,Admit,2024-02-01\n")
    ward.confirm(upload, case="stay")
    assert set(stored(ward)) == {"a", "b"}


def test_an_ambiguous_date_is_asked_about_with_both_readings(ward):
    upload = ward.upload("case,activity,time\n1,Admit,01/02/2024\n1,Leave,03/04/2024\n")
    page = ward.confirm(upload)
    assert "February" in page.text
    assert "January" in page.text
    assert not Dataset.objects.exists()
    ward.confirm(upload, day_order="month")
    assert Trace.objects.get().started_at.astimezone(ward.hospital.zone).day == 2


def test_a_bad_row_is_named_and_nothing_is_stored_unless_the_admin_leaves_it_out(ward):
    upload = ward.upload(CLEAN + "NA,Scan,sometime\n")
    assert "Row 5" in client_of(ward.admin).get(upload.get_absolute_url()).text
    page = ward.confirm(upload, encoding="utf-8")
    assert "Row 5" in page.text
    assert "sometime" in page.text
    assert not Dataset.objects.exists()
    assert not Case.objects.exists()
    assert ward.confirm(upload, skip_bad_rows="on").context["version"].event_count == 3


def test_nothing_is_kept_of_a_file_that_no_setting_can_mend(ward):
    upload = ward.upload(b"".join(xes_pieces(surgical_log(3, 1)))[:-200], file_name="cut.xes")
    assert "Nothing of the file was kept" in client_of(ward.admin).get(upload.get_absolute_url()).text
    assert not Chunk.objects.exists()


def test_a_second_click_imports_once(ward):
    upload = ward.upload(CLEAN)
    options = uploads.UPLOAD_KINDS["log"].options()
    for _ in range(2):
        uploads.proceed(actor=ward.admin, upload=upload, options=options, step=Job.Kind.IMPORT)
    assert Job.objects.count() == 1


def test_a_file_that_was_imported_meanwhile_is_not_called_discarded(ward):
    upload = ward.upload(CLEAN)
    assert not upload.is_imported
    ward.confirm(upload)
    with pytest.raises(Refusal, match="already been imported"):
        uploads.discard(actor=ward.admin, upload=upload)


def test_discarded_and_abandoned_files_are_dropped(ward):
    discarded, abandoned, fresh = (ward.upload(CLEAN) for _ in range(3))
    client_of(ward.admin).post(ward.url("discard_upload", discarded.pk))
    Job.objects.filter(upload=abandoned).update(finished_at=timezone.now() - timedelta(hours=25))
    uploads.drop_abandoned()
    assert {chunk.upload for chunk in Chunk.objects.all()} == {fresh}


def test_a_new_version_keeps_its_cases_and_the_old_version(ward):
    first = ward.confirm(ward.upload(CLEAN)).context["dataset"]
    keys = dict(first.cases.values_list("identifier", "pk"))
    second = ward.confirm(ward.upload(CLEAN + "8,Admit,2024-08-01 09:00\n", into=first)).context["dataset"]
    assert (second.pk, second.version.number, second.version.case_count) == (first.pk, 2, 3)
    assert keys.items() < dict(second.cases.values_list("identifier", "pk")).items()
    assert load_log(first.version).case_count == 2


def test_a_placeholder_date_is_never_stored_since_it_would_give_real_dates_away(ward):
    rows = [
        "case,activity,start,end",
        "1,Admit,2024-01-01 09:00,9999-12-31",
        "2,Admit,1900-01-01,",
        "2,Scan,2024-01-02 09:00,2024-01-02 10:00",
        "3,Admit,2024-01-03 09:00,1970-01-01",
        "4,Admit,2024-01-04 09:00,",
    ]
    upload = ward.upload("\n".join(rows))
    assert "Row 3" in ward.confirm(upload).text
    version = ward.confirm(upload, skip_bad_rows="on").context["version"]
    assert (version.event_count, version.summary["stay"]["most"]) == (4, HOUR)
    assert version.summary["quality"]["cases"]["PLACEHOLDERS"] == 3


def test_the_preview_spells_dates_out_in_the_hospitals_time_zone(ward):
    rows = "case,activity,start,end\n1,A,2024-03-02T09:00Z,9999-12-31T23:59Z\n2,A,2024-03-04T09:00Z,\n"
    upload = ward.upload(rows, file_name="2024.03 ward.CSV")
    assert upload.name == "2024.03 ward"
    assert "2 Mar 2024, 10:00" in client_of(ward.admin).get(upload.get_absolute_url()).text
