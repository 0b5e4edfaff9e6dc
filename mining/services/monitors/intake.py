"""Taking in events. They are committed before they are judged, and before the sender hears back."""

import logging
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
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
    by_case = defaultdict(list)
    for identifier, report in events:
        by_case[identifier].append(report)
    with transaction.atomic():
        setup.lock(monitor)
        if reason := setup.why_not_watching(monitor):
            raise Refusal(f"{reason} Nothing was stored: send these events again then.")
        new, changed = _store(actor, monitor, by_case, set(close), now or timezone.now())
    raised = []
    try:
        for begin in range(0, len(changed), judging.AT_ONCE):
            raised += judging.look(monitor, changed[begin : begin + judging.AT_ONCE], now)
    except Exception:
        # The events are safe, and their cases are marked for the clock, which tries again.
        logger.exception("Monitor %d could not judge a batch", monitor.pk)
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
) -> tuple[int, list[int]]:
    """Gives the number of new reports, and the stays that have changed."""
    pseudonyms = {name: actor.hospital.pseudonym(name) for name in sorted({*by_case, *close})}
    case_keys = _case_keys(monitor, pseudonyms)
    known = {stay.case_id: stay for stay in monitor.stays.filter(case__in=case_keys.values())}
    closing, merged = set(monitor.parameters["closing"]), monitor.merged
    new, opened, changed, first_heard = 0, 0, [], []
    for identifier, pseudonym in pseudonyms.items():
        stay = known.get(case_keys[pseudonym]) or Stay(monitor=monitor, case_id=case_keys[pseudonym])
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
    Monitor.objects.filter(pk=monitor.pk).update(heard_at=now)
    if first_heard:
        trail.changed(actor, f"Sent new cases to the monitor “{monitor}”", patients=first_heard)
    return new, [stay.pk for stay in changed if stay.reports]


def _summarise(
    stay: Stay, reports: list[Report], closing: set[str], merged: Mapping[str, str], now: datetime
) -> None:
    events = events_from(judging.renamed(reports, merged))
    stay.reports, stay.is_closed = reports, stay.was_told_closed or until_closed(events, closing)[1]
    if events:
        stay.started_at, stay.latest_at = moment(events[0].start), moment(events[-1].start)
        stay.latest_activity, stay.look_at = events[-1].activity, now
        stay.unlogged_since = (stay.unlogged_since or now) if stay.is_closed else None


def _case_keys(monitor: Monitor, pseudonyms: Mapping[str, str]) -> dict[str, int]:
    """By pseudonym, adding the cases that the log lacks."""

    def found(wanted: Iterable[str]) -> dict[str, int]:
        cases = Case.objects.filter(dataset=monitor.dataset_id, pseudonym__in=wanted)
        return dict(cases.values_list("pseudonym", "pk"))

    keys = found(pseudonyms.values())
    new = [
        Case(dataset_id=monitor.dataset_id, identifier=identifier, pseudonym=pseudonym)
        for identifier, pseudonym in pseudonyms.items()
        if pseudonym not in keys
    ]
    Case.objects.bulk_create(new, ignore_conflicts=True)
    return keys | found([case.pseudonym for case in new])
