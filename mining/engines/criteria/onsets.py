"""Finds the event by which a case comes to meet criteria: its defining event."""

from collections.abc import Sequence

import numpy as np

from mining.engines.criteria.base import Criterion
from mining.engines.criteria.between import TimeBetween
from mining.engines.criteria.cases import CaseColumns, EventTable, Integers
from mining.engines.criteria.events import EndsWith, EventCount, HasEvent
from mining.engines.criteria.logic import AllOf, AnyOf
from mining.engines.logs.calendar_days import midnights

NO_ONSET = int(np.iinfo(np.int64).max)


def onsets(criteria: Sequence[Criterion], cases: CaseColumns) -> Integers:
    """Return the instant of each case's earliest defining event, by any of the criteria that it meets.

    It is NO_ONSET where no event makes a criterion true, as for an attribute or the lack of an event.
    """
    earliest = np.full(cases.count, NO_ONSET)
    for criterion in criteria:
        earliest = np.minimum(
            earliest, np.where(criterion.evaluate(cases), _onsets(criterion, cases), NO_ONSET)
        )
    return earliest


def _onsets(criterion: Criterion, cases: CaseColumns) -> Integers:
    if isinstance(criterion, AllOf | AnyOf):
        return onsets(criterion.criteria, cases)
    if isinstance(criterion, HasEvent):
        return _nth(criterion.events(cases), 1, cases)
    if isinstance(criterion, EventCount) and criterion.minimum:
        return _nth(criterion.select(cases), criterion.minimum, cases)
    if isinstance(criterion, EndsWith):
        return _nth(cases.events(criterion.activities), 1, cases)
    if isinstance(criterion, TimeBetween):
        # Whatever happens while the clock runs is already a sign of how long it will run.
        clock = criterion.timing(cases).clock_starts
        return np.where(np.isnan(clock), NO_ONSET, cases.starts + np.nan_to_num(clock).astype(np.int64))
    return np.full(cases.count, NO_ONSET)


def _nth(events: EventTable, number: int, cases: CaseColumns) -> Integers:
    start = cases.starts[events.case] + events.start
    if events.days and cases.dates and not events.days.in_file_order:  # A date may be any time of its day.
        start = np.where(events.days.start_is_date, midnights(events.days.start, cases.dates.timezone), start)
    order = np.lexsort((start, events.case))
    case, start = events.case[order], start[order]
    is_nth = np.arange(len(case)) - np.searchsorted(case, case) == number - 1
    found = np.full(cases.count, NO_ONSET)
    found[case[is_nth]] = start[is_nth]
    return found
