"""Creating a monitor, changing its settings, switching it on and off, and deleting it."""

from uuid import uuid4

from django.db import transaction
from django.db.models import Q, QuerySet

from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from careweb.audit import trail
from careweb.errors import Refusal
from mining.datasets.services import datasets
from mining.datasets.services.logs.activities import step_names
from mining.engines.monitoring.assessment import AlertThresholds
from mining.engines.monitoring.parameters import MonitorParameters
from mining.engines.parameters import InvalidParameter
from mining.engines.pathways.document import from_document
from mining.engines.words import counted, quoted
from mining.models.datasets import of_hospital
from mining.models.jobs import Job
from mining.models.monitors import Monitor, Tuning
from mining.models.pathways import PathwayVersion
from mining.models.studies import Run
from mining.monitors.services import locking, replays, status
from mining.monitors.services.spellings import spellings_for


def monitors_of(member: Member) -> QuerySet[Monitor]:
    return Monitor.objects.filter(of_hospital(member.hospital)).select_related("dataset").order_by("pk")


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
    """Create a monitor, or change its name or settings. It stays on or off, and its patients stay.

    New settings start a replay. So does saving a monitor unchanged when it has no replay to show.
    """
    actor.require(Permission.MANAGE_DATA)
    datasets.lock(monitor.dataset)  # So that an erasure sees every monitor that may learn from its patient.
    if monitor.pk:
        locking.lock(monitor)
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
    replays.start_replay(monitor)
    replays.schedule_judging(monitor)
    trail.changed(actor, f"Set up the monitor “{monitor}” on {monitor.dataset}")
    return monitor


@transaction.atomic
def rename(*, actor: Member, monitor: Monitor, name: str) -> Monitor:
    actor.require(Permission.MANAGE_DATA)
    locking.lock(monitor)
    if name != monitor.name:
        trail.changed(actor, f"Renamed the monitor “{monitor}” to “{name}”")
        monitor.name = name
        monitor.save(update_fields=["name"])
    return monitor


@transaction.atomic
def switch(*, actor: Member, monitor: Monitor, on: bool) -> None:
    actor.require(Permission.MANAGE_DATA)
    locking.lock(monitor)
    if on and (lost := status.why_stopped(monitor)):
        raise Refusal(lost)
    if on and not monitor.is_on and not status.can_switch_on(monitor):
        raise Refusal("A monitor can be switched on only once its replay has finished.")
    if on != monitor.is_on:
        monitor.is_on = on
        monitor.save(update_fields=["is_on"])
        trail.changed(actor, f"Switched the monitor “{monitor}” {'on' if on else 'off'}")
        replays.schedule_judging(monitor)


@transaction.atomic
def delete(*, actor: Member, monitor: Monitor) -> None:
    """Delete it with its alerts, once its events are in the log: their sender was told they are safe."""
    actor.require(Permission.MANAGE_DATA)
    datasets.lock(monitor.dataset)
    locking.lock(monitor)
    if unlogged := monitor.stays.exclude(is_closed=True, unlogged_since=None).count():
        raise Refusal(
            f"The log lacks the events of {counted(unlogged, 'case')} of this monitor. "
            "Close every case and add them to the log first."
        )
    trail.changed(actor, f"Deleted the monitor “{monitor}”")
    Job.objects.filter(Q(replayed_monitor=monitor) | Q(joined_monitor=monitor)).delete()
    monitor.delete()


def _has_settings(
    monitor: Monitor, run: Run | None, pathway: PathwayVersion | None, parameters: MonitorParameters
) -> bool:
    """Tell whether these are its settings. Choosing none in place of a deleted source is a change."""
    old, new = (
        it.model_dump() | {"closing": set(it.closing)}
        for it in (MonitorParameters.checked(monitor.parameters), parameters)
    )
    had = monitor.run, monitor.pathway, bool(monitor.run_name), bool(monitor.pathway_name)
    return old == new and had == (run, pathway, bool(run), bool(pathway))


def _keep_tuning_meanwhile(monitor: Monitor, pathway: PathwayVersion | None) -> None:
    """Keep a running monitor's thresholds until the replay, but not another pathway's for deviations."""
    tunings = Tuning.objects.filter(monitor=monitor)
    if not monitor.is_on:
        tunings.only("pk").delete()
    elif pathway != monitor.pathway and (old := tunings.values_list("thresholds", flat=True).first()):
        tunings.update(
            key=uuid4(), thresholds=old | {"commonest_departure": AlertThresholds.commonest_departure}
        )


def _check(
    monitor: Monitor, run: Run | None, pathway: PathwayVersion | None, parameters: MonitorParameters
) -> None:
    if not (run or pathway):
        raise InvalidParameter("run", "Choose a detector, a pathway or both.")
    steps = set(from_document(pathway.document).activities) if pathway else set()
    dataset = monitor.dataset
    activities = {*dataset.version.vocabulary.activities, *dataset.version.source.get("merged", {})}
    if pathway != monitor.pathway and (groups := (steps - activities) & set(step_names(dataset.version))):
        raise InvalidParameter(
            "pathway",
            f"This pathway’s step {quoted(min(groups))} is a group, and live events come under their "
            "recorded names. Choose a pathway of the activities as recorded.",
        )
    if pathway and steps.isdisjoint(activities):
        raise InvalidParameter("pathway", f"None of this pathway’s steps is an activity of {dataset}.")
    if (
        unknown := set(parameters.closing)
        - activities
        - steps
        - set((monitor.parameters or {}).get("closing", ()))
    ):
        raise InvalidParameter("closing", f"The log has no activity {quoted(min(unknown))}.")
