"""Asking for a patient's erasure, and the job that carries it out."""

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from careweb.audit import trail
from careweb.audit.models import Entry
from careweb.errors import Refusal
from mining.engines.progress import Progress, part_of
from mining.erasure.services import patients, refits, removal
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
    return _if_any_left(member, index, index.patient(member.hospital.pseudonym(identifier)))


def patient_meant(member: Member, identifier: str, of: str) -> str | None:
    """Find the patient for a caller who will see no confirmation page, and so refuse to guess.

    `of` says whose identifier it is: "patient", "stay", or "" for either.
    """
    index, named = PatientIndex(member.hospital), member.hospital.pseudonym(identifier)
    erased = member.hospital.erased_patients.filter(pseudonym=named, may_be_stay=True).first()
    of_stay = index.patient_of_stay(named) or (erased and erased.stay_of)
    is_patient = index.is_patient(named)
    if of == "stay":
        pseudonym = of_stay or ("" if is_patient else named)
    elif of == "patient" or erasures_of(member).filter(pseudonym=named).exists():
        pseudonym = named
    elif is_patient and (of_stay or erased) and of_stay != named:
        raise Refusal("A patient and another patient’s stay both have this identifier. Say which in “of”.")
    else:  # Asking again for an erased patient must not take the patient of a stay with their number.
        pseudonym = index.patient(named) if not erased else erased.stay_of or named
    return _if_any_left(member, index, pseudonym) if pseudonym else None


def _if_any_left(member: Member, index: PatientIndex, pseudonym: str) -> str | None:
    unfinished = erasures_of(member).filter(pseudonym=pseudonym)
    return pseudonym if index.cases_of(pseudonym).exists() or unfinished.exists() else None


@transaction.atomic
def ask_to_erase(*, actor: Member, pseudonym: str) -> Erasure:
    """Queue an erasure. Asking twice gives the same one, and starts it again if it failed."""
    actor.require(Permission.MANAGE_DATA)
    index = PatientIndex(actor.hospital)
    pseudonym = index.patient(pseudonym)
    trail.changed(actor, "Asked to erase a patient", patients=[pseudonym])
    actor.hospital.erased_patients.update_or_create(
        pseudonym=pseudonym,
        defaults={"stay_of": ""},
        create_defaults={"may_be_stay": not index.is_patient(pseudonym)},
    )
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
    removal.finish_deletions(job.hospital)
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
