from collections.abc import Iterator
from datetime import timedelta

from django.urls import reverse
from django.utils import timezone

from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from mining.engines.words import counted
from mining.models.monitors import Monitor
from mining.monitors.services import alerts, setup

RECENTLY = timedelta(days=7)


def next_steps(member: Member) -> Iterator[tuple[str, str, str, str]]:
    """For the home page: the title, explanation, action and address of each."""
    if not member.can(Permission.SEE_IDENTITY):
        return
    monitors = [(monitor, alerts.counts(monitor)) for monitor in setup.monitors_of(member)]
    for monitor, counts in monitors:
        if warning := _warning(monitor, counts["in_care"]):
            yield *warning, "See the monitor", reverse("monitor:setup", args=[member.hospital_id, monitor.pk])
    for monitor, counts in monitors:
        board, review = (
            reverse(f"monitor:{it}", args=[member.hospital_id, monitor.pk]) for it in ("board", "next")
        )
        ward = f"{counted(counts['in_care'], 'patient')} in care, {counts['new']:,} with a new alert."
        if member.can(Permission.REVIEW) and (waiting := alerts.to_review(member, monitor).count()):
            yield (
                f"Alerts on {counted(waiting, 'patient')} to review",
                f"{monitor}: {ward}",
                "Review the next alert",
                review,
            )
        elif monitor.is_on:
            yield monitor.name, ward, "Open the ward board", board


def _warning(monitor: Monitor, in_care: int) -> tuple[str, str] | None:
    """The title and explanation, if patients are not watched as its settings promise."""
    unwatched = f"{counted(in_care, 'patient')} in care. Events are stored, but raise no alerts."
    if loss := setup.loss_of(monitor):
        return f"“{monitor}” has stopped", f"{unwatched} {loss}"
    if setup.why_not_watching(monitor):
        reason = (
            "Its replay has yet to finish." if monitor.is_on else "It is off until an admin switches it on."
        )
        is_fed = monitor.heard_at and timezone.now() - monitor.heard_at < RECENTLY
        return (f"“{monitor}” is not watching", f"{unwatched} {reason}") if in_care or is_fed else None
    if alerts.is_behind(monitor):
        return (
            f"“{monitor}” is behind",
            "Alerts may be missing. Ask whoever runs this site to check its workers.",
        )
    if shortfall := setup.shortfall_of(monitor):
        return f"“{monitor}” is only partly watching", shortfall
    return None
