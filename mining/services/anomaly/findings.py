"""A run's flagged cases in overview: grouped by reason, and by the methods that flag them."""

from dataclasses import dataclass

import numpy as np
from django.db.models import Count, Min, QuerySet
from numpy.typing import NDArray

from mining.engines.anomaly.flagging import highest_unflagged
from mining.engines.anomaly.parameters import METHODS
from mining.models.anomaly import Reason
from mining.models.studies import Run
from mining.services.bulk import load_arrays


@dataclass(frozen=True)
class Group:
    """The flagged cases with one main reason."""

    key: str
    title: str
    kind: str
    cases: int
    first_rank: int


@dataclass(frozen=True, eq=False)
class Verdicts:
    """What one method says when it flags as many cases as the study does. Arrays are by position."""

    method: str
    label: str
    rank: NDArray[np.int64]  # Cases that tie share the best of their ranks.
    flagged: NDArray[np.bool_]


def main_reasons(run: Run) -> QuerySet[Reason]:
    return Reason.objects.filter(score__run=run, score__rank__lte=run.threshold.flagged, place=1)


def by_reason(run: Run, most: int | None = None, also: str | None = None) -> list[Group]:
    """The largest first. The group with the key `also` is given even when it is past the `most`."""
    rows = main_reasons(run).values_list("key", "title", "kind")
    counted = rows.annotate(cases=Count("pk"), first=Min("score__rank")).order_by("-cases", "first")
    groups = [Group(*row) for row in counted]
    return [group for place, group in enumerate(groups) if most is None or place < most or group.key == also]


def by_method(run: Run) -> list[Verdicts]:
    """The study's own method first."""
    scores = load_arrays(run, "scores")
    return [
        Verdicts(
            method,
            METHODS[method],
            np.searchsorted(np.sort(-scores[method]), -scores[method]) + 1,
            scores[method] > highest_unflagged(scores[method], run.threshold.flagged),
        )
        for method in sorted(scores, key=lambda method: method != run.parameters["method"])
    ]
