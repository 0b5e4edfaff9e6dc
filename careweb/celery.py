"""The Celery application. A message holds a job's id and nothing else, so any broker will do."""

import os
from typing import Any

from celery import Celery, signals
from kombu import Exchange, Queue
from kombu.transport import TRANSPORT_ALIASES

QUEUES = ("quick", "studies")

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
    from careweb.operations import chores  # Models cannot be loaded as early as this module is.

    chores.start(list(app.amqp.queues.consume_from), app.tasks["sweep_jobs"])
