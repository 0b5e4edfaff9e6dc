"""The job that computes a run."""

from mining.models.jobs import Job
from mining.studies.services import studies

WORK = {Job.Kind.RUN: studies.run_work}
