from mining.models.jobs import Job
from mining.monitors.services import clock, joining, replays

WORK = {Job.Kind.REPLAY: replays.replay_work, Job.Kind.JOIN: joining.join_work}
PERIODIC = [clock.tick]
