"""A million cases like Sepsis on a real site: the preview, the import and the standard studies.

CPU time and memory are read from /proc, so this needs Linux.
"""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

import polars as pl

from benchmarks.harness import Bench, report
from benchmarks.lookalikes import lookalike
from benchmarks.site.deployment import Deployment, deployed
from benchmarks.site.job_costs import cost_of, wait_for_jobs
from benchmarks.site.visitor import HOME, Visitor
from mining.engines.logs.event_log import EventLog
from mining.engines.logs.readers.reading import read_log
from mining.engines.logs.writing import log_table

CASES, QUICK_CASES, WARM_UP_CASES = 1_000_000, 100_000, 6_000
PREVIEW_SECONDS, IMPORT_SECONDS, STUDY_SECONDS, MEGABYTES = 2, 19, 76, 3000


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
        wait_for_jobs(site)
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
        wait_for_jobs(site)
    with _costing(site, "quick", "Import", target(IMPORT_SECONDS)):
        person.confirm_import(page)
        wait_for_jobs(site)
    log = person.dataset_from(page)
    with _costing(site, "studies", "Standard studies", target(STUDY_SECONDS)):
        person.post(f"{HOME}/data/logs/{log}/studies/standard/")
        wait_for_jobs(site)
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


@contextmanager
def _costing(site: Deployment, queue: str, what: str, seconds: float | None) -> Iterator[None]:
    with cost_of(site, queue) as cost:
        yield
    report(f"{what}: CPU of the worker and the database", cost.seconds, "s", at_most=seconds)
    report("  the database's share", cost.database_seconds, "s")
    report("  the worker's peak memory", cost.megabytes, "MB", at_most=MEGABYTES)
