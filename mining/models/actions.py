"""Actions and their notes. Their text can identify a patient, so none of it is for researchers."""

from django.db import models
from django.urls import reverse
from django.utils import timezone

from careweb.accounts.models import Member, User
from careweb.accounts.roles import Permission
from mining.models.datasets import Case, Dataset
from mining.models.indicators import SavedIndicator


class Action(models.Model):
    """Something to be done about a care problem or a signal."""

    dataset = models.ForeignKey(Dataset, models.CASCADE, related_name="actions")
    indicator = models.ForeignKey(SavedIndicator, models.SET_NULL, null=True, related_name="actions")
    cases = models.ManyToManyField(Case, through="ActionCase", related_name="actions")
    title = models.CharField(max_length=100)
    cause = models.TextField(blank=True)
    owner = models.ForeignKey(Member, models.SET_NULL, null=True, related_name="actions")
    started_on = models.DateField()
    due_on = models.DateField()
    closed_on = models.DateField(null=True)

    def __str__(self) -> str:
        return self.title

    def get_absolute_url(self) -> str:
        return reverse("action:page", args=[self.dataset.hospital_id, self.pk])

    @property
    def is_overdue(self) -> bool:
        return not self.closed_on and self.due_on < timezone.localdate()

    @property
    def owner_name(self) -> str:
        """Empty if the owner has left, or may no longer see actions."""
        return self.owner.user.name if self.owner and self.owner.can(Permission.SEE_IDENTITY) else ""


class ActionCase(models.Model):
    action = models.ForeignKey(Action, models.CASCADE, related_name="+", db_index=False)
    case = models.ForeignKey(Case, models.CASCADE, related_name="+")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["action", "case"], name="a_case_once_an_action")]


class ActionNote(models.Model):
    """An entry in an action's history. Only an erasure changes one."""

    action = models.ForeignKey(Action, models.CASCADE, related_name="notes")
    author = models.ForeignKey(User, models.PROTECT, null=True)  # Empty for what an erasure did.
    event = models.TextField(blank=True)  # What happened, in Careweb's words. Empty for a plain note.
    text = models.TextField(blank=True)  # What a person typed.
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["pk"]
