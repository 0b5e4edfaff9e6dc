"""The list of erased patients, which keeps a later file or live event from bringing one back."""

from collections.abc import Iterable

from django.db import transaction
from django.db.models import Exists, OuterRef, Q

from careweb.accounts.models import Hospital, Member
from careweb.accounts.roles import Permission
from careweb.audit import trail
from careweb.errors import Refusal
from mining.datasets.services import saved_recipes
from mining.engines.logs.recipes.recipe import Recipe
from mining.engines.words import counted
from mining.models.datasets import Dataset, Trace
from mining.models.erasures import Erasure

ONLY_ERASED = "Every patient in this file has been erased, so there is nothing to import."
# Parts of the list. Patients and stays may be numbered alike, and a case with no known patient is in both.
EVERYONE, PATIENTS, STAYS = Q(), Q(stay_of=""), Q(may_be_stay=True)


def erased_among(hospital: Hospital, identifiers: Iterable[str], part: Q = EVERYONE) -> set[str]:
    """Return those of the identifiers, or pseudonyms, that are in this part of the list."""
    erased = set(hospital.erased_patients.filter(part).values_list("pseudonym", flat=True))
    if not erased:
        return set()
    return {name for name in identifiers if name in erased or hospital.pseudonym(name) in erased}


def erased_cases(dataset: Dataset, identifiers: Iterable[str]) -> set[str]:
    """Return those of the identifiers, or pseudonyms, that would be erased cases of this dataset."""
    if not (found := erased_among(dataset.hospital, identifiers)):
        return found
    return erased_among(dataset.hospital, found, part_for(saved_recipes.read_by(dataset.version), dataset))


def part_for(recipe: Recipe | None, log: Dataset | None) -> Q:
    """Return the part of the list that the identifiers of this recipe's cases could be in."""
    if saved_recipes.has_case_per_patient(recipe):
        return PATIENTS
    if saved_recipes.patient_attribute(recipe):
        return STAYS
    if not log or Erasure.objects.filter(job__hospital=log.hospital_id, records_removed=False).exists():
        return EVERYONE
    # A case that the erasure left in the log is someone else's, with the same number.
    is_kept = Exists(Trace.objects.filter(case__dataset=log, case__pseudonym=OuterRef("pseudonym")))
    return ~Q(is_kept) | (PATIENTS & STAYS)


def add_stay(hospital: Hospital, stay: str, *, patient: str) -> None:
    """List a stay of an erased patient, both by pseudonym. Labels and live events name only the stay."""
    hospital.erased_patients.update_or_create(
        pseudonym=stay, defaults={"may_be_stay": True}, create_defaults={"stay_of": patient}
    )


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
