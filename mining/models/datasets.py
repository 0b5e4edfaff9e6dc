"""Datasets, their versions and cases, and cohorts."""

from datetime import date, datetime

from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.urls import reverse
from django.utils.timezone import localdate

from careweb.accounts.models import Hospital
from mining.engines import words
from mining.engines.logs.event_log import Precision
from mining.engines.time_units import DAY
from mining.engines.words import WholeDays
from mining.models.deletion import Deletable, cascade_unloaded


class Dataset(Deletable):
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
    # Those of "result" and "resource" whose free text an admin has shared.
    shared_free_text = ArrayField(models.TextField(), default=list)
    current = models.ForeignKey("Version", models.SET_NULL, null=True, related_name="+")

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse(f"{self.kind}:page", args=[self.hospital_id, self.pk])

    @property
    def version(self) -> "Version":
        """The current version. It is missing only within the transaction that creates the dataset."""
        assert self.current
        return self.current


def of_hospital(hospital: Hospital, *, through: str = "") -> models.Q:
    """Return a filter for the rows of the hospital's datasets, apart from deleted ones, which a join finds.

    `through` leads to the row that has the `dataset`, as "study" does from a run.
    """
    return models.Q((f"{through}__dataset__in" if through else "dataset__in", hospital.datasets.all()))


class History(models.Model):
    """The traces that a line of versions share, and the names behind the codes in their events.

    A log has one for its own versions, and one for each cohort or grouping. Its lists only grow, so a code
    keeps its meaning. A name that no trace has any more is blanked.
    """

    dataset = models.ForeignKey(Dataset, models.CASCADE, related_name="histories", db_index=False)
    definition_hash = models.CharField(max_length=64, blank=True)  # Empty for the log's own.
    revision = models.PositiveIntegerField(default=0)  # The latest.
    activities = ArrayField(models.TextField(), default=list)
    results = ArrayField(models.TextField(), default=list)
    resources = ArrayField(models.TextField(), default=list)
    attributes = ArrayField(models.TextField(), default=list)
    event_attributes = ArrayField(models.TextField(), default=list)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["dataset", "definition_hash"], name="one_history_a_definition")
        ]


class Version(models.Model):
    """A dataset's content at one time. Only an erasure changes it.

    A log's version that nothing uses is archived: it has no `summary` or `vocabulary` until it is reopened.
    """

    dataset = models.ForeignKey(Dataset, models.CASCADE, related_name="versions")
    number = models.PositiveIntegerField()
    created_at = models.DateTimeField(auto_now_add=True)
    content_hash = models.CharField(max_length=64)  # Empty if it has been archived since an erasure.
    case_count = models.PositiveIntegerField()
    event_count = models.PositiveBigIntegerField()
    summary = models.JSONField()  # What its page shows.
    source = models.JSONField(default=dict)  # The file's name, how it was read, and the reader's notes.
    # A cohort's or grouped copy of another version, with its number. Runs use it; it is never current.
    parent = models.ForeignKey("self", models.CASCADE, null=True, related_name="derived")
    definition_hash = models.CharField(max_length=64, blank=True)
    history = models.ForeignKey(History, models.CASCADE, null=True, related_name="versions")  # Of a log.
    revision = models.PositiveIntegerField(default=0)  # Its place in that.
    layout = models.JSONField(default=dict)  # A log's `attributes`, `event_attributes` and `timezone`.

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["dataset", "number"], condition=models.Q(parent=None), name="one_version_a_number"
            ),
            models.UniqueConstraint(fields=["parent", "definition_hash"], name="one_version_a_cohort"),
        ]

    def __str__(self) -> str:
        return f"{self.dataset}, version {self.number}"

    @property
    def whole(self) -> "Version":
        """The version that it was derived from, or else itself."""
        return self.parent or self

    @property
    def traces(self) -> "models.QuerySet[Trace]":
        return Trace.objects.filter(
            history=self.history_id or 0, added__lte=self.revision, removed__gt=self.revision
        )

    @property
    def has_times(self) -> bool:
        """False for a log with order alone, of which no page may give a duration or a date."""
        return bool(self.summary.get("has_times", True))

    @property
    def has_dates(self) -> bool:
        """Whether any start or end is only a date."""
        return bool(self.summary.get("quality", {}).get("dates"))

    @property
    def has_dates_alone(self) -> bool:
        return bool(self.summary.get("has_dates_alone"))

    def duration(self, microseconds: float) -> str:
        """Format a time worked out from the log's events, no more finely than they were recorded."""
        in_days = abs(microseconds) < DAY and (self.has_dates_alone or (self.has_dates and not microseconds))
        return words.duration(WholeDays(microseconds) if in_days else microseconds) if self.has_times else ""


