"""A worker's side of a job: claim it, keep the lease, and commit only while the claim holds."""

import logging
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from uuid import uuid4

from django.db import DatabaseError, InterfaceError, OperationalError, connection, transaction
from django.db.models import F
from django.db.models.functions import Now

from careweb.errors import Refusal
from mining.engines.blocks import using_executor
from mining.engines.progress import Progress
from mining.jobs.services import jobs, steps
from mining.jobs.services.jobs import LEASE
from mining.models.jobs import Job

# Work computes without writing, and returns what writes. That runs in the transaction that ends the job.
Save = Callable[[], object]
Work = Callable[[Job, Progress], Save]

HEARTBEAT_SECONDS = 0.5
UNEXPECTED = "Careweb met an error of its own. The server's log says where."
OUT_OF_MEMORY = (
    "The job needed more memory than a worker may use. Raise CAREWEB_WORKER_MEMORY_MB, or use fewer cases."
)

logger = logging.getLogger(__name__)

# Set when this process is told to stop. Its jobs are then handed back.
stopping = threading.Event()

# A process runs one job, and at most one more as a guest: a study that other hospitals' have crowded out.
SEATS = 2
_seated: set["Claim"] = set()


class ClaimLost(BaseException):
    """The job was cancelled, deleted or given to another worker. No engine should catch this."""


class Claim:
    def __init__(self, job_id: int) -> None:
        self.job_id = job_id
        self.token = uuid4()
        self.latest = (0.0, "Starting")
        self.lost = False
        self.ended = threading.Event()

    def take(self) -> bool:
        waiting = Job.objects.filter(pk=self.job_id, state=Job.State.QUEUED)
        taken = {"state": Job.State.RUNNING, "token": self.token, "attempts": F("attempts") + 1}
        return bool(waiting.update(**taken, due_at=Now() + LEASE, started_at=Now()))

    def update(self, **fields: object) -> bool:
        return bool(Job.objects.filter(pk=self.job_id, token=self.token).update(**fields))

    def end(self, state: Job.State, **fields: object) -> bool:
        return self.update(state=state, token=None, finished_at=Now(), **fields)

    def report(self, share: float, stage: str) -> None:
        if self.lost:
            raise ClaimLost
        self.latest = (share, stage)

    def keep_alive(self, after_beat: Callable[[], None]) -> None:
        """In a thread of its own, so that a long step without progress does not lose the lease."""
        while not self.lost and not self.ended.wait(HEARTBEAT_SECONDS):
            share, stage = self.latest
            try:
                if stopping.is_set():
                    jobs.hand_back(self.job_id, self.token)
                self.lost = not self.update(due_at=Now() + LEASE, progress=share, stage=stage)
                if not self.lost:
                    after_beat()
            except (DatabaseError, InterfaceError):
                connection.close()  # The next beat connects afresh.
        connection.close()


def run(job_id: int, work: Mapping[str, Work]) -> None:
    """Returns when the job has ended, and so has every guest that it let in."""
    guests: list[threading.Thread] = []

    def run_as_guest(guest_id: int) -> None:
        try:
            run(guest_id, work)
        finally:
            connection.close()

    def let_guest_in() -> None:
        if len(_seated) < SEATS and (guest_id := jobs.crowded_out()):
            guest = threading.Thread(target=run_as_guest, args=[guest_id], daemon=True)
            with suppress(RuntimeError):  # No memory for a thread is no room for a guest.
                guest.start()
                guests.append(guest)

    claim = Claim(job_id)
    _seated.add(claim)
    try:
        if (job := Job.objects.filter(pk=job_id).first()) and claim.take():
            # Guests stay away from the workers that previews and imports wait for.
            _work_on(job, claim, work[job.kind], let_guest_in if job.kind == Job.Kind.RUN else lambda: None)
    finally:
        _seated.remove(claim)
        for guest in guests:
            guest.join()


def _work_on(job: Job, claim: Claim, work: Work, after_beat: Callable[[], None]) -> None:
    heartbeat = threading.Thread(target=claim.keep_alive, args=[after_beat], daemon=True)
    try:
        heartbeat.start()
        with using_executor(partial(steps.share_out, job.pk, claim.token)):
            save = work(job, claim.report)
        claim.report(1, "Saving")
        with transaction.atomic():
            save()
            if not claim.end(Job.State.DONE, progress=1):
                raise ClaimLost
    except ClaimLost:
        pass
    except Refusal as refusal:
        claim.end(Job.State.FAILED, error=str(refusal), error_details=_details(refusal))
    except (OperationalError, InterfaceError):
        # The lease runs out, and the sweeper sends the job again.
        logger.exception("Job %d lost the database", job.pk)
    except Exception as error:
        if _is_lack_of_memory(error):
            claim.end(Job.State.FAILED, error=OUT_OF_MEMORY)
        elif claim.end(Job.State.FAILED, error=UNEXPECTED):
            logger.exception("Job %d failed", job.pk)
    finally:
        claim.ended.set()
        if heartbeat.is_alive():
            heartbeat.join()


def _is_lack_of_memory(error: Exception) -> bool:
    """libpq and the threading module say so only in words."""
    words = ("out of memory", "cannot allocate memory", "can't start new thread")
    in_words = isinstance(error, DatabaseError | RuntimeError) and str(error).lower().startswith(words)
    return in_words or isinstance(error, MemoryError)


def _details(refusal: Refusal) -> dict[str, object]:
    """What a refusal carries besides its message, such as the field at fault, as far as JSON holds it."""
    return {
        name: value for name, value in vars(refusal).items() if isinstance(value, str | int | list | dict)
    }
