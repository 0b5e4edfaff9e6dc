"""Runs the anomaly methods on a log and flags cases, for the command and the site alike.

A method is imported only when it is run, since loading its kernels takes a good part of a command's time.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from careweb.errors import Refusal
from mining.engines.anomaly.findings import Findings
from mining.engines.anomaly.flagging import highest_unflagged, strongest
from mining.engines.anomaly.parameters import AnomalyParameters
from mining.engines.logs.event_log import EventLog
from mining.engines.progress import Progress, part_of, silent

if TYPE_CHECKING:
    from mining.engines.anomaly.context.scoring import ScoredLog
    from mining.engines.anomaly.paper.study import PaperStudy
    from mining.engines.anomaly.priority.detector import Review
    from mining.engines.anomaly.priority.model import Stakes
    from mining.engines.anomaly.priority.scoring import JudgedLog

# Similarity takes time by the square of these, and most where many cases are long and alike.
QUICK_CASES, QUICK_EVENTS, QUICK_PRODUCT = 5_000, 200_000, 400_000_000


@dataclass
class Detection:
    """The results of the chosen method, and of any that were run beside it. Arrays are in case order."""

    log: EventLog
    parameters: AnomalyParameters
    context: "ScoredLog | None" = None
    judged: "JudgedLog | None" = None  # Wherever there is `context`.
    similarity: "PaperStudy | None" = None
    left_out: str = ""  # Why not every method was run.

    @cached_property
    def scores(self) -> dict[str, NDArray[np.float64]]:
        """The scores by each of `RANKINGS` that was computed. Higher ranks first."""
        scores = {"context": self.context.score} if self.context else {}
        if self.judged:
            scores["priority"] = self.judged.evidence.priorities()
        if self.similarity:
            sweep = self.similarity.sweep
            normality = sweep.normality[:, sweep.ks.index(self.parameters.k)]
            scores |= {str(measure): 1 - row for measure, row in zip(sweep.measures, normality, strict=True)}
        return scores

    @cached_property
    def ranking(self) -> NDArray[np.int64]:
        """The cases in the chosen ranking, the highest first."""
        return np.argsort(-self.scores[self.parameters.ranked_by], kind="stable")

    @cached_property
    def flagged_by_priority(self) -> NDArray[np.bool_]:
        if not self.parameters.by_priority:
            return np.zeros(self.log.case_count, bool)
        priority = self.scores["priority"]
        return priority > highest_unflagged(priority, self.count_to_flag)

    @cached_property
    def count_to_flag(self) -> int:
        if self.parameters.flags_strong:
            return int(strongest(self.scores["priority"]).sum())
        return self.parameters.count_to_flag(self.log.case_count)


def run_methods(
    log: EventLog, parameters: AnomalyParameters, stakes: "Stakes", progress: Progress = silent
) -> Detection:
    """Run the chosen method, and the others as `compare` says."""
    detection, by_context = Detection(log, parameters), parameters.method == "context"

    def context(progress: Progress) -> None:
        detection.context, detection.judged = fit_default(log, parameters, stakes, progress)

    def similarity(progress: Progress) -> None:
        from mining.engines.anomaly.paper.study import run_study

        detection.similarity = run_study(log, parameters, progress, sweep=True)

    chosen, other = (context, similarity) if by_context else (similarity, context)
    cases, events = log.case_count, log.event_count
    is_slow = by_context and (cases > QUICK_CASES or events > QUICK_EVENTS or cases * events > QUICK_PRODUCT)
    if parameters.compare == "never":
        detection.left_out = "The study was set not to run the other methods."
    elif parameters.compare == "if quick" and is_slow:
        detection.left_out = (
            "The similarity methods take long on a log of this size, so they run only on request."
        )
    chosen(part_of(progress, 0, 1 if detection.left_out else 0.5))
    if not detection.left_out:
        try:
            other(part_of(progress, 0.5, 1))
        except Refusal as refusal:
            detection.left_out = f"Not every method could be run. {refusal}"
    return detection


def fit_default(
    log: EventLog, parameters: AnomalyParameters, stakes: "Stakes", progress: Progress
) -> tuple["ScoredLog", "JudgedLog"]:
    """Fit the context detector and the priority. Beside a similarity method, `folds` is that method's."""
    from mining.engines.anomaly.context import scoring as context
    from mining.engines.anomaly.priority import scoring as priority

    folds = parameters.folds if parameters.method == "context" else None
    scored = context.fit(log, parameters.seed, part_of(progress, 0, 0.6), folds=folds)
    return scored, priority.fit(log, scored.score, stakes, part_of(progress, 0.6, 1))


def detect(
    log: EventLog,
    parameters: AnomalyParameters,
    train: EventLog | None = None,
    review: "Review | None" = None,
) -> Findings:
    """Score, flag and explain each case by the chosen method alone, or by what it learns from `train`."""
    if parameters.method == "context":
        from mining.engines.anomaly.priority import detector as default

        stakes, verdicts = review or default.Review()
        fitted = fit_default(train or log, parameters, stakes, silent)
        return default.explain(*fitted, parameters, verdicts, new_log=log if train else None)
    from mining.engines.anomaly.paper import detector, study

    if train is not None:
        return detector.detect_against(log, train, parameters)
    return detector.explain(log, study.run_study(log, parameters, sweep=False), parameters)
