"""Taking in events. They are committed before the sender hears back, whatever state the monitor is in."""

import logging
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime, timedelta
from functools import cache
from typing import NamedTuple

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from careweb.audit import trail
from careweb.errors import Refusal
from mining.datasets.services import erased_patients
from mining.engines.logs.limits import EVENTS_PER_CASE
from mining.engines.monitoring.stream import EventReport
from mining.engines.parameters import InvalidParameter
from mining.engines.words import counted
from mining.models.datasets import Case
from mining.models.monitors import Alert, Monitor, Stay
from mining.monitors.services import judging, locking, patients, readings, repeated_hour, status
from mining.monitors.services.judging import MAX_REPORTS_PER_CASE
from mining.monitors.services.timelines import SUMMARISED, summarise

# docs/monitors.md states the same figures.
MAX_PER_BATCH = 5_000
MAX_OPEN_CASES = 20_000
MAX_AHEAD = timedelta(days=1)

logger = logging.getLogger(__name__)

MAX_NAMED = 20  # Cases named in one refusal.


class Receipt(NamedTuple):
    received: int
    new: int  # The others were repeats.
    alerts: list[Alert]  # Those that the batch raised.
    judged: bool  # If not, the clock judges these events when it can.
    not_watching: str
    erased: int  # Events that were left out, since their patient has been erased.


def receive(
    *,
    actor: Member,
    monitor: Monitor,
    events: Sequence[tuple[str, EventReport]],
    close: Collection[str] = (),
    now: datetime | None = None,
) -> Receipt:
    """Store and judge a batch of events, each with its case's identifier.

    Nothing of an invalid batch is stored. A case beyond a limit is refused once the others are committed.
    """
    actor.require(Permission.MANAGE_DATA)
    arrived = now or timezone.now()
    events = [(case, repeated_hour.settled(monitor, case, report, arrived)) for case, report in events]
    _check(events, close, arrived)
    by_case, raised = defaultdict(list), []
    for identifier, report in events:
        by_case[identifier].append(report)
    with transaction.atomic():
        locking.lock(monitor)
        patients.shut_out_erased(monitor, by_case)
        gone = erased_patients.erased_cases(monitor.dataset, {*by_case, *close})
        erased, close = sum(len(by_case.pop(name, ())) for name in gone), set(close) - gone
        not_watching = status.why_not_watching(monitor)
        stored_at = now or timezone.now()
        new, changed, refused = _store(actor, monitor, by_case, close, stored_at)
        changed = [] if not_watching else changed
        # The first are judged at once, so a lone event needs no second lock or commit.
        with _failure_left_to_the_clock(monitor), transaction.atomic():
            raised += judging.judge(monitor, changed[: judging.BATCH_SIZE], now or timezone.now())
    with _failure_left_to_the_clock(monitor):
        for begin in range(judging.BATCH_SIZE, len(changed), judging.BATCH_SIZE):
            raised += judging.lock_and_judge(
                monitor, [it.pk for it in changed[begin : begin + judging.BATCH_SIZE]], now
            )
    if refused:
        raise Refusal(_in_words(refused))
    is_judged = not not_watching and not _any_unjudged(actor, monitor, {*by_case, *close}, stored_at)
    return Receipt(len(events), new, raised, is_judged, not_watching, erased)


@transaction.atomic
def close_by_hand(*, actor: Member, monitor: Monitor, stays: QuerySet[Stay]) -> None:
    """Close stays that the record system never closed, even if the monitor is off or has stopped."""
    actor.require(Permission.MANAGE_DATA)
    locking.lock(monitor)
    now, still_open = timezone.now(), stays.filter(is_closed=False)
    closed = dict(still_open.values_list("pk", "case__pseudonym"))
    still_open.update(told_closed_at=now, is_closed=True, unlogged_since=now, look_at=now)
    trail.changed(actor, f"Closed cases of the monitor “{monitor}”", patients=list(closed.values()))
    with _failure_left_to_the_clock(monitor):
        judging.lock_and_judge(monitor, list(closed)[: judging.BATCH_SIZE], now)


@contextmanager
def _failure_left_to_the_clock(monitor: Monitor) -> Iterator[None]:
    """Log a failure to judge. The events are safe, and the clock tries their cases again."""
    try:
        yield
    except Exception:
        logger.exception("Monitor %d could not judge a batch", monitor.pk)


def _check(events: Sequence[tuple[str, EventReport]], close: Collection[str], now: datetime) -> None:
    if len(events) + len(close) > MAX_PER_BATCH:
        raise InvalidParameter("events", f"A batch can hold at most {MAX_PER_BATCH:,} events and closes.")
    latest = (now + MAX_AHEAD).timestamp() * 1e6
    for place, (_, report) in enumerate(events):
        if report.end is not None and report.end < report.start:
            raise InvalidParameter(f"events.{place}.end", "The event ends before it starts.")
        for name, time in (("start", report.start), ("end", report.end)):
            if time is not None and time > latest:
                raise InvalidParameter(f"events.{place}.{name}", "That is more than a day in the future.")


