"""Scores, flags and reasons, by cross-validation or against a separate training log."""

import numpy as np
from numpy.typing import NDArray

from careweb.errors import Refusal
from mining.engines.anomaly.detection import Detection, run_alone
from mining.engines.anomaly.findings import Findings
from mining.engines.anomaly.paper.normality import fit, normality
from mining.engines.anomaly.paper.reasons import differences
from mining.engines.anomaly.paper.similarity import Rows, Similarities
from mining.engines.anomaly.paper.threshold import theta_for
from mining.engines.anomaly.paper.tiles import Pairs
from mining.engines.anomaly.paper.traces import traces_of
from mining.engines.anomaly.parameters import AnomalyParameters
from mining.engines.kernels import in_threads
from mining.engines.logs.event_log import EventLog
from mining.engines.progress import Progress, part_of, silent
from mining.engines.words import percent


def detect(
    log: EventLog, parameters: AnomalyParameters, train: EventLog | None = None, progress: Progress = silent
) -> Findings:
    """Score, flag and explain each case by similarity: by edit distance if that is the method."""
    parameters = parameters.model_copy(update={"method": parameters.measure})
    if train is not None:
        return _detect_against(log, train, parameters, progress)
    return _explain(run_alone(log, parameters, part_of(progress, 0, 0.9)), part_of(progress, 0.9, 1))


def _explain(detection: Detection, progress: Progress) -> Findings:
    """Say how each flagged case differs from its nearest normal one."""
    log, parameters, study = detection.log, detection.parameters, detection.similarity
    assert study
    traces = traces_of(log, parameters.measure, parameters.resolution)

    def reason(case: int) -> str:
        nearest = study.nearest_normal(case, study.theta)
        if nearest is None:
            return "No case of the log is normal at this θ"
        ours, theirs = traces[traces.of_case[case]], traces[traces.of_case[nearest[0]]]
        found = differences(ours, theirs, log.activity.names, parameters.resolution)
        return _reason("normal case", nearest[1], found)

    reasons = {case: reason(case) for case in np.flatnonzero(detection.flagged).tolist()}
    return _findings(study.normality, study.theta, [reasons.get(case, "") for case in range(log.case_count)])


def _detect_against(
    log: EventLog, train: EventLog, parameters: AnomalyParameters, progress: Progress
) -> Findings:
    """Score, flag and explain each case by the clusters of `train`."""
    if not (log.case_count and train.case_count):
        raise Refusal("The log and the training log each need at least one case.")
    names = sorted({*log.activity.names, *train.activity.names})
    ours, theirs = (
        traces_of(each, parameters.measure, parameters.resolution, names) for each in (log, train)
    )
    trained = theirs.copies.astype(np.int32)[None]
    within = Pairs.within(theirs, part_of(progress, 0, 0.3))
    models = fit(within, trained, [parameters.k], part_of(progress, 0.3, 0.6))
    pairs, across = Pairs(theirs, within.bins, ours), Similarities(ours, theirs)
    by_trace = normality(pairs, models, np.ones((1, len(ours)), np.int32), part_of(progress, 0.6, 0.9))[0]
    theta = theta_for(by_trace[ours.of_case], parameters)

    def reasons_for(flagged: Rows) -> dict[int, str]:
        reasons = {}
        for trace, row in zip(flagged.tolist(), across.of(flagged), strict=True):
            nearest = int(row.argmax())
            found = differences(ours[trace], theirs[nearest], names, parameters.resolution)
            reasons[trace] = _reason("training case", row[nearest], found)
        return reasons

    runs = across.split(np.flatnonzero(by_trace < theta))
    parts = in_threads(reasons_for, runs, part_of(progress, 0.9, 1), "Explaining flagged cases")
    reasons = {trace: reason for part in parts for trace, reason in part.items()}
    return _findings(
        by_trace[ours.of_case], theta, [reasons.get(trace, "") for trace in ours.of_case.tolist()]
    )


def _reason(other: str, similarity: float, found: list[str]) -> str:
    if not found:
        return f"Far from every cluster, though the nearest {other} is {percent(similarity)} similar"
    return f"Compared with the nearest {other} ({percent(similarity)} similar): {'; '.join(found)}"


def _findings(normality: NDArray[np.float64], theta: float, reasons: list[str]) -> Findings:
    return Findings(np.round(1 - normality, 12), normality < theta, reasons, f"normality below θ = {theta}")
