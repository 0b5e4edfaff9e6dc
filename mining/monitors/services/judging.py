"""Brings stays and their alerts into line with what the engine says of them."""

import logging
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta

from django.db import transaction
from django.utils import timezone

from careweb.errors import Refusal
from mining.caches import expiring_cache
from mining.datasets.services.logs.storage import moment
from mining.engines.anomaly.context.model import Model
from mining.engines.anomaly.priority.model import Model as PriorityModel
from mining.engines.anomaly.series.model import SeriesModel
from mining.engines.monitoring.assessment import AlertThresholds, Assessment, Assessor
from mining.engines.monitoring.prefix_detector import PrefixDetector
from mining.engines.monitoring.priority_detector import PRIORITY, PriorityDetector
from mining.engines.monitoring.silence import UsualWait
from mining.engines.monitoring.stream import CaseTimeline
from mining.engines.monitoring.tracking import Tracker
from mining.engines.pathways.document import from_document
from mining.jobs.services.runner import UNEXPECTED
from mining.models.bulk import unpack_arrays
from mining.models.monitors import Alert, Monitor, Stay, Tuning
from mining.monitors.services import locking, readings
from mining.monitors.services.reconciling import SHOWN, Reconciler
from mining.monitors.services.timelines import SUMMARISED, microseconds, summarise

BATCH_SIZE = 200  # Stays judged under one hold of the lock, so that new events do not wait long.
RETRY_AFTER = timedelta(minutes=5)
MAX_REPORTS_PER_CASE = 2_000  # Apart from readings. docs/monitors.md states the same figure.
TOO_LONG = f"The monitor’s settings need over {MAX_REPORTS_PER_CASE:,} of this case’s events at once."

logger = logging.getLogger(__name__)


@transaction.atomic
def lock_and_judge(monitor: Monitor, stay_keys: Sequence[int], now: datetime | None = None) -> list[Alert]:
    """Lock the monitor, judge these stays as they now are, and return the alerts raised."""
    locking.lock(monitor)
    stays = list(monitor.stays.filter(pk__in=stay_keys).select_related("case")) if monitor.is_on else []
    return judge(monitor, stays, now or timezone.now())


def judge(monitor: Monitor, stays: Sequence[Stay], now: datetime) -> list[Alert]:
    """Judge stays that were read under the monitor's lock, which is still held. Return the alerts raised."""
    if not stays:
        return []
    try:
        assessor, tuning = assessor_of(monitor)
    except Refusal as refusal:  # After an upgrade, say.
        failed = {"trouble": str(refusal), "concern": Stay.Concern.NEW, "look_at": now + RETRY_AFTER}
        monitor.stays.filter(pk__in=[stay.pk for stay in stays]).update(**failed)
        return []
    pathway = str(monitor.pathway_id or "")
    bases = dict.fromkeys(Alert.Source.values, tuning) | {"limit": pathway, "departure": pathway}
    known: dict[int, dict[str, Alert]] = {stay.pk: {} for stay in stays}
    for alert in Alert.objects.filter(stay__in=stays):
        known[alert.stay_id][alert.key] = alert
    too_long = [
        it for it in stays if not readings.take_back_steps(monitor, assessor, it, MAX_REPORTS_PER_CASE)
    ]
    timelines = _timelines(monitor, assessor, stays, now)

    changed = []
    for stay, timeline, found in zip(stays, timelines, _assess(assessor, timelines, now), strict=True):
        found = TOO_LONG if stay in too_long else found
        if isinstance(found, str):
            stay.trouble, stay.concern, stay.look_at = found, Stay.Concern.NEW, now + RETRY_AFTER
            continue
        changed += Reconciler(stay, timeline, found, bases, monitor.merged, now).apply(known[stay.pk])
        stay.trouble, stay.height, stay.concern = "", found.height, concern_of(known[stay.pk].values())
        stay.look_at = None if found.next_look is None else moment(found.next_look)
        stay.unjudged_from = min(
            (it.start for it in timeline.readings if moment(it.start) > now), default=None
        )
        stay.standing = _standing(monitor, assessor, found, timeline)
    save_stays(stays, ["look_at", "concern", "height", "standing", "trouble", "unjudged_from", *SUMMARISED])
    raised = [alert for alert in changed if not alert.pk]
    Alert.objects.bulk_create(
        changed,
        update_conflicts=True,
        unique_fields=["stay", "key"],
        update_fields=[*SHOWN, "changed_at", "basis", "report_count"],
    )
    return raised


