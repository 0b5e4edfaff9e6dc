"""The job that removes the rows of deleted studies and datasets, which lookups already pass over."""

from datetime import timedelta
from typing import Any

from django.db import transaction
from django.db.models import QuerySet
from django.db.models.functions import Now

from careweb.accounts.models import Hospital
from mining.cases.services.deriving import drop_unused
from mining.datasets.services.deletion import jobs_of
from mining.engines.progress import Progress
from mining.jobs.services import jobs
from mining.jobs.services.jobs import Save
from mining.models.datasets import Dataset, Version
from mining.models.jobs import Job
from mining.models.studies import Run, Study

AFTER_A_FAILURE = timedelta(minutes=1)


def delete_work(job: Job, progress: Progress) -> Save:
    progress(0, "Removing its rows")
    _remove(deletion=job)
    return lambda: None


def finish_deletions(hospital: Hospital) -> None:
    """Return once no rows are left of the studies and datasets that the hospital has deleted."""
    _remove(deletion__hospital=hospital)


def retry_failed() -> None:
    """Try again without being asked, since nobody can find what was deleted any more."""
    failed = Job.objects.filter(kind__in=[Job.Kind.DELETE, Job.Kind.ERASE_HOSPITAL], state=Job.State.FAILED)
    for job in failed.filter(finished_at__lt=Now() - AFTER_A_FAILURE):
        jobs.retry(job)


def _remove(**matching: object) -> None:
    for study in Study.with_deleted.filter(**matching).select_related("dataset"):
        _remove_study(study)
    for dataset in Dataset.with_deleted.filter(**matching):
        _remove_dataset(dataset)


def _remove_study(study: Study) -> None:
    its_jobs = Job.objects.filter(run__study=study)
    jobs.abandon(its_jobs)
    with transaction.atomic():
        _wait_for_writers(Run.with_deleted.filter(study=study), Study.with_deleted.filter(pk=study.pk))
        its_jobs.delete()
        study.delete()
    with transaction.atomic():  # By itself, since it locks versions that other studies need.
        drop_unused(study.dataset)


def _remove_dataset(dataset: Dataset) -> None:
    jobs.abandon(jobs_of(dataset))
    with transaction.atomic():
        _wait_for_writers(
            Dataset.with_deleted.filter(pk=dataset.pk),
            Version.objects.filter(dataset=dataset),
            Run.with_deleted.filter(study__dataset=dataset),
        )
        jobs_of(dataset).delete()
        dataset.delete()


def _wait_for_writers(*held: QuerySet[Any]) -> None:
    """Wait for whoever holds one of these rows to write under it, and keep out the next.

    Cases, traces and results have no foreign key constraints, so any added meanwhile would be left behind.
    """
    for rows in held:
        list(rows.order_by("pk").select_for_update(of=["self"], no_key=True).values("pk"))
