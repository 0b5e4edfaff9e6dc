import os
import resource
import socket
import sys
from collections.abc import Iterable
from datetime import timedelta

from celery.worker import state
from django.utils import timezone

from careweb import __version__
from careweb.operations.models import Worker

NAME = f"{socket.gethostname()}, process {os.getpid()}"
STARTED_AT = timezone.now()
BEAT_SECONDS = 5
FORGOTTEN_AFTER = timedelta(minutes=15)


def beat(queues: Iterable[str]) -> None:
    now = timezone.now()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    busy = bool(state.active_requests)
    Worker(NAME, sorted(queues), __version__, busy, peak, STARTED_AT, now).save()
    Worker.objects.filter(seen_at__lt=now - FORGOTTEN_AFTER).delete()


def leave() -> None:
    Worker.objects.filter(name=NAME).delete()
