"""A worker's process. Its argument is the queue that it serves."""

import os
import resource
import sys
import threading
import warnings
from contextlib import suppress
from importlib import import_module
from typing import Any

from celery import signals
from celery.exceptions import CPendingDeprecationWarning, SecurityWarning
from celery.worker import state
from django.conf import settings
from django.db import Error

from careweb.celery import app


@signals.worker_shutting_down.connect
def leave_at_once_if_idle(**_: Any) -> None:
    """Celery's own shutdown takes seconds, and with no job in hand there is nothing to finish."""
    # This runs as a signal handler, perhaps in the middle of a query: its own connection would never answer.
    farewell = threading.Thread(target=_leave_the_list, daemon=True)
    farewell.start()
    farewell.join(1)
    if not state.active_requests:
        os._exit(0)


def _leave_the_list() -> None:
    with suppress(Error):
        import_module("careweb.operations.heartbeat").leave()


def limit_memory() -> None:
    """A job that wants more then fails by itself, and the system need not pick a process to kill."""
    if limit := settings.WORKER_MEMORY_MB << 20:
        resource.setrlimit(resource.RLIMIT_DATA, (limit, limit))


def work(queues: str) -> None:
    limit_memory()
    if queues == "studies":
        os.nice(10)  # On a shared machine, people's pages go first.
    os.environ["CELERY_SKIP_CHECKS"] = "1"  # Django's checks would load every page's code.
    # Celery warns root of pickled messages, which this application does not accept.
    warnings.simplefilter("ignore", SecurityWarning)
    warnings.simplefilter("ignore", CPendingDeprecationWarning)  # Of late acknowledgement, which is not used.
    alone = ["--without-gossip", "--without-mingle", "--without-heartbeat"]
    app.start(["--quiet", "worker", "--queues", queues, *alone])


if __name__ == "__main__":
    work(sys.argv[1])
