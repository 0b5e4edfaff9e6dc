"""The measurements of the suite `daily`, in a process with a site's settings and an empty database.

This process is the worker. Times are its CPU seconds and those of its connection's server process.
"""

import gc
import os
import time
from collections.abc import Callable
from functools import partial
from io import BytesIO
from pathlib import Path
from statistics import median

from django.core.management import call_command
from django.db import connection
from django.test import Client
from django.urls import reverse

from benchmarks.daily_files import as_file, files, hospital_events
from benchmarks.harness import report
from careweb.accounts import members
from careweb.accounts.models import Member
from mining.cases.services import attrition
from mining.datasets.services import restoring, uploads
from mining.engines.anomaly.parameters import AnomalyParameters
from mining.engines.criteria.cohorts import Definition
from mining.engines.logs.readers.options import ReadOptions
from mining.erasure.services import patients, requests
from mining.jobs.services import runner
from mining.models.datasets import Dataset
from mining.models.jobs import Job
from mining.models.uploads import Upload
from mining.studies.services import studies

CRITERIA = [{"kind": "event", "activities": ["Activity 7"]}, {"kind": "stay", "maximum": 5}]


def measure(*, quick: bool) -> None:
    gc.set_threshold(200_000)  # As in a worker.
    call_command("migrate", verbosity=0)
    user = members.create_user(email="admin@careweb.example", name="Admin", password=os.urandom(16).hex())
    member = members.create_hospital(founder=user, name="Hospital", timezone="UTC")
    events = hospital_events(*((5_000, 20) if quick else (50_000, 365)))
    empty = _database_bytes()
    log = _feed(member, *files(events))
    fed = _database_bytes() - empty
    report("The database, with the space of deleted rows", fed / 1e6, "MB")
    _pages(member, log)
    _erasures(member, log)
    before = _database_bytes(afresh=True)
    _import(_preview(member, as_file(events)), member)
    once = _database_bytes(afresh=True) - before
    report("One import of the same events", once / 1e6, "MB")
    report("The log that was fed daily is larger by", fed / once, "×", at_most=3)


def _feed(member: Member, first: bytes, *days: bytes) -> Dataset:
    log, previews, imports = _import(_preview(member, first), member), [], []
    for day, file in enumerate(days, 1):
        began = _clock()
        upload = _preview(member, file, log)
        previews.append(_clock() - began)
        imports.append(_seconds(partial(_import, upload, member)))
        log.refresh_from_db()
        if day % 30 == 0 or day == len(days):
            what = f"Adding a day at {log.version.case_count:,} cases, median of the last 30"
            report(what, median(imports[-30:]), "s", at_most=1)
    report("A day's preview, median", median(previews), "s")
    return log


def _erasures(member: Member, log: Dataset) -> None:
    report("Erasing a patient who is in every version", _erase(member, "S1000007"), "s", at_most=5)
    for version in (log.versions.get(number=2), log.versions.latest("number")):
        restore = partial(restoring.restore_version, actor=member, version=version)
        report(f"Making version {version.number} the current one", _seconds(restore), "s")
    log.refresh_from_db()
    parameters = AnomalyParameters(compare="never")
    _work(
        studies.start_study(
            actor=member, dataset=log, kind="anomaly", name="Flags", parameters=parameters
        ).job
    )
    what = "Erasing one who is in an anomaly run too, apart from refitting"
    report(what, _erase(member, "S1000008"), "s", at_most=5)


def _preview(member: Member, file: bytes, into: Dataset | None = None) -> Upload:
    upload = uploads.receive(
        actor=member,
        kind="log",
        file=BytesIO(file),
        file_name="day.csv",
        name="Log",
        dataset=into,
        proposes_activities=True,
    )
    _work(upload.job)
    return upload


def _import(upload: Upload, member: Member) -> Dataset:
    options = ReadOptions.checked(upload.options)
    uploads.proceed(actor=member, upload=upload, options=options, step=Job.Kind.IMPORT)
    _work(upload.job)
    return Dataset.objects.get(uploads=upload)


def _work(job: Job) -> None:
    runner.run(job.pk)
    job.refresh_from_db()
    if not job.is_done:
        raise RuntimeError(job.error)


def _pages(member: Member, log: Dataset) -> None:
    client = Client(HTTP_HOST="127.0.0.1")
    client.force_login(member.user)
    listed = reverse("case:list", args=[member.hospital_id, log.pk])

    def get(address: str) -> None:
        if (status := client.get(address).status_code) != 200:
            raise RuntimeError(f"{address} gave {status}")

    pages = {
        "The log's page": log.get_absolute_url(),
        "Its list of cases": listed,
        "A far page of that, by stay": f"{listed}?order=-stay&page=90",
        "A case's page": reverse(
            "case:page", args=[member.hospital_id, log.pk, log.cases.earliest("pk").pseudonym]
        ),
    }
    work: dict[str, Callable[[], object]] = {name: partial(get, it) for name, it in pages.items()}
    work["A cohort's count"] = partial(
        attrition.live, member, log, Definition.checked({"criteria": CRITERIA})
    )
    for name, each in work.items():
        report(name, 1000 * median(_seconds(each) for _ in range(5)), "ms", at_most=200)


def _erase(member: Member, identifier: str) -> float:
    erasure = requests.ask_to_erase(actor=member, pseudonym=member.hospital.pseudonym(identifier))
    return _seconds(partial(patients.remove_records, erasure))


def _database_bytes(*, afresh: bool = False) -> int:
    """Return the size on disk. `afresh` first gives back the space of deleted rows."""
    with connection.cursor() as cursor:
        if afresh:
            cursor.execute("VACUUM FULL")
        cursor.execute("SELECT pg_database_size(current_database())")
        return int(cursor.fetchone()[0])


def _seconds(work: Callable[[], object]) -> float:
    began = _clock()
    work()
    return _clock() - began


def _clock() -> float:
    connection.ensure_connection()
    fields = (
        Path(f"/proc/{connection.connection.info.backend_pid}/stat").read_text().rpartition(")")[2].split()
    )
    return time.process_time() + (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
