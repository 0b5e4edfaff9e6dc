"""A deleted dataset leaves its hospital at once, so no lookup finds it, and a job removes its rows."""

from datetime import timedelta

from django.db import transaction
from django.db.models import Q, QuerySet
from django.db.models.functions import Now

from careweb.accounts.models import Hospital, Member
from careweb.accounts.roles import Permission
from careweb.audit import trail
from mining.datasets.services import datasets
from mining.engines.progress import Progress
from mining.jobs.services import jobs
from mining.jobs.services.jobs import Save
from mining.models.datasets import Dataset, Version
from mining.models.erasures import Refit
from mining.models.jobs import Job
from mining.models.studies import Run

AFTER_A_FAILURE = timedelta(minutes=1)


@transaction.atomic
def delete_dataset(*, actor: Member, dataset: Dataset) -> None:
    """Delete a dataset with its versions, studies and results, and stop its jobs."""
    actor.require(Permission.MANAGE_DATA)
    datasets.lock(dataset)
    trail.changed(actor, f"Deleted “{dataset.name}” and its studies")
    job = jobs.enqueue(actor.hospital, Job.Kind.DELETE)
    Dataset.objects.filter(pk=dataset.pk).update(hospital=None, deletion=job)
    # One that is committing holds its row. The deletion's own job waits for it.
    _cancel(_jobs_of(dataset).select_for_update(of=["self"], no_key=True, skip_locked=True))
    refits = Refit.objects.filter(Q(run__study__dataset=dataset) | Q(monitor__dataset=dataset))
    refits.update(run=None, monitor=None)


def delete_work(job: Job, progress: Progress) -> Save:
    progress(0, "Removing its rows")
    _remove(Dataset.objects.filter(deletion=job))
    return lambda: None


def finish_deletions(hospital: Hospital) -> None:
    """Return once no rows are left of the datasets that the hospital has deleted."""
    _remove(Dataset.objects.filter(deletion__hospital=hospital))


def retry_failed() -> None:
    """Try again without being asked, since nobody can find the dataset any more."""
    failed = Job.objects.filter(kind=Job.Kind.DELETE, state=Job.State.FAILED)
    for job in failed.filter(finished_at__lt=Now() - AFTER_A_FAILURE):
        jobs.retry(job)


def lock_out_writers(chosen: QuerySet[Dataset]) -> None:
    """Wait for whoever is writing these datasets' cases, traces or results, and keep out the next.

    Those rows have no foreign key constraints, so any that were added during a deletion would outlive it.
    """
    for rows in (
        chosen,
        Version.objects.filter(dataset__in=chosen),
        Run.objects.filter(study__dataset__in=chosen),
    ):
        list(rows.order_by("pk").select_for_update(of=["self"], no_key=True).values("pk"))


def _remove(deleted: QuerySet[Dataset]) -> None:
    for dataset in deleted:
        _cancel(_jobs_of(dataset))
        with transaction.atomic():
            lock_out_writers(Dataset.objects.filter(pk=dataset.pk))
            _jobs_of(dataset).delete()
            dataset.delete()


def _jobs_of(dataset: Dataset) -> QuerySet[Job]:
    owners = ("run__study", "upload", "replayed_monitor", "joined_monitor")
    return Job.objects.filter(Q(*((f"{it}__dataset", dataset) for it in owners), _connector=Q.OR))


def _cancel(among: QuerySet[Job]) -> None:
    """Cancel the failed ones too, which the Server page would otherwise go on listing."""
    keys = list(among.exclude(state=Job.State.DONE).values_list("pk", flat=True))
    Job.objects.filter(pk__in=keys).update(state=Job.State.CANCELLED, token=None, finished_at=Now())
