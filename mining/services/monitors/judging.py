"""Brings stays and their alerts into line with what the engine says of them."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime, timedelta
from functools import lru_cache

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from mining.engines.anomaly.context.model import Model
from mining.engines.errors import Refusal
from mining.engines.logs.event_log import Event
from mining.engines.monitoring.causes import BY_THE_CLOCK
from mining.engines.monitoring.silence import Wait
from mining.engines.monitoring.stream import Report, events_from, until_closed
from mining.engines.monitoring.surprises import Detector
from mining.engines.monitoring.tracking import Tracker
from mining.engines.monitoring.watch import Assessment, Bars, Watch
from mining.engines.pathways.document import from_document
from mining.models.monitors import Alert, Monitor, Stay, Tuning
from mining.services.bulk import unpack_arrays
from mining.services.job_runner import UNEXPECTED
from mining.services.logs.storage import moment
from mining.services.monitors import setup

AT_ONCE = 200  # Stays judged under one hold of the lock, so that new events do not wait long.
RETRY_AFTER = timedelta(minutes=5)

logger = logging.getLogger(__name__)


def microseconds(at: datetime) -> int:
    return (at - moment(0)) // timedelta(microseconds=1)


def renamed(reports: Iterable[Report], merged: Mapping[str, str]) -> list[Report]:
    return [it._replace(activity=merged[it.activity]) if it.activity in merged else it for it in reports]


def events_of(stay: Stay, merged: Mapping[str, str]) -> list[Event]:
    return events_from(renamed((Report(*values) for values in stay.reports), merged))


@transaction.atomic
def look(monitor: Monitor, stay_keys: Sequence[int], now: datetime | None = None) -> list[Alert]:
    """Judges these stays as they now are, and gives the alerts that this raised."""
    setup.lock(monitor)
    stays = list(monitor.stays.filter(pk__in=stay_keys).select_related("case")) if monitor.is_on else []
    return judge(monitor, stays, now or timezone.now())


def judge(monitor: Monitor, stays: Sequence[Stay], now: datetime) -> list[Alert]:
    """As `look`, for stays that were read under the monitor's lock, which is still held."""
    if not stays:
        return []
    try:
        watch = _watch(monitor)
    except Refusal as refusal:  # After an upgrade, say.
        failed = {"trouble": str(refusal), "concern": Stay.Concern.NEW, "look_at": now + RETRY_AFTER}
        monitor.stays.filter(pk__in=[stay.pk for stay in stays]).update(**failed)
        return []
    known: dict[int, dict[str, Alert]] = {stay.pk: {} for stay in stays}
    for alert in Alert.objects.filter(stay__in=stays):
        known[alert.stay_id][alert.key] = alert
    closing = set(monitor.parameters["closing"])
    cases = [(until_closed(events_of(stay, monitor.merged), closing), stay) for stay in stays]
    for (_, closed), stay in cases:
        if closed and not stay.is_closed:  # The closing activities have changed.
            stay.is_closed, stay.unlogged_since = True, now
    inputs = [(events, stay.is_closed) for (events, _), stay in cases]

    changed = []
    for stay, (events, _), found in zip(stays, inputs, _assess(watch, inputs, now), strict=True):
        if isinstance(found, str):
            stay.trouble, stay.concern, stay.look_at = found, Stay.Concern.NEW, now + RETRY_AFTER
            continue
        changed += _reconcile(stay, known[stay.pk], found, watch, events, now)
        stay.trouble, stay.height, stay.concern = "", found.height, concern_of(known[stay.pk].values())
        stay.look_at = None if found.next_look is None else moment(found.next_look)
        stay.standing = _standing(monitor, watch, found)
    save_stays(stays, ["look_at", "concern", "height", "standing", "trouble", "is_closed", "unlogged_since"])
    raised = [alert for alert in changed if not alert.pk]
    Alert.objects.bulk_create(
        changed,
        update_conflicts=True,
        unique_fields=["stay", "key"],
        update_fields=["state", "changed_at", "text", "events", "since"],
    )
    return raised


