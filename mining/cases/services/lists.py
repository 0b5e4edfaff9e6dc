"""The filtered lists of cases. A list's page, its export and the API all take their rows from here."""

from dataclasses import dataclass

import numpy as np
from django.db.models import Q, QuerySet
from numpy.typing import NDArray

from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from careweb.paging import Counted, LazyRows
from mining.cases.services import cases, selection
from mining.cases.services.criteria import timing
from mining.datasets.services.logs import storage
from mining.engines.logs.cohorts import Definition
from mining.engines.logs.quality import Flaw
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
class Criteria:
    """What a case must meet to be listed."""

    search: str | None = None
    activity: int | None = None  # Its code in the version that is listed.
    flaw: str | None = None
    cohort: Definition | None = None


def orders_for(member: Member, cohort: Definition | None) -> list[str]:
    """The `ORDERS` in which the member may list a log's cases. The first is the default."""
    left_out = set() if cohort and cohort.times else {"wait"}
    if not member.can(Permission.SEE_IDENTITY):  # An order by date would tell who came before whom.
        left_out |= {"-started_at", "started_at"}
    return [order for order in ORDERS if order not in left_out]


def log_cases(
    member: Member, log: Dataset, criteria: Criteria, order: str | None = None
) -> Counted | LazyRows:
    """The traces of the log's current version."""
    allowed = orders_for(member, criteria.cohort)
    if (order := order or allowed[0]) not in allowed:
        raise InvalidParameter("order", f"Choose one of: {', '.join(allowed)}.")
    wanted = meeting(member, log.version, criteria)
    traces = log.version.traces.filter(wanted).select_related("case").defer("events", "attributes", "details")
    if order == "wait":
        assert criteria.cohort
        waits = timing(log.version, criteria.cohort.times[0]).times
        return _longest_waiting(member, traces, criteria.search, waits)
    ordered = cases.exact_first(member, traces.order_by(order, "position"), criteria.search)
    return Counted(ordered, None if wanted else log.version.case_count)


def meeting(member: Member, version: Version, criteria: Criteria) -> Q:
    """A filter for the version's traces.

    A run's cohort may have renamed or left out events, so flaws and cohorts are judged on the whole version.
    """
    whole = version.parent or version
    judged = selection.members(whole, criteria.cohort) if criteria.cohort else Q()
    if criteria.flaw:
        judged &= storage.with_flaw(Flaw[criteria.flaw.upper()])
    if judged and version.parent:
        judged = Q(case__in=whole.traces.filter(judged).values("case"))
    return cases.matching(member, criteria.search, criteria.activity) & judged


def _longest_waiting(
    member: Member, traces: QuerySet[Trace], search: str | None, waits: NDArray[np.float64]
) -> LazyRows:
    """Those whose wait never ended come first."""
    rows = traces.values_list("position", cases.inexactness(member, search))
    positions, inexact = np.array(list(rows), np.int64).reshape(-1, 2).T
    order = np.lexsort((positions, -np.nan_to_num(waits[positions], nan=np.inf), inexact))

    def at(page: list[int]) -> list[Trace]:
        trace_at = {trace.position: trace for trace in traces.filter(position__in=page)}
        return [trace_at[position] for position in page]

    return LazyRows(positions[order].tolist(), at)
