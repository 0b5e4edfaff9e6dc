"""The list of erased patients, which keeps a later file or live event from bringing one back."""

from collections.abc import Iterable

from django.db import transaction
from django.db.models import Q

from careweb.accounts.models import Hospital, Member
from careweb.accounts.roles import Permission
from careweb.audit import trail
from careweb.errors import Refusal
from mining.engines.words import counted
from mining.models.erasures import Erasure

ONLY_ERASED = "Every patient in this file has been erased, so there is nothing to import."


def erased_among(hospital: Hospital, identifiers: Iterable[str], *, or_stays: bool = True) -> set[str]:
    """Return those of the identifiers, or pseudonyms, that are of erased patients `or_stays` of theirs."""
    listed = hospital.erased_patients.all() if or_stays else hospital.erased_patients.filter(stay_of="")
    erased = set(listed.values_list("pseudonym", flat=True))
    if not erased:
        return set()
    return {name for name in identifiers if name in erased or hospital.pseudonym(name) in erased}


def left_out_note(count: int) -> str:
    return f"Left out {counted(count, 'patient')} whom an admin has erased."


@transaction.atomic
def readmit(*, actor: Member, pseudonym: str) -> None:
    """Let later files and events bring the patient in again. Nothing that was erased comes back."""
    actor.require(Permission.MANAGE_DATA)
    if Erasure.objects.filter(job__hospital=actor.hospital, pseudonym=pseudonym).exists():
        raise Refusal("The erasure of this patient has not finished yet.")
    if actor.hospital.erased_patients.filter(Q(pseudonym=pseudonym) | Q(stay_of=pseudonym)).delete()[0]:
        trail.changed(actor, "Allowed new data on an erased patient", patients=[pseudonym])