class Case(models.Model):
    """A patient or stay. It is the same row in every version, so what is said of it outlives uploads."""

    dataset = models.ForeignKey(
        Dataset, cascade_unloaded, related_name="cases", db_index=False, db_constraint=False
    )
    identifier = models.TextField()
    pseudonym = models.CharField(max_length=14, db_collation="C")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["dataset", "pseudonym"], name="one_case_a_pseudonym")]

    def __str__(self) -> str:
        return self.pseudonym

    @property
    def versions(self) -> models.QuerySet[Version]:
        """The versions of its log that hold it, derived ones included."""
        return Version.objects.filter(holding(Trace.objects.filter(case=self)), dataset=self.dataset_id)


class Vocabulary(models.Model):
    """The names that a log's version has, sorted. Its columns, and engines, know them by these places."""

    version = models.OneToOneField(Version, models.CASCADE, primary_key=True, related_name="vocabulary")
    activities = ArrayField(models.TextField())
    results = ArrayField(models.TextField())
    resources = ArrayField(models.TextField())
    attributes = ArrayField(models.TextField())
    event_attributes = ArrayField(models.TextField(), default=list)
    timezone = models.CharField(max_length=64)
    # Each of "result" and "resource" that holds free text, with those of its values that are codes instead.
    free_text = models.JSONField(default=dict)


class Column(models.Model):
    """One fact about all of a version's cases, packed. It repeats the traces, to be read quickly."""

    vocabulary = models.ForeignKey(Vocabulary, models.CASCADE, related_name="columns", db_index=False)
    name = models.TextField()
    data = models.BinaryField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["vocabulary", "name"], name="one_column_a_name")]


class Trace(models.Model):
    """A case's events, for as many versions of a log as leave them unchanged.

    Engines know a case by its position, which is its place among a version's cases in pseudonym order.
    """

    NEVER = 2**31 - 1

    history = models.ForeignKey(History, cascade_unloaded, related_name="traces", db_constraint=False)
    case = models.ForeignKey(Case, models.CASCADE, related_name="traces", db_constraint=False)
    # The first revision that has it, and the first after that which does not.
    added = models.PositiveIntegerField()
    removed = models.PositiveIntegerField(db_default=NEVER)
    started_at = models.DateTimeField()
    stay = models.BigIntegerField()  # Microseconds from the first start to the end of the stay.
    event_count = models.PositiveIntegerField()
    activity_count = models.PositiveIntegerField()
    # The bits of quality.Flaw that the file's reader found. The others depend on the rest of the version.
    import_flaws = models.PositiveSmallIntegerField(default=0)
    # Bits of `Precision`, which say that it starts on a date, that its stay is in days, or has no times.
    precision = models.PositiveSmallIntegerField(db_default=0)
    attributes = models.JSONField()
    events = models.BinaryField()
    details = models.BinaryField(default=b"")  # Each event's attributes in turn, each ended by a NUL.
    # How many bytes are left off the front of each, since the case's next trace begins with the same.
    events_omitted = models.PositiveIntegerField(db_default=0)
    details_omitted = models.PositiveIntegerField(db_default=0)

    @property
    def began(self) -> date | datetime | None:
        """When its first event was, as precisely as is known."""
        if self.precision & Precision.NO_TIME:
            return None
        return localdate(self.started_at) if self.precision & Precision.DATE_START else self.started_at

    @property
    def length_of_stay(self) -> int | None:
        if self.precision & Precision.NO_TIME:
            return None
        return WholeDays(self.stay) if self.precision & Precision.DATE_END else self.stay


def holding(traces: models.QuerySet[Trace]) -> models.Exists:
    """Return a filter for the versions that have any of these traces."""
    revision = models.OuterRef("revision")
    return models.Exists(
        traces.filter(history=models.OuterRef("history"), added__lte=revision, removed__gt=revision)
    )


class Cohort(models.Model):
    """A saved choice of cases and of names for activities, which applies to any version of its dataset."""

    dataset = models.ForeignKey(Dataset, models.CASCADE, related_name="cohorts")
    name = models.CharField(max_length=100)
    definition = models.JSONField()
    changed_at = models.DateTimeField(auto_now=True)

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("cohort:page", args=[self.dataset.hospital_id, self.pk])
