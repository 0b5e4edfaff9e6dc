"""Taking in events. They are committed before the sender hears back, even if they cannot be judged."""

import logging
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime, timedelta
from typing import NamedTuple

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from careweb.audit import trail
from mining.engines.errors import Refusal
from mining.engines.monitoring.stream import Report, events_from, until_closed
from mining.engines.parameters import InvalidParameter
from mining.models.datasets import Case
from mining.models.monitors import Alert, Monitor, Stay
from mining.services.logs.storage import moment
from mining.services.monitors import judging, setup

# docs/monitors.md states the same figures.
MOST_A_BATCH = 5_000
MOST_REPORTS_A_CASE = 2_000
MOST_OPEN_CASES = 20_000
MOST_AHEAD = timedelta(days=1)

logger = logging.getLogger(__name__)

_CHANGED = ["reports", "was_told_closed", "is_closed", "started_at", "latest_at", "latest_activity"]


class Receipt(NamedTuple):
    received: int
    new: int  # The others were repeats.
    alerts: list[Alert]  # Those that the batch raised.


def receive(
    *,
    actor: Member,
    monitor: Monitor,
    events: Sequence[tuple[str, Report]],
    close: Collection[str] = (),
    now: datetime | None = None,
) -> Receipt:
    """Each event comes with its case's identifier. Nothing of a batch that is refused is stored."""
    actor.require(Permission.MANAGE_DATA)
    _check(events, close, now or timezone.now())
    by_case, raised = defaultdict(list), []
    for identifier, report in events:
        by_case[identifier].append(report)
    with transaction.atomic():
        setup.lock(monitor)
        if reason := setup.why_not_watching(monitor):
            raise Refusal(f"{reason} Nothing was stored: send these events again then.")
        new, changed = _store(actor, monitor, by_case, set(close), now or timezone.now())
        # The first are judged at once, so a lone event needs no second lock or commit.
        with _failure_left_to_the_clock(monitor), transaction.atomic():
            raised += judging.judge(monitor, changed[: judging.AT_ONCE], now or timezone.now())
    with _failure_left_to_the_clock(monitor):
        for begin in range(judging.AT_ONCE, len(changed), judging.AT_ONCE):
            raised += judging.look(monitor, [it.pk for it in changed[begin : begin + judging.AT_ONCE]], now)
    return Receipt(len(events), new, raised)


@transaction.atomic
def close_by_hand(*, actor: Member, monitor: Monitor, stays: QuerySet[Stay]) -> None:
    """For those that the record system never closed. It works on a monitor that is off or has stopped."""
    actor.require(Permission.MANAGE_DATA)
    setup.lock(monitor)
    now, still_open = timezone.now(), stays.filter(is_closed=False)
    patients = list(still_open.values_list("case__pseudonym", flat=True))
    judging.resolve_overdue(still_open, now)
    still_open.update(was_told_closed=True, is_closed=True, unlogged_since=now, look_at=now)
    trail.changed(actor, f"Closed cases of the monitor “{monitor}”", patients=patients)


@contextmanager
def _failure_left_to_the_clock(monitor: Monitor) -> Iterator[None]:
    """The events are safe, and their cases are marked for the clock, which tries again."""
    try:
        yield
    except Exception:
        logger.exception("Monitor %d could not judge a batch", monitor.pk)


def _check(events: Sequence[tuple[str, Report]], close: Collection[str], now: datetime) -> None:
    if len(events) + len(close) > MOST_A_BATCH:
        raise InvalidParameter("events", f"A batch can hold at most {MOST_A_BATCH:,} events and closes.")
    latest = (now + MOST_AHEAD).timestamp() * 1e6
    for place, (_, report) in enumerate(events):
        if report.end is not None and report.end < report.start:
            raise InvalidParameter(f"events.{place}.end", "The event ends before it starts.")
        for name, time in (("start", report.start), ("end", report.end)):
            if time is not None and time > latest:
                raise InvalidParameter(f"events.{place}.{name}", "That is more than a day in the future.")


def _store(
    actor: Member, monitor: Monitor, by_case: Mapping[str, list[Report]], close: set[str], now: datetime
) -> tuple[int, list[Stay]]:
    """Gives the number of new reports, and the stays that have changed."""
    pseudonyms = {name: actor.hospital.pseudonym(name) for name in sorted({*by_case, *close})}
    stays = _stays(monitor, pseudonyms)
    closing, merged = set(monitor.parameters["closing"]), monitor.merged
    new, opened, changed, first_heard = 0, 0, [], []
    for identifier, pseudonym in pseudonyms.items():
        stay = stays[pseudonym]
        reports = dict.fromkeys(Report(*values) for values in stay.reports)
        reports.update(dict.fromkeys(by_case.get(identifier, ())))
        if len(reports) == len(stay.reports) and (stay.was_told_closed or identifier not in close):
            continue
        if len(reports) > MOST_REPORTS_A_CASE:
            raise Refusal(
                f"Case {identifier} would have more than {MOST_REPORTS_A_CASE:,} events and revisions."
            )
        new += len(reports) - len(stay.reports)
        was_open = bool(stay.pk) and not stay.is_closed
        stay.was_told_closed |= identifier in close
        _summarise(stay, list(reports), closing, merged, now)
        opened += (not stay.is_closed) - was_open
        changed.append(stay)
        first_heard += [] if stay.pk else [pseudonym]
    if opened > 0 and monitor.stays.filter(is_closed=False).count() + opened > MOST_OPEN_CASES:
        raise Refusal(
            f"A monitor can follow at most {MOST_OPEN_CASES:,} open cases. Close those that have left."
        )
    judging.save_stays(changed, [*_CHANGED, "look_at", "unlogged_since"])
    if not monitor.heard_at or abs(now - monitor.heard_at) >= timedelta(seconds=1):
        Monitor.objects.filter(pk=monitor.pk).update(heard_at=now)
    if first_heard:
        trail.changed(actor, f"Sent new cases to the monitor “{monitor}”", patients=first_heard)
    return new, [stay for stay in changed if stay.reports]


def _summarise(
    stay: Stay, reports: list[Report], closing: set[str], merged: Mapping[str, str], now: datetime
) -> None:
    events = events_from(judging.renamed(reports, merged))
    stay.reports, stay.is_closed = reports, stay.was_told_closed or until_closed(events, closing)[1]
    if events:
        stay.started_at, stay.latest_at = moment(events[0].start), moment(events[-1].start)
        stay.latest_activity, stay.look_at = events[-1].activity, now
        stay.unlogged_since = (stay.unlogged_since or now) if stay.is_closed else None


def _stays(monitor: Monitor, pseudonyms: Mapping[str, str]) -> dict[str, Stay]:
    """By pseudonym. New stays are not saved yet, but their cases are, where the log lacked them."""
    known = monitor.stays.filter(case__dataset=monitor.dataset_id, case__pseudonym__in=pseudonyms.values())
    stays = {stay.case.pseudonym: stay for stay in known.select_related("case")}
    if new := {pseudonym: name for name, pseudonym in pseudonyms.items() if pseudonym not in stays}:
        Case.objects.bulk_create(
            [Case(dataset_id=monitor.dataset_id, identifier=name, pseudonym=it) for it, name in new.items()],
            ignore_conflicts=True,
        )
        cases = Case.objects.filter(dataset=monitor.dataset_id, pseudonym__in=new)
        stays |= {case.pseudonym: Stay(monitor=monitor, case=case) for case in cases}
    return stays
