"""Monitors, the patients that they follow, and their alerts."""

from datetime import datetime
from typing import NamedTuple
from uuid import uuid4

from django.db import models
from django.urls import reverse

from careweb.accounts.models import User
from mining.models.datasets import Case, Dataset
from mining.models.deletion import cascade_unloaded
from mining.models.jobs import Job
from mining.models.pathways import PathwayVersion
from mining.models.studies import Run


class Monitor(models.Model):
    """A watch on patients in care. Its row is also the lock under which its stays and alerts change."""

    dataset = models.ForeignKey(Dataset, models.CASCADE, related_name="monitors")
    name = models.CharField(max_length=100)
    parameters = models.JSONField()
    run = models.ForeignKey(Run, models.SET_NULL, null=True, related_name="monitors")
    pathway = models.ForeignKey(PathwayVersion, models.SET_NULL, null=True, related_name="monitors")
    # These outlive what they name, so that the monitor can say what it has lost.
    run_name = models.TextField(blank=True)
    pathway_name = models.TextField(blank=True)
    replay = models.OneToOneField(Job, models.SET_NULL, null=True, related_name="replayed_monitor")
    summary = models.JSONField(null=True)  # Of the replay with the present settings.
    merged = models.JSONField(default=dict)  # From spellings merged in the log to the names that it knows.
    is_on = models.BooleanField(default=False)
    is_demo = models.BooleanField(default=False)  # The demo feeds it with synthetic patients.
    heard_at = models.DateTimeField(null=True)
    join = models.OneToOneField(Job, models.SET_NULL, null=True, related_name="joined_monitor")

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse(
            "monitor:board" if self.is_on else "monitor:setup", args=[self.dataset.hospital_id, self.pk]
        )


class Tuning(models.Model):
    """The alert thresholds and detector that a replay has fitted. It is deleted with its run."""

    monitor = models.OneToOneField(Monitor, models.CASCADE, primary_key=True, related_name="tuning")
    run = models.ForeignKey(Run, models.CASCADE, null=True, related_name="tunings")
    key = models.UUIDField(default=uuid4)  # New with each change, so that no process keeps an old one.
    thresholds = models.JSONField()
    waits = models.JSONField()
    series = models.JSONField(null=True)
    detector = models.BinaryField(null=True)  # One .npz file.


class DueStep(NamedTuple):
    activity: str
    by: datetime | None
    limit: str  # The time limit in words. Without one, `by` is only when the step usually comes.
    step: int | None
    is_conditional: bool = False  # A result still to come may rule it out.


