"""A worker's side of a job: take the lease, renew it, and commit only while it holds."""

import ctypes
import gc
import logging
import mmap
import threading
import time
from functools import partial
from uuid import uuid4

from django.db import DatabaseError, InterfaceError, OperationalError, connection, transaction
from django.db.models import F
from django.db.models.functions import Now

from careweb.errors import Refusal
from careweb.operations import disk
from mining.engines.blocks import using_executor
from mining.jobs.services import jobs, steps
from mining.jobs.services.jobs import LEASE
from mining.models.jobs import Job

HEARTBEAT_SECONDS = 0.5
LARGE_JOB_SECONDS = 5
MIN_FREE_BYTES = 64 << 20
UNEXPECTED = "Careweb met an error of its own. The server's log says where."
OUT_OF_MEMORY = (
    "The job needed more memory than a worker may use. Raise CAREWEB_WORKER_MEMORY_MB, or use fewer cases."
)

logger = logging.getLogger(__name__)

stopping = threading.Event()  # Set when this process is told to stop. Its jobs are then released.
leases: set["Lease"] = set()  # Those of this process: one, or two while an erasure runs a study.


class LeaseLost(BaseException):
    """The job was cancelled, deleted or given to another worker. No engine should catch this."""


class Lease:
    """One attempt at a job. It may write only while the job's row holds its token."""

    def __init__(self, job_id: int) -> None:
        self.job_id = job_id
        self.token = uuid4()
        self.progress = (0.0, "Starting")
        self.is_lost = False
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
        if self.is_lost:
            raise LeaseLost
        self.progress = (share, stage)

    def keep_alive(self) -> None:
        """Renew the lease and write the progress. It has a thread, since a step may take long to report."""
        while not self.is_lost and not self.ended.wait(HEARTBEAT_SECONDS):
            share, stage = self.progress
            try:
                if stopping.is_set():
                    jobs.release(self.job_id, self.token)
                self.is_lost = not self.update(due_at=Now() + LEASE, progress=share, stage=stage)
            except (DatabaseError, InterfaceError):
                connection.close()  # The next beat connects afresh.
        connection.close()


def run(job_id: int, work: jobs.Work | None = None) -> None:
    """Run a job to its end, unless another worker has taken it. By default, with its kind's `work`."""
    leases.add(lease := Lease(job_id))
    began = time.process_time()
    try:
        if (job := Job.objects.filter(pk=job_id).first()) and lease.take():
            _attempt(job, lease, work)
    finally:
        leases.remove(lease)
        if time.process_time() - began > LARGE_JOB_SECONDS:
            _release_memory()


def _release_memory() -> None:
    """Give the system back what a job has used, or it would add to the next job's peak."""
    gc.collect()  # Its arrays may be held by cycles.
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):  # Only glibc has it.
        trim(0)


def _attempt(job: Job, lease: Lease, work: jobs.Work | None) -> None:
    heartbeat = threading.Thread(target=lease.keep_alive, daemon=True)
    try:
        heartbeat.start()
        with using_executor(partial(steps.compute_shared, job.pk, lease.token)):
            save = (work or jobs.work_of(job.kind))(job, lease.report)
        lease.report(1, "Saving")
        with transaction.atomic():
            save()
            if not lease.end(Job.State.DONE, progress=1):
                raise LeaseLost
    except LeaseLost:
        pass
    except Refusal as refusal:
        lease.end(Job.State.FAILED, error=str(refusal), error_details=_details(refusal))
    except Exception as error:
        if disk.is_cause_of(error):
            lease.end(Job.State.FAILED, error=disk.FULL)
        elif isinstance(error, OperationalError | InterfaceError):
            # The lease runs out, and the sweeper sends the job again.
            logger.exception("Job %d lost the database", job.pk)
        elif _is_out_of_memory(error):
            lease.end(Job.State.FAILED, error=OUT_OF_MEMORY)
        elif lease.end(Job.State.FAILED, error=UNEXPECTED):
            logger.exception("Job %d failed", job.pk)
    finally:
        lease.ended.set()
        if heartbeat.is_alive():
            heartbeat.join()


def _is_out_of_memory(error: Exception) -> bool:
    """Tell a lack of memory from other errors. It also shows as a failed import, thread or system call."""
    try:
        mmap.mmap(-1, MIN_FREE_BYTES, mmap.MAP_PRIVATE).close()
    except (OSError, MemoryError):
        return True
    # libpq has no code for a result that is too large, only words.
    words = ("out of memory", "cannot allocate memory")
    in_words = isinstance(error, DatabaseError) and str(error).lower().startswith(words)
    return in_words or isinstance(error, MemoryError)


def _details(refusal: Refusal) -> dict[str, object]:
    """Return what a refusal carries besides its message, such as the field at fault, if JSON can hold it."""
    return {
        name: value for name, value in vars(refusal).items() if isinstance(value, str | int | list | dict)
    }
