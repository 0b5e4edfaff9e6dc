"""Sending, cancelling and re-sending jobs.

A feature's `tasks` module declares `WORK`, the function for each of its kinds of job, and `PERIODIC`, the
functions that every quick worker calls three times a lease. Those must be brief, and safe to repeat.
"""

import time
from collections.abc import Callable
from datetime import timedelta
from uuid import UUID

from django.conf import settings
from django.db import transaction
from django.db.models import Exists, F, OuterRef, QuerySet
from django.db.models.functions import Now
from django.db.models.lookups import Exact

from careweb.accounts.models import Hospital
from careweb.celery import TIMEOUT_SECONDS, app
from mining import features
from mining.engines.progress import Progress
from mining.models.jobs import Block, Job, SharedStep

# Work computes without writing, and returns what writes. That runs in the transaction that ends the job.
Save = Callable[[], object]
Work = Callable[[Job, Progress], Save]

LEASE = timedelta(seconds=settings.LEASE_SECONDS)
MAX_ATTEMPTS = 3
STARVED_AFTER = timedelta(seconds=1)  # A job that has waited this long found no worker free.
# An erasure is among them because it lasts as long as the studies that it runs again.
LONG_KINDS = [Job.Kind.RUN, Job.Kind.REPLAY, Job.Kind.JOIN, Job.Kind.ERASE]
ACTIVE = [Job.State.QUEUED, Job.State.RUNNING]
# After a send has timed out, others are skipped for this long. Less than the time between sweeps.
SEND_PAUSE_SECONDS = settings.LEASE_SECONDS / 6

_paused_until = 0.0


def work_of(kind: str) -> Work:
    return next(work[kind] for work in features.declared("tasks", "WORK") if kind in work)


def periodic_tasks() -> list[Callable[[], object]]:
    return [task for tasks in features.declared("tasks", "PERIODIC") for task in tasks]


def enqueue(hospital: Hospital, kind: Job.Kind) -> Job:
    job = Job.objects.create(hospital=hospital, kind=kind, due_at=Now() + LEASE)
    _send_on_commit(job)
    return job


def cancel(job: Job) -> bool:
    """Cancel a job at once. Its worker finds that its token no longer holds, and drops its work."""
    active = Job.objects.filter(pk=job.pk, state__in=ACTIVE)
    return bool(active.update(state=Job.State.CANCELLED, token=None, finished_at=Now()))


def abandon(among: QuerySet[Job]) -> None:
    """Cancel the jobs of what is being deleted, even failed ones, which the Server page would go on listing.

    One that is committing is passed over. Whoever removes its rows waits for it.
    """
    free = among.exclude(state=Job.State.DONE).select_for_update(of=["self"], no_key=True, skip_locked=True)
    with transaction.atomic():
        rows = Job.objects.filter(pk__in=list(free.values_list("pk", flat=True)))
        rows.update(state=Job.State.CANCELLED, token=None, finished_at=Now())


def retry(job: Job) -> bool:
    ended = Job.objects.filter(pk=job.pk, state__in=[Job.State.FAILED, Job.State.CANCELLED])
    if retried := ended.update(**_waiting(), attempts=0, error="", error_details={}, finished_at=None):
        _send_on_commit(job)
    return bool(retried)


def release(job_id: int, token: UUID) -> None:
    """Give up a job at no cost of an attempt, for the next sweep to send again."""
    waiting = _waiting() | {"due_at": Now()}
    Job.objects.filter(pk=job_id, token=token).update(**waiting, attempts=F("attempts") - 1)


def long_jobs(state: Job.State) -> QuerySet[Job]:
    return Job.objects.filter(kind__in=LONG_KINDS, state=state)


def next_starved() -> int | None:
    """Return the oldest long job that finds no free worker, although its hospital has none running.

    Erasures are counted apart, so that a hospital's studies and its erasures never hold each other up.
    """
    is_erasure = Exact(F("kind"), Job.Kind.ERASE)
    running = long_jobs(Job.State.RUNNING).alias(is_erasure=is_erasure)
    served = Exists(running.filter(hospital=OuterRef("hospital"), is_erasure=OuterRef("is_erasure")))
    waiting = long_jobs(Job.State.QUEUED).filter(due_at__lt=Now() + LEASE - STARVED_AFTER)
    starved = waiting.annotate(is_erasure=is_erasure).exclude(served)
    return starved.order_by("pk").values_list("pk", flat=True).first()


def live_steps() -> QuerySet[SharedStep]:
    return SharedStep.objects.filter(job__token=F("token"))


@transaction.atomic
def sweep() -> None:
    """Send again each job whose message or worker was lost, and give up on one that keeps killing workers."""
    overdue = Job.objects.filter(state__in=ACTIVE, due_at__lt=Now())
    for job in overdue.select_for_update(skip_locked=True):
        row = Job.objects.filter(pk=job.pk)
        if job.attempts < MAX_ATTEMPTS:
            row.update(**_waiting())
            _send_on_commit(job)
        else:
            error = f"The worker stopped {job.attempts} times during this job. It may have run out of memory."
            row.update(state=Job.State.FAILED, token=None, error=error, finished_at=Now())
    SharedStep.objects.exclude(pk__in=live_steps()).only("pk").delete()
    Block.objects.exclude(step__in=SharedStep.objects.all()).delete()


def queue_of(kind: str) -> str:
    return "studies" if kind in LONG_KINDS else "quick"


def send(task: str, key: int, queue: str) -> None:
    # A broker that is down loses nothing, since every message is sent again while it is needed.
    transaction.on_commit(lambda: _publish(task, key, queue), robust=True)


def _publish(task: str, key: int, queue: str) -> None:
    """Send one message. A request or sweep with many to send waits for a frozen broker only once."""
    global _paused_until
    if (began := time.monotonic()) < _paused_until:
        return
    try:
        app.send_task(task, args=[key], queue=queue)
    except Exception:
        if (now := time.monotonic()) - began >= TIMEOUT_SECONDS:
            _paused_until = now + SEND_PAUSE_SECONDS
        raise


def _waiting() -> dict[str, object]:
    return {"state": Job.State.QUEUED, "token": None, "due_at": Now() + LEASE, "progress": 0, "stage": ""}


def _send_on_commit(job: Job) -> None:
    send("run_job", job.pk, queue_of(job.kind))
