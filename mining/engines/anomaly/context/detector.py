"""The context detector's flags and reasons, by cross-fitting or against a separate training log."""

import numpy as np

from mining.engines.anomaly.context.scoring import ScoredLog, apply, fit
from mining.engines.anomaly.findings import Findings
from mining.engines.anomaly.flagging import highest_unflagged
from mining.engines.anomaly.parameters import AnomalyParameters
from mining.engines.logs.event_log import EventLog
from mining.engines.words import percent

ORDINARY = 1.5  # No new case is flagged below this score, however alike the training cases were.


def detect_against(log: EventLog, train: EventLog, parameters: AnomalyParameters) -> Findings:
    """Score, flag and explain each case by a detector that is fitted on `train`."""
    model = fit(train, parameters.seed, folds=parameters.folds).model
    scored = apply(model, log)
    if parameters.cases is not None:
        return explain(scored, parameters)
    # A share of the new cases would flag some of a faultless few, and only some of a faulty many.
    cut = max(highest_unflagged(model.scores, parameters.count_to_flag(len(model.scores))), ORDINARY)
    rule = f"those as unusual as the top {percent(parameters.share)} of the training log"
    return _findings(scored, cut, rule)


def explain(scored: ScoredLog, parameters: AnomalyParameters) -> Findings:
    """Flag the most unusual cases of the log, and give the reasons for each."""
    cut = highest_unflagged(scored.score, parameters.count_to_flag(len(scored.score)))
    amount = percent(parameters.share) if parameters.cases is None else f"{parameters.cases:,}"
    return _findings(scored, cut, f"the most unusual {amount}, leaving out any that tie with the next")


def _findings(scored: ScoredLog, cut: float, rule: str) -> Findings:
    cases, texts = np.flatnonzero(scored.score > cut), [""] * len(scored.score)
    for case, reasons in zip(cases.tolist(), scored.reasons(cases), strict=True):
        texts[case] = " | ".join(reason.text for reason in reasons)
    return Findings(scored.score, scored.score > cut, texts, rule)
