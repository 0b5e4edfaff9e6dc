"""Faults in which a job stops just before it commits, with all its locks, while people go on working."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from random import Random

import psycopg

from benchmarks.site.deployment import until
from benchmarks.site.visitor import HOME, Visitor
from benchmarks.site.workload import Workload, insist
from mining.engines.logs.event_log import Event
from mining.engines.time_units import SECOND

# A commit that changes a log's versions waits while the drill holds the lock with that log's number.
GATE = """
    CREATE FUNCTION gate() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
        PERFORM pg_advisory_xact_lock_shared(0, coalesce(NEW.dataset_id, OLD.dataset_id)::int);
        RETURN NULL;
    END $$;
    CREATE CONSTRAINT TRIGGER gate AFTER INSERT OR UPDATE OR DELETE ON mining_version
        INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION gate()
"""
AT_THE_GATE = "SELECT 1 FROM pg_locks WHERE locktype = 'advisory' AND objsubid = 2 AND NOT granted"
PATIENTS = """
    SELECT identifier, pseudonym FROM mining_case
    WHERE dataset_id = %s AND identifier LIKE 'monitored%%' ORDER BY id
"""
TOGETHER = 8  # As many as the web server has threads.


def hold_an_import(work: Workload, random: Random) -> bool:
    """Its file and a live event bring the same new patient."""
    case = 10**6 + len(work.events)
    with _gate_closed(work, work.monitored):
        file = f"case,activity,start\nlive-{case},Admission,2024-01-01 09:00\n".encode()
        page = work.person.upload("", file, into=work.monitored)

        def is_held() -> bool:
            with suppress(OSError):  # Its preview is not ready, or a colleague was quicker.
                work.person.confirm_import(page)
            return bool(work.site.sql(AT_THE_GATE))

        until(is_held, "an import to reach its commit")
        _go_on_working(work, case)
    work.person.wait_for_job(page)
    return True


def hold_an_erasure(work: Workload, random: Random) -> bool:
    work.finish_uploads()  # An erasure discards those that wait.
    identifier, pseudonym = work.site.sql(PATIENTS, work.monitored)[0]
    with _gate_closed(work, work.monitored):
        erasure = work.records.call("POST", "erasures", {"identifier": identifier})["id"]
        until(lambda: work.site.sql(AT_THE_GATE), "an erasure to reach its commit")
        _go_on_working(work, 0)
        with suppress(OSError):
            work.person.post(_screen(work, pseudonym), {"kind": "normal"})
        event = {"case": identifier, "activity": "Too late", "start": "2024-01-01T09:00:00Z"}
        work.records.call("POST", f"{work.records.monitor}/events", [event])
    until(lambda: work.records.call("GET", f"erasures/{erasure}")["state"] == "done", "an erasure to end")
    kept = work.site.sql("SELECT id FROM mining_case WHERE pseudonym = %s", pseudonym)
    work.note("erased patients kept", set(kept))
    return True


def hold_a_deletion(work: Workload, random: Random) -> bool:
    work.upload()
    work.finish_uploads()
    [(dataset,)] = work.site.sql("SELECT id FROM mining_dataset WHERE name = %s", work.uploads.pop())
    with _gate_closed(work, dataset):
        _timed(work, lambda: work.records.call("DELETE", f"datasets/{dataset}"))
        until(lambda: work.site.sql(AT_THE_GATE), "a deletion to reach its commit")
        _go_on_working(work, 0)
    until(lambda: not work.site.sql("SELECT 1 FROM mining_dataset WHERE id = %s", dataset), "a deletion")
    return True


@contextmanager
def _gate_closed(work: Workload, dataset: int) -> Iterator[None]:
    insist(lambda: work.person.get("/healthz"))
    if not work.site.sql("SELECT 1 FROM pg_trigger WHERE tgname = 'gate'"):
        work.site.sql(GATE)
    with psycopg.connect(work.site.cluster.url) as holder:
        holder.execute("SELECT pg_advisory_xact_lock(0, %s::int)", [dataset])
        yield


def _go_on_working(work: Workload, live_case: int) -> None:
    """Time what must not wait. Each answer must also be a success."""
    for _ in range(TOGETHER):
        step = Event(f"Step during a job {len(work.waits)}", int(time.time()) * SECOND)
        _timed(work, partial(work.records.send, [(live_case, step)]))
        work.events.append(step.activity)
    _, pseudonym = work.site.sql(PATIENTS, work.monitored)[-1 - len(work.verdicts)]
    _timed(work, lambda: work.person.post(_screen(work, pseudonym), {"kind": "normal"}))
    work.verdicts.append(pseudonym)
    _timed(work, lambda: work.person.get("/healthz"))
    _timed(work, Visitor(work.site.url).sign_in)


def _screen(work: Workload, pseudonym: str) -> str:
    return f"{HOME}/studies/anomaly/{work.detector}/review/cases/{pseudonym}/"


def _timed(work: Workload, request: Callable[[], object]) -> None:
    began = time.perf_counter()
    request()
    work.waits.append(time.perf_counter() - began)
