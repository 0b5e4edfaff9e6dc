"""Reads a time with no offset in the hour that comes twice when the clocks go back."""

from collections.abc import Sequence
from datetime import datetime
from typing import Self

from mining.engines.monitoring.stream import EventReport
from mining.engines.time_units import MINUTE
from mining.models.monitors import Monitor
from mining.monitors.services.timelines import microseconds, own_reports

CLOCK_ERROR = 5 * MINUTE  # The sender's clock may be this far ahead.


class RepeatedTime(int):
    """The first of the two instants that a local time can mean."""

    second: int

    @classmethod
    def of(cls, first: int, second: int) -> Self:
        time = cls(first)
        time.second = second
        return time


def settled(monitor: Monitor, case: str, report: EventReport, now: datetime) -> EventReport:
    """Return the report with one instant for each of its times.

    An event that was sent before keeps its times. Otherwise the second is meant if it has just passed.
    """
    if not any(isinstance(time, RepeatedTime) for time in (report.start, report.end)):
        return report
    starts = _instants(report.start)
    known = [it for it in _stored(monitor, case, starts) if it.start in starts and _may_repeat(report, it)]
    ends = [] if report.end is None else _instants(report.end)
    starts = [it for it in starts if not ends or it <= ends[-1]] or starts
    start = _choose(starts, [it.start for it in known], now)
    if not ends:
        return report._replace(start=start)
    ends = [it for it in ends if it >= start] or ends
    return report._replace(start=start, end=_choose(ends, [it.end for it in known], now))


def _instants(time: int) -> list[int]:
    return [int(time), time.second] if isinstance(time, RepeatedTime) else [time]


def _choose(instants: Sequence[int], known: Sequence[int | None], now: datetime) -> int:
    first, second = instants[0], instants[-1]
    if stored := [it for it in instants if it in known]:
        return stored[-1]
    return second if -CLOCK_ERROR <= microseconds(now) - second < second - first else first


def _may_repeat(report: EventReport, stored: EventReport) -> bool:
    if report.id or stored.id:
        return report.id == stored.id
    details = (report.result, stored.result), (report.resource, stored.resource)
    return report.activity == stored.activity and all(
        not new or not old or new == old for new, old in details
    )


def _stored(monitor: Monitor, case: str, starts: Sequence[int]) -> list[EventReport]:
    pseudonym = monitor.dataset.hospital.pseudonym(case)
    if not (
        stay := monitor.stays.filter(case__dataset=monitor.dataset_id, case__pseudonym=pseudonym).first()
    ):
        return []
    rows = stay.readings.filter(start__in=starts).values_list("reports", flat=True)
    return own_reports(stay) + [EventReport(*values) for row in rows for values in row]