def save_stays(stays: Sequence[Stay], fields: Sequence[str]) -> None:
    """As one upsert, which is several times quicker than `bulk_update`."""
    Stay.objects.bulk_create(
        stays, update_conflicts=True, unique_fields=["monitor", "case"], update_fields=fields
    )


def concern_of(alerts: Iterable[Alert]) -> Stay.Concern:
    standing = (alert for alert in alerts if alert.state == Alert.State.STANDING)
    levels = (Stay.Concern.ACKNOWLEDGED if it.acknowledged_at else Stay.Concern.NEW for it in standing)
    return max(levels, default=Stay.Concern.NONE)


def resolve_overdue(stays: QuerySet[Stay], now: datetime) -> None:
    overdue = Alert.objects.filter(stay__in=stays, source__in=BY_THE_CLOCK, state=Alert.State.STANDING)
    overdue.update(state=Alert.State.RESOLVED, changed_at=now)


def _watch(monitor: Monitor) -> Watch:
    kept = _kept(monitor.pk)
    key = Tuning.objects.filter(monitor=monitor).values_list("key", flat=True).first(), monitor.pathway_id
    if not (watch := kept.get(key)):
        kept.clear()
        watch = kept[key] = _load_watch(monitor)
    return watch


@lru_cache(16)
def _kept(monitor_id: int) -> dict[object, Watch]:
    """The monitor's latest watch, under its tuning and pathway."""
    return {}


def _load_watch(monitor: Monitor) -> Watch:
    tracker = Tracker(from_document(monitor.pathway.document)) if monitor.pathway else None
    if not (tuning := Tuning.objects.filter(monitor=monitor).first()):
        return Watch(None, tracker, {})  # Time limits need no learning.
    return Watch(
        Detector(Model.from_arrays(unpack_arrays(tuning.detector))) if tuning.detector else None,
        tracker,
        {activity: Wait(*values) for activity, values in tuning.waits.items()},
        Bars(**tuning.bars),
    )


def _assess(watch: Watch, cases: Sequence[tuple[list[Event], bool]], now: datetime) -> list[Assessment | str]:
    """A case that cannot be judged gets the reason, and does not hold up the others."""
    try:
        return list(watch.assess(cases, microseconds(now)))
    except Exception as error:
        if len(cases) > 1:
            return [_assess(watch, [case], now)[0] for case in cases]
        logger.exception("A case could not be judged")
        return [str(error) if isinstance(error, Refusal) else UNEXPECTED]


def _reconcile(
    stay: Stay, alerts: dict[str, Alert], found: Assessment, watch: Watch, events: list[Event], now: datetime
) -> list[Alert]:
    """Changes `alerts`, and gives those that need saving."""
    causes, changed = {cause.key: cause for cause in found.causes}, []
    for key, cause in causes.items():
        alert = alerts.setdefault(
            key, Alert(stay=stay, key=key, source=cause.source, title=cause.title, raised_at=now)
        )
        wanted = (Alert.State.STANDING, cause.text, list(cause.events), moment(cause.since))
        if not alert.pk or wanted != (alert.state, alert.text, alert.events, alert.since):
            alert.state, alert.text, alert.events, alert.since = wanted
            changed.append(alert)
    for key, alert in alerts.items():
        if key not in causes and alert.state != Alert.State.WITHDRAWN:
            overdue = alert.source in BY_THE_CLOCK and watch.was_overdue(
                events, key, microseconds(alert.since), stay.is_closed
            )
            if (state := Alert.State.RESOLVED if overdue else Alert.State.WITHDRAWN) != alert.state:
                alert.state = state
                changed.append(alert)
    for alert in changed:
        alert.changed_at = now
    return changed


def _standing(monitor: Monitor, watch: Watch, found: Assessment) -> dict[str, object]:
    if not (found.standing and watch.tracker):
        return {}
    return {
        "pathway": monitor.pathway_id,
        "steps": found.standing.at,
        "at": list(dict.fromkeys(map(watch.tracker.pathway.name, found.standing.at))),
        "due": [
            [it.activity, it.by and moment(it.by).isoformat(), it.limit, it.step] for it in found.standing.due
        ],
        "awaited": found.standing.awaited,
        "tolerated": list(dict.fromkeys(cause.title for cause in found.tolerated)),
    }
