import logging
import threading
import time
from datetime import timedelta
from types import SimpleNamespace

import pytest
from django.db import DatabaseError, connection
from django.utils import timezone

from careweb.accounts.models import Hospital
from careweb.server_log import DiscreetFormatter
from mining.engines.parameters import InvalidParameter
from mining.jobs.services import jobs, runner
from mining.models.jobs import Job

# Leases and heartbeats need commits that other connections can see.
pytestmark = pytest.mark.django_db(transaction=True)


@pytest.fixture
def sent(monkeypatch):
    messages = []
    monkeypatch.setattr(jobs.app, "send_task", lambda name, args, queue: messages.append((args, queue)))
    monkeypatch.setattr(runner, "HEARTBEAT_SECONDS", 0.01)
    return messages


@pytest.fixture
def job(sent):
    return jobs.enqueue(Hospital.objects.create(name="Test"), Job.Kind.RUN)


def result():
    Hospital.objects.create(name="Result")


def results():
    return Hospital.objects.filter(name="Result").count()


def deliver(job, work=lambda job, progress: result):
    runner.run(job.pk, work)
    job.refresh_from_db()


def make_overdue(job):
    Job.objects.filter(pk=job.pk).update(due_at=timezone.now() - timedelta(seconds=1))


def test_a_message_holds_only_the_id_and_a_second_delivery_does_nothing(job, sent):
    assert sent == [([job.pk], "studies")]
    deliver(job)
    deliver(job)
    assert (job.state, job.attempts, results()) == ("done", 1, 1)


def test_cancelling_stops_the_work_and_retry_starts_it_again(job, sent):
    def endless(job, progress):
        jobs.cancel(job)
        for _ in range(1000):
            progress(0.5, "Working")
            time.sleep(0.01)
        return result

    reached_the_end = []
    deliver(job, lambda *arguments: reached_the_end.append(endless(*arguments)))
    assert (job.state, reached_the_end) == ("cancelled", [])
    assert jobs.retry(job)
    deliver(job)
    assert (job.state, results(), len(sent)) == ("done", 1, 2)
    assert not jobs.retry(job)


def test_a_worker_that_lost_its_lease_commits_nothing(job, monkeypatch):
    monkeypatch.setattr(runner, "HEARTBEAT_SECONDS", 3600)

    def overtaken(job, progress):
        make_overdue(job)
        jobs.sweep()
        deliver(job)
        return result

    deliver(job, overtaken)
    assert (job.state, job.attempts, results()) == ("done", 2, 1)


def test_the_lease_is_renewed_and_progress_shown_during_one_long_step(job):
    def long_step(job, progress):
        progress(0.25, "Comparing")
        make_overdue(job)
        renewed = Job.objects.filter(due_at__gt=timezone.now(), progress=0.25, stage="Comparing")
        assert any(renewed.exists() or time.sleep(0.01) for _ in range(1000))
        return result

    deliver(job, long_step)
    assert job.state == "done"


