"""A disk that is nearly full refuses what would fill it, and the Server page says so first."""

import errno
from io import BytesIO

import pytest
from django.db import connection

from careweb.operations import disk
from mining.jobs.services import runner
from mining.models.uploads import Chunk
from tests.site.api.client import Api
from tests.site.ward import client_of

LOG = b"case,activity,time\n" + b"".join(b"%d,Triage,2024-01-01 10:00\n" % case for case in range(100))


@pytest.fixture(autouse=True)
def watched(settings):
    settings.DATABASE_DISK = "/"


def server_page(ward):
    return client_of(ward.admin).get(ward.url("operations")).text


def test_the_warning_comes_before_the_refusal(ward, free_space):
    free_space(50 << 30)
    assert "nearly full" not in server_page(ward)
    free_space(5 << 30)
    assert "nearly full: 5.0\xa0GB of 100.0\xa0GB is free" in server_page(ward)
    assert ward.upload(LOG).preview

    free_space(60 << 20)
    chunks = Chunk.objects.count()
    page = client_of(ward.admin).post(ward.url("new_upload", "log"), {"file": BytesIO(LOG)})
    assert page.status_code == 409 and "disk is nearly full: 60.0\xa0MB is free" in page.text
    answer = Api(ward.admin).send("post", "uploads", body={"file": BytesIO(LOG)})
    assert answer.status_code == 409 and "nearly full" in answer.json()["error"]["message"]
    assert Chunk.objects.count() == chunks
    assert "Uploads and studies are refused" in server_page(ward)


def test_an_import_and_a_study_wait_for_room(ward, free_space):
    upload, run = ward.upload(LOG), ward.start("anomaly")
    free_space(disk.RESERVE + disk.BYTES_PER_FILE_BYTE * len(LOG))  # Room for the file, but not its events.
    assert "nearly full" in ward.confirm(upload).text
    run.job.refresh_from_db()
    assert "nearly full" in run.job.error
    free_space(50 << 30)
    assert ward.confirm(upload).context["dataset"].version.case_count == 100


def test_a_database_on_another_machine_is_held_to_its_size(ward, settings):
    settings.DATABASE_DISK = ""
    assert "cannot see the database’s disk" in server_page(ward)
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_database_size(current_database())")
        settings.DATABASE_MB = (cursor.fetchone()[0] >> 20) + 100
    answer = Api(ward.admin).send("post", "uploads", body={"file": BytesIO(LOG)})
    assert answer.json()["error"]["message"].startswith("The database is nearly full")


def fill_a_folder(job, progress):
    raise OSError(errno.ENOSPC, "No space left on device")


def fill_the_database(job, progress):
    return lambda: connection.cursor().execute("DO $$ BEGIN RAISE disk_full; END $$")


@pytest.mark.parametrize("work", [fill_a_folder, fill_the_database])
def test_a_job_that_meets_a_full_disk_says_so(ward, work):
    job = ward.start("anomaly").job
    runner.run(job.pk, work)
    job.refresh_from_db()
    assert (job.state, job.error) == ("failed", disk.FULL)
