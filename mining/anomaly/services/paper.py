"""Stores what the similarity methods give beyond a score: clusters, neighbours and the sweeps."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from mining.engines.anomaly.paper.study import PaperStudy, Sweep
from mining.models.anomaly import Cluster
from mining.models.bulk import copy_rows, load_arrays, save_arrays
from mining.models.studies import Run

# Where normality is binned, and the sweep over θ is drawn.
THETAS = np.arange(101) / 100


def stored_sweep(run: Run) -> Sweep:
    measures, ks, counts = (run.results[key] for key in ("measures", "ks", "cluster_counts"))
    return Sweep(tuple(measures), tuple(ks), load_arrays(run, "normality")["sweep"], np.array(counts))


def summary_of(sweep: Sweep) -> dict[str, object]:
    ranked = np.sort(sweep.normality)
    return {
        "measures": sweep.measures,
        "ks": sweep.ks,
        "flagged_by_theta": [[np.searchsorted(row, THETAS).tolist() for row in rows] for rows in ranked],
        "cluster_counts": sweep.cluster_counts.tolist(),
    }


def neighbours_of(study: PaperStudy, ranking: NDArray[np.int64]) -> list[list[int]]:
    fronts = study.fronts
    steps = (np.argsort(ranking) + 1)[fronts.case].tolist()
    return [steps[begin:end] for begin, end in pairwise(fronts.offsets.tolist())]


def save(run: Run, study: PaperStudy, keys: Sequence[int]) -> None:
    save_clusters(run, study, keys)
    save_arrays(run, "normality", {"chosen": study.normality, "sweep": study.sweep.normality})


def save_clusters(run: Run, study: PaperStudy, keys: Sequence[int]) -> None:
    copy_rows(Cluster, ["run", "number", "size", "typical", "cohesion"], _cluster_rows(run, study, keys))


def _cluster_rows(run: Run, study: PaperStudy, keys: Sequence[int]) -> Iterator[tuple[object, ...]]:
    sizes = np.bincount(study.cluster)
    cohesion = np.bincount(study.cluster, study.typicality) / sizes
    for index, typical in enumerate(study.typical_case):
        yield run.pk, index + 1, int(sizes[index]), keys[typical], float(cohesion[index])