def _store(
    actor: Member, monitor: Monitor, by_case: Mapping[str, list[EventReport]], close: set[str], now: datetime
) -> tuple[int, list[Stay], dict[str, str]]:
    """Store the reports. Return how many were new, the changed stays, and why each refused case was."""
    pseudonyms = {name: actor.hospital.pseudonym(name) for name in sorted({*by_case, *close})}
    known = monitor.stays.filter(case__dataset=monitor.dataset_id, case__pseudonym__in=pseudonyms.values())
    stays = {stay.case.pseudonym: stay for stay in known.select_related("case")}
    changed, added, refused, opened, freed = {}, {}, {}, [], 0
    additions, may_be_reading = {}, cache(lambda activity: _may_be_reading(monitor, activity))
    for identifier, pseudonym in pseudonyms.items():
        stay = stays.get(pseudonym) or Stay(monitor=monitor)
        new = readings.Additions(stay, by_case.get(identifier, ()), may_be_reading)
        if len(new.own) > MAX_REPORTS_PER_CASE or stay.report_count + new.count > EVENTS_PER_CASE:
            refused[identifier] = (
                f"A case can have at most {MAX_REPORTS_PER_CASE:,} events and revisions, "
                f"or {EVENTS_PER_CASE:,} with the readings of its series."
            )
            new = readings.Additions(stay, (), may_be_reading)
        additions[identifier], added[identifier] = new, new.count
        if not added[identifier] and (stay.told_closed_at or identifier not in close):
            continue
        was_open = bool(stay.pk) and not stay.is_closed
        new.apply()
        stay.look_at = now if stay.reports else None
        stay.told_closed_at = stay.told_closed_at or (now if identifier in close else None)
        summarise(monitor, stay, now, may_reopen=True)
        if stay.is_closed and stay.reports:
            stay.unlogged_since = stay.unlogged_since or now
        opened += [identifier] * (not stay.pk and not stay.is_closed)
        freed += was_open and stay.is_closed
        changed[identifier] = stay
    if opened:
        room = MAX_OPEN_CASES - monitor.stays.filter(is_closed=False).count() + freed
        for identifier in opened[max(room, 0) :]:
            del changed[identifier], added[identifier]
            refused[identifier] = (
                f"A monitor can follow at most {MAX_OPEN_CASES:,} open cases. Close those that have left."
            )
    first_heard = {pseudonyms[name]: name for name, stay in changed.items() if not stay.pk}
    for case in _cases(monitor, first_heard):
        changed[first_heard[case.pseudonym]].case = case
    fields = ["reports", "reading_count", "latest_readings", "unjudged_from", "told_closed_at", "look_at"]
    judging.save_stays(list(changed.values()), [*fields, *SUMMARISED])
    readings.save([row for identifier in changed for row in additions[identifier].rows.values()])
    if not monitor.heard_at or abs(now - monitor.heard_at) >= timedelta(seconds=1):
        Monitor.objects.filter(pk=monitor.pk).update(heard_at=now)
    if first_heard:
        trail.changed(actor, f"Sent new cases to the monitor “{monitor}”", patients=list(first_heard))
    return sum(added.values()), [stay for stay in changed.values() if stay.reports], refused


def _may_be_reading(monitor: Monitor, activity: str) -> bool:
    try:
        return readings.may_be_reading(monitor, judging.assessor_of(monitor)[0], activity)
    except Refusal:  # Its detector cannot be read. What the next one needs in full is taken back then.
        return activity not in monitor.parameters["closing"]


def _cases(monitor: Monitor, identifiers: Mapping[str, str]) -> list[Case]:
    """Return the cases of these identifiers, given by pseudonym, and create those that the log lacks."""
    Case.objects.bulk_create(
        [
            Case(dataset_id=monitor.dataset_id, identifier=name, pseudonym=it)
            for it, name in identifiers.items()
        ],
        ignore_conflicts=True,
    )
    return list(Case.objects.filter(dataset=monitor.dataset_id, pseudonym__in=identifiers))


def _any_unjudged(actor: Member, monitor: Monitor, identifiers: Collection[str], now: datetime) -> bool:
    pseudonyms = [actor.hospital.pseudonym(name) for name in identifiers]
    stays = monitor.stays.filter(case__dataset=monitor.dataset_id, case__pseudonym__in=pseudonyms)
    return stays.filter(Q(look_at__lte=now) | ~Q(trouble="")).exists()


def _in_words(refused: Mapping[str, str]) -> str:
    names, reasons = list(refused), " ".join(dict.fromkeys(refused.values()))
    more = f" and {len(names) - MAX_NAMED:,} more" if len(names) > MAX_NAMED else ""
    return (
        f"The new events of {counted(len(names), 'case')} were not stored: "
        f"{', '.join(names[:MAX_NAMED])}{more}. {reasons} The rest of the batch was stored."
    )
