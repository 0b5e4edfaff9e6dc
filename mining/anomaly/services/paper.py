"""Stores what the similarity methods give beyond a score: clusters, neighbours and the sweeps."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from mining.engines.anomaly.paper.study import PaperStudy
from mining.models.anomaly import Cluster
from mining.models.bulk import copy_rows
from mining.models.studies import Run


def neighbours_of(study: PaperStudy, ranking: NDArray[np.int64]) -> list[list[int]]:
    fronts = study.fronts
    steps = (np.argsort(ranking) + 1)[fronts.case].tolist()
    return [steps[begin:end] for begin, end in pairwise(fronts.offsets.tolist())]


def save_clusters(run: Run, study: PaperStudy, keys: Sequence[int]) -> None:
    copy_rows(Cluster, ["run", "number", "size", "typical", "cohesion"], _cluster_rows(run, study, keys))


def _cluster_rows(run: Run, study: PaperStudy, keys: Sequence[int]) -> Iterator[tuple[object, ...]]:
    sizes = np.bincount(study.cluster)
    cohesion = np.bincount(study.cluster, study.typicality) / sizes
    for index, typical in enumerate(study.typical_case):
        yield run.pk, index + 1, int(sizes[index]), keys[typical], float(cohesion[index])
