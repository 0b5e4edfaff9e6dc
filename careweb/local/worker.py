"""A process that runs one job at a time. Its argument is the queues that it serves, or `standby`."""

import gc
import logging
import os
import resource
import signal
import sys
import threading
import time
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

from celery import signals
from celery.exceptions import CPendingDeprecationWarning, SecurityWarning
from django.conf import settings
from django.db import Error, close_old_connections

from careweb import locks
from careweb.celery import app
from careweb.local.child_setup import STANDBY, load_site

if __name__ == "__main__" and "quick" not in sys.argv[1]:
    os.nice(10)  # People's pages go first. Only the threads that start after this inherit it.
gc.set_threshold(200_000)  # As for the commands.
load_site()

from careweb.operations import heartbeat, watchdog  # noqa: E402
from mining.jobs.services import jobs, runner  # noqa: E402

STANDBY_POLL_SECONDS = 0.5

logger = logging.getLogger("careweb.worker")


def work(queues: Sequence[str]) -> None:
    if limit := settings.WORKER_MEMORY_MB << 20:
        # A job that wants more then fails by itself, and the system need not pick a process to kill.
        resource.setrlimit(resource.RLIMIT_DATA, (limit, limit))
    if STANDBY not in queues:  # Most standbys never get a job, and one that does loads the analyses then.
        app.autodiscover_tasks(force=True)
    start_checks(queues)
    if "quick" in queues:
        # Not by Celery's beat: these must go on while the broker is down, and the sweep refills a wiped one.
        repeat([partial(unless_busy, task) for task in jobs.periodic_tasks()], settings.LEASE_SECONDS / 3)
    if STANDBY in queues:
        stand_by()
    else:
        consume(queues)


def consume(queues: Sequence[str]) -> None:
    """Run the jobs that the broker delivers."""
    signals.worker_shutting_down.connect(stop)
    os.environ["CELERY_SKIP_CHECKS"] = "1"  # Django's checks would load every page's code.
    # Celery warns root of pickled messages, which this application does not accept.
    warnings.simplefilter("ignore", SecurityWarning)
    warnings.simplefilter("ignore", CPendingDeprecationWarning)  # Of late acknowledgement, which is not used.
    alone = ["--without-gossip", "--without-mingle", "--without-heartbeat"]
    app.start(["--quiet", "worker", "--queues", ",".join(queues), *alone])


def stand_by() -> None:
    """Run only the jobs that busy workers would leave to starve. A queue cannot say which those are."""
    signal.signal(signal.SIGTERM, stop)
    while not runner.stopping.is_set():
        with suppress(Error):  # The heartbeat logs that the database is down.
            close_old_connections()
            if job_id := jobs.next_starved():
                runner.run(job_id)
        time.sleep(STANDBY_POLL_SECONDS)


def stop(*_: object, **__: object) -> None:
    """Release the job in hand, or else exit at once: Celery's own shutdown takes seconds."""
    runner.stopping.set()
    # This runs as a signal handler, perhaps in the middle of a query: its own connection would never answer.
    leaving = threading.Thread(target=heartbeat.leave, daemon=True)
    leaving.start()
    leaving.join(1)
    if not heartbeat.is_busy():
        os._exit(0)


def start_checks(queues: Sequence[str]) -> None:
    if sys.platform == "linux":  # It needs a thread's clock. It runs alone, so that no query holds it up.
        repeat([watchdog.HangCheck().check], watchdog.CHECK_SECONDS)
    repeat([partial(heartbeat.beat, queues), watchdog.ConsumerCheck(queues).check], watchdog.CHECK_SECONDS)


def unless_busy(task: Callable[[], object]) -> None:
    """Leave a task for next time if a job holds its rows, so that it never holds up the monitors' clock."""
    with suppress(locks.Busy), locks.refusing_to_wait():
        task()


def repeat(tasks: Sequence[Callable[[], object]], seconds: float) -> None:
    """Call the tasks in turn, again and again, in a thread of their own."""

    def forever() -> None:
        try:
            while True:
                for task in tasks:
                    try:
                        close_old_connections()
                        task()
                    except Exception:
                        logger.exception("A periodic task failed")
                time.sleep(seconds)
        finally:
            os._exit(1)  # There was no memory even to log it. The process must not go on without them.

    threading.Thread(target=forever, daemon=True).start()


if __name__ == "__main__":
    work(sys.argv[1].split(","))
