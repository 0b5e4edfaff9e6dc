"""Scores, flags and reasons, by cross-fitting or against a separate training log."""

import numpy as np
from numpy.typing import NDArray

from mining.engines.anomaly.context.scoring import ScoredLog, apply
from mining.engines.anomaly.detection import Detection, fit_context, run_alone
from mining.engines.anomaly.findings import Findings
from mining.engines.anomaly.flagging import highest_unflagged
from mining.engines.anomaly.parameters import AnomalyParameters
from mining.engines.logs.event_log import EventLog
from mining.engines.progress import Progress, part_of, silent
from mining.engines.words import percent

ORDINARY = 1.5  # No new case is flagged below this score, however alike the training cases were.


def detect(
    log: EventLog, parameters: AnomalyParameters, train: EventLog | None = None, progress: Progress = silent
) -> Findings:
    """Score, flag and explain each case by its context, or by what is learnt from `train`."""
    if train is not None:
        return _detect_against(log, train, parameters, progress)
    return _explain(run_alone(log, parameters, part_of(progress, 0, 0.9)), part_of(progress, 0.9, 1))


def _explain(detection: Detection, progress: Progress) -> Findings:
    """Give the reasons for each case that was flagged."""
    assert detection.context
    return _findings(detection.context, detection.flagged, _top_rule(detection.parameters), progress)


def _detect_against(
    log: EventLog, train: EventLog, parameters: AnomalyParameters, progress: Progress
) -> Findings:
    """Score, flag and explain each case by a detector that is fitted on `train`."""
    model = fit_context(train, parameters, part_of(progress, 0, 0.7)).model
    scored, explaining = apply(model, log, part_of(progress, 0.7, 0.9)), part_of(progress, 0.9, 1)
    if parameters.cases is not None:
        return _explain(Detection(log, parameters, scored), explaining)
    # A share of the new cases would flag some of a faultless few, and only some of a faulty many.
    cut = max(highest_unflagged(model.scores, parameters.count_to_flag(len(model.scores))), ORDINARY)
    rule = f"those as unusual as the top {percent(parameters.share)} of the training log"
    return _findings(scored, scored.score > cut, rule, explaining)


def _top_rule(parameters: AnomalyParameters) -> str:
    amount = percent(parameters.share) if parameters.cases is None else f"{parameters.cases:,}"
    return f"the most unusual {amount}, leaving out any that tie with the next"


def _findings(scored: ScoredLog, flagged: NDArray[np.bool_], rule: str, progress: Progress) -> Findings:
    cases, texts = np.flatnonzero(flagged), [""] * len(flagged)
    for case, reasons in zip(cases.tolist(), scored.reasons(cases, progress), strict=True):
        texts[case] = " | ".join(reason.text for reason in reasons)
    return Findings(scored.score, flagged, texts, rule)
