"""What happens with no new event. Each quick worker calls `tick` every few seconds."""

import logging
import time
from datetime import datetime

from django.utils import timezone

from mining.models.monitors import Monitor, Tuning
from mining.monitors.services import joining, judging, spellings, status

MAX_SECONDS = 3  # For one monitor, so that the others and the sweep for lost jobs get their turn.

logger = logging.getLogger(__name__)


def tick(now: datetime | None = None) -> None:
    for monitor in Monitor.objects.filter(dataset__deletion=None).order_by("pk"):
        try:
            spellings.follow_spellings(monitor, now)
            if status.why_stopped(monitor):
                _stop(monitor)
            elif monitor.is_on:
                _judge_due_stays(monitor, now)
            joining.join_if_due(monitor, now or timezone.now())
        except Exception:
            logger.exception("The clock failed for monitor %d", monitor.pk)


def _stop(monitor: Monitor) -> None:
    """Switch the monitor off and delete its tuning, unless new settings have started a new replay."""
    Monitor.objects.filter(pk=monitor.pk, replay=monitor.replay_id, is_on=True).update(is_on=False)
    Tuning.objects.filter(monitor=monitor, monitor__replay=monitor.replay_id).only("pk").delete()


def _judge_due_stays(monitor: Monitor, now: datetime | None) -> None:
    """Judge the stays whose time has come. No others are read, however many are open."""
    enough = time.monotonic() + MAX_SECONDS
    due = monitor.stays.filter(look_at__lte=now or timezone.now()).order_by("look_at")
    while monitor.is_on and time.monotonic() < enough:
        if not (keys := list(due.values_list("pk", flat=True)[: judging.BATCH_SIZE])):
            return
        judging.lock_and_judge(monitor, keys, now)
