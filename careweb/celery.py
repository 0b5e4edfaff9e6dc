"""The Celery application. A message holds a job's id and nothing else, so any broker will do."""

import logging
import os
import threading
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from celery import Celery, signals
from django.conf import settings
from django.db import close_old_connections
from kombu import Exchange, Queue
from kombu.transport import TRANSPORT_ALIASES

QUEUES = ("quick", "studies")

logger = logging.getLogger(__name__)

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "careweb.settings")
TRANSPORT_ALIASES["builtin"] = "careweb.broker:Transport"

app = Celery("careweb", include=["mining.tasks"])
app.conf.update(
    broker_url="builtin://database",  # Celery prefers CELERY_BROKER_URL where that is set.
    broker_transport_options={"wait_time_seconds": 0},
    broker_connection_max_retries=None,
    broker_connection_retry_on_startup=True,
    task_queues=[Queue(name, Exchange(name), routing_key=name) for name in QUEUES],
    task_default_queue="quick",
    task_ignore_result=True,
    # One job a process, and nothing forks: polars and numba's threads do not survive a fork. A busy worker
    # reserves no message that an idle one could take, and answers no heartbeat.
    worker_pool="solo",
    worker_concurrency=1,
    worker_prefetch_multiplier=1,
    broker_heartbeat=0,
    worker_enable_remote_control=False,
)


@signals.setup_logging.connect
def keep_the_sites_logging(**_: Any) -> None:
    """Celery leaves logging alone when this signal has a receiver. The site's keeps patient data out."""


@signals.worker_ready.connect
def start_chores(**_: Any) -> None:
    """The sweep is what mends a wiped broker, so it does not travel through the broker."""
    from careweb.operations import heartbeat  # Models cannot be loaded as early as this module is.

    queues = list(app.amqp.queues.consume_from)
    _repeat("heartbeat", partial(heartbeat.beat, queues), heartbeat.BEAT_SECONDS)
    if "quick" in queues:
        _repeat("sweep for lost jobs", app.tasks["sweep_jobs"], settings.LEASE_SECONDS / 3)


def _repeat(name: str, chore: Callable[[], object], seconds: float) -> None:
    def forever() -> None:
        while True:
            try:
                close_old_connections()
                chore()
            except Exception:
                logger.exception("The %s failed", name)
            time.sleep(seconds)

    threading.Thread(target=forever, name=name, daemon=True).start()
