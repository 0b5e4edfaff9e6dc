"""Runs an anomaly study's method, with the others beside it, and stores the results."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from careweb.errors import Refusal
from mining.anomaly.results import AnomalyResults, AnomalySummary
from mining.anomaly.services import normal_cases, outcomes, paper, picks, thresholds
from mining.datasets.services.logs.storage import load_log, trace_keys
from mining.engines.anomaly.context import reasons, scoring
from mining.engines.anomaly.paper.study import PaperStudy, run_study
from mining.engines.anomaly.parameters import AnomalyParameters
from mining.engines.logs.event_log import EventLog
from mining.engines.progress import Progress, part_of
from mining.models.anomaly import CaseScore, Reason
from mining.models.bulk import copy_rows
from mining.models.studies import Run
from mining.studies.results import Computed

# Similarity takes time by the square of these.
QUICK_CASES, QUICK_EVENTS = 5_000, 200_000


@dataclass
class _Computed:
    log: EventLog
    parameters: AnomalyParameters
    context: scoring.ScoredLog | None = None
    similarity: PaperStudy | None = None
    left_out: str = ""  # Why not every method was run.

    @property
    def scores(self) -> dict[str, NDArray[np.float64]]:
        scores = {"context": self.context.score} if self.context else {}
        if self.similarity:
            sweep = self.similarity.sweep
            normality = sweep.normality[:, sweep.ks.index(self.parameters.k)]
            scores |= {str(measure): 1 - row for measure, row in zip(sweep.measures, normality, strict=True)}
        return scores

    @property
    def ranking(self) -> NDArray[np.int64]:
        return np.argsort(-self.scores[self.parameters.method], kind="stable")


def compute(run: Run, parameters: AnomalyParameters, progress: Progress) -> Computed:
    progress(0, "Loading the log")
    done = _run_methods(
        load_log(run.version, with_text=run.free_text), parameters, part_of(progress, 0, 0.85)
    )
    sweep = done.similarity.sweep if done.similarity else None
    summary = AnomalySummary.of(parameters.method, done.scores, sweep, done.left_out)
    explained = _reasons_by_rank(done, part_of(progress, 0.85, 1))
    return Computed(summary, partial(_save, run, done, explained))


def fit_context(log: EventLog, parameters: AnomalyParameters, progress: Progress) -> scoring.ScoredLog:
    folds = parameters.folds if parameters.method == "context" else None
    return scoring.fit(log, parameters.seed, progress, folds=folds)


def _run_methods(log: EventLog, parameters: AnomalyParameters, progress: Progress) -> _Computed:
    done, by_context = _Computed(log, parameters), parameters.method == "context"

    def context(progress: Progress) -> None:
        done.context = fit_context(log, parameters, progress)

    def similarity(progress: Progress) -> None:
        done.similarity = run_study(log, parameters, progress)

    chosen, other = (context, similarity) if by_context else (similarity, context)
    slow = by_context and (log.case_count > QUICK_CASES or log.event_count > QUICK_EVENTS)
    if parameters.compare == "never":
        done.left_out = "The study was set not to run the other methods."
    elif parameters.compare == "if quick" and slow:
        done.left_out = "The similarity methods take long on a log of this size, so they run only on request."
    chosen(part_of(progress, 0, 1 if done.left_out else 0.5))
    if not done.left_out:
        try:
            other(part_of(progress, 0.5, 1))
        except Refusal as refusal:
            done.left_out = f"Not every method could be run. {refusal}"
    return done


def _reasons_by_rank(done: _Computed, progress: Progress) -> list[list[reasons.CaseReason]]:
    """None beside a similarity method: they would not be what drove its score."""
    if done.parameters.method != "context" or not done.context:
        return []
    flagged = done.parameters.count_to_flag(done.log.case_count)
    wanted = max(flagged, thresholds.explained_count(done.log.case_count))
    return done.context.reasons(done.ranking[:wanted], progress)


def _save(run: Run, done: _Computed, explained: list[list[reasons.CaseReason]]) -> None:
    keys = trace_keys(run.version)
    copy_rows(
        CaseScore, ["run", "trace", "rank", "score", "cluster", "neighbours"], _score_rows(run, done, keys)
    )
    scores = run.scores.order_by("rank").values_list("pk", flat=True)[: len(explained)]
    rows = [
        (score, place, it.kind, it.activity, it.key, it.title, it.text, list(it.events), it.surprise)
        for score, each in zip(scores, explained, strict=True)
        for place, it in enumerate(each, 1)
    ]
    copy_rows(
        Reason, ["score", "place", "kind", "activity", "key", "title", "text", "events", "surprise"], rows
    )
    results = AnomalyResults(run)
    results.save_scores(done.scores, done.ranking, done.log.lengths)
    normal_cases.save(run, done.log, done.ranking)
    outcomes.save(run)
    if done.context:
        results.replace_model(done.context.model)
    if done.similarity:
        paper.save_clusters(run, done.similarity, keys)
        results.save_normality(done.similarity.normality, done.similarity.sweep)
    if done.similarity and done.parameters.method != "context":
        thresholds.cut_at_theta(run, done.similarity.theta)
    else:
        thresholds.cut_at_count(run, done.parameters.count_to_flag(done.log.case_count))
    for label_set in run.inherited_picks:
        picks.record(run, label_set)


def _score_rows(run: Run, done: _Computed, keys: Sequence[int]) -> Iterator[tuple[object, ...]]:
    count, study = done.log.case_count, done.similarity
    score = done.scores[done.parameters.method].tolist()
    cluster = (study.cluster + 1).tolist() if study else [None] * count
    neighbours = (
        paper.neighbours_of(study, done.ranking)
        if study and done.parameters.method != "context"
        else [[]] * count
    )
    for rank, case in enumerate(done.ranking.tolist(), 1):
        yield run.pk, keys[case], rank, score[case], cluster[case], neighbours[case]
