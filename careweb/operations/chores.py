"""What a worker does beside its jobs, each chore in a thread of its own."""

import logging
import os
import threading
import time
from collections.abc import Callable, Collection
from functools import partial

from django.conf import settings
from django.db import close_old_connections

from careweb.operations import heartbeat

THREAD_START_SECONDS = 5

logger = logging.getLogger(__name__)


def start(queues: Collection[str], sweep: Callable[[], object]) -> None:
    """The sweep is what mends a wiped broker, so it does not travel through the broker."""
    _repeat("heartbeat", partial(heartbeat.beat, queues), heartbeat.BEAT_SECONDS)
    _repeat("check on threads", partial(_end_if_a_thread_never_starts, set()), THREAD_START_SECONDS)
    if "quick" in queues:
        _repeat("sweep for lost jobs", sweep, settings.LEASE_SECONDS / 3)


def _end_if_a_thread_never_starts(were_starting: set[threading.Thread]) -> None:
    """`Thread.start` waits for ever if the new thread runs out of memory before its first line.

    Nothing can wake it, and its job would keep its lease. So the worker ends, and the job is sent again.
    """
    starting = {thread for thread in threading.enumerate() if not thread.is_alive()}
    if starting & were_starting:
        logger.error("A thread could not start, for lack of memory. The worker ends.")
        os._exit(1)
    were_starting.clear()
    were_starting.update(starting)


def _repeat(name: str, chore: Callable[[], object], seconds: float) -> None:
    def forever() -> None:
        try:
            while True:
                try:
                    close_old_connections()
                    chore()
                except Exception:
                    logger.exception("The %s failed", name)
                time.sleep(seconds)
        finally:
            os._exit(1)  # There was no memory even to log it. A worker without its chores must not stay.

    threading.Thread(target=forever, name=name, daemon=True).start()
