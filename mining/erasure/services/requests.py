"""Asking for a patient's erasure, and the job that carries it out."""

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from careweb.audit import trail
from careweb.audit.models import Entry
from mining.datasets.services import deletion
from mining.engines.progress import Progress, part_of
from mining.erasure.services import patients, refits
from mining.erasure.services.patient_index import PatientIndex
from mining.jobs.services import jobs
from mining.jobs.services.jobs import Save
from mining.models.erasures import Erasure
from mining.models.jobs import Job


def erasures_of(member: Member) -> QuerySet[Erasure]:
    return Erasure.objects.filter(job__hospital=member.hospital).select_related("job").order_by("pk")


def patient_to_erase(member: Member, identifier: str) -> str | None:
    """Return the pseudonym of the patient with this identifier or stay, unless nothing is left to erase."""
    index = PatientIndex(member.hospital)
    pseudonym = index.patient(member.hospital.pseudonym(identifier))
    unfinished = erasures_of(member).filter(pseudonym=pseudonym)
    return pseudonym if index.cases_of(pseudonym).exists() or unfinished.exists() else None


@transaction.atomic
def ask_to_erase(*, actor: Member, pseudonym: str) -> Erasure:
    """Queue an erasure. Asking twice gives the same one, and starts it again if it failed."""
    actor.require(Permission.MANAGE_DATA)
    pseudonym = PatientIndex(actor.hospital).patient(pseudonym)
    trail.changed(actor, "Asked to erase a patient", patients=[pseudonym])
    actor.hospital.erased_patients.update_or_create(pseudonym=pseudonym, defaults={"stay_of": ""})
    if erasure := erasures_of(actor).filter(pseudonym=pseudonym).first():
        same = Erasure.objects.filter(pk=erasure.pk)
        if same.select_for_update(no_key=True, skip_locked=True):  # Unless its job is removing the records.
            same.update(asked_at=timezone.now())
        jobs.retry(erasure.job)
        erasure.job.refresh_from_db()
        return erasure
    job = jobs.enqueue(actor.hospital, Job.Kind.ERASE)
    return Erasure.objects.create(
        job=job, pseudonym=pseudonym, asked_by=actor.user.email, asked_at=timezone.now()
    )


def erase_work(job: Job, progress: Progress) -> Save:
    """Remove the records, then refit. Each commits by itself, and a new attempt goes on from there."""
    erasure = job.erasure
    progress(0, "Rewriting the data without the patient")
    deletion.finish_deletions(job.hospital)
    if not erasure.records_removed:
        patients.stop_following(erasure)
    with transaction.atomic():
        if Erasure.objects.filter(pk=erasure.pk, records_removed=False).update(records_removed=True):
            pseudonyms = patients.remove_records(erasure)
            job.hospital.audit_entries.create(
                actor=erasure.asked_by,
                kind=Entry.Kind.CHANGE,
                what="Erased a patient",
                patients=pseudonyms,
            )
    refits.refit_all(erasure, part_of(progress, 0.2, 1))

    def save() -> None:
        emptied = erasure.refits.filter(run__job__state__in=[Job.State.FAILED, Job.State.CANCELLED])
        Erasure.objects.filter(pk=erasure.pk).update(pseudonym="", runs_emptied=emptied.count())

    return save
