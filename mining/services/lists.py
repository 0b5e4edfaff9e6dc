"""The filtered lists of cases. A list's page, its export and the API all take their rows from here."""

from dataclasses import dataclass

import numpy as np
from django.db.models import Q, QuerySet
from numpy.typing import NDArray

from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from careweb.paging import Counted, LazyRows
from mining.engines.logs.cohorts import Definition
from mining.engines.logs.quality import Flaw
from mining.engines.parameters import InvalidParameter
from mining.models.anomaly import CaseScore
from mining.models.datasets import Dataset, Trace, Version
from mining.models.studies import Run
from mining.models.truth import Label
from mining.services import cases
from mining.services.cohorts import selection
from mining.services.logs import storage
from mining.services.pathways import conformance
from mining.services.review.queue import Queue
from mining.services.truth import labels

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
    left_out = set() if cohort and cohort.waits else {"wait"}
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
    wanted = _meeting(member, log.version, criteria)
    traces = log.version.traces.filter(wanted).select_related("case").defer("events", "attributes", "details")
    if order == "wait":
        assert criteria.cohort
        waits = selection.waits_of(log.version, criteria.cohort.waits[0])
        return _longest_waiting(member, traces, criteria.search, waits)
    ordered = cases.exact_first(member, traces.order_by(order, "position"), criteria.search)
    return Counted(ordered, None if wanted else log.version.case_count)


def ranking(
    member: Member,
    run: Run,
    criteria: Criteria,
    *,
    flagged: bool | None = None,
    cluster: int | None = None,
    reason: str | None = None,
    pseudonym: str | None = None,
) -> Counted:
    """An anomaly run's scores, by rank. `reason` is the key of the main one."""
    ranks, count = range(1, run.version.case_count + 1), run.threshold.flagged
    ranks = {None: ranks, True: ranks[:count], False: ranks[count:]}[flagged]
    wanted = Q() if cluster is None else Q(cluster=cluster)
    if of_traces := _meeting(member, run.version, criteria):
        wanted &= Q(trace__in=run.version.traces.filter(of_traces))
    if reason:
        wanted &= Q(reasons__place=1, reasons__key=reason)
    if pseudonym:
        wanted &= Q(trace__case__dataset=run.study.dataset, trace__case__pseudonym=pseudonym)
    scores = run.scores.filter(wanted, rank__gte=ranks.start, rank__lt=ranks.stop).order_by("rank")
    scores = cases.exact_first(member, scores, criteria.search, "trace__")
    return Counted(scores, None if wanted else len(ranks))


def review_queue(member: Member, queue: Queue, state: str, search: str | None = None) -> QuerySet[CaseScore]:
    """The flagged cases in a state that `Queue.in_state` takes, or "all" of them, by rank."""
    scores = queue.flagged if state == "all" else queue.in_state(state)
    found = scores.filter(cases.matching(member, search, trace="trace__"))
    return cases.exact_first(member, found, search, "trace__")


def fits(member: Member, run: Run, show: str, search: str | None = None) -> Counted:
    """A conformance run's cases, the furthest from the pathway first.

    `show` is "deviating", "none", "all" or one deviation's place in the ranking.
    """
    which = None if show == "deviating" else show
    found = cases.exact_first(member, conformance.fits_of(member, run, which, search), search, "trace__")
    rows = found.select_related("trace__case").defer("trace__events", "trace__details")
    return Counted(rows, None if search else conformance.count_of(run, which))


def label_history(member: Member, log: Dataset, search: str | None = None) -> QuerySet[Label]:
    """Every change to the log's labels, newest first."""
    found = Label.objects.filter(cases.matching(member, search), case__dataset=log)
    return cases.exact_first(member, labels.history(member, found), search)


def _meeting(member: Member, version: Version, criteria: Criteria) -> Q:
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
