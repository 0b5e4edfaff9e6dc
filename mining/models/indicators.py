"""Quality indicators, and their figures as last worked out."""

from django.db import models
from django.urls import reverse

from mining.models.datasets import Dataset


class SavedIndicator(models.Model):
    """A named indicator of a log. It follows the log's current version."""

    dataset = models.ForeignKey(Dataset, models.CASCADE, related_name="indicators")
    name = models.CharField(max_length=100)
    definition = models.JSONField()
    # What changed in practice on each of the definition's dates. Free text is not for researchers.
    change_notes = models.JSONField(default=dict)
    changed_at = models.DateTimeField(auto_now=True)

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("indicator:page", args=[self.dataset.hospital_id, self.pk])


class StoredFigures(models.Model):
    """An indicator's series and totals, so that a dashboard reads no case. They hold no patient."""

    indicator = models.OneToOneField(SavedIndicator, models.CASCADE, primary_key=True, related_name="stored")
    basis = models.CharField(max_length=64)  # A hash of all that they depend on, apart from live events.
    live_basis = models.TextField()
    computed_at = models.DateTimeField()
    figures = models.JSONField()
