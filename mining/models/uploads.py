from typing import Any

from django.db import models
from django.urls import reverse

from careweb.accounts.models import Hospital, Member, User
from mining.models.datasets import Dataset
from mining.models.jobs import Job


class Upload(models.Model):
    """An uploaded file. Its bytes and preview are dropped once it is imported, or after a day."""

    hospital = models.ForeignKey(Hospital, models.CASCADE, related_name="uploads")
    uploaded_by = models.ForeignKey(User, models.PROTECT)
    created_at = models.DateTimeField(auto_now_add=True)
    kind = models.CharField(max_length=30)
    file_name = models.TextField()
    size = models.PositiveBigIntegerField()
    name = models.CharField(max_length=100)  # For the dataset, if the upload makes a new one.
    dataset = models.ForeignKey(Dataset, models.CASCADE, null=True, related_name="uploads")
    replaces = models.BooleanField(default=False)  # Otherwise a log's new file is added to what it holds.
    proposes_activities = models.BooleanField(default=False)  # A new log then gets the proposed settings.
    # Who asked that the standard studies start once it is imported.
    studied_by = models.ForeignKey(Member, models.SET_NULL, null=True, related_name="+")
    options = models.JSONField(default=dict)
    recipe = models.JSONField(null=True)  # One that was given, corrected, or saved with the log.
    proposal = models.JSONField(null=True)  # Careweb's own recipe, unless the file is an event log.
    preview = models.JSONField(null=True)
    job = models.OneToOneField(Job, models.CASCADE, related_name="upload")  # The latest one.

    def __str__(self) -> str:
        return f"Upload {self.pk}"

    def get_absolute_url(self) -> str:
        return reverse("upload", args=[self.hospital_id, self.pk])

    @property
    def followed_recipe(self) -> dict[str, Any] | None:
        return self.recipe or self.proposal

    @property
    def is_imported(self) -> bool:
        return self.job.kind == Job.Kind.IMPORT and self.job.is_done


class Chunk(models.Model):
    """Part of an uploaded file. Files live in the database so that workers need no shared disk."""

    class Content(models.TextChoices):
        FILE = "file"
        READING = "reading"  # What the preview made of the file, for the import.
        EXTRACT = "extract"  # Some whole cases of it, on which a page tries each change of the recipe.

    upload = models.ForeignKey(Upload, models.CASCADE, related_name="chunks")
    content = models.CharField(max_length=10, choices=Content.choices, default=Content.FILE)
    data = models.BinaryField()

    def __str__(self) -> str:
        return f"Chunk {self.pk}"
