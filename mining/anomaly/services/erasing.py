"""Takes an erased patient out of a finished anomaly run. Everyone else keeps their figures and order."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from django.db.models import F, Q
from django.db.models.expressions import RawSQL

from careweb.errors import Refusal
from mining.anomaly.results import AnomalyResults
from mining.anomaly.services import computing, normal_cases, outcomes, paper, thresholds
from mining.datasets.services.logs.columns import load_trace_keys
from mining.engines.anomaly.detection import fit_default
from mining.engines.anomaly.paper.study import PaperStudy, describe_study
from mining.engines.logs.event_log import EventLog
from mining.engines.progress import Progress, part_of
from mining.jobs.services.jobs import Save
from mining.models.anomaly import CaseScore
from mining.models.bulk import copy_rows
from mining.models.datasets import Trace
from mining.models.deletion import delete_rows_alone
from mining.models.studies import Run

_CLOSED_UP = """ARRAY(
    SELECT other - (other > %s)::int FROM unnest(neighbours) WITH ORDINALITY listed (other, place)
    WHERE other <> %s ORDER BY place
)"""


def drop_case(run: Run, trace: Trace, position: int, log: EventLog) -> None:
    """Remove the case's results, and close the gap in the ranking. `log` is the run's data without it."""
    gone = run.scores.get(trace=trace.pk)
    _leave_cluster(run, gone)
    gone.delete()
    run.scores.filter(Q(rank__gt=gone.rank) | ~Q(neighbours=[])).update(
        rank=RawSQL("rank - (rank > %s)::int", [gone.rank]), neighbours=RawSQL(_CLOSED_UP, [gone.rank] * 2)
    )

    results = AnomalyResults(run)
    results.drop_position(position)
    normal_cases.save(run, log, results.ranking())
    outcomes.save(run)
    thresholds.cut(run, run.threshold.flagged - (gone.rank <= run.threshold.flagged), run.threshold.theta)


def refit(run: Run, progress: Progress) -> Save:
    """Fit the stored models again, and find the typical and nearest normal cases, among those left."""
    results, log = AnomalyResults(run), computing.load_for(run)
    parameters = results.parameters
    model, priority, study = None, None, None
    with suppress(Refusal):  # Too few cases are left to learn from.
        if "context" in results.summary.methods:
            scored, judged = fit_default(
                log, parameters, computing.stakes_of(run, log), part_of(progress, 0, 0.5)
            )
            model, priority = scored.model, judged.model if results.has_priority else None
    with suppress(Refusal):
        if results.has_similarity:
            cluster = np.array(
                run.scores.order_by("trace__case__pseudonym").values_list("cluster", flat=True)
            )
            study = describe_study(log, parameters, results.sweep(), cluster, part_of(progress, 0.5, 1))

    def save() -> None:
        results.replace_models(model, priority)
        if study:
            _save_clusters(run, study)

    return save


def _leave_cluster(run: Run, gone: CaseScore) -> None:
    """Take a case out of its cluster.

    Its most normal case stands for a cluster that has lost its typical one, until `refit`.
    """
    cluster = run.clusters.filter(number=gone.cluster or 0)
    if stand_in := run.scores.filter(cluster=gone.cluster).exclude(pk=gone.pk).order_by("rank").last():
        cluster.update(size=F("size") - 1)
        cluster.filter(typical=gone.trace_id).update(typical=stand_in.trace_id)
    else:
        cluster.delete()


def _save_clusters(run: Run, study: PaperStudy) -> None:
    results = AnomalyResults(run)
    ranking = results.ranking()
    similar = paper.score_columns(run, study, ranking)
    ranked = zip(_score_rows(run), ranking.tolist(), strict=True)
    _replace_scores(run, [(*row[:-2], *similar[position]) for row, position in ranked])
    run.clusters.all().delete()
    paper.save_clusters(run, study, load_trace_keys(run.version).tolist())
    sweep = study.sweep
    counts = results.summary.cluster_counts[sweep.measures.index(results.parameters.measure)]
    counts[sweep.ks.index(results.parameters.k)] = len(study.typical_case)
    results.save_summary(results.summary)


_FIELDS = ["id", "trace", "rank", "score", "priority", "category", "cluster", "neighbours"]


def _score_rows(run: Run) -> list[tuple[Any, ...]]:
    return list(run.scores.order_by("rank").values_list(*_FIELDS))


def _replace_scores(run: Run, rows: Sequence[Sequence[object]]) -> None:
    """Write the run's scores anew.

    The rows keep their keys, so their reasons stay, and so do pages that are open on them.
    """
    delete_rows_alone(run.scores.all())
    copy_rows(CaseScore, ["run", *_FIELDS], ((run.pk, *row) for row in rows))
