"""The rows of an anomaly run: scores, reasons, clusters and its threshold."""

from itertools import count

from django.contrib.postgres.fields import ArrayField
from django.db import models

from mining.models.datasets import Trace
from mining.models.deletion import cascade_unloaded
from mining.models.studies import Run

CATEGORIES = ("", "care", "recording")


class CaseScore(models.Model):
    run = models.ForeignKey(Run, cascade_unloaded, related_name="scores", db_index=False, db_constraint=False)
    trace = models.ForeignKey(Trace, models.CASCADE, related_name="scores", db_constraint=False)
    rank = models.PositiveIntegerField()  # From 1, by the priority or the score. Verdicts never change it.
    score = models.FloatField()  # By the run's method; higher is more unusual. For similarity, 1 − normality.
    priority = models.FloatField(null=True)  # How much a physician should look. Null if it was not computed.
    category = models.CharField(max_length=10, blank=True, db_default="")  # One of `CATEGORIES`.
    cluster = models.PositiveIntegerField(null=True)  # Where a similarity method was run.
    # For a run by similarity, the ranks of other cases, ever less similar and more normal.
    # Whatever the threshold, the first that is normal is the nearest normal case.
    neighbours = ArrayField(models.PositiveIntegerField())

    class Meta:
        # Checked at the end of each statement, so that one can close a gap in the ranks.
        constraints = [
            models.UniqueConstraint(
                fields=["run", "rank"], name="one_score_a_rank", deferrable=models.Deferrable.IMMEDIATE
            )
        ]
        indexes = [
            models.Index(
                fields=["run", "cluster"],
                condition=models.Q(cluster__isnull=False),
                name="scores_in_clusters",
            )
        ]

    @property
    def normality(self) -> float:
        return 1 - self.score


class Reason(models.Model):
    """Why a case ranks high. It holds no date and no identifier."""

    score = models.ForeignKey(CaseScore, models.CASCADE, related_name="reasons", db_index=False)
    place = models.PositiveSmallIntegerField()  # From 1, the strongest.
    kind = models.CharField(max_length=20)
    activity = models.TextField()
    key = models.CharField(max_length=32)  # The same for one kind of deviation in every case and run.
    title = models.TextField()  # The key in words.
    text = models.TextField()
    events = models.JSONField()  # Places in the case, from 0.
    surprise = models.FloatField()  # A natural logarithm: 7 is one in a thousand.
    # The fields of each `Condition`. They can tell an attribute or a time: show them only by `similar.shown`.
    similar = models.JSONField(db_default=[])

    class Meta:
        ordering = ["place"]
        constraints = [models.UniqueConstraint(fields=["score", "place"], name="one_reason_a_place")]


class Cluster(models.Model):
    run = models.ForeignKey(Run, models.CASCADE, related_name="clusters", db_index=False)
    number = models.PositiveIntegerField()  # From 1, the largest.
    size = models.PositiveIntegerField()
    typical = models.ForeignKey(Trace, models.CASCADE, related_name="+")
    cohesion = models.FloatField()  # The mean similarity between its cases.

    class Meta:
        constraints = [models.UniqueConstraint(fields=["run", "number"], name="one_cluster_a_number")]

    def __str__(self) -> str:
        return f"Cluster {self.number}"


class Threshold(models.Model):
    """Where a run's ranking is cut. Unlike the scores, it can be moved."""

    run = models.OneToOneField(Run, models.CASCADE, primary_key=True, related_name="threshold")
    flagged = models.PositiveIntegerField()  # The cases up to this rank are flagged.
    # Once it has been moved: the one of the parameters `cases`, `share` and `theta` that was given.
    setting = models.JSONField(default=dict)
    # Where a similarity method was run. Beside the context detector, θ is what flags as many cases.
    theta = models.FloatField(null=True)
    swept = models.JSONField(null=True)  # How many this θ flags with each measure and k of the sweep.
    groups = models.JSONField(default=list)  # The flagged cases by main reason, the largest group first.

    @property
    def percent(self) -> float:
        """The flagged share, in the fewest decimals that give the same number of cases."""
        cases = self.run.version.case_count
        rounded = (round(100 * self.flagged / cases, decimals) for decimals in count())
        return next(percent for percent in rounded if round(percent * cases / 100) == self.flagged)
