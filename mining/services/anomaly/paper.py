"""Runs the anomaly paper's method and stores its results."""

from collections.abc import Iterator, Sequence

import numpy as np

from mining.engines.anomaly.paper.study import PaperStudy, run_study
from mining.engines.anomaly.parameters import AnomalyParameters
from mining.engines.progress import Progress
from mining.models.anomaly import CaseScore, Cluster
from mining.models.studies import Run
from mining.services.anomaly import thresholds
from mining.services.bulk import copy_rows, save_arrays
from mining.services.declarations import Results
from mining.services.logs.storage import load_log, trace_keys

# Where the score distribution is binned, and the sweep over θ is drawn.
THETAS = np.arange(101) / 100


def compute(run: Run, parameters: AnomalyParameters, progress: Progress) -> Results:
    progress(0, "Loading the log")
    study = run_study(load_log(run.version), parameters, progress)
    sweep = study.sweep
    ranked = np.sort(sweep.normality)
    summary = {
        "distribution": np.histogram(study.normality.clip(0, 1), THETAS)[0].tolist(),
        "measures": sweep.measures,
        "ks": sweep.ks,
        "flagged_by_theta": [[np.searchsorted(row, THETAS).tolist() for row in rows] for rows in ranked],
        "cluster_counts": sweep.cluster_counts.tolist(),
    }

    def save() -> None:
        keys = trace_keys(run.version)
        fields = ["run", "trace", "rank", "normality", "cluster", "neighbours"]
        copy_rows(CaseScore, fields, _score_rows(run, study, keys))
        copy_rows(Cluster, ["run", "number", "size", "typical", "cohesion"], _cluster_rows(run, study, keys))
        save_arrays(run, "normality", {"chosen": study.normality, "sweep": sweep.normality})
        thresholds.cut(run, study.theta)

    return Results(summary, save)


def _score_rows(run: Run, study: PaperStudy, keys: Sequence[int]) -> Iterator[tuple[object, ...]]:
    stairs = study.staircases
    steps = list(zip(stairs.case.tolist(), study.normality[stairs.case].tolist(), strict=True))
    offsets, normality, cluster = stairs.offsets.tolist(), study.normality.tolist(), study.cluster.tolist()
    for rank, case in enumerate(np.argsort(study.normality, kind="stable").tolist(), 1):
        yield (
            run.pk,
            keys[case],
            rank,
            normality[case],
            cluster[case] + 1,
            steps[offsets[case] : offsets[case + 1]],
        )


def _cluster_rows(run: Run, study: PaperStudy, keys: Sequence[int]) -> Iterator[tuple[object, ...]]:
    sizes = np.bincount(study.cluster)
    cohesion = np.bincount(study.cluster, study.typicality) / sizes
    for index, typical in enumerate(study.typical_case):
        yield run.pk, index + 1, int(sizes[index]), keys[typical], float(cohesion[index])
