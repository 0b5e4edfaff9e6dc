"""The patients of a log's monitors whose events the log does not have yet."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
from django.db.models import Count, F, Func, IntegerField, Max, Q, QuerySet, Sum
from django.utils import timezone

from mining.caches import expiring_cache
from mining.datasets.services.logs.activities import settings_of
from mining.datasets.services.logs.storage import load_traces
from mining.engines.criteria.cases import EventTable, Integers, LogCases, Mask
from mining.engines.logs.activities.grouping import events_named, with_stays
from mining.engines.logs.activities.settings import ActivitySettings
from mining.engines.logs.event_log import EventLog
from mining.engines.monitoring.stream import EventReport
from mining.models.datasets import Version
from mining.models.monitors import Stay
from mining.monitors.services.joining import with_cases
from mining.monitors.services.timelines import all_reports, microseconds, renamed


class _GroupedCases(LogCases):
    """Cases in memory that know a group's name, as a version's do."""

    def __init__(self, log: EventLog, timezone: str, settings: ActivitySettings) -> None:
        super().__init__(log, timezone)
        self._settings = settings

    def events(self, activities: Collection[str]) -> EventTable:
        every = super().events(())
        return every.where(events_named(self._log, self._settings, activities)) if activities else every


@dataclass(frozen=True, eq=False)
class Live:
    """Each has all its events: those that were sent, and any that the log has."""

    cases: LogCases
    keys: Integers  # The primary key of each `Case`.
    monitors: Integers
    in_care: Mask
    now: int  # When the monitors last heard from the record system.


def bases(logs: Collection[int]) -> dict[int, str]:
    """Return, for each of these logs that has such patients, a text that changes with their events."""
    size = Func("reports", function="pg_column_size", output_field=IntegerField())
    rows = _stays().filter(monitor__dataset__in=logs).values_list("monitor__dataset")
    rows = rows.annotate(
        Count("pk"),
        Count("unlogged_since"),
        Max("latest_at"),
        Max("monitor__heard_at"),
        Sum("reading_count"),
        size=Sum(size),
    )
    return {row[0]: " ".join(map(str, row[1:])) for row in rows}


def patients_of(version: Version, basis: str) -> Live | None:
    zone = version.dataset.hospital.timezone
    return _load(version.pk, zone, version.content_hash, basis) if basis else None


def _stays() -> QuerySet[Stay]:
    return Stay.objects.filter(Q(is_closed=False) | Q(unlogged_since__isnull=False), started_at__isnull=False)


@expiring_cache(maxsize=2)
def _load(version_id: int, zone: str, *state: str) -> Live | None:
    version, now = (
        Version.objects.select_related("vocabulary").get(pk=version_id),
        microseconds(timezone.now()),
    )
    followed = _stays().filter(monitor__dataset=version.dataset_id).select_related("case")
    rows = [
        (it.case.identifier, it.case_id, it.monitor_id, it.is_closed, it.heard_at, all_reports(it))
        for it in followed.annotate(heard_at=F("monitor__heard_at")).order_by("pk")
    ]
    reports: dict[str, list[EventReport]] = defaultdict(list)
    for name, *_, sent in rows:
        if happened := [it for it in sent if it.start <= now]:
            reports[name] += renamed(happened, version.source.get("merged", {}))
    if not reports:
        return None
    stays = {row[0]: row[1:4] for row in sorted(rows, key=lambda row: row[3])}  # A closed one holds.
    traces = version.traces.filter(case__in=[stays[name][0] for name in reports])
    settings = settings_of(version)
    log = with_stays(with_cases(load_traces(version.vocabulary, traces, identified=True), reports), settings)
    keys, monitors, closed = np.array([stays[name] for name in log.case_ids], np.int64).T
    heard = max([microseconds(row[4]) for row in rows if row[4]], default=0)
    latest = max(it.start for own in reports.values() for it in own)
    return Live(_GroupedCases(log, zone, settings), keys, monitors, closed == 0, max(heard, latest))
