"""Physicians' review of flagged cases. All of it belongs to the case or the log, and outlives runs."""

from django.db import models

from careweb.accounts.models import Member, User
from mining.models.datasets import Case, Dataset
from mining.models.studies import Run, Study


class Verdict(models.Model):
    """A reviewer's judgement of a case. A changed mind is a new row.

    It is given with the score in sight, so it is never mixed with blind labels.
    """

    class Kind(models.TextChoices):
        CARE_PROBLEM = "care_problem", "Care problem"
        JUSTIFIED = "justified", "Justified deviation"
        DATA_ERROR = "data_error", "Data error"
        NORMAL = "normal"
        UNSURE = "unsure"

    case = models.ForeignKey(Case, models.CASCADE, related_name="verdicts")
    reviewer = models.ForeignKey(User, models.PROTECT)
    kind = models.CharField(max_length=20, choices=Kind.choices)
    note = models.TextField(blank=True)  # Free text can identify a patient: not for researchers.
    created_at = models.DateTimeField(auto_now_add=True)
    undone_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return self.get_kind_display()


class DraftNote(models.Model):
    """A note that no verdict holds yet. Like a verdict's, it is not for researchers."""

    case = models.ForeignKey(Case, models.CASCADE, related_name="drafts", db_index=False)
    author = models.ForeignKey(User, models.PROTECT)
    text = models.TextField(blank=True)
    # An emptied draft keeps its row, so that a save which was slow to arrive cannot bring it back.
    written_at = models.DateTimeField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["case", "author"], name="one_draft_an_author")]


class Assignment(models.Model):
    case = models.OneToOneField(Case, models.CASCADE, primary_key=True, related_name="assignment")
    reviewer = models.ForeignKey(Member, models.CASCADE, related_name="assignments")
    # Set when the queue handed the case out, to keep two physicians off it. Empty when a person did.
    until = models.DateTimeField(null=True)
    assigned_at = models.DateTimeField(null=True)  # Where a person did, and the time is known.
    reason = models.TextField(db_default="")  # Why, where that is known. Its first line says what happened.

    def __str__(self) -> str:
        return str(self.reviewer.user)


class Acceptance(models.Model):
    """A kind of deviation that a physician has accepted as harmless in this log."""

    dataset = models.ForeignKey(Dataset, models.CASCADE, related_name="acceptances")
    key = models.TextField()
    title = models.TextField()
    accepted_by = models.ForeignKey(User, models.PROTECT)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["dataset", "key"], name="one_acceptance_a_kind")]

    def __str__(self) -> str:
        return self.title


class ReviewRule(models.Model):
    """Criteria that send a log's cases for review, whether or not a study flags them."""

    dataset = models.ForeignKey(Dataset, models.CASCADE, related_name="review_rules")
    name = models.CharField(max_length=100)
    criteria = models.JSONField()
    changed_at = models.DateTimeField(auto_now=True)

    def __str__(self) -> str:
        return self.name


class ReviewChoice(models.Model):
    """The study under review on a log or a cohort. Without a choice, it is the first that finished."""

    dataset = models.ForeignKey(Dataset, models.CASCADE, related_name="review_choices", db_index=False)
    cohort = models.PositiveBigIntegerField()  # Its id, or 0 for the whole log. Runs outlive their cohort.
    study = models.ForeignKey(Study, models.CASCADE, null=True, related_name="+")  # Empty for none.

    class Meta:
        constraints = [models.UniqueConstraint(fields=["dataset", "cohort"], name="one_study_under_review")]


class ReviewOrder(models.Model):
    """Whether verdicts reorder a study's queue. Without a row, they do."""

    study = models.OneToOneField(Study, models.CASCADE, primary_key=True, related_name="+")
    learns = models.BooleanField()


class BroughtIn(models.Model):
    """A case below a run's threshold that verdicts brought into its queue, and that someone then took up.

    It keeps its place while it is held, assigned or reviewed. A verdict on another unflagged case takes none.
    """

    run = models.ForeignKey(Run, models.CASCADE, related_name="+", db_index=False)
    case = models.ForeignKey(Case, models.CASCADE, related_name="+")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["run", "case"], name="brought_in_once")]


class CarriedOver(models.Model):
    """A case that was waiting in the queue of a study's previous run, and that this run does not flag."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="+", db_index=False)
    case = models.ForeignKey(Case, models.CASCADE, related_name="+")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["run", "case"], name="carried_over_once")]
