"""Stores what the similarity methods give beyond a score: clusters, neighbours and the sweeps."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from mining.anomaly.results import AnomalyResults
from mining.engines.anomaly.paper.study import PaperStudy
from mining.models.anomaly import Cluster
from mining.models.bulk import copy_rows
from mining.models.studies import Run


def score_columns(run: Run, study: PaperStudy, ranking: NDArray[np.int64]) -> list[tuple[object, ...]]:
    """Return each case's cluster and neighbours, by position. Only a run by similarity keeps neighbours."""
    clusters, fronts = (study.cluster + 1).tolist(), study.fronts
    steps = [] if AnomalyResults(run).by_context else (np.argsort(ranking) + 1)[fronts.case].tolist()
    neighbours = (steps[begin:end] for begin, end in pairwise(fronts.offsets.tolist()))
    return list(zip(clusters, neighbours, strict=True))


def save_clusters(run: Run, study: PaperStudy, keys: Sequence[int]) -> None:
    sizes = np.bincount(study.cluster)
    cohesion = np.bincount(study.cluster, study.typicality) / sizes
    rows = (
        (run.pk, index + 1, int(sizes[index]), keys[typical], float(cohesion[index]))
        for index, typical in enumerate(study.typical_case)
    )
    copy_rows(Cluster, ["run", "number", "size", "typical", "cohesion"], rows)
