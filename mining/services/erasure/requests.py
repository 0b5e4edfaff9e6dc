"""Asking for a patient's erasure, and the job that carries it out."""

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from careweb.audit import trail
from careweb.audit.models import Entry
from mining.engines.progress import Progress
from mining.models.erasures import Erasure
from mining.models.jobs import Job
from mining.services import jobs
from mining.services.erasure import patients
from mining.services.job_runner import Save


def erasures_of(member: Member) -> QuerySet[Erasure]:
    return Erasure.objects.filter(job__hospital=member.hospital).select_related("job").order_by("pk")


@transaction.atomic
def ask_to_erase(*, actor: Member, pseudonym: str) -> Erasure:
    """Asking twice gives the same erasure, and starts it again if it failed."""
    actor.require(Permission.MANAGE_DATA)
    trail.changed(actor, "Asked to erase a patient", patients=[pseudonym])
    if erasure := erasures_of(actor).filter(pseudonym=pseudonym).first():
        erasures_of(actor).filter(pk=erasure.pk).update(asked_at=timezone.now())
        jobs.retry(erasure.job)
        erasure.job.refresh_from_db()
        return erasure
    job = jobs.enqueue(actor.hospital, Job.Kind.ERASE)
    return Erasure.objects.create(
        job=job, pseudonym=pseudonym, asked_by=actor.user.email, asked_at=timezone.now()
    )


def erase_work(job: Job, progress: Progress) -> Save:
    """All of it is writing, so the patient is either wholly there or wholly gone."""
    erasure, hospital = job.erasure, job.hospital

    def save() -> None:
        progress(0, "Writing the data anew without the patient")
        reach = patients.erase_patient(hospital, erasure.pseudonym, erasure.asked_at)
        hospital.audit_entries.create(
            actor=erasure.asked_by,
            kind=Entry.Kind.CHANGE,
            what="Erased a patient",
            patients=[erasure.pseudonym],
        )
        erasure.pseudonym, erasure.runs_emptied = "", len(reach.runs)
        erasure.save()

    return save
