"""Fitting the context detector to a log, and scoring that log or another."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from careweb.errors import Refusal
from mining.engines.anomaly.context.cooccurrences import CooccurrenceCounts
from mining.engines.anomaly.context.details import GroupStatistics, count_details
from mining.engines.anomaly.context.encoding import EncodedLog, Floats, Ints, ReferenceNames
from mining.engines.anomaly.context.evidence import DECIMALS, CaseTotals, EvidenceCap, Scorer
from mining.engines.anomaly.context.explanation import explain
from mining.engines.anomaly.context.features import ActivityClasses
from mining.engines.anomaly.context.fold_models import fit_fold_models
from mining.engines.anomaly.context.model import Model
from mining.engines.anomaly.context.value_counts import ValueCounts
from mining.engines.anomaly.reasons import MAX_REASONS, CaseReason
from mining.engines.anomaly.series.episodes import Episodes, find_episodes
from mining.engines.anomaly.series.model import SeriesModel
from mining.engines.anomaly.series.steps import Steps, repeated_by_length, timed_by_length
from mining.engines.kernels import in_threads
from mining.engines.logs.event_log import EventLog
from mining.engines.progress import Progress, part_of, silent

FOLDS, MAX_FOLDS = 5, 20
MIN_CASES = 10
EPISODE_WORTH = 0.6  # The score that an episode of a series gives, as a share of its weight.
# What the other steps count beside it. Cases with the same rare event would otherwise tie, and go unflagged.
STEPS_SHARE = 0.01

Batch = tuple[Scorer, Ints]


@dataclass(frozen=True, eq=False)
class ScoredLog:
    """A log's scores, with what is needed to explain them."""

    model: Model
    score: Floats  # In case order. Higher is more unusual, and about 1 is ordinary.
    _steps: Steps
    _episodes: Episodes
    _encoded: EncodedLog
    _scorers: Sequence[Scorer]
    _scorer_of_case: Ints

    def reasons(self, cases: Sequence[int] | Ints, progress: Progress = silent) -> list[list[CaseReason]]:
        """Return the reasons of these cases, in this order."""
        wanted = np.asarray(cases, np.int64)
        batches = _batches(self._encoded, self._scorers, self._scorer_of_case, np.unique(wanted))
        found: dict[int, list[CaseReason]] = {}
        for done, (scorer, batch) in enumerate(batches):
            progress(done / len(batches), "Finding the reasons")
            evidence = scorer.evaluate(self._encoded.take(batch))
            reasons = explain(self.model, self._steps.log.take(batch), evidence)
            found.update(zip(batch.tolist(), reasons, strict=True))
        return [self._with_episodes(case, found[case]) for case in wanted.tolist()]

    def _with_episodes(self, case: int, of_steps: list[CaseReason]) -> list[CaseReason]:
        """Add the case's episodes. If one of them set the score, no slighter reason is given."""
        episodes = self._episodes.get(case, [])
        if episodes and self.score[case] <= _worth(episodes):
            return episodes[:MAX_REASONS]
        told = {it.key: it for it in (*(self._steps.placed(case, it) for it in of_steps), *episodes)}
        return list(told.values())[:MAX_REASONS]


def fit(log: EventLog, seed: int = 0, progress: Progress = silent, *, folds: int | None = None) -> ScoredLog:
    """Fit the detector, and score each case by the network and counts of the other folds."""
    if log.case_count < MIN_CASES:
        raise Refusal(
            f"This log is too small to judge: what is usual is learnt from its other cases, so at least "
            f"{MIN_CASES} are needed, and it has {log.case_count}. "
            "Check that the case column is the right one."
        )
    folds = min(folds or FOLDS, log.case_count)
    if folds > MAX_FOLDS:
        raise Refusal(f"Each fold has a network of its own, so this method takes at most {MAX_FOLDS} folds.")
    series = SeriesModel.of(log)
    # Beside a series, what merely comes with a longer stay would water its score down, or raise it.
    firsts = sorted({*series.series, *repeated_by_length(log)}) if series.series else []
    steps, episodes = Steps.of(log, firsts), find_episodes(series, log)
    untimed = timed_by_length(steps.log) if firsts else []
    names = replace(ReferenceNames.of(steps.log), firsts=firsts, untimed=untimed)
    encoded = EncodedLog.of(steps.log, names)
    order, equal = encoded.content_order(seed)
    fold = np.argsort(order) % folds
    classes = ActivityClasses.of(encoded)
    fold_models = fit_fold_models(encoded, classes, order, fold, seed, part_of(progress, 0, 0.7))
    parts = [count_details(encoded.take(np.flatnonzero(fold == one))) for one in range(folds)]
    value_counts, others = ValueCounts.sum_of(parts)
    scorers = [
        Scorer(classes, [fold_model], GroupStatistics.of(rest))
        for fold_model, rest in zip(fold_models, others, strict=True)
    ]
    # Equal cases go to different folds, so that every fold learns a common trace.
    # They share the first one's scorer, so that they get the same score in whatever order they come.
    scorer_of_case = fold[equal]
    batches = _batches(encoded, scorers, scorer_of_case, np.arange(log.case_count))
    totals = _evaluate(encoded, batches, part_of(progress, 0.7, 1))
    cap = EvidenceCap.of(np.concatenate([part.flow for part in totals]))
    score = _scores(log, batches, totals, cap, episodes)
    model = Model(
        encoded.names,
        classes,
        fold_models,
        value_counts,
        CooccurrenceCounts.of(encoded, classes),
        cap,
        np.sort(score),
        series,
    )
    return ScoredLog(model, score, steps, episodes, encoded, scorers, scorer_of_case)


def apply(model: Model, log: EventLog) -> ScoredLog:
    """Score new cases, each on its own."""
    steps, episodes = Steps.of(log, model.names.firsts), find_episodes(model.series, log)
    encoded, scorer_of_case = EncodedLog.of(steps.log, model.names), np.zeros(log.case_count, np.int64)
    batches = _batches(encoded, [model.scorer], scorer_of_case, np.arange(log.case_count))
    score = _scores(log, batches, _evaluate(encoded, batches, silent), model.cap, episodes)
    return ScoredLog(model, score, steps, episodes, encoded, [model.scorer], scorer_of_case)


def _batches(
    encoded: EncodedLog, scorers: Sequence[Scorer], scorer_of_case: Ints, cases: Ints
) -> list[Batch]:
    return [
        (scorer, batch)
        for number, scorer in enumerate(scorers)
        for batch in encoded.batches(cases[scorer_of_case[cases] == number])
    ]


def _evaluate(encoded: EncodedLog, batches: list[Batch], progress: Progress) -> list[CaseTotals]:
    def evaluate(batch: Batch) -> CaseTotals:
        return batch[0].evaluate(encoded.take(batch[1])).totals()

    return list(in_threads(evaluate, batches, progress, "Scoring the cases"))


def _scores(
    log: EventLog, batches: list[Batch], totals: list[CaseTotals], cap: EvidenceCap, episodes: Episodes
) -> Floats:
    score = np.empty(log.case_count)
    for (_, cases), part in zip(batches, totals, strict=True):
        score[cases] = part.scores(cap)
    for case, own in episodes.items():
        score[case] = round(score[case] + (1 - STEPS_SHARE) * max(_worth(own) - score[case], 0), DECIMALS)
    return score


def _worth(episodes: Sequence[CaseReason]) -> float:
    return round(EPISODE_WORTH * episodes[0].surprise, DECIMALS)
