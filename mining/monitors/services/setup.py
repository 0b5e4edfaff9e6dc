"""Making a monitor, replaying the past before it, and switching it on and off."""

from datetime import datetime
from uuid import uuid4

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from careweb.audit import trail
from careweb.errors import Refusal
from mining.anomaly.results import HAS_MODEL, AnomalyResults
from mining.datasets.services.logs.storage import load_traces
from mining.engines.monitoring import prefixes, replay
from mining.engines.monitoring.parameters import MonitorParameters
from mining.engines.monitoring.watch import AlertThresholds
from mining.engines.parameters import InvalidParameter
from mining.engines.pathways.document import from_document
from mining.engines.progress import Progress
from mining.engines.words import counted, quoted
from mining.jobs.services import jobs
from mining.jobs.services.jobs import Save
from mining.models.datasets import Dataset
from mining.models.jobs import Job
from mining.models.monitors import Alert, Monitor, Tuning
from mining.models.pathways import PathwayVersion
from mining.models.studies import Run
from mining.monitors.services import learning
from mining.monitors.services.spellings import spellings_for

SAMPLE_CASES = 1_000


def monitors_of(member: Member) -> QuerySet[Monitor]:
    return Monitor.objects.filter(dataset__hospital=member.hospital).select_related("dataset").order_by("pk")


def detectors_for(dataset: Dataset) -> QuerySet[Run]:
    """Not those of a cohort: the stream has every patient, under the log's own names for activities."""
    runs = Run.objects.filter(study__dataset=dataset, study__kind="anomaly", version__parent=None)
    return runs.filter(HAS_MODEL).select_related("study").defer("summary").order_by("-pk")


def pathways_for(dataset: Dataset) -> QuerySet[PathwayVersion]:
    published = PathwayVersion.objects.filter(pathway__hospital=dataset.hospital_id)
    return published.select_related("pathway").defer("pathway__drafts").order_by("pathway__name", "-number")


def likely_closing(dataset: Dataset) -> list[str]:
    """Judged on some of the log's cases."""
    version = dataset.version
    some = version.traces.filter(position__lt=SAMPLE_CASES)
    return prefixes.likely_closing(load_traces(version.vocabulary, some))


def successors_of(monitor: Monitor) -> list[Run | PathwayVersion]:
    """A later run of its study and a later version of its pathway, where there are such."""
    run, pathway, dataset = monitor.run, monitor.pathway, monitor.dataset
    later = (
        run and detectors_for(dataset).filter(study=run.study_id, number__gt=run.number).first(),
        pathway
        and pathways_for(dataset).filter(pathway=pathway.pathway_id, number__gt=pathway.number).first(),
    )
    return [it for it in later if it]


def lock(monitor: Monitor) -> None:
    """Until the transaction ends."""
    rows = Monitor.objects.select_for_update(no_key=True)
    try:
        monitor.refresh_from_db(from_queryset=rows)
    except Monitor.DoesNotExist:
        raise Refusal("This monitor has just been deleted.") from None


def loss_of(monitor: Monitor) -> str:
    """Why it cannot work any more, if that is so. One that is on goes on while it has its pathway."""
    if monitor.is_on and monitor.pathway_id:
        return ""
    if lost := _lost_source(monitor):
        return lost
    if not monitor.replay or (monitor.is_on and not monitor.replay.is_active and not _is_tuned(monitor)):
        return (
            "What it had learnt from past cases was erased. "
            "An admin can save its settings for a new replay, and switch it on again."
        )
    return ""


def why_not_watching(monitor: Monitor) -> str:
    if lost := loss_of(monitor):
        return f"“{monitor}” has stopped. {lost}"
    if not monitor.is_on:
        return f"“{monitor}” is switched off. An admin can switch it on after a replay."
    if not monitor.pathway_id and not _is_tuned(monitor):
        return f"“{monitor}” has nothing to judge by until its replay has finished."
    return ""


def shortfall_of(monitor: Monitor) -> str:
    """How a monitor that is watching falls short of its settings, if it does."""
    if not monitor.is_on:
        return ""
    again = "An admin can save its settings for a new replay."
    is_replaying = bool(monitor.replay and monitor.replay.is_active)
    if not _is_tuned(monitor):
        until = " until its replay has finished." if is_replaying else f", as it has no replay. {again}"
        return f"It watches only the time limits of its pathway{until}"
    if not monitor.summary and not is_replaying:
        return f"The replay of its new settings did not finish, so it keeps its old thresholds. {again}"
    if monitor.summary and monitor.run_name and Tuning.objects.filter(monitor=monitor, run=None).exists():
        return "It has lost its detector, and raises no alerts of unusual care. An admin can choose another."
    return ""