def test_of_two_workers_one_runs_the_job(job):
    def worker():
        runner.run(job.pk, lambda job, progress: result)
        connection.close()

    threads = [threading.Thread(target=worker) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert results() == 1


def test_the_sweeper_sends_a_lost_message_again_however_long_the_queue(job, sent):
    jobs.sweep()
    assert len(sent) == 1
    for _ in range(jobs.MAX_ATTEMPTS + 1):
        make_overdue(job)
        jobs.sweep()
    assert len(sent) == jobs.MAX_ATTEMPTS + 2
    assert Job.objects.get().state == "queued"


def test_a_job_that_keeps_killing_its_worker_fails(job):
    for _ in range(jobs.MAX_ATTEMPTS):
        assert runner.Lease(job.pk).take()
        make_overdue(job)
        jobs.sweep()
    job.refresh_from_db()
    assert job.state == "failed"
    assert "worker stopped" in job.error


def test_a_broker_that_is_down_loses_no_job(monkeypatch):
    def down(*arguments, **options):
        raise ConnectionError

    monkeypatch.setattr(jobs.app, "send_task", down)
    job = jobs.enqueue(Hospital.objects.create(name="Test"), Job.Kind.IMPORT)
    assert Job.objects.get(pk=job.pk).state == "queued"


def test_a_frozen_broker_is_waited_for_once_and_tried_again_later(monkeypatch):
    clock, tried = SimpleNamespace(now=100.0), []

    def frozen(name, args, queue):
        tried.extend(args)
        clock.now += jobs.TIMEOUT_SECONDS
        raise TimeoutError

    monkeypatch.setattr(jobs.app, "send_task", frozen)
    monkeypatch.setattr(jobs, "time", SimpleNamespace(monotonic=lambda: clock.now))
    monkeypatch.setattr(jobs, "_paused_until", 0.0)
    for key in (1, 2, 3):
        jobs.send("run_job", key, "quick")
    clock.now += jobs.SEND_PAUSE_SECONDS
    jobs.send("run_job", 4, "quick")
    assert tried == [1, 4]


def test_a_refusal_reaches_the_user_and_a_failed_save_leaves_nothing(job):
    def half_saved():
        result()
        raise InvalidParameter("k", "Too large.")

    deliver(job, lambda job, progress: half_saved)
    assert (job.state, job.error, job.error_details, results()) == ("failed", "Too large.", {"field": "k"}, 0)


def test_an_unexpected_error_shows_its_text_neither_on_the_page_nor_in_the_log(job, caplog):
    identifier = "-".join(["MRN", "1234"])

    def broken(job, progress):
        raise KeyError(identifier)

    with caplog.at_level(logging.ERROR):
        deliver(job, broken)
    logged = DiscreetFormatter().format(caplog.records[0])
    assert job.state == "failed"
    assert "KeyError" in logged
    assert identifier not in job.error + logged


def test_a_worker_told_to_stop_hands_its_job_back_for_the_next_sweep(job, sent, monkeypatch):
    monkeypatch.setattr(runner, "stopping", threading.Event())

    def interrupted(job, progress):
        runner.stopping.set()
        for _ in range(1000):
            progress(0.5, "Working")
            time.sleep(0.01)
        return result

    deliver(job, interrupted)
    assert (job.state, job.attempts, results()) == ("queued", 0, 0)
    jobs.sweep()
    assert len(sent) == 2


@pytest.mark.parametrize(
    "error",
    [MemoryError(), DatabaseError("out of memory for query result")],
)
def test_a_job_that_runs_out_of_memory_says_so(job, error):
    def starved(job, progress):
        raise error

    deliver(job, starved)
    assert (job.state, job.error) == ("failed", runner.OUT_OF_MEMORY)


def test_any_error_while_no_memory_is_left_is_put_down_to_that(job, monkeypatch):
    def starved(job, progress):
        raise ImportError

    monkeypatch.setattr(runner, "MIN_FREE_BYTES", 1 << 60)
    deliver(job, starved)
    assert (job.state, job.error) == ("failed", runner.OUT_OF_MEMORY)


def test_a_job_starves_only_after_a_wait_and_while_its_hospital_has_none_like_it_running(job, monkeypatch):
    def start(job):
        assert jobs.next_starved() == job.pk
        runner.Lease(job.pk).take()

    other = Hospital.objects.create(name="Other")
    jobs.enqueue(other, Job.Kind.IMPORT)
    second, _ = (jobs.enqueue(job.hospital, kind) for kind in (Job.Kind.RUN, Job.Kind.REPLAY))
    erasure, _ = (jobs.enqueue(job.hospital, Job.Kind.ERASE) for _ in range(2))
    of_other = jobs.enqueue(other, Job.Kind.RUN)
    monkeypatch.setattr(jobs, "STARVED_AFTER", timedelta(hours=1))
    assert jobs.next_starved() is None
    monkeypatch.setattr(jobs, "STARVED_AFTER", timedelta(0))
    for each in (job, erasure, of_other):
        start(each)
    assert jobs.next_starved() is None
    jobs.cancel(job)
    start(second)


def test_an_erasure_stays_off_the_queue_of_previews_and_imports(job, sent):
    for kind in (Job.Kind.ERASE, Job.Kind.PREVIEW, Job.Kind.IMPORT):
        jobs.enqueue(job.hospital, kind)
    assert [queue for _, queue in sent[1:]] == ["studies", "quick", "quick"]


def test_the_features_declare_every_kind_of_job_and_their_periodic_tasks():
    assert [task.__name__ for task in jobs.periodic_tasks()] == [
        "sweep",
        "drop_abandoned",
        "start_due",
        "tick",
        "refresh_when_due",
        "retry_failed",
        "feed",
    ]
    assert len({jobs.work_of(kind) for kind in Job.Kind}) == len(Job.Kind)
