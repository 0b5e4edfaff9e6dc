"""A million cases like Sepsis on a real site: the preview, the import and the standard studies.

CPU time and memory are read from /proc, so this needs Linux.
"""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import polars as pl
import psycopg

from benchmarks.harness import Bench, report
from benchmarks.lookalikes import lookalike
from benchmarks.site.deployment import Deployment, deployed
from benchmarks.site.visitor import HOME, Visitor
from mining.engines.logs.event_log import EventLog
from mining.engines.logs.readers.reading import read_log
from mining.engines.logs.writing import log_table

CASES, QUICK_CASES, WARM_UP_CASES = 1_000_000, 100_000, 6_000
PREVIEW_SECONDS, IMPORT_SECONDS, STUDY_SECONDS, MEGABYTES = 2, 19, 76, 3000
POLL_SECONDS = 0.25
ACTIVE = "SELECT 1 FROM mining_job WHERE state IN ('queued', 'running')"


def run(bench: Bench) -> None:
    if sys.platform != "linux":
        print("This suite needs Linux.")
        return
    sepsis, cases = read_log(bench.file("sepsis/sepsis.csv")).log, QUICK_CASES if bench.quick else CASES
    with deployed() as site:
        person = Visitor(site.url)
        person.create_first_account(site.start(["quick", "studies"]).split()[-1])
        small = person.import_log("So that the workers load their code", _file(sepsis, WARM_UP_CASES))
        person.post(f"{HOME}/data/logs/{small}/studies/standard/")
        _wait_for_jobs(site)
        _measure(site, person, _file(sepsis, cases), has_targets=not bench.quick)


def _measure(site: Deployment, person: Visitor, content: bytes, *, has_targets: bool) -> None:
    def target(figure: float) -> float | None:
        return figure if has_targets else None

    rows = content.count(b"\n") - 1
    print(f"{rows:,} events, {len(content) / 1e6:,.0f} MB")
    page, sent = person.upload("Log", content), time.perf_counter()
    with _costing(site, "quick", "Preview and check of the whole file", None):
        while "The top of the file" not in person.get(page).text:
            time.sleep(0.05)
        report(
            "Preview: from the upload's end to the page",
            time.perf_counter() - sent,
            "s",
            at_most=PREVIEW_SECONDS,
        )
        _wait_for_jobs(site)
    with _costing(site, "quick", "Import", target(IMPORT_SECONDS)):
        person.confirm_import(page)
        _wait_for_jobs(site)
    log = person.dataset_from(page)
    with _costing(site, "studies", "Standard studies", target(STUDY_SECONDS)):
        person.post(f"{HOME}/data/logs/{log}/studies/standard/")
        _wait_for_jobs(site)
    for kind, headline, seconds in site.sql(
        "SELECT study.kind, headline, extract(epoch FROM finished_at - started_at) FROM mining_run run "
        "JOIN mining_study study ON study.id = study_id JOIN mining_job job ON job.id = job_id "
        "WHERE study.dataset_id = %s ORDER BY started_at",
        log,
    ):
        report(f"  {kind}, by the clock: {headline}"[:76], float(seconds), "s")


def _file(sepsis: EventLog, cases: int) -> bytes:
    """Return a CSV file of numbered cases, with local times, results and resources."""
    table = log_table(lookalike(sepsis, cases), resource=True).drop("end")
    return (
        table.with_columns(
            pl.col("case").str.strip_prefix("case "),
            pl.col("start").str.strip_suffix("Z").str.replace("T", " "),
        )
        .write_csv()
        .encode()
    )


def _wait_for_jobs(site: Deployment) -> None:
    """Wait over one connection, since a new one each time would add to the database's share."""
    with psycopg.connect(site.cluster.url, autocommit=True) as database:
        while database.execute(ACTIVE).fetchall():
            time.sleep(POLL_SECONDS)
        if failed := database.execute("SELECT error FROM mining_job WHERE state = 'failed'").fetchall():
            raise RuntimeError(f"A job failed: {failed}\n{site.log.read_text()[-3000:]}")


@contextmanager
def _costing(site: Deployment, queue: str, what: str, seconds: float | None) -> Iterator[None]:
    """Report the CPU time of a queue's worker and of the database, and the worker's peak memory."""
    workers, server = site.worker_processes(queue), site.services["database"].child.process.pid

    def clocks() -> tuple[float, float]:
        return sum(map(_cpu_seconds, workers)), _cpu_seconds(server)

    for worker in workers:
        Path(f"/proc/{worker}/clear_refs").write_text("5")  # Resets the peak.
    before = clocks()
    yield
    worker_seconds, database_seconds = (
        after - earlier for after, earlier in zip(clocks(), before, strict=True)
    )
    report(
        f"{what}: CPU of the worker and the database", worker_seconds + database_seconds, "s", at_most=seconds
    )
    report("  the database's share", database_seconds, "s")
    report("  the worker's peak memory", max(map(_peak_megabytes, workers)), "MB", at_most=MEGABYTES)


def _cpu_seconds(process: int) -> float:
    """Return the CPU time of a process and of its children, running or ended."""
    try:
        ticks = Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()[11:15]
    except OSError:  # It has just ended.
        return 0
    children = subprocess.run(["pgrep", "-P", str(process)], capture_output=True).stdout.split()
    return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK") + sum(_cpu_seconds(int(it)) for it in children)


def _peak_megabytes(process: int) -> float:
    status = Path(f"/proc/{process}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6
