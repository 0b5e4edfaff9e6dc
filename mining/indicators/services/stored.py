"""Keeps each indicator's figures, and knows when they are out of date.

A change to a log stores them in its own transaction. Live events come too often for that, so a job follows.
"""

import hashlib
import json
import logging
from collections.abc import Iterable
from datetime import timedelta

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from careweb.accounts.models import Hospital
from mining.engines.progress import Progress
from mining.indicators.services import live
from mining.indicators.services.measuring import Patients, definition_of
from mining.jobs.services import jobs
from mining.models.datasets import Dataset
from mining.models.indicators import SavedIndicator, StoredFigures
from mining.models.jobs import Job

FORMAT = 3  # Raise it when `Figures` or a method changes, and stored figures are worked out again.
LIVE_PAUSE = timedelta(minutes=1)
AFTER_A_FAILURE = timedelta(minutes=10)

logger = logging.getLogger(__name__)


def basis_of(indicator: SavedIndicator) -> str:
    """Hash all that the figures depend on, apart from live events. An erasure changes a version's hash."""
    log = indicator.dataset
    state = FORMAT, log.current_id, log.version.content_hash, log.hospital.timezone, indicator.definition
    return hashlib.sha256(json.dumps(state, sort_keys=True).encode()).hexdigest()


def current(indicator: SavedIndicator) -> StoredFigures | None:
    """Return the stored figures, if at most live events have come since."""
    kept: StoredFigures | None = getattr(indicator, "stored", None)
    return kept if kept and kept.basis == basis_of(indicator) else None


def refresh(log: Dataset, indicators: Iterable[SavedIndicator]) -> None:
    patients = Patients(log)
    for indicator in indicators:
        indicator.stored = _computed(indicator, patients)
        indicator.stored.save()


def refresh_log(log: Dataset) -> None:
    """Follow a change to the log. A failure leaves no figures behind, and does not undo the change."""
    if indicators := list(log.indicators.all()):
        StoredFigures.objects.filter(indicator__in=indicators).delete()
        try:
            with transaction.atomic():
                refresh(log, indicators)
        except Exception:
            logger.exception("The indicators of log %d could not be worked out", log.pk)


def refresh_hospital(hospital: Hospital) -> None:
    for log in Dataset.objects.filter(hospital=hospital.pk, indicators__isnull=False).distinct():
        refresh_log(log)


def refresh_when_due() -> None:
    """Start a job for each hospital whose figures are out of date."""
    now = timezone.now()
    for hospital in {it.dataset.hospital for it in _out_of_date(Dataset.objects.all())}:
        earlier = hospital.jobs.filter(kind=Job.Kind.INDICATORS)
        if last := earlier.order_by("pk").last():
            pause = AFTER_A_FAILURE if last.state == Job.State.FAILED else LIVE_PAUSE
            if last.is_active or (last.finished_at and now - last.finished_at < pause):
                continue
        with transaction.atomic():
            earlier.exclude(state__in=jobs.ACTIVE).delete()
            jobs.enqueue(hospital, Job.Kind.INDICATORS)


def refresh_work(job: Job, progress: Progress) -> jobs.Save:
    due = _out_of_date(job.hospital.datasets.all())
    patients = {it.dataset_id: Patients(it.dataset) for it in due}
    before = {it.pk: it.stored.computed_at if hasattr(it, "stored") else None for it in due}
    computed = [_computed(it, patients[it.dataset_id]) for it in due]

    def save() -> None:
        # An import, an erasure or an edit may have stored newer figures meanwhile. Each holds this lock.
        logs = Dataset.objects.filter(pk__in=patients).order_by("pk")
        free = list(logs.select_for_update(no_key=True, skip_locked=True).values_list("pk", flat=True))
        now = dict(SavedIndicator.objects.filter(dataset__in=free).values_list("pk", "stored__computed_at"))
        for figures in computed:
            if figures.pk in now and now[figures.pk] == before[figures.pk]:
                figures.save()

    return save


def _out_of_date(logs: QuerySet[Dataset]) -> list[SavedIndicator]:
    rows = SavedIndicator.objects.filter(dataset__in=logs)
    found = list(rows.select_related("stored").defer("stored__figures"))
    logs = logs.select_related("current", "hospital").defer("current__summary", "current__source")
    by_key = logs.in_bulk({it.dataset_id for it in found})
    found, bases = [it for it in found if it.dataset_id in by_key], live.bases(by_key) if by_key else {}
    for indicator in found:
        indicator.dataset = by_key[indicator.dataset_id]
    return [
        it for it in found if not (kept := current(it)) or kept.live_basis != bases.get(it.dataset_id, "")
    ]


def _computed(indicator: SavedIndicator, patients: Patients) -> StoredFigures:
    return StoredFigures(
        indicator_id=indicator.pk,
        basis=basis_of(indicator),
        live_basis=patients.live_basis,
        computed_at=timezone.now(),
        figures=patients.figures(definition_of(indicator)).as_json(),
    )
