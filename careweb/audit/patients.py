"""Finds a patient in the audit trail, which knows only pseudonyms."""

from itertools import product

from careweb.accounts.models import Hospital

MAX_LETTERS = 10  # Each one doubles the spellings to try.


def exact(hospital: Hospital, typed: str) -> list[str]:
    """Return the pseudonyms of the patient with exactly this identifier or pseudonym, if there is one."""
    pseudonyms = [hospital.pseudonym(typed), typed.upper()]
    is_known = (
        hospital.audit_entries.filter(patients__overlap=pseudonyms).exists()
        or hospital.datasets.filter(cases__pseudonym__in=pseudonyms).exists()
    )
    return pseudonyms if is_known else []


def in_any_case(hospital: Hospital, typed: str) -> list[str]:
    """Return the pseudonyms of this identifier with any capitals.

    Nothing but the pseudonym is left of an erased patient, so each spelling is tried. Of a long identifier
    only the usual ones are, and those that the hospital's datasets still hold.
    """
    spellings = {typed.upper(), typed.lower(), typed.title(), typed.capitalize()}
    if sum(letter.upper() != letter.lower() for letter in typed) <= MAX_LETTERS:
        spellings.update(map("".join, product(*({letter.upper(), letter.lower()} for letter in typed))))
    else:
        held = hospital.datasets.filter(cases__identifier__iexact=typed)
        spellings.update(held.values_list("cases__identifier", flat=True))
    return [hospital.pseudonym(spelling) for spelling in spellings]
