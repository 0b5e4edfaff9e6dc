"""Jobs for a real site's workers. They have nothing to work on, so each is taken up and then fails."""

from careweb.local.processes import wait_until

CREATE = """
from careweb.accounts.models import Hospital
from mining.models.jobs import Job
hospital = Hospital.objects.create(name="Test")
for _ in range({}):
    print(Job.objects.create(hospital=hospital, kind="preview", due_at="2999-01-01T00:00Z").pk)
"""


def create_jobs(site, count=1):
    return [int(job) for job in site.shell(CREATE.format(count)).split()]


def send(site, **jobs_by_queue):
    sends = [
        f"app.send_task('run_job', args=[{job}], queue={queue!r})"
        for queue, jobs in jobs_by_queue.items()
        for job in jobs
    ]
    site.shell("\n".join(["from careweb.celery import app", *sends]))


def is_taken_up(site, job):
    return wait_until(lambda: site.sql("SELECT 1 FROM mining_job WHERE id = %s AND attempts > 0", job), 60)
