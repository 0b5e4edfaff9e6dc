from datetime import timedelta

from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.utils import timezone

SILENT_AFTER = timedelta(seconds=30)


class Worker(models.Model):
    """A worker process as it last reported. It is only shown: no job depends on this row."""

    name = models.TextField(primary_key=True)  # Its machine and process.
    queues = ArrayField(models.TextField())
    version = models.CharField(max_length=30)
    is_busy = models.BooleanField()
    peak_memory = models.PositiveBigIntegerField()  # Bytes.
    started_at = models.DateTimeField()
    seen_at = models.DateTimeField()

    def __str__(self) -> str:
        return self.name

    @property
    def is_silent(self) -> bool:
        return timezone.now() - self.seen_at > SILENT_AFTER
