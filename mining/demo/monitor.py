"""The demo's monitor, and a synthetic feed that keeps its ward filled for as long as the site runs."""

from datetime import datetime
from functools import cache

from django.utils import timezone

from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from mining.demo.datasets import start_study
from mining.engines.logs.event_log import Event
from mining.engines.monitoring.parameters import MonitorParameters
from mining.engines.monitoring.stream import EventReport
from mining.engines.synthetic.heart_failure import heart_failure_practice
from mining.engines.synthetic.planting import plant
from mining.engines.time_units import DAY, MINUTE
from mining.models.datasets import Dataset
from mining.models.monitors import Monitor
from mining.monitors.services import choices, intake, setup, status
from mining.monitors.services.timelines import microseconds

PATIENTS, PLANTED_SHARE, SEED = 211, 0.15, 7  # They come round again, under new identifiers.
ARRIVAL_INTERVAL, MAX_STAY = 30 * MINUTE, 2 * DAY
RECENT = 10 * MINUTE


def add_to(member: Member, dataset: Dataset) -> None:
    run = start_study(member, dataset, "anomaly", "Unusual care in heart failure", compare="never")
    setup.configure(
        actor=member,
        monitor=Monitor(dataset=dataset, is_demo=True),
        name="Heart-failure unit",
        run=run,
        pathway=choices.pathways_for(dataset).get(),
        parameters=MonitorParameters(closing=["Discharge"]),
    )


def feed(now: datetime | None = None) -> None:
    """Send the events that have happened by now. The first call after the replay switches the monitor on."""
    monitor = Monitor.objects.filter(is_demo=True, tuning__isnull=False, dataset__deletion=None).first()
    if not monitor or status.why_stopped(monitor):
        return
    actor = monitor.dataset.hospital.members_who_can(Permission.MANAGE_DATA)[0]
    if not monitor.heard_at:
        setup.switch(actor=actor, monitor=monitor, on=True)
    if not monitor.is_on:
        return
    until = microseconds(now or timezone.now())
    since = microseconds(monitor.heard_at) if monitor.heard_at else 0
    # After a long pause, those left in care finish their stays; nobody came and went meanwhile.
    left = set(monitor.stays.filter(is_closed=False).values_list("case__identifier", flat=True))
    numbers = {number for number in _arrivals(since) if _name(number) in left}
    numbers |= {number for number in _arrivals(until) if _reports(number)[-1][0] > until - RECENT}
    sent = [
        (at, _name(number), report) for number in numbers for at, report in _reports(number) if at <= until
    ]
    if any(at > since for at, _, _ in sent):
        events = [(name, report) for _, name, report in sent]  # Repeats are harmless.
        intake.receive(actor=actor, monitor=monitor, events=events, now=now)


def _name(number: int) -> str:
    return f"WARD-{number}"


def _arrivals(until: int) -> range:
    return range((until - MAX_STAY) // ARRIVAL_INTERVAL, until // ARRIVAL_INTERVAL + 1)


def _reports(number: int) -> list[tuple[int, EventReport]]:
    """Return a patient's reports with their times: one as a step starts, and one with its result."""
    events = _patients()[number % len(_patients())]
    shift = number * ARRIVAL_INTERVAL + number * 7 % 23 * MINUTE - events[0].start
    reports = []
    for event in events:
        start, end = event.start + shift, (event.end or event.start) + shift
        reports += [
            (start, EventReport(event.activity, start)),
            (end, EventReport(event.activity, start, end, event.result)),
        ]
    return sorted(reports, key=lambda sent: sent[0])


@cache
def _patients() -> list[list[Event]]:
    log = plant(heart_failure_practice(PATIENTS, SEED), PLANTED_SHARE, SEED).log
    stays = (log.events(case) for case in range(log.case_count))
    return [events for events in stays if events[-1].start - events[0].start < MAX_STAY - DAY // 4]
