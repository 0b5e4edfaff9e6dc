"""What happens with no new event. Each quick worker calls `tick` every few seconds."""

import logging
import time
from datetime import datetime

from django.utils import timezone

from mining.models.monitors import Monitor, Tuning
from mining.monitors.services import joining, judging, setup

MOST_SECONDS = 3  # For one monitor, so that the others and the sweep for lost jobs get their turn.

logger = logging.getLogger(__name__)


def tick(now: datetime | None = None) -> None:
    for monitor in Monitor.objects.order_by("pk"):
        try:
            setup.follow_spellings(monitor, now)
            if setup.loss_of(monitor):
                _stop(monitor)
            elif monitor.is_on:
                _look_at_those_due(monitor, now)
            joining.join_if_due(monitor, now or timezone.now())
        except Exception:
            logger.exception("The clock failed for monitor %d", monitor.pk)


def _stop(monitor: Monitor) -> None:
    """What was learnt from an erased patient goes too. New settings have a new replay, and are left alone."""
    Monitor.objects.filter(pk=monitor.pk, replay=monitor.replay_id, is_on=True).update(is_on=False)
    Tuning.objects.filter(monitor=monitor, monitor__replay=monitor.replay_id).only("pk").delete()


def _look_at_those_due(monitor: Monitor, now: datetime | None) -> None:
    """Only the stays whose time has come are read, so the cost does not grow with the open cases."""
    enough = time.monotonic() + MOST_SECONDS
    due = monitor.stays.filter(look_at__lte=now or timezone.now()).order_by("look_at")
    while monitor.is_on and time.monotonic() < enough:
        if not (keys := list(due.values_list("pk", flat=True)[: judging.AT_ONCE])):
            return
        judging.look(monitor, keys, now)
