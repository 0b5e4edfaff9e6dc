"""Sending, cancelling and re-sending jobs. Workers take them up in `job_runner`."""

from datetime import timedelta

from django.db import transaction
from django.db.models.functions import Now

from careweb.accounts.models import Hospital
from careweb.celery import app
from mining.models.jobs import Job

LEASE = timedelta(seconds=30)
MOST_ATTEMPTS = 3
ACTIVE = [Job.State.QUEUED, Job.State.RUNNING]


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


def _waiting() -> dict[str, object]:
    return {"state": Job.State.QUEUED, "token": None, "due_at": Now() + LEASE, "progress": 0, "stage": ""}


def _send_on_commit(job: Job) -> None:
    queue = "studies" if job.kind == Job.Kind.RUN else "quick"

    def send() -> None:
        app.send_task("run_job", args=[job.pk], queue=queue)

    # A broker that is down loses nothing, since the sweeper sends the job again.
    transaction.on_commit(send, robust=True)
