"""Deleting a dataset hides it at once. `mining.erasure.services.removal` then removes its rows."""

from django.db import transaction
from django.db.models import Q, QuerySet

from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from careweb.audit import trail
from mining.datasets.services import datasets
from mining.jobs.services import jobs
from mining.models.datasets import Dataset
from mining.models.erasures import Refit
from mining.models.jobs import Job


@transaction.atomic
def delete_dataset(*, actor: Member, dataset: Dataset) -> None:
    """Delete a dataset with its versions, studies and results, and stop its jobs."""
    actor.require(Permission.MANAGE_DATA)
    datasets.lock(dataset)
    trail.changed(actor, f"Deleted “{dataset.name}” and its studies")
    Dataset.objects.filter(pk=dataset.pk).update(deletion=jobs.enqueue(actor.hospital, Job.Kind.DELETE))
    jobs.abandon(jobs_of(dataset))
    refits = Refit.objects.filter(Q(run__study__dataset=dataset) | Q(monitor__dataset=dataset))
    refits.update(run=None, monitor=None)


def jobs_of(dataset: Dataset) -> QuerySet[Job]:
    owners = ("run__study", "upload", "replayed_monitor", "joined_monitor")
    return Job.objects.filter(Q(*((f"{it}__dataset", dataset) for it in owners), _connector=Q.OR))
