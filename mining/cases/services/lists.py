"""The filtered lists of cases. A list's page, its export and the API all take their rows from here."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from django.contrib.postgres.aggregates import ArrayAgg
from numpy.typing import NDArray

from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from careweb.paging import LazyRows
from mining.cases.services import cases, criteria
from mining.datasets.services.logs.columns import VersionCases, load_case_keys
from mining.datasets.services.logs.positions import listed_at
from mining.engines.criteria.base import Criterion
from mining.engines.criteria.between import TimeBetween
from mining.engines.criteria.case_facts import FlawName, HasFlaw
from mining.engines.criteria.cases import Integers, Mask
from mining.engines.criteria.cohorts import Definition
from mining.engines.criteria.events import HasEvent
from mining.engines.parameters import InvalidParameter
from mining.models.datasets import Dataset, Version

ORDERS = {
    "wait": "Longest wait",
    "-started_at": "Latest first",
    "started_at": "Earliest first",
    "position": "By pseudonym",
    "-stay": "Longest stay",
    "stay": "Shortest stay",
    "-event_count": "Most events",
}
_COLUMNS = {"started_at": "starts", "stay": "stays", "event_count": "lengths"}


@dataclass(frozen=True)
class ListFilter:
    """What a case must meet to be listed."""

    search: str | None = None
    activity: str | None = None  # Under its name in the version that is listed.
    flaw: FlawName | None = None
    cohort: Definition | None = None
    criteria: Sequence[Criterion] = ()

    @property
    def times(self) -> list[TimeBetween]:
        """The times between events that it asks about, which a log's list shows."""
        own = [it for it in self.criteria if isinstance(it, TimeBetween)]
        return own + (self.cohort.times if self.cohort else [])

    def evaluate(self, member: Member, version: Version) -> Mask | None:
        """Mark the cases that meet all but the search, or return None if nothing else is asked."""
        criteria.check_allowed(member, version.dataset, self.criteria)
        asked = [*(self.cohort.steps if self.cohort else ()), *self.criteria]
        if self.flaw:
            asked.append(HasFlaw(flaws=(self.flaw,)))
        found = [criteria.evaluate_on_whole(version, asked)] if asked else []
        if self.activity:
            found.append(criteria.evaluate(version, [HasEvent(activities=(self.activity,))]))
        return np.logical_and.reduce(found) if found else None


def orders_for(member: Member, version: Version, wanted: ListFilter) -> list[str]:
    """Return the `ORDERS` in which the member may list a log's cases. The first is the default."""
    left_out = set() if wanted.times else {"wait"}
    if not member.can(Permission.SEE_IDENTITY):  # An order by date would tell who came before whom.
        left_out |= {"-started_at", "started_at"}
    if not version.has_times:
        left_out |= {"wait", "-started_at", "started_at", "-stay", "stay"}
    return [order for order in ORDERS if order not in left_out]


def log_cases(member: Member, log: Dataset, wanted: ListFilter, order: str | None = None) -> LazyRows:
    """Return the traces of the log's current version that meet the filter."""
    allowed, version = orders_for(member, log.version, wanted), log.version
    if (order := order or allowed[0]) not in allowed:
        raise InvalidParameter("order", f"Choose one of: {', '.join(allowed)}.")
    chosen = wanted.evaluate(member, version)
    positions = np.arange(version.case_count) if chosen is None else np.flatnonzero(chosen)
    positions = positions[np.argsort(_sort_keys(version, wanted, order)[positions], kind="stable")]
    if wanted.search:
        positions = _found(member, version, wanted.search, positions)
    return LazyRows(positions.tolist(), partial(listed_at, version))


def _sort_keys(version: Version, wanted: ListFilter, order: str) -> NDArray[Any]:
    if order == "wait":  # Those whose wait never ended come first.
        return -np.nan_to_num(criteria.timing(version, wanted.times[0]).times, nan=np.inf)
    if order == "position":
        return np.arange(version.case_count)
    values: Integers = getattr(VersionCases(version), _COLUMNS[order.removeprefix("-")])
    return -values if order.startswith("-") else values


def _found(member: Member, version: Version, search: str, positions: Integers) -> Integers:
    """Keep the cases that the search finds, with the one that was searched for at the top."""
    hits = version.dataset.cases.filter(cases.matching(member, search, trace=None))
    ranked = hits.values_list(cases.inexactness(member, search, trace=None)).annotate(keys=ArrayAgg("pk"))
    keys = load_case_keys(version)[positions]
    return np.concatenate([positions[:0], *(positions[np.isin(keys, own)] for _, own in sorted(ranked))])
