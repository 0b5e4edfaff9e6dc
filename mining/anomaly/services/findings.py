"""A run's flagged cases in overview: grouped by reason, and by the methods that flag them."""

from dataclasses import dataclass

import numpy as np
from django.db.models import Count, Min, QuerySet
from numpy.typing import NDArray

from mining.anomaly.results import AnomalyResults
from mining.engines.anomaly.flagging import highest_unflagged
from mining.engines.anomaly.parameters import RANKINGS
from mining.models.anomaly import Reason
from mining.models.studies import Run


@dataclass(frozen=True, eq=False)
class MethodFlags:
    """What one method says when it flags as many cases as the study does. Arrays are by position."""

    label: str
    score: NDArray[np.float64]
    rising: NDArray[np.float64]  # The same scores, sorted.
    flagged: NDArray[np.bool_]

    def rank(self, position: int) -> int:
        """Return a case's rank. Cases that tie share the best of their ranks."""
        return len(self.rising) - int(self.rising.searchsorted(self.score[position], "right")) + 1


def main_reasons(run: Run, flagged: int) -> QuerySet[Reason]:
    return Reason.objects.filter(score__run=run, score__rank__lte=flagged, place=1)


def grouped(run: Run, flagged: int) -> list[tuple[str, str, str, int, int]]:
    """Return the fields of each `results.ReasonGroup`, for a threshold to keep."""
    rows = main_reasons(run, flagged).values_list("key", "title", "kind")
    return list(rows.annotate(cases=Count("pk"), first=Min("score__rank")).order_by("-cases", "first"))


def by_method(run: Run) -> list[MethodFlags]:
    """Return each ranking's flags, the study's own first."""
    results = AnomalyResults(run)
    scores, count = results.scores(), run.threshold.flagged
    return [
        MethodFlags(RANKINGS[method], score, np.sort(score), score > highest_unflagged(score, count))
        for method, score in sorted(scores.items(), key=lambda it: it[0] != results.ranked_by)
    ]
