from django.db import models

from mining.models.datasets import Trace
from mining.models.studies import Run


class CaseScore(models.Model):
    run = models.ForeignKey(Run, models.CASCADE, related_name="scores", db_index=False)
    trace = models.ForeignKey(Trace, models.CASCADE, related_name="scores")
    rank = models.PositiveIntegerField()  # From 1, the most unusual.
    normality = models.FloatField()
    cluster = models.PositiveIntegerField()
    # Other cases as [position, normality], ever less similar and more normal. Whatever the
    # threshold, the first that is normal is the nearest normal case.
    neighbours = models.JSONField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["run", "rank"], name="one_score_a_rank")]
        indexes = [models.Index(fields=["run", "cluster"])]

    def __str__(self) -> str:
        return f"Rank {self.rank} in run {self.run_id}"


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
    theta = models.FloatField()
    flagged = models.PositiveIntegerField()  # The cases up to this rank are flagged.
    swept = models.JSONField()  # How many this θ flags with each measure and k of the sweep.

    def __str__(self) -> str:
        return f"θ = {self.theta:g}"
