"""The job that replays past cases, and puts what it learnt in place."""

from django.utils import timezone

from careweb.errors import Refusal
from mining.engines.monitoring import replay
from mining.engines.progress import Progress
from mining.jobs.services import jobs
from mining.jobs.services.jobs import Save
from mining.models.jobs import Job
from mining.models.monitors import Monitor
from mining.monitors.services import learning, locking, status


def start_replay(monitor: Monitor) -> None:
    Job.objects.filter(replayed_monitor=monitor).delete()
    monitor.replay = jobs.enqueue(monitor.dataset.hospital, Job.Kind.REPLAY)
    monitor.save(update_fields=["replay"])


def replay_work(job: Job, progress: Progress) -> Save:
    if not (monitor := Monitor.objects.filter(replay=job).first()):
        raise Refusal("The monitor was deleted.")
    if lost := status.lost_source(monitor):
        raise Refusal(lost)
    progress(0, "Loading the log")
    log = learning.past_cases(monitor)
    replay.check_size(log)
    learnt = learning.learn(monitor, log, learning.source_of(monitor, log), progress)

    def save() -> None:
        locking.lock(monitor)
        if monitor.replay_id != job.pk:
            raise Refusal("The monitor’s settings were changed meanwhile.")
        learning.store(monitor, learnt)
        schedule_judging(monitor)

    return save


def swap_learning(monitor: Monitor, learnt: learning.Learnt | None) -> None:
    """Put `learnt` in place of what the monitor had learnt. Call inside a transaction.

    The monitor stays on or off, and its alerts stay. With None it watches only its pathway's time limits.
    """
    locking.lock(monitor)
    is_outdated = learnt is not None and learnt.settings != learning.settings_of(monitor)
    learning.store(monitor, None if is_outdated else learnt)
    if is_outdated or (monitor.replay and monitor.replay.is_active):  # It may have loaded the log as it was.
        start_replay(monitor)


def schedule_judging(monitor: Monitor) -> None:
    if monitor.is_on:
        monitor.stays.filter(is_closed=False).update(look_at=timezone.now())
