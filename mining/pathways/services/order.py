"""Which of two steps patients had first. A simplified map cannot show that for every pair."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from mining.datasets.services.logs.columns import VersionCases
from mining.engines.pathways.timing.milestones import FirstTimes
from mining.models.datasets import Version

MAX_STEPS = 12


class Order(NamedTuple):
    """The patients who had both steps, by when they first had the `other`."""

    other: str
    before: int
    together: int  # At the same time, or on the same day if either is only a date.
    after: int


def orders_with(version: Version, step: str, others: Collection[str]) -> list[Order]:
    """Compare a step with the commonest of the others. Those that most often precede it are listed first."""
    cases = VersionCases(version)
    names = [name for name, _, _ in version.summary["activities"] if name in others and name != step]
    own, orders = FirstTimes.of(cases, step), []
    for name in names[:MAX_STEPS]:
        if any(counts := np.bincount(FirstTimes.of(cases, name).order(own), minlength=3)[:3].tolist()):
            orders.append(Order(name, *counts))
    return sorted(orders, key=lambda it: (it.after - it.before) / sum(it[1:]))
