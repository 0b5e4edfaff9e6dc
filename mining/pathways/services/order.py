"""Which of two steps patients had first. A simplified map cannot show that for every pair."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from mining.datasets.services.logs.columns import VersionCases
from mining.engines.criteria.cases import Integers, Mask
from mining.models.datasets import Version

MAX_STEPS = 12
_NEVER = np.iinfo(np.int64).max


class Order(NamedTuple):
    """The patients who had both steps, by when they first had the `other`."""

    other: str
    before: int
    together: int  # At the same time, or on the same day if either is only a date.
    after: int


class _Firsts(NamedTuple):
    time: Integers
    day: Integers
    is_date: Mask


def orders_with(version: Version, step: str, others: Collection[str]) -> list[Order]:
    """Compare a step with the commonest of the others. Those that most often precede it are listed first."""
    cases = VersionCases(version)
    names = [name for name, _, _ in version.summary["activities"] if name in others and name != step]
    own, orders = _firsts(cases, step), []
    for name in names[:MAX_STEPS]:
        other = _firsts(cases, name)
        later = np.where(own.is_date | other.is_date, other.day - own.day, other.time - own.time)
        if len(later := later[(own.time != _NEVER) & (other.time != _NEVER)]):
            orders.append(Order(name, *np.bincount(np.sign(later) + 1, minlength=3).tolist()))
    return sorted(orders, key=lambda it: (it.after - it.before) / sum(it[1:]))


def _firsts(cases: VersionCases, step: str) -> _Firsts:
    events, is_date = cases.events([step]), np.zeros(cases.count, bool)
    time, day = np.full((2, cases.count), _NEVER)
    np.minimum.at(time, events.case, events.start)
    if (days := events.days) and not days.in_file_order:
        np.minimum.at(day, events.case, days.start)
        is_date[events.case[days.start_is_date & (days.start == day[events.case])]] = True
    return _Firsts(time, day, is_date)
