from django.contrib.postgres.fields import ArrayField
from django.db import models

from careweb.accounts.models import Member
from careweb.accounts.roles import Role


class Token(models.Model):
    """An API token, with which a program acts as a member in one role. It is revoked with that role."""

    member = models.ForeignKey(Member, models.CASCADE, related_name="tokens")
    role = models.CharField(max_length=20, choices=Role.choices)
    name = models.CharField(max_length=100)
    secret_hash = models.CharField(max_length=64, unique=True)
    created_at = models.DateTimeField(auto_now_add=True)
    expires_at = models.DateTimeField()
    last_used_at = models.DateTimeField(null=True)
    requests = ArrayField(models.FloatField(), default=list)  # The last minute's, as seconds since 1970.

    def __str__(self) -> str:
        return self.name
