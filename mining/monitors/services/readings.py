"""Keeps the later readings of a stay's series apart from its other reports, and reads the latest."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from hashlib import blake2b
from uuid import UUID

from django.db import connection

from mining.engines.logs.event_log import Event
from mining.engines.logs.series import MIN_READINGS
from mining.engines.monitoring.assessment import Assessor
from mining.engines.monitoring.series import look_back
from mining.engines.monitoring.stream import EventReport, attributes_from, events_from, holding, is_date
from mining.models.monitors import Monitor, Reading, Stay
from mining.monitors.services.timelines import own_reports, renamed

# For each stay, activity and time: the readings from the last one that is not after that time.
_LATEST = """
SELECT wanted.stay, found.reports
FROM unnest(%s::bigint[], %s::text[], %s::bigint[]) AS wanted (stay, activity, since), LATERAL (
    SELECT reports FROM mining_reading
    WHERE stay_id = wanted.stay AND activity = wanted.activity AND start >= coalesce((
        SELECT start FROM mining_reading
        WHERE stay_id = wanted.stay AND activity = wanted.activity AND start <= wanted.since
        ORDER BY start DESC LIMIT 1
    ), wanted.since)
    ORDER BY start
) AS found
"""


class Additions:
    """A stay's new reports, divided between its own row and its readings. Nothing changes until `apply`."""

    def __init__(
        self, stay: Stay, sent: Sequence[EventReport], may_be_reading: Callable[[str], bool]
    ) -> None:
        self.stay, self.own = stay, dict.fromkeys(own_reports(stay))
        self.rows: dict[UUID, Reading] = {}
        self.reading_count, self._earliest = stay.reading_count, list[int]()
        new = sorted((it for it in dict.fromkeys(sent) if it not in self.own), key=lambda it: it.start)
        stored = stay.readings.filter(key__in=map(_key, new)) if stay.reading_count else ()
        rows = {row.key: row for row in stored}
        identities, attributes = set(map(_identity, self.own)), attributes_from(self.own)
        starts = defaultdict[str, list[int]](list)
        for report in self.own:
            starts[report.activity].append(report.start)

        def is_later_reading(report: EventReport) -> bool:
            return (
                sum(start < report.start for start in starts[report.activity]) >= MIN_READINGS
                and _identity(report) not in identities
                and not is_date(report.event)
                and json.loads(report.attributes or "{}").items() <= attributes.items()
                and may_be_reading(report.activity)
            )

        for report in new:
            if (key := _key(report)) in rows or is_later_reading(report):
                self._add(
                    rows.setdefault(key, Reading(stay=stay, key=key, start=report.start, reports=[])), report
                )
            else:
                self.own[report] = None
                self._earliest.append(report.start)
                identities.add(_identity(report))
                starts[report.activity].append(report.start)
                attributes = attributes_from(self.own) if report.attributes else attributes

    @property
    def count(self) -> int:
        return len(self.own) + self.reading_count - self.stay.report_count

    def apply(self) -> None:
        """Change the stay. Save it, and then `rows` with `save`."""
        stay = self.stay
        stay.reports, stay.reading_count = list(self.own), self.reading_count
        for row in self.rows.values():
            stay.latest_readings[row.activity] = max(
                row.start, stay.latest_readings.get(row.activity, row.start)
            )
        earlier = [] if stay.unjudged_from is None else [stay.unjudged_from]
        stay.unjudged_from = min([*earlier, *self._earliest], default=None)

    def _add(self, row: Reading, report: EventReport) -> None:
        reports = [EventReport(*values) for values in row.reports]
        if report not in reports:
            self._earliest += [row.start, report.start]
            row.reports = [*reports, report]
            row.activity, row.start = holding(row.reports)[:2]
            self.rows[row.key] = row
            self.reading_count += 1


def save(rows: Iterable[Reading]) -> None:
    Reading.objects.bulk_create(
        rows,
        update_conflicts=True,
        unique_fields=["stay", "key"],
        update_fields=["activity", "start", "reports"],
    )


def may_be_reading(monitor: Monitor, assessor: Assessor, activity: str) -> bool:
    name = monitor.merged.get(activity, activity)
    return name not in monitor.parameters["closing"] and not assessor.needs_all(name)


def take_back_steps(monitor: Monitor, assessor: Assessor, stay: Stay, limit: int) -> bool:
    """Move what new settings need in full to the stay's own reports. Return whether it fits `limit`."""
    if needed := [name for name in stay.latest_readings if not may_be_reading(monitor, assessor, name)]:
        rows = stay.readings.filter(activity__in=needed)
        first = rows.order_by("start").values_list("reports", flat=True)[: limit + 1]
        if len(stay.reports) + len(reports := [values for row in first for values in row]) > limit:
            return False
        rows.delete()
        stay.reports, stay.reading_count = stay.reports + reports, stay.reading_count - len(reports)
        stay.latest_readings = {name: it for name, it in stay.latest_readings.items() if name not in needed}
        stay.save(update_fields=["reports", "reading_count", "latest_readings"])
    return True


def latest(monitor: Monitor, assessor: Assessor, since: Mapping[Stay, int]) -> dict[int, list[Event]]:
    """Return, by the stay's key, the readings that it takes to judge each stay from its time on."""
    wanted = [
        (
            stay.pk,
            name,
            min(time, last) - look_back(assessor.series.series.get(monitor.merged.get(name, name))),
        )
        for stay, time in since.items()
        for name, last in stay.latest_readings.items()
    ]
    if not wanted:
        return {}
    found = defaultdict[int, list[EventReport]](list)
    with connection.cursor() as cursor:
        cursor.execute(_LATEST, [list(column) for column in zip(*wanted, strict=True)])
        for key, reports in cursor:
            found[key] += [EventReport(*values) for values in json.loads(reports)]
    for stay in since:
        found[stay.pk] += _meeting_limits(monitor, assessor, stay)
    return {key: events_from(renamed(reports, monitor.merged)) for key, reports in found.items()}


def _meeting_limits(monitor: Monitor, assessor: Assessor, stay: Stay) -> Iterable[EventReport]:
    """Yield the first reading after each event that starts a time limit for it."""
    for limit in assessor.tracker.pathway.limits if assessor.tracker else ():
        for name in (it for it in stay.latest_readings if monitor.merged.get(it, it) == limit.activity):
            rows = stay.readings.filter(activity=name).order_by("start").values_list("reports", flat=True)
            for start in {
                it.start for it in renamed(own_reports(stay), monitor.merged) if it.activity == limit.after
            }:
                yield from (EventReport(*values) for values in rows.filter(start__gte=start).first() or ())


def _identity(report: EventReport) -> str:
    return f"id {report.id}" if report.id else f"{report.start} {report.activity}"


def _key(report: EventReport) -> UUID:
    return UUID(bytes=blake2b(_identity(report).encode(), digest_size=16).digest())
