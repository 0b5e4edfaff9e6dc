"""Checks that end a worker's process when it is alive but no longer works. Its parent then starts another.

Memory can run out at any line, so a thread may never start or never answer. A time limit cannot find that,
since a study may rightly take hours.
"""

import logging
import os
import threading
import time
from collections.abc import Collection

from celery.worker import state
from django.conf import settings
from django.db import connections
from psycopg.pq import TransactionStatus

from careweb.celery import broker_answers
from careweb.operations.heartbeat import is_busy
from mining.jobs.services import jobs, runner
from mining.models.jobs import Job

CHECK_SECONDS = 5
HANG_CHECKS = 6
# Longer than a lost message takes to be sent again.
CONSUMER_CHECKS = HANG_CHECKS + 2 * settings.LEASE_SECONDS // CHECK_SECONDS
IDLE_SHARE = 0.03  # Of a core: more than the lease and the periodic tasks use.

logger = logging.getLogger(__name__)


class HangCheck:
    """Ends the process if its job does nothing, or goes on without a lease. Make it in the job's thread."""

    def __init__(self) -> None:
        self.database = connections["default"]
        self.thread_clock = time.pthread_getcpuclockid(threading.get_ident())
        self.thread_seconds, self.process_seconds, self.failures = 0.0, 0.0, 0

    def check(self) -> None:
        thread_seconds, process_seconds = time.clock_gettime(self.thread_clock), time.process_time()
        is_working = (
            thread_seconds > self.thread_seconds  # By however little, since the machine may be overloaded.
            or process_seconds > self.process_seconds + IDLE_SHARE * CHECK_SECONDS
            or ((it := self.database.connection) and it.info.transaction_status == TransactionStatus.ACTIVE)
            or _has_subprocess()
        )
        is_hung = (is_busy() and not is_working) or any(lease.is_lost for lease in list(runner.leases))
        self.thread_seconds, self.process_seconds = thread_seconds, process_seconds
        self.failures = (self.failures + 1) * is_hung
        if self.failures >= HANG_CHECKS:
            _exit("hangs in a job")


class ConsumerCheck:
    """Ends the process if it is idle and takes none of the jobs that wait, although the broker answers."""

    def __init__(self, queues: Collection[str]) -> None:
        self.waiting = Job.objects.filter(
            state=Job.State.QUEUED, kind__in=[kind for kind in Job.Kind if jobs.queue_of(kind) in queues]
        )
        self.taken, self.failures = 0, 0

    def check(self) -> None:
        taken = state.total_count.total()
        is_stuck = taken == self.taken and not is_busy() and self.waiting.exists()
        self.taken, self.failures = taken, (self.failures + 1) * is_stuck
        if self.failures >= CONSUMER_CHECKS:
            if broker_answers():
                _exit("takes none of the jobs that wait")
            self.failures = 0  # A new process would do no better.


def _has_subprocess() -> bool:
    try:
        return os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT) is None
    except ChildProcessError:
        return False


def _exit(cause: str) -> None:
    try:
        logger.error("The worker %s, so it ends. It may have run out of memory, or lost the broker.", cause)
    finally:
        os._exit(1)
