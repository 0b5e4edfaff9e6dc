from django.contrib.postgres.fields import ArrayField
from django.contrib.postgres.indexes import GinIndex
from django.db import models

from careweb.accounts.models import Hospital


class Entry(models.Model):
    class Kind(models.TextChoices):
        READ = "read"
        CHANGE = "change"
        EXPORT = "export"
        REFUSAL = "refusal"
        SIGN_IN = "sign_in", "Sign-in"

    hospital = models.ForeignKey(Hospital, models.CASCADE, related_name="audit_entries", db_index=False)
    at = models.DateTimeField(auto_now_add=True)
    actor = models.EmailField()  # As text, so that the entry outlives the account.
    kind = models.CharField(max_length=10, choices=Kind.choices)
    what = models.TextField()
    path = models.TextField(blank=True)
    patients = ArrayField(models.TextField(), default=list)  # Pseudonyms, never identifiers.

    class Meta:
        indexes = [models.Index(fields=["hospital", "-id"]), GinIndex(fields=["patients"])]
