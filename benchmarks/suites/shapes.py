"""The standard studies on a real site, and the commands, on logs that are unlike Sepsis. It needs Linux."""

import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.harness import Bench, careweb, cpu_seconds, report
from benchmarks.shapes import SHAPES
from benchmarks.site.deployment import Deployment, deployed
from benchmarks.site.job_costs import Cost, cost_of, wait_for_jobs
from benchmarks.site.visitor import HOME, Visitor
from mining.engines.logs.writing import log_table

EVENTS, WARM_UP_EVENTS = 200_000, 20_000
SECONDS, MEGABYTES, GROWTH, PAGE_KILOBYTES = 10, 1000, 13, 500
RUNS = (
    "SELECT run.id, study.kind, headline FROM mining_run run JOIN mining_study study ON study.id = study_id "
    "WHERE study.dataset_id = %s ORDER BY run.id"
)


def run(bench: Bench) -> None:
    """Growth is measured up to ten times the log, or with --quick from a tenth of it."""
    if sys.platform != "linux":
        print("This suite needs Linux.")
        return
    with deployed() as site:
        person = Visitor(site.url)
        person.create_first_account(site.start(["quick", "studies"]).split()[-1])
        for shape in SHAPES:
            studied = partial(_standard_studies, site, person, shape)
            studied(WARM_UP_EVENTS, seed=2)  # So that the worker loads its code.
            log, cost = studied(EVENTS)
            report(
                f"{shape}, {EVENTS:,} events: CPU of the standard studies", cost.seconds, "s", at_most=SECONDS
            )
            report("  the worker's peak memory", cost.megabytes, "MB", at_most=MEGABYTES)
            for run_id, kind, headline in site.sql(RUNS, log):
                size = len(person.get(person.results_of(run_id)).content) / 1000
                report(f"  the page of the {kind} study", size, "kB", at_most=PAGE_KILOBYTES)
                print(f"    {headline}")
            sizes = (EVENTS // 10, EVENTS) if bench.quick else (EVENTS, 10 * EVENTS)
            small, large = (cost if events == EVENTS else studied(events)[1] for events in sizes)
            growth = f"  {sizes[1]:,} events against {sizes[0]:,}"
            report(f"{growth}: CPU", large.seconds / small.seconds, "×", at_most=GROWTH)
            report(f"{growth}: peak memory", large.megabytes / small.megabytes, "×", at_most=GROWTH)
            _commands(shape)


def _file(shape: str, events: int, seed: int = 1) -> bytes:
    return log_table(SHAPES[shape](events, seed), attributes=True).write_csv().encode()


def _standard_studies(
    site: Deployment, person: Visitor, shape: str, events: int, seed: int = 1
) -> tuple[int, Cost]:
    log = person.import_log(f"{shape} {events} {seed}", _file(shape, events, seed))
    with cost_of(site, "studies") as cost:
        person.post(f"{HOME}/data/logs/{log}/studies/standard/")
        wait_for_jobs(site)
    return log, cost


def _commands(shape: str) -> None:
    with TemporaryDirectory() as folder:
        log, model, table = (Path(folder, name) for name in ("log.csv", "pathway.json", "table.csv"))
        log.write_bytes(_file(shape, EVENTS))
        for command in (
            ["pathway", log, "--out", model],
            ["patterns", "--log", log, "--out", table],
            ["conform", model, log, "--out", table],
        ):
            report(
                f"  careweb {command[0]}: CPU", cpu_seconds(partial(careweb, *command)), "s", at_most=SECONDS
            )
        misfits = sum(line.split(",")[1] != "1" for line in table.read_text().splitlines()[1:])
        report("  cases that do not fit their own pathway", misfits, at_most=0)
