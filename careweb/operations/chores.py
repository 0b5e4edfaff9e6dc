"""What a worker does beside its jobs, each chore in a thread of its own."""

import logging
import os
import threading
import time
from collections.abc import Callable, Collection
from functools import partial

from django.conf import settings
from django.db import close_old_connections

from careweb.operations import heartbeat, stalls

logger = logging.getLogger(__name__)


def start(queues: Collection[str], sweep: Callable[[], object]) -> None:
    """The sweep is what mends a wiped broker, so it does not travel through the broker."""
    _repeat("heartbeat", partial(heartbeat.beat, queues), heartbeat.BEAT_SECONDS)
    _repeat("check for stillness", stalls.Stillness().check, stalls.CHECK_SECONDS)
    _repeat("check for deafness", stalls.Deafness(queues).check, stalls.CHECK_SECONDS)
    if "quick" in queues:
        _repeat("sweep for lost jobs", sweep, settings.LEASE_SECONDS / 3)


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
