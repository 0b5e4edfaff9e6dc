"""Claims files, and the patients of pattern runs."""

from django.db import models

from mining.models.datasets import Dataset, Version
from mining.models.studies import Run


class ClaimsFile(models.Model):
    """An imported table of claims or knowledge. A version of claims is a set of these."""

    dataset = models.ForeignKey(Dataset, models.CASCADE, related_name="claims_files")
    versions = models.ManyToManyField(Version, related_name="claims_files")
    kind = models.CharField(max_length=30)
    name = models.TextField()
    row_count = models.PositiveBigIntegerField()
    content_hash = models.CharField(max_length=64)
    table = models.BinaryField()  # Parquet, with pseudonyms for patients.
    tally = models.BinaryField(default=b"")  # Of deliveries or diagnoses: Parquet, a row a code.


class MinedPatient(models.Model):
    """One patient of a pattern study, with their events as it saw them."""

    pk = models.CompositePrimaryKey("run", "number")
    run = models.ForeignKey(
        Run, models.CASCADE, related_name="mined_patients", db_index=False, db_constraint=False
    )
    number = models.PositiveIntegerField()
    pseudonym = models.TextField(db_collation="C")
    index_day = models.IntegerField(null=True)  # Of the outcome, in claims. Counted from 1970.
    events = models.BinaryField()  # Sequence, time and item, as 32-bit integers.

    class Meta:
        indexes = [models.Index(fields=["run", "pseudonym"])]
