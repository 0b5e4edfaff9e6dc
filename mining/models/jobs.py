from django.db import models

from careweb.accounts.models import Hospital


class Job(models.Model):
    """Background work. This row is the truth; a message to a worker only says that it exists."""

    class Kind(models.TextChoices):
        PREVIEW = "preview"
        IMPORT = "import"
        RUN = "run"
        REPLAY = "replay"
        JOIN = "join"
        ERASE = "erase", "Erasure"
        INDICATORS = "indicators"
        DELETE = "delete", "Deletion"
        ERASE_HOSPITAL = "erase_hospital", "Erasure of the hospital"

    class State(models.TextChoices):
        QUEUED = "queued", "Waiting"
        RUNNING = "running"
        DONE = "done", "Finished"
        FAILED = "failed"
        CANCELLED = "cancelled"

    hospital = models.ForeignKey(Hospital, models.CASCADE, related_name="jobs")
    kind = models.CharField(max_length=20, choices=Kind.choices)
    state = models.CharField(max_length=10, choices=State.choices, default=State.QUEUED, db_index=True)
    attempts = models.PositiveSmallIntegerField(default=0)
    token = models.UUIDField(null=True)  # Of the attempt that may write.
    # When the sweeper steps in: the end of the worker's lease, or of the wait for a worker.
    due_at = models.DateTimeField()
    progress = models.FloatField(default=0)
    stage = models.TextField(blank=True)
    error = models.TextField(blank=True)
    error_details = models.JSONField(default=dict)
    started_at = models.DateTimeField(null=True)
    finished_at = models.DateTimeField(null=True)

    @property
    def is_active(self) -> bool:
        return self.state in (self.State.QUEUED, self.State.RUNNING)

    @property
    def state_in_words(self) -> str:
        """Describe the state. Only an erasure cancels a job and gives a cause."""
        emptied = self.state == self.State.CANCELLED and self.error
        return "Results erased" if emptied else self.get_state_display()

    @property
    def microseconds(self) -> float:
        """Return how long the last attempt of an ended job took."""
        assert self.started_at and self.finished_at
        return (self.finished_at - self.started_at).total_seconds() * 1e6

    @property
    def is_done(self) -> bool:
        return self.state == self.State.DONE


class SharedStep(models.Model):
    """A part of a running job that other workers can help with. It lasts until its blocks are computed.

    Steps and blocks have no foreign key constraints, so that a worker writing one never makes the deletion of
    a dataset fail. The sweeper removes any that such a race leaves.
    """

    job = models.ForeignKey(Job, models.CASCADE, related_name="steps", db_constraint=False)
    token = models.UUIDField()  # The step is void once the job has another.
    software_version = models.CharField(max_length=30)
    work = models.TextField()  # The name of the engine's `Blocks` class.
    inputs = models.BinaryField()  # Its fields, as one .npz file.
    count = models.PositiveIntegerField()
    handed_out = models.PositiveIntegerField()

    class Meta:
        db_table = "mining_step"


class Block(models.Model):
    """A helper's result, until the job's own worker collects it."""

    step = models.ForeignKey(SharedStep, models.CASCADE, related_name="blocks", db_constraint=False)
    number = models.PositiveIntegerField()
    result = models.BinaryField()
