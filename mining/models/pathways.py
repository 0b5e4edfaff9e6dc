"""A hospital's pathways, and how cases keep to them."""

from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.urls import reverse

from careweb.accounts.models import Hospital, User
from mining.models.datasets import Trace
from mining.models.studies import Run


class HospitalPathway(models.Model):
    """A pathway that a hospital keeps under a name: its published versions, and one shared draft."""

    hospital = models.ForeignKey(Hospital, models.CASCADE, related_name="pathways", db_index=False)
    name = models.CharField(max_length=100)
    drafts = models.JSONField(default=list)  # The draft before and after each recent edit, in order.
    revision = models.PositiveIntegerField(default=0)  # Forms carry it, so none acts on a stale picture.
    import_notes = models.JSONField(default=list)  # What the file that it came from says, and it does not.

    class Meta:
        constraints = [models.UniqueConstraint(fields=["hospital", "name"], name="one_pathway_a_name")]

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("library:page", args=[self.hospital_id, self.pk])

    @property
    def has_changes(self) -> bool:
        return len(self.drafts) > 1


class PathwayVersion(models.Model):
    """A published version of a pathway. It passed the soundness check, and never changes."""

    pathway = models.ForeignKey(HospitalPathway, models.CASCADE, related_name="versions", db_index=False)
    number = models.PositiveIntegerField()
    document = models.JSONField()
    note = models.CharField(max_length=300, blank=True)
    published_by = models.ForeignKey(User, models.PROTECT)
    published_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["pathway", "number"], name="one_pathway_version_a_number")
        ]

    def __str__(self) -> str:
        return f"{self.pathway}, version {self.number}"


class CaseFit(models.Model):
    """How one case keeps to the pathway of a conformance run."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="fits", db_index=False, db_constraint=False)
    trace = models.ForeignKey(Trace, models.CASCADE, related_name="fits", db_constraint=False)
    rank = models.PositiveIntegerField()  # From 1, the furthest from the pathway.
    cost = models.PositiveIntegerField()
    fitness = models.FloatField()
    optimal = models.BooleanField()
    kinds = ArrayField(models.IntegerField())  # Places in the run's ranking of deviations.
    deviations = ArrayField(models.TextField())

    class Meta:
        constraints = [models.UniqueConstraint(fields=["run", "rank"], name="one_fit_a_rank")]
