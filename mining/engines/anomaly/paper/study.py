"""A whole study: cross-validated normality, the log's clusters, and the sweep over k and both measures."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from careweb.errors import Refusal
from mining.engines.anomaly.paper.clusters import Clusterings
from mining.engines.anomaly.paper.nearest import ParetoFronts, find_fronts
from mining.engines.anomaly.paper.normality import ClusterModels, fit, normality, sum_closeness
from mining.engines.anomaly.paper.threshold import theta_for
from mining.engines.anomaly.paper.tiles import Pairs
from mining.engines.anomaly.paper.traces import DistinctTraces, traces_of
from mining.engines.anomaly.parameters import MEASURES, AnomalyParameters, Measure
from mining.engines.logs.event_log import EventLog
from mining.engines.progress import Progress, part_of, silent

SWEPT_KS = range(3, 11)
THETAS = np.arange(101) / 100  # Where normality is binned, and the sweep over θ is drawn.
MAX_CASES_TIMES_FOLDS = 2_500_000  # Every fold's models are held at once.
_WHOLE_LOG = -1  # The training set after those of the folds.


@dataclass(frozen=True, eq=False)
class Sweep:
    measures: tuple[Measure, ...]
    ks: tuple[int, ...]
    normality: NDArray[np.float64]  # [measure, k, case], held out.
    cluster_counts: NDArray[np.int32]  # [measure, k], in the whole log.

    @property
    def flagged(self) -> NDArray[np.int64]:
        """Return how many cases are flagged at each of `THETAS`: [measure, k, θ]."""
        return np.apply_along_axis(np.searchsorted, -1, np.sort(self.normality), THETAS)


@dataclass(frozen=True, eq=False)
class PaperStudy:
    """The results for the chosen measure and k. Cases are given by their place in the log."""

    normality: NDArray[np.float64]  # Each case's held-out Δ. It is flagged when this is below θ.
    theta: float  # As given, or else proposed from the share to flag.
    cluster: NDArray[np.int32]  # Of each case, in the whole log; 0 is the largest.
    typicality: NDArray[np.float64]  # Each case's mean similarity to the cases of its cluster.
    typical_case: NDArray[np.int64]  # Of each cluster.
    fronts: ParetoFronts
    sweep: Sweep

    def nearest_normal(self, case: int, theta: float) -> tuple[int, float] | None:
        """Return the most similar other case that is normal at this θ, and its similarity."""
        fronts = self.fronts
        for step in range(fronts.offsets[case], fronts.offsets[case + 1]):
            if self.normality[fronts.case[step]] >= theta:
                return int(fronts.case[step]), float(fronts.similarity[step])
        return None


def run_study(
    log: EventLog, parameters: AnomalyParameters, progress: Progress = silent, *, sweep: bool = True
) -> PaperStudy:
    """Run the study. Without `sweep`, its sweep holds only the chosen measure and k."""
    _check_size(log, parameters.similarity_folds)
    measures = tuple(MEASURES) if sweep else (parameters.measure,)
    ks = tuple(sorted({*SWEPT_KS, parameters.k})) if sweep else (parameters.k,)
    which = ks.index(parameters.k)
    swept = Sweep(
        measures,
        ks,
        np.empty((len(measures), len(ks), log.case_count)),
        np.empty((len(measures), len(ks)), np.int32),
    )

    def validate(measure: Measure, progress: Progress) -> tuple[Pairs, ClusterModels, NDArray[np.float64]]:
        traces = traces_of(log, measure, parameters.resolution)
        pairs = Pairs.within(traces, part_of(progress, 0, 0.3))
        models, by_trace = _cross_validate(pairs, ks, parameters, part_of(progress, 0.3, 1))
        swept.normality[measures.index(measure)] = by_trace[:, traces.of_case]
        swept.cluster_counts[measures.index(measure)] = models.clusters.counts[_WHOLE_LOG]
        return pairs, models, by_trace[which]

    # The other measure goes first, so that its matrix and models are gone before the chosen one's are made.
    others = 0.3 if sweep else 0
    for measure in set(measures) - {parameters.measure}:
        validate(measure, part_of(progress, 0, others))
    pairs, models, by_trace = validate(parameters.measure, part_of(progress, others, 0.85))
    return _study(log, parameters, pairs, models, which, by_trace, swept, part_of(progress, 0.85, 1))


def describe_study(
    log: EventLog,
    parameters: AnomalyParameters,
    sweep: Sweep,
    cluster: NDArray[np.int32],
    progress: Progress = silent,
) -> PaperStudy:
    """Find the typical and nearest normal cases again, for normalities and clusters that are given."""
    _check_size(log, parameters.similarity_folds)
    traces = traces_of(log, parameters.measure, parameters.resolution)
    pairs = Pairs.within(traces, part_of(progress, 0, 0.4))
    first_cases = np.unique(traces.of_case, return_index=True)[1]
    numbers, of_trace = np.unique(cluster[first_cases], return_inverse=True)
    clusters = Clusterings(np.array([[len(numbers)]], np.int32), of_trace.astype(np.int32)[None, None])
    models = sum_closeness(pairs, traces.copies.astype(np.int32)[None], clusters, part_of(progress, 0.4, 0.7))
    chosen = sweep.normality[sweep.measures.index(parameters.measure), sweep.ks.index(parameters.k)]
    return _study(log, parameters, pairs, models, 0, chosen[first_cases], sweep, part_of(progress, 0.7, 1))


def _study(
    log: EventLog,
    parameters: AnomalyParameters,
    pairs: Pairs,
    models: ClusterModels,
    which: int,
    by_trace: NDArray[np.float64],
    sweep: Sweep,
    progress: Progress,
) -> PaperStudy:
    traces = pairs.rows
    cases = _cases_by_trace(log, traces)
    cluster, typicality, typical_trace = _describe_clusters(models, which)
    held_out = by_trace[traces.of_case]
    return PaperStudy(
        normality=held_out,
        theta=theta_for(held_out, parameters),
        cluster=cluster[traces.of_case],
        typicality=typicality[traces.of_case],
        typical_case=cases[np.searchsorted(traces.of_case[cases], typical_trace)],
        fronts=find_fronts(pairs, by_trace, cases, progress),
        sweep=sweep,
    )


def assign_folds(traces: DistinctTraces, folds: int, seed: int) -> NDArray[np.int32]:
    """Return how many cases of each trace each fold holds. Cases are sorted by content, then shuffled."""
    order = np.repeat(np.arange(len(traces)), traces.copies)
    folds = min(folds, len(order))
    fold = np.random.default_rng(seed).permutation(len(order)) % folds
    counts = np.bincount(fold * len(traces) + order, minlength=folds * len(traces))
    return counts.reshape(folds, -1).astype(np.int32)


def _cross_validate(
    pairs: Pairs, ks: Sequence[int], parameters: AnomalyParameters, progress: Progress
) -> tuple[ClusterModels, NDArray[np.float64]]:
    tested = assign_folds(pairs.rows, parameters.similarity_folds, parameters.seed)
    copies = pairs.rows.copies.astype(np.int32)
    models = fit(pairs, np.vstack([copies - tested, copies]), ks, part_of(progress, 0, 0.65))
    return models, normality(pairs, models, tested, part_of(progress, 0.65, 1))


def _describe_clusters(
    models: ClusterModels, which: int
) -> tuple[NDArray[np.int32], NDArray[np.float64], NDArray[np.int64]]:
    """Return each trace's cluster in the whole log (by size), its typicality, and each cluster's best."""
    found = models.clusters.of_trace[_WHOLE_LOG, which]
    sizes = np.bincount(found, models.trained[_WHOLE_LOG])
    typicality = np.round(models.closeness[_WHOLE_LOG, which] / sizes[found], 12)
    cluster = np.argsort(np.argsort(-sizes, kind="stable")).astype(np.int32)[found]
    ranked = np.lexsort((-typicality, cluster))
    return cluster, typicality, ranked[np.searchsorted(cluster[ranked], np.arange(len(sizes)))]


def _cases_by_trace(log: EventLog, traces: DistinctTraces) -> NDArray[np.int64]:
    """Return the cases sorted by trace. The earliest of a trace comes first and stands for them all."""
    # Cases that began together are told apart by checksums of what the trace leaves out.
    place = np.arange(1, log.event_count + 1) - log.offsets[log.case_of_event]
    columns = (log.start, log.end, log.result.codes, log.resource.codes)
    checksums = [np.diff(np.append(0, np.cumsum(column * place**2))[log.offsets]) for column in columns]
    began = np.append(log.start, 0)[log.offsets[:-1]] * (log.lengths > 0)
    return np.lexsort((*checksums, began, traces.of_case))


def _check_size(log: EventLog, folds: int) -> None:
    if log.case_count < 2:
        raise Refusal(
            f"Each case is judged against the others, so 2 are needed; the log has {log.case_count}. "
            "Check that the case column is the right one."
        )
    if log.case_count * min(folds, log.case_count) > MAX_CASES_TIMES_FOLDS:
        raise Refusal(
            f"{log.case_count:,} cases in {folds:,} folds are too many: cases times folds can be at most "
            f"{MAX_CASES_TIMES_FOLDS:,}. Use fewer folds, or a part of the log."
        )
