"""The two messages that workers take. Each holds only a row's id."""

from celery import shared_task

from mining.jobs.services import jobs, runner, steps

PERIODIC = [jobs.sweep]


@shared_task(name="run_job")
def run_job(job_id: int) -> None:
    runner.run(job_id)


@shared_task(name="help_with_step")
def help_with_step(step_id: int) -> None:
    steps.help_with(step_id, runner.stopping)
