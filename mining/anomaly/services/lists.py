"""An anomaly run's ranked cases, for its page, its export and the API."""

import numpy as np
from django.db.models import Q

from careweb.accounts.models import Member
from careweb.paging import Counted
from mining.anomaly.criteria import Flagged, InCluster, MainReason
from mining.anomaly.results import AnomalyResults
from mining.cases.services import cases
from mining.cases.services.criteria import at_positions
from mining.cases.services.lists import ListFilter
from mining.models.studies import Run


def ranking(
    member: Member,
    run: Run,
    wanted: ListFilter,
    *,
    flagged: bool | None = None,
    cluster: int | None = None,
    reason: str | None = None,
    pseudonym: str | None = None,
) -> Counted:
    """Return an anomaly run's scores that meet the filter, by rank. `reason` is the key of the main one."""
    ranks = range(1, run.version.case_count + 1)
    if flagged is not None:
        ranks = Flagged(run=run.pk, status="flagged" if flagged else "unflagged").ranks(run)
    scores, count = run.scores.filter(rank__gte=ranks.start, rank__lt=ranks.stop), len(ranks)
    if (chosen := wanted.evaluate(member, run.version)) is not None:
        by_rank = np.append(False, chosen[AnomalyResults(run).ranking()])
        scores, count = (
            scores.filter(at_positions(by_rank, "rank")),
            int(by_rank[ranks.start : ranks.stop].sum()),
        )
    # The run's own rows answer its findings by their indexes. A cluster that cannot exist has no rows.
    own = Q() if cluster is None else InCluster.model_construct(number=cluster).score_filter(run)
    if reason:
        own &= MainReason.model_construct(key=reason).score_filter(run)
    if wanted.search:
        own &= Q(trace__in=run.version.traces.filter(cases.matching(member, wanted.search)))
    if pseudonym:
        own &= Q(trace__case__dataset=run.study.dataset, trace__case__pseudonym=pseudonym)
    scores = cases.exact_first(member, scores.filter(own).order_by("rank"), wanted.search, "trace__")
    return Counted(scores, None if own else count)