def can_switch_on(monitor: Monitor) -> bool:
    """Time limits need no learning, so they can be watched even if the replay could not be done."""
    if _is_tuned(monitor):
        return True
    has_limits = monitor.pathway and from_document(monitor.pathway.document).limits
    return bool(has_limits and monitor.replay and not monitor.replay.is_active)


@transaction.atomic
def configure(
    *,
    actor: Member,
    monitor: Monitor,
    name: str,
    run: Run | None,
    pathway: PathwayVersion | None,
    parameters: MonitorParameters,
) -> Monitor:
    """A new monitor, or a new name or settings for one. It stays on or off, and its patients stay.

    New settings start a replay. So does saving a monitor unchanged when it has no replay to show.
    """
    actor.require(Permission.MANAGE_DATA)
    if monitor.pk:
        lock(monitor)
    is_same = bool(monitor.pk) and _has_settings(monitor, run, pathway, parameters)
    if is_same and name != monitor.name:
        return rename(actor=actor, monitor=monitor, name=name)
    if is_same and (monitor.summary or (monitor.replay and monitor.replay.is_active)):
        return monitor
    _check(monitor, run, pathway, parameters)
    if monitor.pk:
        _keep_tuning_meanwhile(monitor, pathway)
    monitor.name, monitor.parameters = name, parameters.model_dump(mode="json")
    monitor.run, monitor.run_name = run, str(run or "")
    monitor.pathway, monitor.pathway_name = pathway, str(pathway or "")
    monitor.summary, monitor.merged = None, spellings_for(monitor)
    monitor.save()
    _start_replay(monitor)
    _look_again(monitor)
    trail.changed(actor, f"Set up the monitor “{monitor}” on {monitor.dataset}")
    return monitor


@transaction.atomic
def rename(*, actor: Member, monitor: Monitor, name: str) -> Monitor:
    actor.require(Permission.MANAGE_DATA)
    lock(monitor)
    if name != monitor.name:
        trail.changed(actor, f"Renamed the monitor “{monitor}” to “{name}”")
        monitor.name = name
        monitor.save(update_fields=["name"])
    return monitor


@transaction.atomic
def switch(*, actor: Member, monitor: Monitor, on: bool) -> None:
    actor.require(Permission.MANAGE_DATA)
    lock(monitor)
    if on and (lost := loss_of(monitor)):
        raise Refusal(lost)
    if on and not monitor.is_on and not can_switch_on(monitor):
        raise Refusal("A monitor can be switched on only once its replay has finished.")
    if on != monitor.is_on:
        monitor.is_on = on
        monitor.save(update_fields=["is_on"])
        trail.changed(actor, f"Switched the monitor “{monitor}” {'on' if on else 'off'}")
        _look_again(monitor)


def follow_spellings(monitor: Monitor, now: datetime | None = None) -> None:
    if spellings_for(monitor) != monitor.merged:
        with transaction.atomic():
            lock(monitor)
            monitor.merged = spellings_for(monitor)
            monitor.save(update_fields=["merged"])
            # A closed case too may have had its missed step under another spelling.
            missed = Alert.objects.filter(stay__monitor=monitor, source="limit", state=Alert.State.STANDING)
            affected = monitor.stays.filter(Q(is_closed=False) | Q(pk__in=missed.values("stay")))
            affected.update(look_at=now or timezone.now())


@transaction.atomic
def delete(*, actor: Member, monitor: Monitor) -> None:
    """With its alerts. Its events must be in the log first, since their sender was told they are safe."""
    actor.require(Permission.MANAGE_DATA)
    lock(monitor)
    if unlogged := monitor.stays.exclude(is_closed=True, unlogged_since=None).count():
        raise Refusal(
            f"The log lacks the events of {counted(unlogged, 'case')} of this monitor. "
            "Close every case and add them to the log first."
        )
    trail.changed(actor, f"Deleted the monitor “{monitor}”")
    Job.objects.filter(Q(replayed_monitor=monitor) | Q(joined_monitor=monitor)).delete()
    monitor.delete()


