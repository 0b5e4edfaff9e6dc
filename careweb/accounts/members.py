"""Changes to hospitals and who belongs to them."""

from collections.abc import Sequence

from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.db.models import QuerySet
from django.dispatch import Signal
from django.utils.timezone import now

from careweb.accounts import throttling
from careweb.accounts.models import Hospital, Link, Member, User
from careweb.accounts.roles import Permission, Role
from careweb.audit import trail
from careweb.audit.models import Entry
from careweb.errors import Refusal

hospital_changed = (
    Signal()
)  # Sent by the hospital, within the transaction that changes its name or time zone.


def create_user(*, email: str, name: str, password: str | None) -> User:
    user = User(email=email.lower(), name=name)
    user.set_password(password)
    user.save()
    throttling.forget_wrong_passwords(user)  # They may have tried to sign in before joining.
    return user


@transaction.atomic
def create_hospital(*, founder: User, name: str, timezone: str, is_demo: bool = False) -> Member:
    hospital = Hospital.objects.create(name=name, timezone=timezone, is_demo=is_demo)
    member = Member.objects.create(user=founder, hospital=hospital, roles=Role.values)
    trail.changed(member, "Created the hospital")
    return member


def may_add_hospitals(user: User) -> bool:
    return any(member.can(Permission.MANAGE_MEMBERS) for member in user.memberships.all())


def add_hospital(*, founder: User, name: str, timezone: str) -> Member:
    if not may_add_hospitals(founder):
        raise PermissionDenied("Only an admin can add a hospital.")
    return create_hospital(founder=founder, name=name, timezone=timezone)


@transaction.atomic
def change_hospital(*, actor: Member, name: str, timezone: str) -> None:
    actor.require(Permission.MANAGE_MEMBERS)
    values = {"name": name, "timezone": timezone}
    if Hospital.objects.filter(pk=actor.hospital_id).exclude(**values).update(**values):
        trail.changed(actor, f"Set the hospital's name to {name} and its time zone to {timezone}")
        hospital_changed.send(actor.hospital)


@transaction.atomic
def set_roles(*, actor: Member, member: Member, roles: Sequence[str]) -> None:
    actor.require(Permission.MANAGE_MEMBERS)
    if Role.ADMIN not in roles:
        _revoke_admin(actor, member)
    stored = Member.objects.filter(pk=member.pk)
    held = {role for row in stored.select_for_update() for role in row.roles}
    if held == set(roles):
        return
    if not held.issuperset(roles):
        actor.require_sign_in()
    stored.update(roles=list(roles))
    trail.changed(actor, f"Set the roles of {member.user.email} to {', '.join(roles)}")
    for token in member.tokens.exclude(role__in=roles):
        trail.changed(actor, f"Revoked the API token “{token}” of {member.user.email}, with its role")
        token.delete()


@transaction.atomic
def remove_member(*, actor: Member, member: Member) -> None:
    actor.require(Permission.MANAGE_MEMBERS)
    _revoke_admin(actor, member)
    trail.changed(actor, _removal_message(member.user))
    member.delete()


@transaction.atomic
def require_two_factor(*, actor: Member, required: bool) -> None:
    actor.require(Permission.MANAGE_MEMBERS)
    actor.require_sign_in()
    Hospital.objects.filter(pk=actor.hospital_id).update(requires_two_factor=required)
    trail.changed(actor, f"Made two-factor sign-in {'required' if required else 'optional'}")


def check_may_recover(actor: Member, user: User, command: str) -> None:
    """Refuse unless the actor manages every hospital of the user.

    Whoever recovers an account can become that person, so it must open no other hospital to them.
    """
    actor.require(Permission.MANAGE_MEMBERS)
    actor.require_sign_in()
    if user.memberships.exclude(hospital__in=hospitals_managed_by(actor.user)).exists():
        raise Refusal(
            f"{user.email} also belongs to another hospital, so this must be done by whoever runs "
            f"the server, with the command `careweb {command}`."
        )


def hospitals_managed_by(user: User) -> set[int]:
    return set(user.memberships.filter(roles__contains=[Role.ADMIN]).values_list("hospital", flat=True))


def hospitals_left_by(user: User) -> set[int]:
    removals = Entry.objects.filter(kind=Entry.Kind.CHANGE, what=_removal_message(user))
    return set(removals.values_list("hospital", flat=True))


def _removal_message(user: User) -> str:
    """Return the audit entry's text. Stored entries are found by these words, so they must not change."""
    return f"Removed {user.email}"


def open_links(member: Member) -> QuerySet[Link]:
    """Return the invitations and password links that this member made, and that still work."""
    return member.links.filter(expires_at__gt=now()).order_by("email")


def _revoke_admin(actor: Member, member: Member) -> None:
    """Check that another admin remains, and withdraw the member's links.

    They have seen each link, and could use it to come back as someone else.
    """
    # Locked, so that two admins cannot demote each other at the same moment.
    admins = member.hospital.members.select_for_update().filter(roles__contains=[Role.ADMIN]).order_by("pk")
    if list(admins) == [member]:
        raise Refusal("A hospital needs an admin. Give someone else that role first.")
    for link in open_links(member):
        trail.changed(actor, f"Withdrew the {link}, which {member.user.email} had made")
    member.links.all().delete()
