from mining.indicators.services import stored
from mining.models.jobs import Job

WORK = {Job.Kind.INDICATORS: stored.refresh_work}
PERIODIC = [stored.refresh_when_due]
