"""Sharing a job's blocks with idle workers.

The job's own worker never waits for a helper. When no block is left to hand out, it computes any that has not
come back. So helpers need no lease, and a lost message or a killed helper costs only time.
"""

import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any
from uuid import UUID

from django.db import DatabaseError, InterfaceError, connection
from psycopg import Cursor

from careweb import __version__
from careweb.errors import Refusal
from mining.engines.blocks import Arrays, Blocks, Computed, compute_locally, deserialise, serialise
from mining.jobs.services import jobs
from mining.models.bulk import copy_rows, pack_arrays, unpack_arrays
from mining.models.jobs import Job, SharedStep

# Work is shared once it has run for the first of these, and looks set to last for the second.
TRIAL_SECONDS = 0.05
WORTH_SHARING_SECONDS = 1.0


def compute_shared(job_id: int, token: UUID, work: Blocks) -> Computed:
    """Compute blocks with any idle workers. Quick work touches neither the database nor the broker."""
    missing = set(range(len(work)))
    step_id = None

    def numbers() -> Iterator[int]:
        nonlocal step_id
        began = time.monotonic()
        for number in range(len(work)):
            spent = time.monotonic() - began
            if spent >= TRIAL_SECONDS and spent * (len(work) - number) >= WORTH_SHARING_SECONDS * number:
                step_id = _publish(job_id, token, work, handed_out=number)
                break
            missing.discard(number)
            yield number
        if step_id:
            for number in _take_and_recruit(step_id):
                missing.discard(number)
                yield number
        while missing:
            missing.remove(number := max(missing))  # The last to be handed out will be the last to come.
            yield number

    try:
        for computed in compute_locally(work, numbers()):
            yield computed
            for number, result in _collect(step_id) if step_id else []:
                missing.discard(number)
                yield number, result
    finally:
        if step_id:
            with suppress(DatabaseError, InterfaceError):  # The sweeper then does it.
                SharedStep.objects.filter(pk=step_id).only("pk").delete()


def help_with(step_id: int, stopping: threading.Event) -> None:
    """Compute blocks until none is left, or a study waits for a worker."""
    if not jobs.live_steps().filter(pk=step_id, software_version=__version__).exists():
        return
    if (first := _take(step_id)) is None:
        return
    _recruit(step_id)  # The next idle worker, or this one again after the studies that wait.

    def numbers() -> Iterator[int]:
        number: int | None = first
        while number is not None:
            yield number
            needed_elsewhere = stopping.is_set() or jobs.long_jobs(Job.State.QUEUED).exists()
            number = None if needed_elsewhere else _take(step_id)

    for name, inputs in _sql("SELECT work, inputs FROM mining_step WHERE id = %s", step_id):
        # The job's own worker will meet the same fault, and report it.
        with suppress(Refusal, MemoryError):
            for number, result in compute_locally(deserialise(name, unpack_arrays(inputs)), numbers()):
                _hand_in(step_id, number, result)


def _publish(job_id: int, token: UUID, work: Blocks, handed_out: int) -> int | None:
    """Store the step by COPY. As a query's parameter, its inputs would take time by their size squared."""
    name, arrays = serialise(work)
    fields = ["job", "token", "software_version", "work", "inputs", "count", "handed_out"]
    copy_rows(
        SharedStep, fields, [(job_id, token, __version__, name, pack_arrays(arrays), len(work), handed_out)]
    )
    return (
        SharedStep.objects.filter(job=job_id, token=token).order_by("pk").values_list("pk", flat=True).last()
    )


def _recruit(step_id: int) -> None:
    jobs.send("help_with_step", step_id, jobs.queue_of(Job.Kind.RUN))


def _take_and_recruit(step_id: int) -> Iterator[int]:
    """Yield free blocks, and ask for help ever more seldom: messages may be lost, but may also pile up."""
    began, next_call = time.monotonic(), 0.0
    while (number := _take(step_id)) is not None:
        if (spent := time.monotonic() - began) >= next_call:
            _recruit(step_id)
            next_call = 2 * spent + 1
        yield number


def _take(step_id: int) -> int | None:
    taken = _sql(
        "UPDATE mining_step step SET handed_out = handed_out + 1 FROM mining_job job "
        "WHERE step.id = %s AND handed_out < count AND job.id = job_id AND job.token = step.token "
        "RETURNING handed_out - 1",
        step_id,
    )
    return taken[0][0] if taken else None


def _hand_in(step_id: int, number: int, result: Arrays) -> None:
    _sql(
        "INSERT INTO mining_block (step_id, number, result) SELECT id, %s, %s FROM mining_step WHERE id = %s",
        *(number, pack_arrays({str(place): array for place, array in enumerate(result)}), step_id),
    )


def _collect(step_id: int) -> list[tuple[int, Arrays]]:
    rows = _sql("DELETE FROM mining_block WHERE step_id = %s RETURNING number, result", step_id)
    return [(number, tuple(unpack_arrays(result).values())) for number, result in rows]


def _sql(statement: str, *values: object) -> list[tuple[Any, ...]]:
    """Run a statement in binary. Django's cursor sends bytes in hexadecimal, several times slower."""
    connection.ensure_connection()
    with connection.wrap_database_errors, Cursor(connection.connection) as cursor:
        cursor.execute(statement, values, binary=True)
        return cursor.fetchall() if cursor.description else []
