"""Physicians' review of flagged cases. All of it belongs to the case or the log, and outlives runs."""

from django.db import models

from careweb.accounts.models import Member, User
from mining.models.datasets import Case, Dataset


class Verdict(models.Model):
    """Given with the score in sight, so never mixed with blind labels. A changed mind is a new row."""

    class Kind(models.TextChoices):
        CARE_PROBLEM = "care_problem", "Care problem"
        JUSTIFIED = "justified", "Justified deviation"
        DATA_ERROR = "data_error", "Data error"
        NORMAL = "normal"
        UNSURE = "unsure"

    case = models.ForeignKey(Case, models.CASCADE, related_name="verdicts")
    reviewer = models.ForeignKey(User, models.PROTECT)
    kind = models.CharField(max_length=20, choices=Kind.choices)
    note = models.TextField(blank=True)  # Free text can identify a patient: not for researchers.
    created_at = models.DateTimeField(auto_now_add=True)
    undone_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return self.get_kind_display()


class Assignment(models.Model):
    case = models.OneToOneField(Case, models.CASCADE, primary_key=True, related_name="assignment")
    reviewer = models.ForeignKey(Member, models.CASCADE, related_name="assignments")
    # Set when the queue handed the case out, to keep two physicians off it. Empty when a person did.
    until = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return str(self.reviewer.user)


class Acceptance(models.Model):
    """A kind of deviation that a physician has accepted as harmless in this log."""

    dataset = models.ForeignKey(Dataset, models.CASCADE, related_name="acceptances")
    key = models.TextField()
    title = models.TextField()
    accepted_by = models.ForeignKey(User, models.PROTECT)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["dataset", "key"], name="one_acceptance_a_kind")]

    def __str__(self) -> str:
        return self.title
