"""The faults of the drill. Each says whether it struck: a kill that came too late is not counted."""

import os
import resource
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from typing import Any
from zipfile import is_zipfile

import requests
from redis import Redis

from benchmarks.harness import CHECKOUT
from benchmarks.site import held_jobs
from benchmarks.site.deployment import Deployment, until
from benchmarks.site.visitor import HOME
from benchmarks.site.workload import Workload, insist

RUNNING = "SELECT id, attempts FROM mining_job WHERE state = 'running' AND kind = ANY(%s) AND due_at > now()"


def kill_a_worker(work: Workload, random: Random) -> bool:
    site = work.site
    queue, kinds = random.choice(
        [("studies", ["run"]), ("studies", ["run"]), ("quick", ["preview", "import"])]
    )
    running = _while_running(work, kinds)
    time.sleep(random.uniform(0, 0.2) if queue == "studies" else 0)
    parents = [worker.process.pid for worker in site.workers(queue)]
    _signal(site.worker_processes(queue) + random.choice([[], parents]), signal.SIGKILL)
    return bool(running & set(site.sql(RUNNING, kinds)))


def kill_the_web_server(work: Workload, random: Random) -> bool:
    """Kill it while a file arrives, or while it is being stored."""
    insist(lambda: work.person.get("/healthz"))
    name, path = next(work.names), f"{HOME}/data/upload/log/"
    form = requests.Request(
        "POST", work.site.url, data={"name": name}, files={"file": ("log.csv", work.file)}
    ).prepare()
    assert isinstance(form.body, bytes)
    body, cut = form.body, random.choice([random.randrange(len(form.body)), len(form.body)])
    kill = threading.Timer(random.uniform(0, 0.02), work.site.services["web"].child.process.kill)

    def pieces() -> Iterator[bytes]:
        yield body[:cut]
        kill.start()
        if body[cut:]:
            kill.join()
            yield body[cut:]

    try:
        work.person.post(path, pieces(), headers={"Content-Type": form.headers["Content-Type"]})
    except OSError:
        return kill.ident is not None
    work.uploads.append(name)
    kill.join()
    return False


def restart_the_database(work: Workload, random: Random) -> bool:
    """Stop it during a job: by an orderly stop, or by a crash."""
    _while_running(work, ["run"])
    server = work.site.services["database"].child.process
    server.send_signal(random.choice([signal.SIGINT, signal.SIGQUIT, signal.SIGKILL]))
    server.wait()
    return True


def wipe_the_broker(work: Workload, random: Random) -> bool:
    with _a_message_waiting(work, random) as (_, messages):
        if redis := _redis(work.site):
            redis.flushall()
        else:
            work.site.sql("DROP SCHEMA IF EXISTS pgmq CASCADE")
    return bool(messages)


def deliver_a_message_twice(work: Workload, random: Random) -> bool:
    with _a_message_waiting(work, random) as (queue, messages):
        for message in messages:
            if redis := _redis(work.site):
                redis.lpush(queue, message)
            else:
                work.site.sql("SELECT pgmq.send(%s, %s::jsonb)", queue, message)
    return bool(messages)


def exhaust_memory(work: Workload, random: Random) -> bool:
    """Drop the workers' limit below what they hold, so that their next request for memory fails."""
    site = work.site
    running = _while_running(work, ["run"])
    workers = site.worker_processes("studies")
    usual = {}
    for pid in workers:
        with suppress(ProcessLookupError):
            usual[pid] = resource.prlimit(pid, resource.RLIMIT_DATA)
            resource.prlimit(pid, resource.RLIMIT_DATA, (1 << 20, usual[pid][1]))

    def died() -> bool:
        return not all(Path(f"/proc/{pid}").exists() for pid in workers)

    until(lambda: died() or not running & set(site.sql(RUNNING, ["run"])), "a job without memory to end")
    for pid, limits in usual.items():
        with suppress(ProcessLookupError):
            resource.prlimit(pid, resource.RLIMIT_DATA, limits)
    failed = "SELECT 1 FROM mining_job WHERE id = ANY(%s) AND state = 'failed'"
    return died() or bool(site.sql(failed, [job for job, _ in running]))


