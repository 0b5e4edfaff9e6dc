"""Workers are threads here, and the broker is a list. tests/local/test_many_workers.py has real ones."""

import threading
import time
from collections import Counter
from dataclasses import dataclass

import numpy as np
import pytest
from django.db import connection

from careweb.accounts.models import Hospital
from mining.engines.blocks import Blocks, in_blocks
from mining.jobs.services import jobs, runner
from mining.jobs.services import steps as job_steps
from mining.models.jobs import Block, Job, SharedStep

pytestmark = pytest.mark.django_db(transaction=True)

SQUARES = [number**2 for number in range(12)]
computed = Counter()  # By thread name.
found = []


class Killed(BaseException):
    pass


@dataclass(frozen=True)
class Squares(Blocks):
    count: int = 12

    def __len__(self):
        return self.count

    def compute(self, number):
        if (name := threading.current_thread().name) == "doomed":
            raise Killed
        computed[name] += 1
        time.sleep(0.002)
        return (np.array([number**2]),)


@pytest.fixture(autouse=True)
def calls(monkeypatch):
    """The steps that help was asked for."""
    steps = []
    monkeypatch.setattr(
        jobs.app, "send_task", lambda name, args, queue: steps.extend(args * (name == "help_with_step"))
    )
    monkeypatch.setattr(runner, "HEARTBEAT_SECONDS", 0.01)
    monkeypatch.setattr(job_steps, "TRIAL_SECONDS", 0.001)
    monkeypatch.setattr(job_steps, "WORTH_SHARING_SECONDS", 0)
    monkeypatch.setenv("NUMBA_NUM_THREADS", "1")
    computed.clear()
    found.clear()
    return steps


@pytest.fixture
def job(calls):
    return jobs.enqueue(Hospital.objects.create(name="Test"), Job.Kind.RUN)


def deliver(job, once_shared=lambda step: None):
    waiting = [once_shared]

    def work(job, progress):
        def watch(share, stage):
            if waiting and (step := jobs.live_steps().first()):
                waiting.pop()(step.pk)
            progress(share, stage)

        squares = [int(square[0]) for (square,) in in_blocks(Squares(), watch, "Squaring")]
        return lambda: found.append(squares)

    runner.run(job.pk, work)
    return not waiting


def in_worker(name, task, *arguments):
    def worker():
        try:
            task(*arguments)
        except Killed:
            computed["killed"] += 1
        finally:
            connection.close()

    thread = threading.Thread(target=worker, name=name)
    thread.start()
    return thread


def helper(step, name="helper"):
    in_worker(name, job_steps.help_with, step, threading.Event()).join()


def leftovers():
    return SharedStep.objects.count() + Block.objects.count()


def test_quick_work_is_not_shared(job, calls, monkeypatch):
    monkeypatch.setattr(job_steps, "WORTH_SHARING_SECONDS", 60)
    assert not deliver(job)
    assert (found, calls) == ([SQUARES], [])


def test_with_every_message_lost_the_worker_does_it_all(job, calls):
    assert deliver(job)
    assert (found, computed.total(), leftovers()) == ([SQUARES], 12, 0)
    assert calls


def test_helpers_share_the_blocks_and_late_or_double_messages_do_nothing(job, calls):
    def thrice(step):
        for thread in [in_worker("helper", job_steps.help_with, step, threading.Event()) for _ in range(3)]:
            thread.join()

    deliver(job, thrice)
    helper(calls[0])
    assert (found, computed.total(), leftovers()) == ([SQUARES], 12, 0)
    assert computed["helper"] >= 9


def test_the_block_of_a_killed_helper_is_computed_again_at_no_cost_of_an_attempt(job):
    deliver(job, lambda step: (helper(step, "doomed"), helper(step)))
    assert (found, computed["killed"], leftovers()) == ([SQUARES], 1, 0)
    assert Job.objects.get().attempts == 1


@pytest.mark.parametrize("stop", [jobs.cancel, lambda job: Job.objects.all().delete()])
def test_cancelling_or_deleting_stops_helpers_and_leaves_nothing(job, stop):
    deliver(job, lambda step: (stop(job), helper(step)))
    assert (computed["helper"], leftovers()) == (0, 0)
    assert not Job.objects.filter(state="done").exists()


def test_the_sweeper_clears_up_after_a_killed_worker_and_spares_live_steps(job):
    lease = runner.Lease(job.pk)
    lease.take()
    helper(job_steps._publish(job.pk, lease.token, Squares(), handed_out=0))
    Block.objects.create(step_id=10**6, number=0, result=b"")
    jobs.sweep()
    assert leftovers() == 13
    lease.update(due_at="2000-01-01T00:00Z")
    jobs.sweep()
    assert leftovers() == 0
    deliver(job)
    assert found == [SQUARES]


def test_a_helper_leaves_for_a_waiting_study_and_asks_to_be_called_back(job, calls):
    def crowded(step):
        jobs.enqueue(job.hospital, Job.Kind.RUN)
        calls.clear()
        helper(step)
        assert calls == [step]

    deliver(job, crowded)
    assert (found, computed["helper"]) == ([SQUARES], 1)


def test_a_helper_of_another_version_keeps_out(job):
    deliver(job, lambda step: (SharedStep.objects.update(software_version="0.0"), helper(step)))
    assert (found, computed["helper"]) == ([SQUARES], 0)


def test_steps_and_blocks_are_neither_logged_nor_compressed():
    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT relpersistence, attstorage FROM pg_class JOIN pg_attribute ON attrelid = pg_class.oid "
            "WHERE relname IN ('mining_step', 'mining_block') AND atttypid = 'bytea'::regtype"
        )
        assert cursor.fetchall() == [("u", "e")] * 2
