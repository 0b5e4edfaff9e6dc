import hashlib
import hmac
import secrets
from functools import cached_property, lru_cache
from itertools import product
from zoneinfo import ZoneInfo

from django.contrib.auth.base_user import AbstractBaseUser, BaseUserManager
from django.contrib.postgres.fields import ArrayField
from django.core.exceptions import PermissionDenied
from django.db import models
from django.urls import reverse

from careweb.accounts.roles import PERMISSIONS, Permission, Role, roles_with

# Base 32 without I, L, O and U, which are easily misread. The standard library's takes five times as long.
_LETTER_PAIRS = list(map("".join, product("0123456789ABCDEFGHJKMNPQRSTVWXYZ", repeat=2)))


@lru_cache
def _keyed_hash(key: str) -> hmac.HMAC:
    return hmac.new(key.encode(), digestmod=hashlib.sha256)


class User(AbstractBaseUser):
    """An account. There is no superuser: running the site gives no sight of patient data."""

    email = models.EmailField(unique=True)  # In lower case.
    name = models.CharField(max_length=100)

    USERNAME_FIELD = "email"
    objects = BaseUserManager()

    def __str__(self) -> str:
        return self.name


class Hospital(models.Model):
    name = models.CharField(max_length=100)
    timezone = models.CharField(max_length=64, default="UTC")
    is_demo = models.BooleanField(default=False)
    requires_two_factor = models.BooleanField(default=False)
    pseudonym_key = models.CharField(max_length=64, default=secrets.token_hex)

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("home", args=[self.pk])

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.timezone)

    def members_who_can(self, permission: Permission) -> models.QuerySet["Member"]:
        allowed = self.members.filter(roles__overlap=roles_with(permission))
        return allowed.select_related("user").order_by("user__name")

    def pseudonym(self, identifier: str) -> str:
        """Return the identifier's pseudonym: the same throughout this hospital, and a keyed hash."""
        keyed = _keyed_hash(self.pseudonym_key).copy()
        keyed.update(identifier.encode())
        bits, pair = int.from_bytes(keyed.digest()[:8]), _LETTER_PAIRS
        return (
            f"{pair[bits >> 54]}{pair[bits >> 44 & 1023]}-{pair[bits >> 34 & 1023]}{pair[bits >> 24 & 1023]}-"
            f"{pair[bits >> 14 & 1023]}{pair[bits >> 4 & 1023]}"
        )


class Member(models.Model):
    """A person in a hospital: the actor that every service takes."""

    user = models.ForeignKey(User, models.CASCADE, related_name="memberships")
    hospital = models.ForeignKey(Hospital, models.CASCADE, related_name="members")
    roles = ArrayField(models.CharField(max_length=20, choices=Role.choices))

    uses_token = False  # In this request. It is not stored.

    class Meta:
        constraints = [models.UniqueConstraint(fields=["user", "hospital"], name="one_membership")]

    @cached_property
    def permissions(self) -> set[Permission]:
        return set().union(*(PERMISSIONS[role] for role in self.roles))

    @cached_property
    def patients_seen(self) -> set[str]:
        """The pseudonyms of the patients shown in this request, gathered for the audit trail."""
        return set()

    def can(self, permission: Permission) -> bool:
        return permission in self.permissions

    def require(self, permission: Permission) -> None:
        if not self.can(permission):
            raise PermissionDenied(f"This needs the {' or '.join(roles_with(permission))} role.")

    def require_sign_in(self) -> None:
        """Refuse an API token, for whatever gives access: a leaked token must not become an account."""
        if self.uses_token:
            raise PermissionDenied("An API token cannot give anyone access or a role. Sign in to do that.")


class Link(models.Model):
    """A secret URL that works once. Only its hash is kept."""

    class Purpose(models.TextChoices):
        FIRST_ACCOUNT = "first_account"
        INVITATION = "invitation"
        PASSWORD_RESET = "password_reset"

    purpose = models.CharField(max_length=20, choices=Purpose.choices)
    token_hash = models.CharField(max_length=64, unique=True)
    expires_at = models.DateTimeField()
    # Empty when made at the server's own command line. A link dies with its maker's membership.
    made_by = models.ForeignKey(Member, models.CASCADE, null=True, related_name="links")
    email = models.EmailField(blank=True)
    roles = ArrayField(models.CharField(max_length=20, choices=Role.choices), default=list)

    def __str__(self) -> str:
        kind = "invitation" if self.purpose == self.Purpose.INVITATION else "password link"
        return f"{kind} for {self.email}" if self.email else "link for the first account"