def fill_the_disk(work: Workload, random: Random) -> bool:
    """Have the site measure /proc, which has no free space, in place of its database's disk."""
    site, file = work.site, work.file * random.choice([1, 20])  # A large one is refused as it arrives.
    insist(lambda: work.person.get("/healthz"))
    _point(site.disk, Path("/proc"))
    try:
        answer = ""
        try:
            work.person.upload("Too much", file)
        except requests.HTTPError as error:
            assert error.response is not None
            answer = error.response.text
        shown = {"upload": answer, "Server": work.person.get(f"{HOME}/operations/").text}
        work.note("full disks not explained", {it for it in shown if "nearly full" not in shown[it]})
    finally:
        _point(site.disk, site.folder.path)
    return True


def kill_a_backup(work: Workload, random: Random) -> bool:
    """Kill it while it writes."""
    work.site.sql("SELECT 1")
    with TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "careweb", "backup", f"{folder}/site.zip"]
        with subprocess.Popen(command, env=work.site.environment, cwd=CHECKOUT) as backup:
            until(lambda: backup.poll() is not None or _writes_in(backup.pid, folder), "a backup to begin")
            backup.send_signal(how := random.choice([signal.SIGKILL, signal.SIGKILL, signal.SIGTERM]))
        left = {file for file in Path(folder).iterdir() if not (file.name == "site.zip" and is_zipfile(file))}
    work.note("parts of killed backups left behind", left)
    return backup.returncode == -how


FAULTS: dict[str, Callable[[Workload, Random], bool]] = {
    "a worker killed mid-job": kill_a_worker,
    "the web server killed mid-upload": kill_the_web_server,
    "the database restarted or crashed": restart_the_database,
    "the broker wiped": wipe_the_broker,
    "a message delivered twice": deliver_a_message_twice,
    "an import held before its commit": held_jobs.hold_an_import,
    "an erasure held before its commit": held_jobs.hold_an_erasure,
    "a deletion held before its commit": held_jobs.hold_a_deletion,
}
if hasattr(resource, "prlimit"):  # Linux.
    FAULTS["a job's memory exhausted"] = exhaust_memory
    FAULTS["the disk nearly full"] = fill_the_disk
    FAULTS["a backup killed"] = kill_a_backup


def _point(link: Path, target: Path) -> None:
    link.unlink()
    link.symlink_to(target)


def _writes_in(pid: int, folder: str) -> bool:
    with suppress(OSError):  # A file or the process has just gone.
        opened = Path(f"/proc/{pid}/fd").iterdir()
        return any(it.readlink().is_relative_to(folder) and it.stat().st_size for it in opened)
    return False


def _while_running(work: Workload, kinds: list[str]) -> set[tuple[int, int]]:
    """Wait for a worker to take up such a job, and return it with its attempt."""
    earlier = set(work.site.sql(RUNNING, kinds))
    running: set[tuple[int, int]] = set()

    def has_begun() -> bool:
        if not work.site.sql("SELECT 1 FROM mining_job WHERE state = 'queued' AND kind = ANY(%s)", kinds):
            _ask_for(work, "studies" if "run" in kinds else "quick")
        running.update(set(work.site.sql(RUNNING, kinds)) - earlier)
        return bool(running)

    until(has_begun, "a job to start")
    return running


def _ask_for(work: Workload, queue: str) -> None:
    (work.start_study if queue == "studies" else work.upload)()


@contextmanager
def _a_message_waiting(work: Workload, random: Random) -> Iterator[tuple[str, list[str]]]:
    """Send a message while the workers are paused, so that none takes it."""
    site, queue = work.site, random.choice(["quick", "studies"])
    insist(lambda: work.person.get("/healthz"))
    paused = site.worker_processes(queue)
    _signal(paused, signal.SIGSTOP)
    try:
        _ask_for(work, queue)
        if redis := _redis(site):
            yield queue, redis.lrange(queue, 0, 0)
        elif site.sql("SELECT to_regclass(%s)", f"pgmq.q_{queue}") == [(None,)]:
            yield queue, []
        else:
            newest = f"SELECT message::text FROM pgmq.q_{queue} ORDER BY msg_id DESC LIMIT 1"
            yield queue, [message for (message,) in site.sql(newest)]
    finally:
        _signal(paused, signal.SIGCONT)


def _signal(pids: list[int], which: signal.Signals) -> None:
    for pid in pids:
        with suppress(ProcessLookupError):
            os.kill(pid, which)


def _redis(site: Deployment) -> Any:
    return site.redis_socket.exists() and Redis(
        unix_socket_path=str(site.redis_socket), decode_responses=True
    )
