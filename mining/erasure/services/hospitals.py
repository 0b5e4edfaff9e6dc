"""Erasing a whole hospital."""

import logging
from contextlib import suppress

from django.db import transaction
from django.db.models import ProtectedError, Q

from careweb.accounts.models import Link, Member, User
from careweb.accounts.roles import Permission
from mining.datasets.services.deletion import lock_out_writers
from mining.models.datasets import Dataset

logger = logging.getLogger(__name__)


@transaction.atomic
def erase_hospital(*, actor: Member) -> None:
    """Erase the hospital, its audit trail, and the accounts of its people who have no other hospital."""
    actor.require(Permission.MANAGE_DATA)
    actor.require(Permission.MANAGE_MEMBERS)
    hospital = actor.hospital
    # The trail goes too, so the server's log is the one place left to say so.
    logger.warning("Account %d erases hospital %d", actor.user_id, hospital.pk)
    emails = {
        *hospital.members.values_list("user__email", flat=True),
        *hospital.audit_entries.values_list("actor", flat=True).distinct(),
    }
    lock_out_writers(Dataset.objects.filter(Q(hospital=hospital) | Q(deletion__hospital=hospital)))
    hospital.delete()
    for user in User.objects.filter(email__in=emails, memberships=None):
        with suppress(ProtectedError):  # Their work is still part of a hospital that they have left.
            user.delete()
            Link.objects.filter(purpose=Link.Purpose.PASSWORD_RESET, email=user.email).delete()
