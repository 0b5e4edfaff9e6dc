"""Scores, flags and reasons, by cross-fitting or against a separate training log."""

import numpy as np

from mining.engines.anomaly.context.scoring import apply, fit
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
    scored = fit(
        log if train is None else train, parameters.seed, part_of(progress, 0, 0.7), folds=parameters.folds
    )
    if train is not None:
        scored = apply(scored.model, log, part_of(progress, 0.7, 0.9))
    if train is not None and parameters.cases is None:
        # A share of the new cases would flag some of a faultless few, and only some of a faulty many.
        usual = scored.model.scores
        cut = max(highest_unflagged(usual, parameters.count_to_flag(len(usual))), ORDINARY)
        rule = f"those as unusual as the top {percent(parameters.share)} of the training log"
    else:
        cut = highest_unflagged(scored.score, parameters.count_to_flag(log.case_count))
        amount = percent(parameters.share) if parameters.cases is None else f"{parameters.cases:,}"
        rule = f"the most unusual {amount}, leaving out any that tie with the next"
    flagged = scored.score > cut
    cases = np.flatnonzero(flagged)
    texts = [""] * log.case_count
    for case, reasons in zip(cases.tolist(), scored.reasons(cases, part_of(progress, 0.9, 1)), strict=True):
        texts[case] = " | ".join(reason.text for reason in reasons)
    return Findings(scored.score, flagged, texts, rule)
