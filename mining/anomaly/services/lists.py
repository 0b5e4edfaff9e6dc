"""An anomaly run's ranked cases, for its page, its export and the API."""

from django.db.models import Q

from careweb.accounts.models import Member
from careweb.paging import Counted
from mining.cases.services import cases
from mining.cases.services.lists import Criteria, meeting
from mining.models.studies import Run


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
    if of_traces := meeting(member, run.version, criteria):
        wanted &= Q(trace__in=run.version.traces.filter(of_traces))
    if reason:
        wanted &= Q(reasons__place=1, reasons__key=reason)
    if pseudonym:
        wanted &= Q(trace__case__dataset=run.study.dataset, trace__case__pseudonym=pseudonym)
    scores = run.scores.filter(wanted, rank__gte=ranks.start, rank__lt=ranks.stop).order_by("rank")
    scores = cases.exact_first(member, scores, criteria.search, "trace__")
    return Counted(scores, None if wanted else len(ranks))
