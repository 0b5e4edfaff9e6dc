"""The job that computes a run, and the task that starts runs on new data."""

from mining.models.jobs import Job
from mining.studies.services import refreshing

WORK = {Job.Kind.RUN: refreshing.run_work}
PERIODIC = [refreshing.start_due]
