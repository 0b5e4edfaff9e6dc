"""Noticing that this worker has stopped working although it is alive.

Memory can run out at any line. A thread may then never start or never answer, and Celery may never take
another message. Nothing can wake such a worker, so it ends, and its job is sent again.
"""

import logging
import os
import sys
import threading
import time
from collections.abc import Collection

from celery.worker import state
from django.conf import settings

from careweb.celery import broker_answers
from mining.jobs.services import jobs
from mining.models.jobs import Job

CHECK_SECONDS = 5
STILL_CHECKS = 6
# Longer than a lost message takes to be sent again.
DEAF_CHECKS = STILL_CHECKS + 2 * settings.LEASE_SECONDS // CHECK_SECONDS
IDLE_SHARE = 0.03  # Of a core.
OUTSIDE = ("kombu", "psycopg", "redis", "selectors", "subprocess")  # Modules that wait for another process.

logger = logging.getLogger(__name__)


class Stillness:
    """No thread that works has left its line, uses the processor, or waits for another process."""

    def __init__(self) -> None:
        self.places: object = None
        self.processor_seconds, self.checks = 0.0, 0

    def check(self) -> None:
        frames, used = sys._current_frames(), time.process_time()
        # Chores and leases, which go on regardless, are in daemon threads.
        working = {thread.ident for thread in threading.enumerate() if not thread.daemon}
        places = {(it.f_code, it.f_lasti) for thread, it in frames.items() if thread in working}
        is_still = (
            places == self.places
            and used - self.processor_seconds < IDLE_SHARE * CHECK_SECONDS
            and not any(it.f_globals.get("__name__", "").startswith(OUTSIDE) for it in frames.values())
        )
        self.places, self.processor_seconds, self.checks = places, used, (self.checks + 1) * is_still
        if self.checks >= STILL_CHECKS:
            _end("stands still")


class Deafness:
    """Jobs wait in its queues, and it neither has one nor takes one, although the broker answers."""

    def __init__(self, queues: Collection[str]) -> None:
        self.waiting = Job.objects.filter(
            state=Job.State.QUEUED, kind__in=[kind for kind in Job.Kind if jobs.queue_of(kind) in queues]
        )
        self.taken, self.checks = 0, 0

    def check(self) -> None:
        taken = state.total_count.total()
        is_deaf = taken == self.taken and not state.active_requests and self.waiting.exists()
        self.taken, self.checks = taken, (self.checks + 1) * is_deaf
        if self.checks >= DEAF_CHECKS:
            if broker_answers():
                _end("takes none of the jobs that wait")
            self.checks = 0  # A new worker would do no better.


def _end(cause: str) -> None:
    try:
        logger.error("The worker %s, so it ends. It may have run out of memory, or lost the broker.", cause)
    finally:
        os._exit(1)
