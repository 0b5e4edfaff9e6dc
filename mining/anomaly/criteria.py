"""Criteria on what an anomaly run found: a flag, a cluster and a main reason."""

from collections.abc import Mapping
from typing import Literal

import numpy as np
from django.contrib.postgres.aggregates import ArrayAgg
from django.db.models import Q

from careweb.accounts.models import Member
from mining.anomaly.results import AnomalyResults
from mining.datasets.services.logs.columns import load_case_keys
from mining.engines.criteria.cases import Integers
from mining.engines.parameters import parameter
from mining.models.datasets import Dataset
from mining.models.studies import Run
from mining.studies.criteria import RunFinding

MAX_REASONS_OFFERED = 50  # Of each run.


class ScoreFinding(RunFinding):
    """The base of criteria on a case's row in the ranking."""

    def score_filter(self, run: Run) -> Q:
        """Return a filter for the run's scores."""
        raise NotImplementedError

    def case_keys(self, run: Run) -> Integers:
        ranks = run.scores.filter(self.score_filter(run)).aggregate(all=ArrayAgg("rank", default=[]))["all"]
        return ranked_keys(run)[np.array(ranks, np.int64) - 1]


class Flagged(RunFinding):
    """The run flags the case at its present threshold, or scored it and does not."""

    title = "Flagged by a study"
    suitable = Q(threshold__isnull=False)
    kind: Literal["flagged"] = "flagged"
    status: Literal["flagged", "unflagged"] = parameter(
        "flagged", "The case is", "", choices={"flagged": "Flagged", "unflagged": "Scored, but not flagged"}
    )

    def ranks(self, run: Run) -> range:
        ranks, count = range(1, run.version.case_count + 1), run.threshold.flagged
        return ranks[:count] if self.status == "flagged" else ranks[count:]

    def case_keys(self, run: Run) -> Integers:
        ranks = self.ranks(run)
        return ranked_keys(run)[ranks.start - 1 : ranks.stop - 1]

    def words(self) -> str:
        return f"{'Flagged' if self.status == 'flagged' else 'Scored, but not flagged,'} by the chosen run"


class InCluster(ScoreFinding):
    """The run put the case in this cluster of similar cases."""

    title = "In a cluster"
    suitable = Q(clusters__number=1)
    kind: Literal["cluster"] = "cluster"
    number: int = parameter(..., "Cluster", "1 is the largest.", ge=1, lt=2**31)

    def score_filter(self, run: Run) -> Q:
        return Q(cluster=self.number)

    def words(self) -> str:
        return f"In cluster {self.number} of the chosen run"


class MainReason(ScoreFinding):
    """The strongest of the case's reasons has this key, be it flagged or not. Only the ranking asks this."""

    key: str = parameter(..., "Main reason", "", min_length=1)

    def score_filter(self, run: Run) -> Q:
        return Q(reasons__place=1, reasons__key=self.key)


class HasMainReason(MainReason):
    """The run flags the case, and the strongest of its reasons has this key."""

    title = "Flagged for a reason"
    suitable = Q(threshold__isnull=False, parameters__method="context")
    kind: Literal["reason"] = "reason"

    @classmethod
    def choices(cls, member: Member, dataset: Dataset) -> Mapping[str, Mapping[object, str]]:
        runs = cls.offered_runs(member, dataset).select_related("threshold").defer("summary")
        groups = (group for run in runs for group in AnomalyResults(run).reason_groups(MAX_REASONS_OFFERED))
        return {"run": {run.pk: str(run) for run in runs}, "key": {it.key: it.title for it in groups}}

    def score_filter(self, run: Run) -> Q:
        return super().score_filter(run) & Q(rank__lte=run.threshold.flagged)

    def words(self) -> str:
        return "Flagged for the chosen main reason"


def ranked_keys(run: Run) -> Integers:
    """Return the keys of the run's cases, by rank."""
    return load_case_keys(run.version)[AnomalyResults(run).ranking()]