class Stay(models.Model):
    """A case in a monitor. Its other fields come from its reports, its readings and `told_closed_at`."""

    class Concern(models.IntegerChoices):
        NONE = 0, "No alert"
        ACKNOWLEDGED = 1
        NEW = 2, "New alert"

    monitor = models.ForeignKey(Monitor, cascade_unloaded, related_name="stays", db_index=False)
    case = models.ForeignKey(Case, models.CASCADE, related_name="stays")
    reports = models.JSONField(default=list)  # A set, which only grows, in order of arrival.
    # The later readings of a series are rows of `Reading`, so that each event costs the same.
    reading_count = models.PositiveIntegerField(default=0, db_default=0)  # Of the reports in those rows.
    latest_readings = models.JSONField(default=dict, db_default={})  # Their latest starts, by activity.
    unjudged_from = models.BigIntegerField(null=True)  # The earliest start that judging has yet to see.
    told_closed_at = models.DateTimeField(null=True)  # When it was named in a close, or closed by hand.
    is_closed = models.BooleanField(default=False)
    started_at = models.DateTimeField(null=True)  # Empty until one of its events has started.
    latest_at = models.DateTimeField(null=True)
    latest_activity = models.TextField(blank=True)
    # When it next needs judging: at once after new events, and otherwise at its nearest deadline.
    look_at = models.DateTimeField(null=True)
    concern = models.PositiveSmallIntegerField(choices=Concern.choices, default=Concern.NONE)
    height = models.FloatField(default=0)  # Of the detector's evidence above its threshold.
    standing = models.JSONField(default=dict)  # In the pathway.
    trouble = models.TextField(blank=True)  # Why it could not be judged.
    unlogged_since = models.DateTimeField(null=True)  # It is closed, and the log lacks some of it.

    class Meta:
        constraints = [models.UniqueConstraint(fields=["monitor", "case"], name="one_stay_a_case")]
        indexes = [
            models.Index(
                fields=["monitor", "look_at"],
                name="stays_to_look_at",
                condition=models.Q(look_at__isnull=False),
            ),
            models.Index(
                fields=["monitor", "-concern", "-height"],
                name="open_stays",
                condition=models.Q(is_closed=False),
            ),
            models.Index(
                fields=["monitor", "unlogged_since"],
                name="stays_to_log",
                condition=models.Q(unlogged_since__isnull=False),
            ),
        ]

    @property
    def report_count(self) -> int:
        return len(self.reports) + self.reading_count

    @property
    def due(self) -> list[DueStep]:
        steps = [] if self.is_closed else self.standing.get("due", [])
        return [DueStep(name, by and datetime.fromisoformat(by), *rest) for name, by, *rest in steps]

    @property
    def pressing(self) -> list[DueStep]:
        """The steps that are due, without those that a result has yet to choose between."""
        return [step for step in self.due if step.limit or not self.standing["awaited"]]


class Reading(models.Model):
    """An event of a series, with all the reports about it. Its activity and start are those that hold."""

    stay = models.ForeignKey(Stay, models.CASCADE, related_name="readings", db_index=False)
    key = models.UUIDField()  # A hash of the event's id, or else of its activity and start.
    activity = models.TextField()
    start = models.BigIntegerField()
    reports = models.JSONField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["stay", "key"], name="one_reading_a_key")]
        indexes = [models.Index(fields=["stay", "activity", "start"], name="readings_by_time")]


class Alert(models.Model):
    """An alert on a stay. It has one row for one cause, however often that comes and goes."""

    class Source(models.TextChoices):
        LIMIT = "limit", "Time limit"
        OVERDUE = "overdue", "Overdue step"
        SILENCE = "silence", "Long silence"
        DEVIATION = "departure", "Off the pathway"
        DETECTOR = "detector", "Unusual care"
        SERIES = "series", "Unusual readings"

    class State(models.TextChoices):
        STANDING = "standing"
        RESOLVED = "resolved"  # It was true, and its cause has ended.
        WITHDRAWN = "withdrawn"  # Late or corrected events have shown that it was never true.

    stay = models.ForeignKey(Stay, models.CASCADE, related_name="alerts", db_index=False)
    key = models.CharField(max_length=32)
    source = models.CharField(max_length=10, choices=Source.choices)
    title = models.TextField()
    text = models.TextField()
    events = models.JSONField()  # Places in the case, while it stands.
    since = models.DateTimeField()  # When its cause began.
    state = models.CharField(max_length=10, choices=State.choices, default=State.STANDING)
    outcome = models.TextField(blank=True)  # How a missed time limit or an overdue step ended.
    # The pathway version or the tuning that last found its cause, and how many reports the stay had then.
    basis = models.CharField(max_length=36, blank=True)
    report_count = models.PositiveIntegerField(default=0)
    raised_at = models.DateTimeField()
    changed_at = models.DateTimeField(db_index=True)
    acknowledged_by = models.ForeignKey(User, models.PROTECT, null=True)
    acknowledged_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["stay", "key"], name="one_alert_a_cause")]

    @property
    def state_in_words(self) -> str:
        is_overdue = (
            self.source in (self.Source.LIMIT, self.Source.OVERDUE) and self.state == self.State.STANDING
        )
        return self.outcome or ("Overdue" if is_overdue else self.get_state_display())