def assessor_of(monitor: Monitor) -> tuple[Assessor, str]:
    """Return the monitor's engine, and the key of its tuning."""
    tuning = str(Tuning.objects.filter(monitor=monitor).values_list("key", flat=True).first() or "")
    return _assessor(monitor.pk, tuning, monitor.pathway_id), tuning


def _timelines(
    monitor: Monitor, assessor: Assessor, stays: Sequence[Stay], now: datetime
) -> list[CaseTimeline]:
    """Summarise the stays, and give each the readings from the first that has not been judged."""
    timelines = {stay: summarise(monitor, stay, now, may_reopen=False) for stay in stays}
    since = {
        stay: min(it for it in (stay.unjudged_from, timeline.closed_at, microseconds(now)) if it is not None)
        for stay, timeline in timelines.items()
        if stay.reading_count
    }
    latest = readings.latest(monitor, assessor, since)
    return [
        timeline._replace(readings=latest.get(stay.pk, ()), judged_from=since.get(stay))
        for stay, timeline in timelines.items()
    ]


def save_stays(stays: Sequence[Stay], fields: Sequence[str]) -> None:
    """Save the stays in one upsert, which is several times quicker than `bulk_update`."""
    Stay.objects.bulk_create(
        stays, update_conflicts=True, unique_fields=["monitor", "case"], update_fields=fields
    )


def concern_of(alerts: Iterable[Alert]) -> Stay.Concern:
    standing = (alert for alert in alerts if alert.state == Alert.State.STANDING)
    levels = (Stay.Concern.ACKNOWLEDGED if it.acknowledged_at else Stay.Concern.NEW for it in standing)
    return max(levels, default=Stay.Concern.NONE)


@expiring_cache(16)
def _assessor(monitor_id: int, tuning_key: str, pathway_id: int | None) -> Assessor:
    """Build the monitor's engine. It is cached by tuning and pathway, so it never goes stale."""
    monitor = Monitor.objects.select_related("dataset__hospital").get(pk=monitor_id)
    tuning = Tuning.objects.filter(monitor=monitor).first()
    series = SeriesModel.from_json(tuning and tuning.series)
    tracker = Tracker(from_document(monitor.pathway.document), series.series) if monitor.pathway else None
    if not tuning:
        return Assessor(None, tracker, {})  # Time limits need no learning.
    return Assessor(
        _detector(tuning),
        tracker,
        {activity: UsualWait(*values) for activity, values in tuning.waits.items()},
        AlertThresholds(**tuning.thresholds),
        monitor.dataset.hospital.timezone,
        series,
    )


def _detector(tuning: Tuning) -> PrefixDetector | PriorityDetector | None:
    if not tuning.detector:
        return None
    arrays = unpack_arrays(tuning.detector)
    if PRIORITY in tuning.thresholds["detector"]:
        return PriorityDetector(PriorityModel.from_arrays(arrays))
    return PrefixDetector(Model.from_arrays(arrays))


def _assess(assessor: Assessor, cases: Sequence[CaseTimeline], now: datetime) -> list[Assessment | str]:
    """Assess the cases. One that cannot be judged gets the reason, and does not hold up the others."""
    try:
        return list(assessor.assess(cases, microseconds(now)))
    except Exception as error:
        if len(cases) > 1:
            return [_assess(assessor, [case], now)[0] for case in cases]
        logger.exception("A case could not be judged")
        return [str(error) if isinstance(error, Refusal) else UNEXPECTED]


def _standing(
    monitor: Monitor, assessor: Assessor, found: Assessment, timeline: CaseTimeline
) -> dict[str, object]:
    if not (found.standing and assessor.tracker):
        return {}
    events = [*timeline.events, *timeline.after_closing]
    return {
        "latest": [event.activity for event in events if event.start == events[-1].start],
        "pathway": monitor.pathway_id,
        "steps": found.standing.at,
        "at": list(dict.fromkeys(map(assessor.tracker.pathway.name, found.standing.at))),
        "due": [[name, by and moment(by).isoformat(), *rest] for name, by, *rest in found.standing.due],
        "awaited": found.standing.awaited,
        "tolerated": list(dict.fromkeys(cause.title for cause in found.tolerated)),
    }
