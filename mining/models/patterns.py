from django.db import models

from mining.models.datasets import Dataset, Version


class ClaimsFile(models.Model):
    """An imported table of claims or knowledge. A version of claims is a set of these."""

    dataset = models.ForeignKey(Dataset, models.CASCADE, related_name="claims_files")
    versions = models.ManyToManyField(Version, related_name="claims_files")
    kind = models.CharField(max_length=30)
    name = models.TextField()
    row_count = models.PositiveBigIntegerField()
    content_hash = models.CharField(max_length=64)
    table = models.BinaryField()  # Parquet, with pseudonyms for patients.

    def __str__(self) -> str:
        return f"Claims file {self.pk}"
