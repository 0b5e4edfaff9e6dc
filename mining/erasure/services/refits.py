"""The second part of an erasure: what was learnt from the patient is learnt again without them.

It computes with no lock held, so review and monitors go on meanwhile.
"""

import time
from collections.abc import Iterable
from contextlib import suppress

from django.db import transaction
from django.db.models import QuerySet

from mining.datasets.services import datasets
from mining.engines.progress import Progress, part_of
from mining.jobs.services import jobs, runner
from mining.jobs.services.jobs import Save
from mining.models.erasures import Erasure, Refit
from mining.models.jobs import Job
from mining.models.monitors import Monitor
from mining.models.studies import Run
from mining.monitors.services import learning, replays
from mining.studies.services.kinds import STUDY_KINDS, RefittableKind

POLL_SECONDS = 0.2


def schedule(erasure_id: int, runs: Iterable[Run] = (), monitors: Iterable[Monitor] = ()) -> None:
    Refit.objects.bulk_create(
        [Refit(erasure_id=erasure_id, run=run) for run in runs]
        + [Refit(erasure_id=erasure_id, monitor=it) for it in monitors if it.summary or it.replay_id]
    )


def refit_all(erasure: Erasure, progress: Progress) -> None:
    """Return when every refit is done. Monitors come first, and so do the runs that they use."""
    waiting = erasure.refits.filter(is_done=False).order_by("monitor", "run__monitors", "pk")
    while refit := waiting.first():
        total = erasure.refits.count()
        done = total - erasure.refits.filter(is_done=False).count()
        _refit(refit, part_of(progress, done / total, (done + 1) / total))


def _refit(refit: Refit, progress: Progress) -> None:
    # Another erasure may be waiting for the same run or monitor, or may change its data meanwhile.
    same = Refit.objects.filter(run=refit.run, monitor=refit.monitor, is_done=False)
    before = _keys(same)
    if not (subject := refit.monitor or refit.run):
        same.update(is_done=True)
        return
    dataset = subject.dataset if isinstance(subject, Monitor) else subject.study.dataset

    def report(share: float, stage: str) -> None:
        progress(share, f"Refitting “{subject}”")

    try:
        save = _relearn(subject, report) if isinstance(subject, Monitor) else _refit_run(subject, report)
    except Exception:
        if _keys(same) == before:
            raise
        return
    with suppress(datasets.Deleted), transaction.atomic():
        datasets.lock(dataset)
        if before and _keys(same) == before:
            save()
            for erasure_id in set(same.values_list("erasure", flat=True)) if refit.run else ():
                schedule(erasure_id, monitors=Monitor.objects.filter(run=refit.run))
            same.filter(pk__in=before).update(is_done=True)


def _keys(refits: QuerySet[Refit]) -> set[int]:
    return set(refits.values_list("pk", flat=True))


def _refit_run(run: Run, progress: Progress) -> Save:
    if isinstance(kind := STUDY_KINDS[run.study.kind], RefittableKind):
        return kind.refit(run, progress)
    # Its own job has been sent again. This worker takes it, unless an idle one was quicker.
    while Job.objects.filter(pk=run.job_id, state__in=jobs.ACTIVE).exists():
        progress(0, "")
        runner.run(run.job_id)
        if Job.objects.filter(pk=run.job_id, state=Job.State.RUNNING).exists():
            time.sleep(POLL_SECONDS)
    return lambda: None


def _relearn(monitor: Monitor, progress: Progress) -> Save:
    log = learning.past_cases(monitor)
    learnt = learning.learn(monitor, log, learning.source_of(monitor, log), progress)
    return lambda: replays.swap_learning(monitor, learnt)
