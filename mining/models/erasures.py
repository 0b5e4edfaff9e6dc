from django.db import models
from django.urls import reverse

from mining.models.jobs import Job


class Erasure(models.Model):
    """A request to erase a patient. Each version that holds them is written anew, so a worker does it."""

    job = models.OneToOneField(Job, models.CASCADE, related_name="erasure")
    pseudonym = models.CharField(max_length=14, blank=True)  # Until it is done.
    asked_by = models.EmailField()  # As text, so that the request outlives the account.
    asked_at = models.DateTimeField()
    runs_emptied = models.PositiveIntegerField(null=True)

    def __str__(self) -> str:
        return f"Erasure {self.pk}"

    def get_absolute_url(self) -> str:
        return reverse("erasure", args=[self.job.hospital_id, self.pk])
