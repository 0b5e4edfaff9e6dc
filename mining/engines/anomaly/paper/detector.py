"""A similarity method's flags and reasons, by cross-validation or against a separate training log."""

import numpy as np
from numpy.typing import NDArray

from careweb.errors import Refusal
from mining.engines.anomaly.findings import Findings
from mining.engines.anomaly.paper.normality import fit, normality
from mining.engines.anomaly.paper.reasons import differences
from mining.engines.anomaly.paper.similarity import Rows, Similarities
from mining.engines.anomaly.paper.study import PaperStudy
from mining.engines.anomaly.paper.threshold import theta_for
from mining.engines.anomaly.paper.tiles import Pairs
from mining.engines.anomaly.paper.traces import traces_of
from mining.engines.anomaly.parameters import AnomalyParameters
from mining.engines.kernels import in_threads
from mining.engines.logs.event_log import EventLog
from mining.engines.progress import silent
from mining.engines.words import percent


def explain(log: EventLog, study: PaperStudy, parameters: AnomalyParameters) -> Findings:
    """Say how each flagged case differs from its nearest normal one."""
    traces = traces_of(log, parameters.measure, parameters.resolution)

    def reason(case: int) -> str:
        nearest = study.nearest_normal(case, study.theta)
        if nearest is None:
            return "No case of the log is normal at this θ"
        ours, theirs = traces[traces.of_case[case]], traces[traces.of_case[nearest[0]]]
        found = differences(ours, theirs, log.activity.names, parameters.resolution)
        return _reason("normal case", nearest[1], found)

    reasons = [reason(case) if flagged else "" for case, flagged in enumerate(study.normality < study.theta)]
    return _findings(study.normality, study.theta, reasons)


def detect_against(log: EventLog, train: EventLog, parameters: AnomalyParameters) -> Findings:
    """Score, flag and explain each case by the clusters of `train`."""
    if not (log.case_count and train.case_count):
        raise Refusal("The log and the training log each need at least one case.")
    names = sorted({*log.activity.names, *train.activity.names})
    ours, theirs = (
        traces_of(each, parameters.measure, parameters.resolution, names) for each in (log, train)
    )
    trained = theirs.copies.astype(np.int32)[None]
    within = Pairs.within(theirs, silent)
    models = fit(within, trained, [parameters.k], silent)
    pairs, across = Pairs(theirs, within.bins, ours), Similarities(ours, theirs)
    by_trace = normality(pairs, models, np.ones((1, len(ours)), np.int32), silent)[0]
    theta = theta_for(by_trace[ours.of_case], parameters)

    def reasons_for(flagged: Rows) -> dict[int, str]:
        reasons = {}
        for trace, row in zip(flagged.tolist(), across.of(flagged), strict=True):
            nearest = int(row.argmax())
            found = differences(ours[trace], theirs[nearest], names, parameters.resolution)
            reasons[trace] = _reason("training case", row[nearest], found)
        return reasons

    runs = across.split(np.flatnonzero(by_trace < theta))
    parts = in_threads(reasons_for, runs)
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
