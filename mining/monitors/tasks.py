from mining.models.jobs import Job
from mining.monitors.services import clock, joining, setup

WORK = {Job.Kind.REPLAY: setup.replay_work, Job.Kind.JOIN: joining.join_work}
PERIODIC = [clock.tick]
