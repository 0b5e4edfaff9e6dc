"""A file of several chunks, whose top is shown before the rest has been read."""

import gzip
import zipfile
from io import BytesIO

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from mining.datasets.services import uploads
from mining.engines.logs import limits
from mining.jobs.services import runner
from tests.site.ward import client_of

HEADER = "case,activity,time\n"
ROWS = "".join(f"P{n * 7919 // 3},Step {n % 3},2024-01-{1 + n % 28:02} 09:{n % 60:02}\n" for n in range(900))
PARTIAL = "This preview is of <strong>only the first"


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr(uploads, "CHUNK_BYTES", 2000)


def sent(ward, content):
    """Upload a file, run its first job, and return the client and the page's address."""
    client = client_of(ward.admin)
    address = client.post(ward.url("new_upload", "log"), {"file": SimpleUploadedFile("log.csv", content)}).url
    run_next(ward)
    return client, address


def run_next(ward):
    runner.run(ward.hospital.uploads.get().job_id)


def press_import(ward, client, address):
    shown = client.get(address).context["form"]
    client.post(address, {field.name: field.value() for field in shown if field.value()})
    run_next(ward)


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_the_top_is_shown_as_such_and_then_the_whole_is_counted(ward, pack):
    client, address = sent(ward, pack((HEADER + ROWS).encode()))
    first = client.get(address)
    assert PARTIAL in first.text
    assert "Read this way" not in first.text
    assert first.context["form"].initial["start"] == "time"
    run_next(ward)
    whole = client.get(address)
    assert PARTIAL not in whole.text
    assert "<strong>900 events</strong>" in whole.text


def test_an_import_from_the_top_alone_reads_every_row(ward):
    press_import(ward, *sent(ward, (HEADER + ROWS).encode()))
    assert ward.hospital.datasets.get().version.event_count == 900


def test_an_import_from_the_top_alone_refuses_a_bad_row_further_down(ward):
    client, address = sent(ward, (HEADER + "P1,Step 1,soon\n" + ROWS + "P1,Step 1,never\n").encode())
    assert not client.get(address).context["bad_rows"]
    press_import(ward, client, address)
    assert [row for row, _ in client.get(address).context["bad_rows"]] == [2, 903]
    assert not ward.hospital.datasets.exists()


def test_nothing_is_kept_of_a_file_that_is_past_a_limit_further_down(ward, monkeypatch):
    monkeypatch.setattr(limits, "ROWS", 500)
    client, address = sent(ward, (HEADER + ROWS).encode())
    run_next(ward)
    assert "past the limit of 500 rows" in client.get(address).text
    upload = ward.hospital.uploads.get()
    assert (upload.preview, upload.chunks.count()) == (None, 0)


def test_a_zip_has_no_top_and_is_read_whole_at_once(ward):
    with zipfile.ZipFile(packed := BytesIO(), "w") as archive:
        archive.writestr("log.csv", HEADER + ROWS)
    client, address = sent(ward, packed.getvalue())
    assert "<strong>900 events</strong>" in client.get(address).text


def test_a_recipe_is_proposed_from_the_top(ward):
    rows = (
        f"P{n},2024-01-01 09:{n % 60:02},2024-01-01 11:{n % 50:02},2024-01-03 09:{n % 40:02}\n"
        for n in range(200)
    )
    sent(ward, "".join(["patient id,arrival time,CT time,discharge time\n", *rows]).encode())
    upload = ward.hospital.uploads.get()
    assert len(upload.proposal["tables"][0]["events"]) == 3
    assert upload.job.is_active
