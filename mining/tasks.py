from typing import Any

from celery import shared_task, signals

from mining.datasets.services import uploads
from mining.demo import monitor as demo_monitor
from mining.erasure.services.requests import erase_work
from mining.jobs.services import jobs, runner, steps
from mining.models.jobs import Job
from mining.monitors.services import clock, joining, setup
from mining.studies.services import studies

WORK: dict[str, runner.Work] = {
    Job.Kind.PREVIEW: uploads.preview_work,
    Job.Kind.IMPORT: uploads.import_work,
    Job.Kind.RUN: studies.run_work,
    Job.Kind.REPLAY: setup.replay_work,
    Job.Kind.JOIN: joining.join_work,
    Job.Kind.ERASE: erase_work,
}


@shared_task(name="run_job")
def run_job(job_id: int) -> None:
    runner.run(job_id, WORK)


@shared_task(name="help_with_step")
def help_with_step(step_id: int) -> None:
    steps.help_with(step_id, runner.stopping)


@shared_task(name="sweep_jobs")
def sweep_jobs() -> None:
    jobs.sweep()
    uploads.drop_abandoned()
    clock.tick()
    demo_monitor.feed()


@signals.worker_shutting_down.connect
def hand_jobs_back(**_: Any) -> None:
    runner.stopping.set()
