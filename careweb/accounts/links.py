"""One-time links: the first account, invitations and password resets. None needs a mail server."""

import hashlib
import secrets
from collections.abc import Sequence
from datetime import timedelta

from allauth.socialaccount.models import SocialAccount
from django.conf import settings
from django.db import transaction
from django.db.models import QuerySet
from django.urls import reverse
from django.utils import timezone

from careweb.accounts import members, throttling
from careweb.accounts.models import Hospital, Link, Member, User
from careweb.accounts.roles import Permission
from careweb.audit import trail
from careweb.errors import Refusal

LIFETIMES = {
    Link.Purpose.FIRST_ACCOUNT: timedelta(days=7),
    Link.Purpose.INVITATION: timedelta(days=7),
    Link.Purpose.PASSWORD_RESET: timedelta(days=1),
}


def live(purpose: Link.Purpose) -> QuerySet[Link]:
    return Link.objects.filter(purpose=purpose, expires_at__gt=timezone.now())


def find(purpose: Link.Purpose, token: str) -> Link | None:
    return live(purpose).filter(token_hash=hash_secret(token)).first()


@transaction.atomic
def first_account_link() -> str:
    Link.objects.filter(purpose=Link.Purpose.FIRST_ACCOUNT).delete()
    return _create_link(Link.Purpose.FIRST_ACCOUNT)


@transaction.atomic
def create_first_account(
    *, link: Link, email: str, name: str, password: str, hospital_name: str, timezone: str
) -> Member:
    _consume(link)
    user = members.create_user(email=email, name=name, password=password)
    return members.create_hospital(founder=user, name=hospital_name, timezone=timezone)


def invitations_to(hospital: Hospital) -> QuerySet[Link]:
    return live(Link.Purpose.INVITATION).filter(made_by__hospital=hospital)


@transaction.atomic
def invite(*, actor: Member, email: str, roles: Sequence[str]) -> str:
    actor.require(Permission.MANAGE_MEMBERS)
    actor.require_sign_in()
    email = email.lower()
    if actor.hospital.members.filter(user__email=email).exists():
        raise Refusal(f"{email} is already a member.")
    invitations_to(actor.hospital).filter(email=email).delete()
    trail.changed(actor, f"Invited {email} as {', '.join(roles)}")
    return _create_link(Link.Purpose.INVITATION, made_by=actor, email=email, roles=list(roles))


@transaction.atomic
def withdraw_invitation(*, actor: Member, link: Link) -> None:
    actor.require(Permission.MANAGE_MEMBERS)
    trail.changed(actor, f"Withdrew the invitation of {link.email}")
    link.delete()


@transaction.atomic
def accept_invitation(
    *, link: Link, user: User | None, name: str = "", password: str | None = None
) -> Member:
    """Add `user`, or a new account, to the inviting hospital."""
    assert link.made_by
    _consume(link)
    user = user or members.create_user(email=link.email, name=name, password=password)
    member = Member.objects.create(user=user, hospital=link.made_by.hospital, roles=link.roles)
    trail.changed(member, f"Joined as {', '.join(link.roles)}")
    return member


def may_rejoin(link: Link, user: User) -> bool:
    """Return whether the invitation may set a new password.

    It may only if its maker manages every hospital that the user has left. The maker has seen the link, and
    could become that person. It is the rule of password links, for the past.
    """
    assert link.made_by
    if user.memberships.exists():
        return False
    left = members.hospitals_left_by(user)
    return bool(left) and left <= members.hospitals_managed_by(link.made_by.user)


@transaction.atomic
def rejoin(*, link: Link, password: str) -> Member:
    """Accept an invitation with a new password, for an account that is in no hospital.

    No admin could recover such an account otherwise.
    """
    assert link.made_by
    user = User.objects.select_for_update().get(email=link.email)  # Holds up a new membership.
    if not may_rejoin(link, user):
        raise Refusal("This invitation cannot set a password. Open the link again, and sign in to join.")
    member = accept_invitation(link=link, user=user)
    _set_password(user, password, f"an invitation from {link.made_by.user.email}")
    return member


@transaction.atomic
def password_reset_link(*, actor: Member | None, user: User) -> str:
    """Create a password link and return its URL. The server's command line has no actor."""
    if actor:
        members.check_may_recover(actor, user, "password-link")
        trail.changed(actor, f"Made a password link for {user.email}")
    withdraw_password_links(user)
    return _create_link(Link.Purpose.PASSWORD_RESET, made_by=actor, email=user.email)


@transaction.atomic
def reset_password(*, link: Link, password: str) -> User:
    user = User.objects.get(email=link.email)
    if link.made_by:
        # The person may have joined another hospital since the link was made.
        members.check_may_recover(link.made_by, user, "password-link")
    _consume(link)
    maker = link.made_by.user.email if link.made_by else "the server's command line"
    _set_password(user, password, f"a link from {maker}")
    return user


def withdraw_password_links(user: User) -> None:
    Link.objects.filter(purpose=Link.Purpose.PASSWORD_RESET, email=user.email).delete()


def _set_password(user: User, password: str, means: str) -> None:
    user.set_password(password)
    user.save()
    SocialAccount.objects.filter(user=user).delete()  # The next single sign-on ties the account afresh.
    withdraw_password_links(user)
    throttling.forget_wrong_passwords(user)
    trail.in_each_hospital(user, f"Set a new password with {means}")


def _create_link(purpose: Link.Purpose, **fields: object) -> str:
    token = secrets.token_urlsafe(32)
    expires_at = timezone.now() + LIFETIMES[purpose]
    Link.objects.create(purpose=purpose, token_hash=hash_secret(token), expires_at=expires_at, **fields)
    return settings.SITE_URL + reverse(purpose.value, args=[token])


def _consume(link: Link) -> None:
    deleted, _ = Link.objects.filter(pk=link.pk).delete()
    if not deleted:
        raise Refusal("This link has just been used.")


def hash_secret(secret: str) -> str:
    """Hash a link's or an API token's secret for storage. They are random, so a fast hash will do."""
    return hashlib.sha256(secret.encode()).hexdigest()
