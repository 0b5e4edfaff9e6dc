"""Runs an anomaly study's method, with the others beside it, and stores the results."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from mining import features
from mining.anomaly.results import AnomalyResults, AnomalySummary
from mining.anomaly.services import normal_cases, outcomes, paper, picks, priorities, thresholds
from mining.datasets.services.logs.activities import settings_of
from mining.datasets.services.logs.columns import load_trace_keys
from mining.datasets.services.logs.storage import load_log
from mining.engines.anomaly import reasons
from mining.engines.anomaly.detection import Detection, run_methods
from mining.engines.anomaly.parameters import AnomalyParameters
from mining.engines.anomaly.priority import scoring
from mining.engines.anomaly.priority.model import Stakes
from mining.engines.logs.activities.grouping import events_named
from mining.engines.logs.event_log import EventLog
from mining.engines.progress import Progress, part_of
from mining.models.anomaly import CaseScore, Reason
from mining.models.bulk import copy_rows
from mining.models.studies import Run
from mining.studies.results import Computed


def load_for(run: Run) -> EventLog:
    """Load the run's log. Every case attribute helps to tell which patients are similar."""
    return load_log(run.version, run.version.vocabulary.attributes, with_text=run.free_text)


def stakes_of(run: Run, log: EventLog) -> Stakes:
    """Return the log's key steps and outcomes. Where a run has no groups, their members count."""
    settings = settings_of(run.version)

    def activities(names: frozenset[str]) -> frozenset[str]:
        codes = np.unique(log.activity.codes[events_named(log, settings, names)])
        return names.union(log.activity.names[code] for code in codes)

    return Stakes(*map(activities, Stakes.of(settings)))


def compute(run: Run, parameters: AnomalyParameters, progress: Progress) -> Computed:
    progress(0, "Loading the log")
    log = load_for(run)
    detection = run_methods(log, parameters, stakes_of(run, log), part_of(progress, 0, 0.85))
    sweep = detection.similarity.sweep if detection.similarity else None
    summary = AnomalySummary.of(parameters.method, detection.scores, sweep, detection.left_out)
    explained = _reasons_by_rank(detection, part_of(progress, 0.85, 1))
    return Computed(summary, partial(_save, run, detection, explained))


def _reasons_by_rank(detection: Detection, progress: Progress) -> list[list[reasons.CaseReason]]:
    """Word the reasons of the cases that rank highest.

    A similarity method gets none: they would not be what drove its score.
    """
    if detection.parameters.method != "context" or not detection.context:
        return []
    wanted = max(detection.count_to_flag, thresholds.explained_count(detection.log.case_count))
    if detection.judged and detection.parameters.by_priority:
        progress(0, "Wording the reasons")
        return scoring.reasons(detection.judged, detection.context, detection.ranking[:wanted])
    return detection.context.reasons(detection.ranking[:wanted], progress)


def _save(run: Run, detection: Detection, explained: list[list[reasons.CaseReason]]) -> None:
    keys = load_trace_keys(run.version).tolist()
    copy_rows(
        CaseScore,
        ["run", "trace", "rank", "score", "priority", "category", "cluster", "neighbours"],
        _score_rows(run, detection, keys),
    )
    scores = run.scores.order_by("rank").values_list("pk", flat=True)[: len(explained)]
    rows = [
        (score, place, it.kind, it.activity, it.key, it.title, it.text, it.events, it.surprise, it.similar)
        for score, each in zip(scores, explained, strict=True)
        for place, it in enumerate(each, 1)
    ]
    fields = ["kind", "activity", "key", "title", "text", "events", "surprise", "similar"]
    copy_rows(Reason, ["score", "place", *fields], rows)
    results = AnomalyResults(run)
    results.save_scores(detection.scores, detection.ranking, detection.log.lengths)
    normal_cases.save(run, detection.log, detection.ranking)
    outcomes.save(run)
    if detection.context and detection.judged:
        results.replace_models(detection.context.model, detection.judged.model)
        priorities.save(run, detection, detection.judged, len(explained))
    if detection.similarity:
        paper.save_clusters(run, detection.similarity, keys)
        results.save_normality(detection.similarity.normality, detection.similarity.sweep)
    if detection.similarity and not results.by_context:
        thresholds.cut_at_theta(run, detection.similarity.theta)
    else:
        thresholds.cut_at_count(run, detection.count_to_flag)
    for label_set in run.inherited_picks:
        picks.record(run, label_set)
    for react in features.hooks("anomaly_run_saved"):
        react(run)


def _score_rows(run: Run, detection: Detection, keys: Sequence[int]) -> Iterator[tuple[object, ...]]:
    score, study = detection.scores[detection.parameters.method].tolist(), detection.similarity
    similar = paper.score_columns(run, study, detection.ranking) if study else [(None, [])] * len(score)
    priority, category = [None] * len(score), [""] * len(score)
    if detection.judged:
        priority = detection.scores["priority"].tolist()
        category = detection.judged.categories(detection.flagged_by_priority)
    rank = (np.argsort(detection.ranking) + 1).tolist()
    # In the order of the index of traces, which is then quicker to add to.
    for case in np.argsort(keys).tolist():
        yield run.pk, keys[case], rank[case], score[case], priority[case], category[case], *similar[case]
