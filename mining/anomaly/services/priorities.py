"""Stores what the priority found, and keeps each case's category in step with the threshold."""

import numpy as np
from numpy.typing import NDArray

from mining.anomaly.results import AnomalyResults, RankedEvidence
from mining.cases.services.criteria import at_positions
from mining.engines.anomaly.detection import Detection
from mining.engines.anomaly.priority.ranking import Evidence
from mining.engines.anomaly.priority.scoring import JudgedLog
from mining.models.anomaly import CATEGORIES
from mining.models.studies import Run


def save(run: Run, detection: Detection, judged: JudgedLog, explained: int) -> None:
    results = AnomalyResults(run)
    results.save_recording_errors(judged.errors, judged.model.activities.names)
    if not results.by_priority:
        return
    (case, kind, weight, floor), ranking = judged.evidence, detection.ranking[:explained]
    place = np.argsort(detection.ranking)[case]
    rows = np.argsort(place, kind="stable")[: np.count_nonzero(place < explained)]
    evidence = Evidence(place[rows], kind[rows], weight[rows], floor[ranking])
    priority = detection.scores["priority"][ranking]
    results.save_evidence(RankedEvidence(evidence, judged.kinds, priority))
    results.save_categories(_categories(judged, flagged=True), _categories(judged, flagged=False))


def _categories(judged: JudgedLog, *, flagged: bool) -> NDArray[np.uint8]:
    named = judged.categories(np.full(judged.log.case_count, flagged))
    return np.array(list(map(CATEGORIES.index, named)), np.uint8)


def move_categories(run: Run, before: int, after: int) -> None:
    """Update the cases that the threshold passed, when it went from flagging one number to another."""
    results, (low, high) = AnomalyResults(run), sorted((before, after))
    passed = run.scores.filter(rank__gt=low, rank__lte=high)
    by_place = results.categories(flagged=after > before)[results.ranking()]
    for number, category in enumerate(CATEGORIES):
        passed.filter(at_positions(np.append(False, by_place == number), "rank")).update(category=category)
