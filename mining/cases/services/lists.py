"""The filtered lists of cases. A list's page, its export and the API all take their rows from here."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from django.db.models import QuerySet
from numpy.typing import NDArray

from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from careweb.paging import Counted, LazyRows
from mining.cases.services import cases, criteria
from mining.engines.criteria.base import Criterion
from mining.engines.criteria.between import TimeBetween
from mining.engines.criteria.case_facts import FlawName, HasFlaw
from mining.engines.criteria.cases import Mask
from mining.engines.criteria.cohorts import Definition
from mining.engines.criteria.events import HasEvent
from mining.engines.parameters import InvalidParameter
from mining.models.datasets import Dataset, Trace, Version

ORDERS = {
    "wait": "Longest wait",
    "-started_at": "Latest first",
    "started_at": "Earliest first",
    "position": "By pseudonym",
    "-stay": "Longest stay",
    "stay": "Shortest stay",
    "-event_count": "Most events",
}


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


def log_cases(
    member: Member, log: Dataset, wanted: ListFilter, order: str | None = None
) -> Counted | LazyRows:
    """Return the traces of the log's current version that meet the filter."""
    allowed, version = orders_for(member, log.version, wanted), log.version
    if (order := order or allowed[0]) not in allowed:
        raise InvalidParameter("order", f"Choose one of: {', '.join(allowed)}.")
    chosen = wanted.evaluate(member, version)
    traces = version.traces.select_related("case").defer("events", "attributes", "details")
    if order == "wait":
        assert chosen is not None
        waits = criteria.timing(version, wanted.times[0]).times
        return _longest_waiting(member, traces, wanted.search, chosen, waits)
    traces = traces.filter(cases.matching(member, wanted.search)).order_by(order, "position")
    if chosen is not None:
        traces = traces.filter(criteria.at_positions(chosen))
    count = version.case_count if chosen is None else int(chosen.sum())
    return Counted(cases.exact_first(member, traces, wanted.search), None if wanted.search else count)


def _longest_waiting(
    member: Member, traces: QuerySet[Trace], search: str | None, chosen: Mask, waits: NDArray[np.float64]
) -> LazyRows:
    """Order the chosen traces by their waits. Those whose wait never ended come first."""
    positions, inexact = np.flatnonzero(chosen), np.zeros(chosen.sum(), np.int64)
    if search:
        found = traces.filter(cases.matching(member, search), criteria.at_positions(chosen))
        rows = found.values_list("position", cases.inexactness(member, search))
        positions, inexact = np.array(list(rows), np.int64).reshape(-1, 2).T
    order = np.lexsort((positions, -np.nan_to_num(waits[positions], nan=np.inf), inexact))

    def at(page: list[int]) -> list[Trace]:
        trace_at = {trace.position: trace for trace in traces.filter(position__in=page)}
        return [trace_at[position] for position in page]

    return LazyRows(positions[order].tolist(), at)
