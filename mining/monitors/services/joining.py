"""Closed cases join the log. Each new version has the whole log summarised again, so they go in batches."""

from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta

import numpy as np
from django.db import connection, transaction
from django.db.models import Count, Min, QuerySet

from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from careweb.audit import trail
from careweb.errors import Refusal
from mining.datasets.services import datasets
from mining.datasets.services.logs import versions
from mining.engines.logs.appending import append
from mining.engines.logs.date_only import with_dates_at_midnight
from mining.engines.logs.editing import rearranged
from mining.engines.logs.event_log import EventLog
from mining.engines.monitoring.stream import EventReport, attributes_from, events_from, with_attributes
from mining.engines.progress import Progress
from mining.engines.words import counted
from mining.jobs.services import jobs
from mining.jobs.services.jobs import Save
from mining.models.jobs import Job
from mining.models.monitors import Monitor, Stay
from mining.monitors.services import intake, locking
from mining.monitors.services.timelines import all_reports, renamed

LONGEST_WAIT = timedelta(days=1)
FULL_BATCH = 5_000
AFTER_A_FAILURE = timedelta(hours=1)


def unlogged(monitor: Monitor) -> QuerySet[Stay]:
    return monitor.stays.filter(unlogged_since__isnull=False)


@transaction.atomic
def join_now(*, actor: Member, monitor: Monitor, close_all: bool = False) -> None:
    actor.require(Permission.MANAGE_DATA)
    if close_all:
        intake.close_by_hand(actor=actor, monitor=monitor, stays=monitor.stays.all())
    if unlogged(monitor).exists() and _start(monitor):
        trail.changed(actor, f"Had the closed cases of the monitor “{monitor}” added to {monitor.dataset}")


def join_if_due(monitor: Monitor, now: datetime) -> None:
    waiting = unlogged(monitor).aggregate(count=Count("pk"), since=Min("unlogged_since", default=now))
    if waiting["count"] >= FULL_BATCH or now - waiting["since"] >= LONGEST_WAIT:
        failed = Job.objects.filter(joined_monitor=monitor, state=Job.State.FAILED)
        if not failed.filter(finished_at__gt=now - AFTER_A_FAILURE).exists():
            _start(monitor)


def join_work(job: Job, progress: Progress) -> Save:
    if not (monitor := Monitor.objects.filter(join=job).first()):
        raise Refusal("The monitor was deleted.")

    def save() -> None:
        dataset = monitor.dataset
        datasets.lock(dataset)
        stays = list(unlogged(monitor).select_related("case"))
        merged = dataset.version.source.get("merged", {})
        cases = {it.case.identifier: renamed(all_reports(it), merged) for it in stays}
        if not cases:
            return
        note = f"Added {counted(len(cases), 'closed case')} from the monitor “{monitor}”."
        versions.edit_log(dataset, lambda log: with_cases(log, cases), [note])
        connection.check_constraints()  # Otherwise the commit would do this, under the lock.
        # The lock comes last, so events are taken in meanwhile. A stay that got one goes again next time.
        locking.lock(monitor)
        joined = {stay.pk: stay.report_count for stay in stays}
        as_now = unlogged(monitor).only("reports", "reading_count")
        same = [stay.pk for stay in as_now if joined.get(stay.pk) == stay.report_count]
        monitor.stays.filter(pk__in=same).update(unlogged_since=None)

    return save


@transaction.atomic
def _start(monitor: Monitor) -> bool:
    locking.lock(monitor)
    if monitor.join and monitor.join.is_active:
        return False
    Job.objects.filter(joined_monitor=monitor).delete()
    monitor.join = jobs.enqueue(monitor.dataset.hospital, Job.Kind.JOIN)
    monitor.save(update_fields=["join"])
    return True


def with_cases(log: EventLog, cases: Mapping[str, Sequence[EventReport]]) -> EventLog:
    """Add the cases to the log. Their uploaded events stay, and events that were revised since go."""
    events = {name: events_from(reports) for name, reports in cases.items()}
    attributes = [attributes_from(reports) for reports in cases.values()]
    log = append(log, with_attributes(EventLog.of(events, log.timezone), attributes, log.case_attributes))[0]
    kept, as_sent = np.ones(log.event_count, bool), with_dates_at_midnight(log, log.timezone)
    for case, name in enumerate(log.case_ids):
        if name in cases and (outdated := {report.event for report in cases[name]} - set(events[name])):
            kept[log.offsets[case] : log.offsets[case + 1]] = [
                it not in outdated for it in as_sent.events(case)
            ]
    return log if kept.all() else rearranged(log, log.case_of_event, kept)
