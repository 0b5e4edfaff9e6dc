"""A worker process's report of itself, for the Server page."""

import os
import resource
import socket
import sys
from collections.abc import Iterable
from contextlib import suppress
from datetime import timedelta

from celery.worker import state
from django.db import Error
from django.utils import timezone

from careweb import __version__
from careweb.operations.models import Worker
from mining.jobs.services import runner

NAME = f"{socket.gethostname()}, process {os.getpid()}"
STARTED_AT = timezone.now()
FORGOTTEN_AFTER = timedelta(minutes=15)


def is_busy() -> bool:
    return bool(state.active_requests or runner.leases)


def beat(queues: Iterable[str]) -> None:
    now = timezone.now()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    Worker(NAME, sorted(queues), __version__, is_busy(), peak, STARTED_AT, now).save()
    Worker.objects.filter(seen_at__lt=now - FORGOTTEN_AFTER).delete()


def leave() -> None:
    with suppress(Error):
        Worker.objects.filter(name=NAME).delete()
