"""The CPU time and memory that a site's jobs take. They are read from /proc, so this needs Linux."""

import os
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import psycopg

from benchmarks.site.deployment import Deployment

POLL_SECONDS = 0.25
ACTIVE = "SELECT 1 FROM mining_job WHERE state IN ('queued', 'running')"


@dataclass
class Cost:
    seconds: float = 0  # Of the worker and the database.
    database_seconds: float = 0
    megabytes: float = 0  # The worker's peak.


def wait_for_jobs(site: Deployment) -> None:
    """Wait over one connection, since a new one each time would add to the database's share."""
    with psycopg.connect(site.cluster.url, autocommit=True) as database:
        while database.execute(ACTIVE).fetchall():
            time.sleep(POLL_SECONDS)
        if failed := database.execute("SELECT error FROM mining_job WHERE state = 'failed'").fetchall():
            raise RuntimeError(f"A job failed: {failed}\n{site.log.read_text()[-3000:]}")


@contextmanager
def cost_of(site: Deployment, queue: str) -> Iterator[Cost]:
    """Measure a queue's worker and the database. The figures are filled in when the block ends."""
    workers, server = site.worker_processes(queue), site.services["database"].child.process.pid
    for worker in workers:
        Path(f"/proc/{worker}/clear_refs").write_text("5")  # Resets the peak.
    working, storing = sum(map(_cpu_seconds, workers)), _cpu_seconds(server)
    yield (cost := Cost())
    cost.database_seconds = _cpu_seconds(server) - storing
    cost.seconds = sum(map(_cpu_seconds, workers)) - working + cost.database_seconds
    cost.megabytes = max(map(_peak_megabytes, workers))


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
