"""A monitor follows the spellings that are merged in its log, whenever they are merged."""

from collections import defaultdict
from datetime import datetime

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from mining.engines.pathways.document import from_document
from mining.models.datasets import Dataset
from mining.models.monitors import Alert, Monitor
from mining.monitors.services import locking


def spellings_for(monitor: Monitor) -> dict[str, str]:
    """Map each merged spelling to the name that the monitor knows it by.

    That is the log's name, unless the pathway, the closing activities or the detector have only another.
    """
    log = Dataset.objects.filter(pk=monitor.dataset_id)
    if not (merged := log.values_list("current__source__merged", flat=True).first()):
        return {}
    named = set(monitor.parameters["closing"])
    if monitor.pathway:
        pathway = from_document(monitor.pathway.document)
        named.update(pathway.activities, pathway.background_activities)
    learnt = set(monitor.run.version.vocabulary.activities) if monitor.run else set()
    groups = defaultdict(list)
    for spelling, usual in sorted(merged.items()):
        groups[usual].append(spelling)
    spellings: dict[str, str] = {}
    for usual, others in groups.items():
        names = [usual, *others]
        known = min(names, key=lambda name: (name not in named, name not in learnt))
        spellings |= {name: known for name in names if name != known and name not in named}
    return spellings


def follow_spellings(monitor: Monitor, now: datetime | None = None) -> None:
    if spellings_for(monitor) != monitor.merged:
        with transaction.atomic():
            locking.lock(monitor)
            monitor.merged = spellings_for(monitor)
            monitor.save(update_fields=["merged"])
            # A closed case too may have had its missed step under another spelling.
            missed = Alert.objects.filter(
                stay__monitor=monitor, source__in=("limit", "overdue"), state=Alert.State.STANDING
            )
            affected = monitor.stays.filter(Q(is_closed=False) | Q(pk__in=missed.values("stay")))
            affected.update(look_at=now or timezone.now())
