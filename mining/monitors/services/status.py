"""Whether a monitor is watching, and if not, why."""

from mining.anomaly.results import HAS_MODEL
from mining.engines.pathways.document import from_document
from mining.models.monitors import Monitor, Tuning
from mining.models.studies import Run


def why_stopped(monitor: Monitor) -> str:
    """Say why it cannot work any more, if so. One that is on goes on while it has its pathway."""
    if monitor.is_on and monitor.pathway_id:
        return ""
    if lost := lost_source(monitor):
        return lost
    if not monitor.replay_id or (monitor.is_on and not is_tuned(monitor) and not _is_replaying(monitor)):
        return (
            "What it had learnt from past cases was erased. "
            "An admin can save its settings for a new replay, and switch it on again."
        )
    return ""


def why_not_watching(monitor: Monitor) -> str:
    if lost := why_stopped(monitor):
        return f"“{monitor}” has stopped. {lost}"
    if not monitor.is_on:
        return f"“{monitor}” is switched off. An admin can switch it on after a replay."
    if not monitor.pathway_id and not is_tuned(monitor):
        return f"“{monitor}” raises no alerts until its replay has finished."
    return ""


def shortfall_of(monitor: Monitor) -> str:
    """Say how a monitor that is watching falls short of its settings, if it does."""
    if not monitor.is_on:
        return ""
    again = "An admin can save its settings for a new replay."
    is_replaying = _is_replaying(monitor)
    if not is_tuned(monitor):
        until = " until its replay has finished." if is_replaying else f", as it has no replay. {again}"
        return f"It watches only the time limits of its pathway{until}"
    if not monitor.summary and not is_replaying:
        return f"The replay of its new settings did not finish, so it keeps its old thresholds. {again}"
    if monitor.summary and monitor.run_name and Tuning.objects.filter(monitor=monitor, run=None).exists():
        return "It has lost its detector, and raises no alerts of unusual care. An admin can choose another."
    return ""


def can_switch_on(monitor: Monitor) -> bool:
    """Tell whether it has a tuning, or time limits, which can be watched even after a failed replay."""
    if is_tuned(monitor):
        return True
    has_limits = monitor.pathway and from_document(monitor.pathway.document).limits
    return bool(has_limits and monitor.replay and not monitor.replay.is_active)


def _is_replaying(monitor: Monitor) -> bool:
    return bool(monitor.replay and monitor.replay.is_active)


def is_tuned(monitor: Monitor) -> bool:
    return Tuning.objects.filter(monitor=monitor).exists()


def lost_source(monitor: Monitor) -> str:
    if monitor.run_name and not Run.objects.filter(HAS_MODEL, pk=monitor.run_id or 0).exists():
        lost = f"Its detector, “{monitor.run_name}”, was deleted or had its results erased."
    elif monitor.pathway_name and not monitor.pathway_id:
        lost = f"Its pathway, “{monitor.pathway_name}”, was deleted."
    else:
        return ""
    return f"{lost} An admin can choose another in its settings, and switch it on again."
