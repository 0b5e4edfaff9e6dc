"""Writes the audit trail's entries."""

from collections.abc import Iterable

from django.db.models import Func, Value

from careweb.accounts.models import Member, User
from careweb.audit.models import Entry


def record(
    actor: Member, kind: Entry.Kind, what: str, *, path: str = "", patients: Iterable[str] = ()
) -> None:
    Entry.objects.create(
        hospital_id=actor.hospital_id,
        actor=actor.user.email,
        kind=kind,
        what=what,
        path=path,
        # As one text, since an export names every patient and an array is sent item by item.
        patients=Func(Value(",".join(sorted(patients))), Value(","), function="string_to_array"),
    )


def changed(actor: Member, what: str, *, patients: Iterable[str] = ()) -> None:
    """Record a change. Call it in the change's own transaction, so that neither is kept alone."""
    record(actor, Entry.Kind.CHANGE, what, patients=patients)


def in_each_hospital(user: User, what: str, kind: Entry.Kind = Entry.Kind.CHANGE) -> None:
    """Record what concerns an account, in each hospital that it belongs to."""
    for member in user.memberships.all():
        record(member, kind, what)
