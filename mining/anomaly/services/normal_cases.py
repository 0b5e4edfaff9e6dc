"""What a case is shown against: when each activity usually comes, and the most similar normal case."""

import numpy as np
from numpy.typing import NDArray
from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import cdist

from mining.anomaly.results import AnomalyResults, NormalPool
from mining.datasets.services.logs.storage import events_of
from mining.engines.logs.elapsed_times import between_starts
from mining.engines.logs.event_log import EventLog
from mining.engines.logs.summary import stays
from mining.engines.pathways.conformance.visits import firsts_at
from mining.engines.pathways.grouping import RowGroups
from mining.models.anomaly import CaseScore
from mining.models.studies import Run

USUAL_SHARES = (0.1, 0.9)
MIN_PATIENTS = 11  # With fewer, what is "usual" would be one patient's time.
# The normal case is sought among this many, so that a page costs the same in a log of any size.
POOL_CASES, POOL_EVENTS = 3_000, 200_000
DOUBTFUL_SHARE = 0.2  # The highest ranked of the cases that are not flagged make poor examples.


def save(run: Run, log: EventLog, ranking: NDArray[np.int64]) -> None:
    step = int(np.ceil(max(log.case_count / POOL_CASES, log.event_count / POOL_EVENTS)))
    places = np.arange(log.case_count)[::-step]
    pool = log.take(ranking[places])
    sample = NormalPool(ranking[places], places + 1, stays(pool), pool.offsets, pool.activity.codes)
    AnomalyResults(run).save_normal_cases(_usual_times(log), sample)


def most_like(run: Run, score: CaseScore) -> int | None:
    """Return the position of the most similar normal case, if there is one."""
    results = AnomalyResults(run)
    if not results.by_context:
        rank = next((rank for rank in score.neighbours if rank > run.threshold.flagged), None)
        return int(results.ranking()[rank - 1]) if rank else None
    pool, vocabulary = results.normal_pool(), run.version.vocabulary
    past = max(run.threshold.flagged, DOUBTFUL_SHARE * run.version.case_count)
    normal = np.flatnonzero((pool.rank > past) & (pool.rank != score.rank))
    if not len(normal):
        return None
    letter_of = {name: chr(code) for code, name in enumerate(vocabulary.activities)}
    own = "".join(letter_of[event.activity] for event in events_of(score.trace, vocabulary))
    letters, offsets = (
        pool.activity.astype("<u4").tobytes().decode("utf-32-le", "surrogatepass"),
        pool.offsets,
    )
    others = [letters[offsets[case] : offsets[case + 1]] for case in normal]
    edits = cdist([own], others, scorer=Levenshtein.distance)[0]
    nearest = np.lexsort((np.abs(pool.stay[normal] - score.trace.stay), edits))[0]
    return int(pool.position[normal[nearest]])


def _usual_times(log: EventLog) -> NDArray[np.int64]:
    codes = log.activity.codes.astype(np.int64)
    firsts = np.flatnonzero(firsts_at(log, codes))
    by_activity = sorted(RowGroups(codes[firsts]).split(firsts).items(), key=lambda it: -len(it[1]))
    rows = []
    for activity, events in by_activity if log.has_times else ():
        elapsed = between_starts(log, log.offsets[log.case_of_event[events]], events)
        if len(times := elapsed.values[elapsed.comparable]) >= MIN_PATIENTS:
            rows.append([activity, *np.quantile(times, USUAL_SHARES)])
    return np.array(rows, np.int64)
