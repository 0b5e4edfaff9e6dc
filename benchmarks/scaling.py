"""The measurements of the suite `scale`, in a process with a site's settings and an empty database."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from io import BytesIO
from itertools import chain, repeat
from pathlib import Path

import numpy as np
from django.core.management import call_command
from django.db import connection

from benchmarks.harness import report
from benchmarks.lookalikes import lookalike
from careweb.accounts import members
from careweb.accounts.models import Member
from careweb.local.child_setup import STANDBY
from careweb.local.processes import Child, wait_until
from careweb.operations.models import Worker
from mining.datasets.services import uploads
from mining.datasets.services.claims import add_files
from mining.engines.anomaly.parameters import AnomalyParameters
from mining.engines.logs.event_log import EventLog
from mining.engines.logs.readers.options import ReadOptions
from mining.engines.logs.readers.reading import read_log
from mining.engines.logs.writing import log_table
from mining.engines.parameters import Parameters
from mining.engines.pathways.discovery.inference import Miner, PathwayParameters
from mining.engines.pathways.discovery.simplification import Views
from mining.engines.patterns.claims_parameters import ClaimsQuery
from mining.engines.synthetic.claims import synthetic_claims
from mining.jobs.services import jobs
from mining.models.bulk import load_arrays
from mining.models.datasets import Dataset
from mining.models.jobs import Job
from mining.models.studies import Run
from mining.pathways.services import library
from mining.pathways.services.conformance import ConformanceParameters
from mining.patterns.services.log_studies import LogStudy
from mining.studies.services import studies

SIMILARITY = AnomalyParameters(method="paper", compare="never")
COMPARED_CASES, SIZED_CASES, LARGEST_CASES = 50_000, 20_000, 100_000


def measure(sepsis_file: str, *, quick: bool) -> None:
    call_command("migrate", verbosity=0)
    sepsis = read_log(Path(sepsis_file), ReadOptions()).log
    member = _member("First")
    # All start now: a process's peak memory is never less than its parent's was when it began.
    with _worker("quick"), _worker("studies") as stays, ExitStack() as second:
        leaves = second.enter_context(_worker("studies"))
        warm_up = _import(member, lookalike(sepsis, 3_500))
        for run in [_start(member, warm_up, "anomaly", SIMILARITY) for _ in range(2)]:
            _seconds(run.job)
        compared = _import(member, lookalike(sepsis, COMPARED_CASES))
        by_two = [_start(member, compared, "anomaly", SIMILARITY)]
        _seconds(by_two[0].job)
        if not quick:
            _fairness(member, compared, _import(_member("Second"), sepsis))
            by_two.append(_largest(member, sepsis))
        peak = _peak_megabytes(leaves)
        second.close()
        for run in by_two:
            _against_one_worker(member, run)
        if not quick:
            _costs(member, sepsis)
        report("Peak memory of a worker", max(peak, _peak_megabytes(stays)), "MB", at_most=2000)


def _against_one_worker(member: Member, by_two: Run) -> None:
    by_one = _start(member, by_two.study.dataset, "anomaly", SIMILARITY)
    one, two = _seconds(by_one.job), _seconds(by_two.job)
    report(
        f"Similarity study, {by_two.version.case_count:,} cases like Sepsis: one one-thread worker", one, "s"
    )
    report("  two", two, "s")
    report("  two against one", one / two, "×", at_least=1.7)
    sweeps = [load_arrays(run, "normality")["sweep"] for run in (by_one, by_two)]
    report("  values that differ", int(np.count_nonzero(sweeps[0] != sweeps[1])), at_most=0)


def _fairness(member: Member, large: Dataset, small: Dataset) -> None:
    def wait() -> float:
        began = time.monotonic()
        _seconds(_start(small.hospital.members.get(), small, "anomaly", SIMILARITY).job)
        return time.monotonic() - began

    report("Sepsis itself, from asking to result, on idle workers", wait(), "s")
    with _worker(STANDBY):
        wait_until(Worker.objects.filter(queues=[STANDBY]).exists, 60)
        crowd = [_start(member, large, "anomaly", SIMILARITY) for _ in range(6)]
        report("  behind six large studies of another hospital, on two workers", wait(), "s")
        for run in reversed(crowd):
            jobs.cancel(run.job)


def _largest(member: Member, sepsis: EventLog) -> Run:
    log = lookalike(sepsis, LARGEST_CASES)
    with _costing(f"Import of {LARGEST_CASES:,} cases, {log.event_count:,} events, preview included"):
        dataset = _import(member, log)
    with _costing(f"Similarity study, {LARGEST_CASES:,} cases: two one-thread workers"):
        run = _start(member, dataset, "anomaly", SIMILARITY)
        _seconds(run.job)
    return run


def _costs(member: Member, sepsis: EventLog) -> None:
    log = _import(member, lookalike(sepsis, SIZED_CASES))
    views = Views(Miner(sepsis, PathwayParameters()))
    pathway = views.at(views.opening)
    library.create(actor=member, name="Sepsis", pathway=pathway)
    claims = member.hospital.datasets.create(kind=Dataset.Kind.CLAIMS, name="Claims")
    with _costing(f"Storing synthetic claims of {SIZED_CASES:,} patients, 75 deliveries each"):
        add_files(claims, synthetic_claims(SIZED_CASES, deliveries_each=75, drugs=96, seed=1).parts(), {})
    common = SIZED_CASES // 20
    for title, dataset, kind, parameters in (
        ("Context detector", log, "anomaly", AnomalyParameters(compare="never")),
        ("Pathway study", log, "pathway", PathwayParameters()),
        ("Conformance study", log, "conformance", ConformanceParameters(pathway="Sepsis", version=1)),
        ("Frequent patterns", log, "log_patterns", LogStudy(task="frequent", min_support=common)),
        (
            "Case-crossover study",
            claims,
            "patterns",
            ClaimsQuery(outcome=("G40", "G41"), atc=("N03A",), switches=1),
        ),
    ):
        with _costing(f"{title}, {SIZED_CASES:,} cases: one worker"):
            _seconds(_start(member, dataset, kind, parameters).job)


@contextmanager
def _costing(what: str) -> Iterator[None]:
    size, began = _database_megabytes(), time.monotonic()
    yield
    report(what, time.monotonic() - began, "s")
    report("  stored", _database_megabytes() - size, "MB")


def _database_megabytes() -> float:
    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT sum(pg_total_relation_size(relid)) FROM pg_stat_user_tables "
            "WHERE relname NOT IN ('mining_chunk', 'mining_step', 'mining_block')"  # Soon empty again.
        )
        return float(cursor.fetchone()[0]) / 1e6


@contextmanager
def _worker(queue: str) -> Iterator[Child]:
    worker = Child([sys.executable, "-m", "careweb.local.worker", queue], stdout=subprocess.DEVNULL)
    try:
        yield worker
    finally:
        worker.kill()


def _peak_megabytes(worker: Child) -> float:
    """Stop a worker, and return its peak memory."""
    worker.process.terminate()
    peak = os.wait4(worker.process.pid, 0)[2].ru_maxrss
    return peak / (1e6 if sys.platform == "darwin" else 1e3)


def _member(hospital: str) -> Member:
    user = members.create_user(
        email=f"{hospital}@careweb.example", name=hospital, password=os.urandom(16).hex()
    )
    return members.create_hospital(founder=user, name=hospital, timezone="UTC")


def _import(member: Member, log: EventLog) -> Dataset:
    file = BytesIO(log_table(log, resource=True).write_csv().encode())
    upload = uploads.receive(actor=member, kind="log", file=file, file_name="log.csv", name="Log")
    _seconds(upload.job)
    uploads.proceed(
        actor=member, upload=upload, options=ReadOptions.checked(upload.options), step=Job.Kind.IMPORT
    )
    _seconds(upload.job)
    return Dataset.objects.get(uploads=upload)


def _start(member: Member, dataset: Dataset, kind: str, parameters: Parameters) -> Run:
    return studies.start_study(actor=member, dataset=dataset, kind=kind, name="Study", parameters=parameters)


def _seconds(job: Job) -> float:
    """Wait for a job, and return how long it ran."""
    pauses = chain([0.1] * 40, repeat(0.4))  # After a while, as seldom as a page asks.
    while Job.objects.filter(pk=job.pk, state__in=jobs.ACTIVE).exists():
        time.sleep(next(pauses))
    job.refresh_from_db()
    if not job.is_done:
        raise RuntimeError(f"The {job} failed: {job.error}")
    return job.microseconds / 1e6
