"""The Celery application. A message holds a job's id and nothing else, so any broker will do."""

import os
from typing import Any

from celery import Celery, signals
from kombu import Exchange, Queue
from kombu.exceptions import OperationalError
from kombu.transport import TRANSPORT_ALIASES

QUEUES = ("quick", "studies")
BUILT_IN = "builtin://database"
TIMEOUT_SECONDS = 1  # Without one, kombu waits for a frozen Redis for ever.

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "careweb.settings")
TRANSPORT_ALIASES["builtin"] = "careweb.broker:Transport"

app = Celery("careweb")
app.conf.update(
    broker_url=BUILT_IN,  # Celery prefers CELERY_BROKER_URL where that is set.
    broker_transport_options={
        "wait_time_seconds": 0,
        "socket_timeout": TIMEOUT_SECONDS,
        "socket_connect_timeout": TIMEOUT_SECONDS,
        "max_retries": 0,  # To connect in order to send. Workers that listen try for ever.
    },
    # Redis's client replaces a stale connection by itself, so trying again would only multiply the wait.
    task_publish_retry=not os.environ.get("CELERY_BROKER_URL", "").startswith("redis"),
    broker_connection_max_retries=None,
    broker_connection_retry_on_startup=True,
    task_queues=[Queue(name, Exchange(name), routing_key=name) for name in QUEUES],
    task_default_queue="quick",
    task_ignore_result=True,
    # One job a process, under a parent that starts it again (`careweb.local.launcher`). A busy process
    # reserves no message that an idle one could take, and answers no heartbeat.
    # The prefork pool was measured, and is worse. polars does not survive a fork, and spawning doubles the
    # memory and the start-up. With the built-in broker it waits a second between jobs, and takes no job ever
    # again once an idle child has been killed.
    worker_pool="solo",
    worker_concurrency=1,
    worker_prefetch_multiplier=1,
    broker_heartbeat=0,
    worker_enable_remote_control=False,
)


def broker_answers() -> bool:
    """Return whether the broker takes a new connection. The built-in one is the caller's own database."""
    if app.conf.broker_url == BUILT_IN:
        return True
    try:
        with app.connection_for_write() as broker:
            broker.ensure_connection(max_retries=0)
    except OperationalError:
        return False
    return True


@signals.setup_logging.connect
def keep_site_logging(**_: Any) -> None:
    """Stop Celery from replacing the site's logging, which keeps patient data out. Any receiver does."""
