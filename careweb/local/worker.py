"""A worker's process. Its argument is the queue that it serves."""

import os
import sys
import warnings
from typing import Any

from celery import signals
from celery.exceptions import SecurityWarning
from celery.worker import state

from careweb.celery import app


@signals.worker_shutting_down.connect
def leave_at_once_if_idle(**_: Any) -> None:
    """Celery's own shutdown takes seconds, and with no job in hand there is nothing to finish."""
    if not state.active_requests:
        os._exit(0)


def main() -> None:
    os.environ["CELERY_SKIP_CHECKS"] = "1"  # Django's checks would load every page's code.
    # Celery warns root of pickled messages, which this application does not accept.
    warnings.simplefilter("ignore", SecurityWarning)
    alone = ["--without-gossip", "--without-mingle", "--without-heartbeat"]
    app.start(["--quiet", "worker", "--queues", sys.argv[1], *alone])


if __name__ == "__main__":
    main()
