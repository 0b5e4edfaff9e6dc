"""Sending, cancelling and re-sending jobs. Workers take them up in `job_runner`."""

import time
from datetime import timedelta
from uuid import UUID

from django.conf import settings
from django.db import transaction
from django.db.models import F, QuerySet
from django.db.models.functions import Now

from careweb.accounts.models import Hospital
from careweb.celery import TIMEOUT_SECONDS, app
from mining.models.jobs import Block, Job, Step

LEASE = timedelta(seconds=settings.LEASE_SECONDS)
MOST_ATTEMPTS = 3
PATIENCE = timedelta(seconds=2)  # A study that has waited this long found no worker free.
LONG_KINDS = [Job.Kind.RUN, Job.Kind.REPLAY, Job.Kind.JOIN]
ACTIVE = [Job.State.QUEUED, Job.State.RUNNING]
# After a send has timed out, others are skipped for this long. Less than the time between sweeps.
SEND_PAUSE_SECONDS = settings.LEASE_SECONDS / 6

_paused_until = 0.0


def enqueue(hospital: Hospital, kind: Job.Kind) -> Job:
    job = Job.objects.create(hospital=hospital, kind=kind, due_at=Now() + LEASE)
    _send_on_commit(job)
    return job


def cancel(job: Job) -> bool:
    """Takes effect at once: the worker finds that its token no longer holds, and drops its work."""
    active = Job.objects.filter(pk=job.pk, state__in=ACTIVE)
    return bool(active.update(state=Job.State.CANCELLED, token=None, finished_at=Now()))


def retry(job: Job) -> bool:
    ended = Job.objects.filter(pk=job.pk, state__in=[Job.State.FAILED, Job.State.CANCELLED])
    if retried := ended.update(**_waiting(), attempts=0, error="", error_details={}, finished_at=None):
        _send_on_commit(job)
    return bool(retried)


def hand_back(job_id: int, token: UUID) -> None:
    """For a worker that was told to stop. It costs no attempt, and the next sweep sends the job again."""
    waiting = _waiting() | {"due_at": Now()}
    Job.objects.filter(pk=job_id, token=token).update(**waiting, attempts=F("attempts") - 1)


def runs(state: Job.State) -> QuerySet[Job]:
    return Job.objects.filter(kind__in=LONG_KINDS, state=state)


def crowded_out() -> int | None:
    """The oldest study that finds no worker although its hospital has none running."""
    waiting = runs(Job.State.QUEUED).filter(due_at__lt=Now() + LEASE - PATIENCE)
    unserved = waiting.exclude(hospital__in=runs(Job.State.RUNNING).values("hospital"))
    return unserved.order_by("pk").values_list("pk", flat=True).first()


def live_steps() -> QuerySet[Step]:
    return Step.objects.filter(job__token=F("token"))


@transaction.atomic
def sweep() -> None:
    """Send again each job whose message or worker was lost, and give up on one that keeps killing workers."""
    overdue = Job.objects.filter(state__in=ACTIVE, due_at__lt=Now())
    for job in overdue.select_for_update(skip_locked=True):
        row = Job.objects.filter(pk=job.pk)
        if job.attempts < MOST_ATTEMPTS:
            row.update(**_waiting())
            _send_on_commit(job)
        else:
            error = f"The worker stopped {job.attempts} times during this job. It may have run out of memory."
            row.update(state=Job.State.FAILED, token=None, error=error, finished_at=Now())
    Step.objects.exclude(pk__in=live_steps()).only("pk").delete()
    Block.objects.exclude(step__in=Step.objects.all()).delete()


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
