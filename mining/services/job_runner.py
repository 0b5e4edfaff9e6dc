"""A worker's side of a job: claim it, keep the lease, and commit only while the claim holds."""

import logging
import threading
from collections.abc import Callable, Mapping
from uuid import uuid4

from django.db import DatabaseError, InterfaceError, OperationalError, connection, transaction
from django.db.models import F
from django.db.models.functions import Now

from mining.engines.errors import Refusal
from mining.engines.progress import Progress
from mining.models.jobs import Job
from mining.services.jobs import LEASE

# Work computes without writing, and returns what writes. That runs in the transaction that ends the job.
Save = Callable[[], object]
Work = Callable[[Job, Progress], Save]

HEARTBEAT_SECONDS = 0.5
UNEXPECTED = "Careweb met an error of its own. The server's log says where."

logger = logging.getLogger(__name__)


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

    def keep_alive(self) -> None:
        """In a thread of its own, so that a long step without progress does not lose the lease."""
        while not self.lost and not self.ended.wait(HEARTBEAT_SECONDS):
            share, stage = self.latest
            try:
                self.lost = not self.update(due_at=Now() + LEASE, progress=share, stage=stage)
            except (DatabaseError, InterfaceError):
                connection.close()  # The next beat connects afresh.
        connection.close()


def run(job_id: int, work: Mapping[str, Work]) -> None:
    claim = Claim(job_id)
    if not claim.take():
        return
    heartbeat = threading.Thread(target=claim.keep_alive, daemon=True)
    heartbeat.start()
    try:
        job = Job.objects.get(pk=job_id)
        save = work[job.kind](job, claim.report)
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
        logger.exception("Job %d lost the database", job_id)
    except Exception:
        if claim.end(Job.State.FAILED, error=UNEXPECTED):
            logger.exception("Job %d failed", job_id)
    finally:
        claim.ended.set()
        heartbeat.join()


def _details(refusal: Refusal) -> dict[str, object]:
    """What a refusal carries besides its message, such as the field at fault, as far as JSON holds it."""
    return {
        name: value for name, value in vars(refusal).items() if isinstance(value, str | int | list | dict)
    }
