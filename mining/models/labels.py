"""Labels, and the blind rounds that gather them."""

from functools import cached_property

from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.urls import reverse

from careweb.accounts.models import User
from mining.models.datasets import Case, Dataset, Version
from mining.models.studies import Run


class Round(models.Model):
    """A random sample of flagged and of unflagged cases, which raters label blind."""

    dataset = models.ForeignKey(Dataset, models.CASCADE, related_name="rounds")
    version = models.ForeignKey(Version, models.CASCADE, related_name="+")
    name = models.CharField(max_length=100)
    created_at = models.DateTimeField(auto_now_add=True)
    stratum_sizes = ArrayField(models.PositiveIntegerField())  # How many cases each part was drawn from.

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("labels:round", args=[self.dataset.hospital_id, self.pk])


class SampledCase(models.Model):
    round = models.ForeignKey(Round, models.CASCADE, related_name="sample")
    case = models.ForeignKey(Case, models.CASCADE, related_name="+")
    stratum = models.PositiveSmallIntegerField()


class Rater(models.Model):
    """A person who labels a round. From start to finish they see no result or label of its log."""

    round = models.ForeignKey(Round, models.CASCADE, related_name="raters")
    user = models.ForeignKey(User, models.PROTECT)
    order = ArrayField(models.BigIntegerField())  # The cases' keys, shuffled for this rater. Never changed.
    started = models.BooleanField(default=False)
    finished = models.BooleanField(default=False)

    def __str__(self) -> str:
        return str(self.user)

    @cached_property
    def cases(self) -> dict[int, int]:
        """The cases' keys by number, from 1. An erased patient leaves a gap, so numbers never change."""
        left = set(self.round.sample.values_list("case", flat=True))
        return {number: case for number, case in enumerate(self.order, 1) if case in left}


class Label(models.Model):
    """One author's answer on whether a case is anomalous.

    Rows are only ever added: an author's latest on a case counts, and the others are its history.
    """

    class Origin(models.TextChoices):
        PAGE = "page", "One by one"
        FILE = "file", "From a file"
        BLIND = "blind", "Blind"
        # Given in a round, by someone who had already reviewed the case and seen its score.
        SEEN = "seen", "In a round, after reviewing the case"
        ADJUDICATION = "adjudication"
        SYNTHETIC = "synthetic"

    class Kind(models.TextChoices):
        CARE_PROBLEM = "care_problem", "Care problem"
        DATA_ERROR = "data_error", "Data error"

    case = models.ForeignKey(Case, models.CASCADE, related_name="labels")
    round = models.ForeignKey(Round, models.CASCADE, null=True, related_name="labels")
    author = models.ForeignKey(User, models.PROTECT)
    origin = models.CharField(max_length=20, choices=Origin.choices)
    anomalous = models.BooleanField(null=True)  # None withdraws the author's label, or says "cannot tell".
    kind = models.CharField(max_length=20, choices=Kind.choices, blank=True, default="", db_default="")
    created_at = models.DateTimeField()

    def __str__(self) -> str:
        answer = {True: "Anomalous", False: "Normal", None: "No label"}[self.anomalous]
        return f"{answer}: {self.get_kind_display().lower()}" if self.kind else answer


class ThresholdPick(models.Model):
    """A threshold that half of a label set picked. While the run is cut there, the other half measures it."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="threshold_picks")
    label_set = models.CharField(max_length=30)  # Its key.
    # Of the cases that it flagged, if any. Unlike their number, this holds when a patient is erased.
    lowest_score = models.FloatField(null=True)