def swap_learning(monitor: Monitor, learnt: learning.Learnt | None) -> None:
    """Puts `learnt` in place of what the monitor had learnt. Call inside a transaction.

    The monitor stays on or off, and its alerts stay. With None it watches only its pathway's time limits.
    """
    lock(monitor)
    is_outdated = learnt is not None and learnt.settings != learning.settings_of(monitor)
    learning.store(monitor, None if is_outdated else learnt)
    if is_outdated or (monitor.replay and monitor.replay.is_active):  # It may have loaded the log as it was.
        _start_replay(monitor)


def replay_work(job: Job, progress: Progress) -> Save:
    if not (monitor := Monitor.objects.filter(replay=job).first()):
        raise Refusal("The monitor was deleted.")
    if lost := _lost_source(monitor):
        raise Refusal(lost)
    progress(0, "Loading the log")
    run, log = monitor.run, learning.past_cases(monitor)
    replay.check_size(log)
    learnt = learning.learn(monitor, log, AnomalyResults(run).model() if run else None, progress)

    def save() -> None:
        lock(monitor)
        if monitor.replay_id != job.pk:
            raise Refusal("The monitor’s settings were changed meanwhile.")
        learning.store(monitor, learnt)
        _look_again(monitor)

    return save


def _has_settings(
    monitor: Monitor, run: Run | None, pathway: PathwayVersion | None, parameters: MonitorParameters
) -> bool:
    """Choosing no detector or pathway in place of a deleted one is a change. The order of ticks is none."""
    old, new = (
        it.model_dump() | {"closing": set(it.closing)}
        for it in (MonitorParameters.checked(monitor.parameters), parameters)
    )
    had = monitor.run, monitor.pathway, bool(monitor.run_name), bool(monitor.pathway_name)
    return old == new and had == (run, pathway, bool(run), bool(pathway))


def _keep_tuning_meanwhile(monitor: Monitor, pathway: PathwayVersion | None) -> None:
    """One that is on keeps its thresholds until the replay. Those for departures fit only one pathway."""
    tunings = Tuning.objects.filter(monitor=monitor)
    if not monitor.is_on:
        tunings.only("pk").delete()
    elif pathway != monitor.pathway and (bars := tunings.values_list("bars", flat=True).first()):
        tunings.update(key=uuid4(), bars=bars | {"commonest_departure": AlertThresholds.commonest_departure})


def _look_again(monitor: Monitor) -> None:
    if monitor.is_on:
        monitor.stays.filter(is_closed=False).update(look_at=timezone.now())


def _start_replay(monitor: Monitor) -> None:
    Job.objects.filter(replayed_monitor=monitor).delete()
    monitor.replay = jobs.enqueue(monitor.dataset.hospital, Job.Kind.REPLAY)
    monitor.save(update_fields=["replay"])


def _is_tuned(monitor: Monitor) -> bool:
    return Tuning.objects.filter(monitor=monitor).exists()


def _lost_source(monitor: Monitor) -> str:
    if monitor.run_name and not Run.objects.filter(HAS_MODEL, pk=monitor.run_id or 0).exists():
        lost = f"Its detector, “{monitor.run_name}”, was deleted or had its results erased."
    elif monitor.pathway_name and not monitor.pathway_id:
        lost = f"Its pathway, “{monitor.pathway_name}”, was deleted."
    else:
        return ""
    return f"{lost} An admin can choose another in its settings, and switch it on again."


def _check(
    monitor: Monitor, run: Run | None, pathway: PathwayVersion | None, parameters: MonitorParameters
) -> None:
    if not (run or pathway):
        raise InvalidParameter("run", "Choose a detector, a pathway or both.")
    steps = set(from_document(pathway.document).activities) if pathway else set()
    dataset = monitor.dataset
    activities = {*dataset.version.vocabulary.activities, *dataset.version.source.get("merged", {})}
    if pathway and steps.isdisjoint(activities):
        raise InvalidParameter("pathway", f"None of this pathway’s steps is an activity of {dataset}.")
    if (
        unknown := set(parameters.closing)
        - activities
        - steps
        - set((monitor.parameters or {}).get("closing", ()))
    ):
        raise InvalidParameter("closing", f"The log has no activity {quoted(min(unknown))}.")
