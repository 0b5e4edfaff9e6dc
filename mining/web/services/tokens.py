"""API tokens: making, revoking and checking them, and their rate limit."""

import secrets
from datetime import timedelta

from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.db.models import Q, QuerySet
from django.db.models.expressions import RawSQL
from django.utils import timezone

from careweb.accounts.links import hash_secret
from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from careweb.audit import trail
from mining.models.tokens import Token

PREFIX = "careweb_"  # So that a scanner can recognise one that has leaked.
MAX_DAYS = 365
MAX_REQUESTS_PER_MINUTE = 1200


def tokens_of(member: Member) -> QuerySet[Token]:
    """Return the member's tokens, or for an admin everyone's in the hospital."""
    tokens = (
        Token.objects.filter(member__hospital=member.hospital).select_related("member__user").order_by("-pk")
    )
    return tokens if member.can(Permission.MANAGE_MEMBERS) else tokens.filter(member=member)


@transaction.atomic
def create_token(*, actor: Member, name: str, role: str, days: int) -> str:
    """Create a token and return its secret, which is not stored."""
    actor.require_sign_in()
    # Locked, so that a role that is being taken away leaves no token behind.
    if not Member.objects.select_for_update().filter(pk=actor.pk, roles__contains=[role]):
        raise PermissionDenied(f"You do not have the {role} role.")
    secret = PREFIX + secrets.token_urlsafe(32)
    expires_at = timezone.now() + timedelta(days=min(days, MAX_DAYS))
    actor.tokens.create(name=name, role=role, secret_hash=hash_secret(secret), expires_at=expires_at)
    trail.changed(actor, f"Made the API token “{name}”, as {role}")
    return secret


@transaction.atomic
def revoke_token(*, actor: Member, token: Token) -> None:
    if token.member_id != actor.pk:
        actor.require(Permission.MANAGE_MEMBERS)
    trail.changed(actor, f"Revoked the API token “{token}” of {token.member.user.email}")
    token.delete()


def use(secret: str) -> Token | None:
    """Return the valid token with this secret, if any. Its member then holds the token's role alone."""
    live = Token.objects.filter(secret_hash=hash_secret(secret), expires_at__gt=timezone.now())
    token = live.select_related("member__user", "member__hospital").defer("requests").first()
    if not token or token.role not in token.member.roles:
        return None
    token.member.roles, token.member.uses_token = [token.role], True
    return token


def count_request(token: Token) -> bool:
    """Count a request, and return False if it is over the rate limit.

    It takes one statement, so that requests at the same moment are all counted.
    """
    now = timezone.now()
    since = now.timestamp() - 60
    has_room = Q(requests__len__lt=MAX_REQUESTS_PER_MINUTE) | Q(requests__0__lte=since)
    recent = RawSQL(
        "ARRAY(SELECT at FROM unnest(requests) at WHERE at > %s) || %s::float8", [since, now.timestamp()]
    )
    return bool(Token.objects.filter(has_room, pk=token.pk).update(requests=recent, last_used_at=now))


def seconds_until_allowed(token: Token) -> float:
    oldest = Token.objects.filter(pk=token.pk).values_list("requests__0", flat=True).first() or 0
    return max(0, oldest + 60 - timezone.now().timestamp())
