"""Erasing a whole hospital."""

import logging
from contextlib import suppress

from django.db import transaction
from django.db.models import ProtectedError

from careweb.accounts import links
from careweb.accounts.models import Member, User
from careweb.accounts.roles import Permission
from careweb.audit import trail
from mining.engines.progress import Progress
from mining.erasure.services import removal
from mining.jobs.services import jobs
from mining.jobs.services.jobs import Save
from mining.models.jobs import Job

logger = logging.getLogger(__name__)


@transaction.atomic
def erase_hospital(*, actor: Member) -> None:
    """Shut everyone out at once. A job then erases the hospital, with its audit trail."""
    actor.require(Permission.MANAGE_DATA)
    actor.require(Permission.MANAGE_MEMBERS)
    hospital = actor.hospital
    # The trail goes too, so the server's log is the one place left to say so.
    logger.warning("Account %d erases hospital %d", actor.user_id, hospital.pk)
    for member in hospital.members.select_related("user"):
        trail.changed(member, "Left the hospital, which is being erased")  # The job finds accounts by this.
    hospital.members.all().delete()
    jobs.abandon(hospital.jobs.all())
    jobs.enqueue(hospital, Job.Kind.ERASE_HOSPITAL)


def erase_work(job: Job, progress: Progress) -> Save:
    """Remove the datasets one by one, and last the hospital. That takes this job's own row along."""
    hospital = job.hospital
    hospital.datasets.update(deletion=job)
    removal.finish_deletions(hospital)
    with transaction.atomic():
        emails = list(hospital.audit_entries.values_list("actor", flat=True).distinct())
        hospital.delete()
        _delete_accounts_with_no_hospital(emails)
    return lambda: None


def _delete_accounts_with_no_hospital(emails: list[str]) -> None:
    for user in User.objects.filter(email__in=emails, memberships=None):
        with suppress(ProtectedError):  # Their work is still part of a hospital that they have left.
            user.delete()
            links.withdraw_password_links(user)
