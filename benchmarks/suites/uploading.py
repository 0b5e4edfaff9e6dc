"""Upload to ready through a real site, the pages that follow, and refusals under a memory cap."""

import gzip
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import polars as pl

from benchmarks.harness import CHECKOUT, Bench, report
from benchmarks.site.deployment import deployed
from benchmarks.site.visitor import HOME, Visitor
from benchmarks.suites.reading import PLAIN_ISO, hospital_events
from mining.engines.logs import limits

MEMORY_CAP = 1_000_000_000


def run(bench: Bench) -> None:
    size = 20_000 if bench.quick else 1_000_000
    with deployed() as site:
        person = Visitor(site.url)
        person.create_first_account(site.start(["quick"]).split()[-1])
        person.import_log("So that the worker loads its code", _file(hospital_events(200, PLAIN_ISO)))
        small, large = (_upload(person, events) for events in (size, 10 * size))
        report("Ten times the events: upload to ready grows by", large / small, "×", at_most=12)
    with tempfile.TemporaryDirectory() as name:
        _refusals(Path(name, "past-the-limit"))


def _upload(person: Visitor, count: int) -> float:
    events = hospital_events(count, PLAIN_ISO)
    content = _file(events)
    what = f"{count:,} events ({len(content) / 1e6:,.0f} MB)"
    log, (sent, previewed, ready) = _timed_import(person, content)
    report(f"{what}: until sent", sent, "s")
    report(f"{what}: until previewed", previewed, "s")
    report(f"{what}: upload to ready", ready, "s")
    quality = partial(person.get, f"{HOME}/data/logs/{log}/quality/")
    report(f"{what}: the quality report", _seconds(quality), "s", at_most=1)
    rows = [
        {"kind": "event", "activities": "Activity 7"},
        {"kind": "event", "activities": "Activity 9", "negated": "on"},
        {"kind": "stay", "maximum": "5"},
        {"kind": "flaw", "flaws": "unfinished", "negated": "on"},
    ]
    rules = {f"criteria-{key}-{name}": value for key, row in enumerate(rows) for name, value in row.items()}
    counting = partial(
        person.request,
        "POST",
        f"{HOME}/data/{log}/cohorts/new/",
        data={"asked": "count", "criteria": list(range(len(rows))), **rules},
    )
    report(f"{what}: a cohort's live count", _seconds(counting), "s", at_most=1)
    _, (*_, added) = _timed_import(person, _file(events.tail(count // 10)), log)
    report(f"{what}: adding a tenth of them again", added, "s")
    return ready


def _timed_import(person: Visitor, content: bytes, into: int | None = None) -> tuple[int, list[float]]:
    """Import a file, and return the log and the seconds until it is sent, previewed and ready."""
    began = time.perf_counter()
    page = person.upload("Log", content, into)
    sent = time.perf_counter()
    person.wait_for_job(page)
    previewed = time.perf_counter()
    person.confirm_import(page)
    log = person.dataset_from(page)
    return log, [moment - began for moment in (sent, previewed, time.perf_counter())]


def _file(events: pl.DataFrame) -> bytes:
    return events.write_csv().encode()


def _seconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def _refusals(file: Path) -> None:
    def sparse() -> None:
        with file.open("wb") as stream:
            stream.truncate(limits.FILE_BYTES + 1)

    header = b"case,activity,time\n"
    makers: dict[str, Callable[[], object]] = {
        "bytes": sparse,
        "unpacked bytes": lambda: file.write_bytes(gzip.compress(b"0" * 10**7) * 500),
        "rows": lambda: file.write_bytes(header + b"1,A,1\n" * (limits.ROWS + 1)),
        "events a case": lambda: file.write_bytes(
            header + b"1,A,2024-01-01\n" * (limits.EVENTS_PER_CASE + 1)
        ),
        "activities": lambda: file.write_bytes(
            header + b"".join(b"%d,%d,2024-01-01\n" % (n, n) for n in range(limits.ACTIVITIES + 1))
        ),
        "levels of XML": lambda: file.write_bytes(b"<log>" + b"<a>" * 10**6),
    }
    for limit, make in makers.items():
        make()
        report(
            f"Past the limit on {limit}, with 1 GB of memory: refused in",
            _seconds(partial(_refuse, file, limit)),
            "s",
            at_most=5,
        )


def _refuse(file: Path, limit: str) -> None:
    cap = partial(resource.setrlimit, resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))
    done = subprocess.run(
        [sys.executable, "-m", "careweb", "read", str(file)],
        cwd=CHECKOUT,
        capture_output=True,
        text=True,
        preexec_fn=cap,
    )
    if "past the limit" not in done.stderr or limit not in done.stderr:
        raise RuntimeError(f"No refusal names the limit on {limit}: {done.stderr}")
