from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.urls import reverse

from careweb.accounts.models import Hospital


class Dataset(models.Model):
    """An event log or a set of claims, under one name through all its versions."""

    class Kind(models.TextChoices):
        LOG = "log", "Event log"
        CLAIMS = "claims"

    hospital = models.ForeignKey(Hospital, models.CASCADE, related_name="datasets")
    kind = models.CharField(max_length=10, choices=Kind.choices)
    name = models.CharField(max_length=100)
    is_synthetic = models.BooleanField(default=False)
    # An attribute can be a name or a birth date, so researchers see only those that an admin has shared.
    shared_attributes = ArrayField(models.TextField(), default=list)
    current = models.ForeignKey("Version", models.SET_NULL, null=True, related_name="+")

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse(f"{self.kind}:page", args=[self.hospital_id, self.pk])

    @property
    def version(self) -> "Version":
        """The current one. It is missing only within the transaction that creates the dataset."""
        assert self.current
        return self.current


class Version(models.Model):
    """A dataset's content at one time. It never changes."""

    dataset = models.ForeignKey(Dataset, models.CASCADE, related_name="versions")
    number = models.PositiveIntegerField()
    created_at = models.DateTimeField(auto_now_add=True)
    content_hash = models.CharField(max_length=64)
    case_count = models.PositiveIntegerField()
    event_count = models.PositiveBigIntegerField()
    summary = models.JSONField()  # What its page shows.
    source = models.JSONField(default=dict)  # The file's name, how it was read, and the reader's notes.

    class Meta:
        constraints = [models.UniqueConstraint(fields=["dataset", "number"], name="one_version_a_number")]

    def __str__(self) -> str:
        return f"{self.dataset}, version {self.number}"


class Case(models.Model):
    """A patient or stay. It is the same row in every version, so what is said of it outlives uploads."""

    dataset = models.ForeignKey(Dataset, models.CASCADE, related_name="cases", db_index=False)
    identifier = models.TextField()
    pseudonym = models.CharField(max_length=14, db_collation="C")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["dataset", "pseudonym"], name="one_case_a_pseudonym")]

    def __str__(self) -> str:
        return self.pseudonym


class Vocabulary(models.Model):
    """The names behind the codes in a log version's packed events."""

    version = models.OneToOneField(Version, models.CASCADE, primary_key=True, related_name="vocabulary")
    activities = ArrayField(models.TextField())
    results = ArrayField(models.TextField())
    resources = ArrayField(models.TextField())
    attributes = ArrayField(models.TextField())
    timezone = models.CharField(max_length=64)

    def __str__(self) -> str:
        return f"Vocabulary of version {self.version_id}"


class Trace(models.Model):
    """A case's events in one version of a log."""

    version = models.ForeignKey(Version, models.CASCADE, related_name="traces", db_index=False)
    case = models.ForeignKey(Case, models.CASCADE, related_name="traces")
    # The index that engines know the case by. In pseudonym order, so it tells nothing of the file's order.
    position = models.PositiveIntegerField()
    started_at = models.DateTimeField()
    stay = models.BigIntegerField()  # Microseconds from the first start to the last end.
    event_count = models.PositiveIntegerField()
    activities = ArrayField(models.IntegerField())  # The distinct codes, for filtering.
    attributes = models.JSONField()
    events = models.BinaryField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["version", "position"], name="one_trace_a_position")]
        indexes = [models.Index(fields=["version", field]) for field in ("started_at", "stay", "event_count")]

    def __str__(self) -> str:
        return f"Trace {self.position} of version {self.version_id}"
