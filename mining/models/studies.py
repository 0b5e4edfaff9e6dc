"""Studies, their runs and their stored results."""

from functools import cached_property
from typing import Any, ClassVar, cast

from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.urls import reverse

from careweb.accounts.models import User
from mining import features
from mining.engines.criteria.cohorts import Definition
from mining.engines.logs.activities.settings import LEVELS, Level
from mining.models.datasets import Dataset, Version
from mining.models.deletion import Deletable
from mining.models.jobs import Job

MAX_NAME_LENGTH = 150


class Study(Deletable):
    """A question put to a dataset. Each change of its settings is a new run."""

    dataset = models.ForeignKey(Dataset, models.CASCADE, related_name="studies")
    kind = models.CharField(max_length=30)
    name = models.CharField(max_length=MAX_NAME_LENGTH)  # That of its latest run.
    typed_name = models.CharField(max_length=MAX_NAME_LENGTH, blank=True)  # Else the settings name each run.
    latest = models.ForeignKey("Run", models.SET_NULL, null=True, related_name="+")
    is_refreshed = models.BooleanField(db_default=False, default=False)  # It runs again when its log changes.
    refresh_problem = models.TextField(db_default="", default="")  # Why it could not be started again.

    is_name_hidden = False  # Not stored: set where a study is looked up for a member.

    def __str__(self) -> str:
        return f"Study {self.pk} (name hidden)" if self.is_name_hidden else self.name


class RunsNotDeleted(models.Manager["Run"]):
    def get_queryset(self) -> models.QuerySet["Run"]:
        # Not a join, or locking a run would lock its study too.
        return super().get_queryset().exclude(study__in=Study.with_deleted.filter(deletion__isnull=False))


class Run(models.Model):
    """Everything that decides a result, frozen when it was asked for."""

    study = models.ForeignKey(Study, models.CASCADE, related_name="runs")
    number = models.PositiveIntegerField()
    name = models.CharField(max_length=MAX_NAME_LENGTH)
    started_by = models.ForeignKey(User, models.PROTECT)
    # New data started it, with the settings of `started_by`.
    is_automatic = models.BooleanField(db_default=False, default=False)
    created_at = models.DateTimeField(auto_now_add=True)
    version = models.ForeignKey(Version, models.CASCADE, related_name="runs")
    cohort = models.JSONField(null=True)  # Its id, name and definition. The job derives `version` by it.
    # How it sees a log's activities, by which the job derives too. Empty if there was only one way.
    level = models.CharField(max_length=10, blank=True)
    chosen_level = models.CharField(max_length=10, blank=True)  # Empty if the log's settings decided.
    parameters = models.JSONField()  # The seed among them.
    # What it rests on: the attributes that chose its cases or groups, and the columns whose free text it got.
    attributes = ArrayField(models.TextField(), default=list)
    free_text = ArrayField(models.TextField(), default=list)
    # The keys of the label sets that picked, in an earlier run, the threshold that this one starts with.
    inherited_picks = ArrayField(models.TextField(), default=list)
    software_version = models.CharField(max_length=30)
    job = models.OneToOneField(Job, models.CASCADE, related_name="run")
    headline = models.TextField(blank=True)  # The finding in a line, for lists.
    summary = models.JSONField(null=True)  # The results that do not grow with the number of cases.

    objects = RunsNotDeleted()
    with_deleted: ClassVar[models.Manager["Run"]] = models.Manager()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["study", "number"], name="one_run_a_number")]

    def __str__(self) -> str:
        return f"{self.name}, run {self.number}"

    def get_absolute_url(self) -> str:
        route = f"{self.study.kind}:results" if self.job.is_done else "run"
        return reverse(route, args=[self.job.hospital_id, self.pk])

    @property
    def is_name_hidden(self) -> bool:
        return self.study.is_name_hidden

    @is_name_hidden.setter
    def is_name_hidden(self, hidden: bool) -> None:
        """Hide the name. An annotation calls this for every run that is fetched for a member."""
        if hidden:
            self.study.is_name_hidden = True
            self.name = self.study.name = str(self.study)

    @property
    def is_on_current_data(self) -> bool:
        return (self.version.parent_id or self.version_id) == self.study.dataset.current_id

    @property
    def is_on_earlier_data(self) -> bool:
        """Whether its data precedes the current version. After a restore, it can also be later."""
        return (self.version.parent_id or self.version_id) < (self.study.dataset.current_id or 0)

    @property
    def is_grouped(self) -> bool:
        return self.level not in ("", "recorded")

    @property
    def events_in_words(self) -> str:
        """What its counts of events are of."""
        return {"grouped": "grouped events", "first": "first events of each step"}.get(self.level, "events")

    @property
    def level_in_words(self) -> str:
        return LEVELS[cast(Level, self.level)] if self.level else ""

    @property
    def definition(self) -> Definition:
        """That of its cohort, as it was when the run started."""
        return Definition.checked(self.cohort["definition"] if self.cohort else {})

    @cached_property
    def study_kind(self) -> Any:
        """The declaration of its kind, for templates. Python code looks in `STUDY_KINDS`."""
        kinds = (kind for kinds in features.declared("kinds", "STUDIES") for kind in kinds)
        return next(kind for kind in kinds if kind.name == self.study.kind)

    @cached_property
    def results(self) -> object:
        """The typed results of a finished run, for templates. Python code names the class."""
        return self.study_kind.results(self)


class ResultArrays(models.Model):
    """One of a run's larger results: arrays as an .npz file, or a file of another format as it is."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="arrays", db_index=False)
    name = models.CharField(max_length=50)
    data = models.BinaryField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["run", "name"], name="one_result_a_name")]
