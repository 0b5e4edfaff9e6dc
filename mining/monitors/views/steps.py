"""What monitors add to the home page."""

from collections.abc import Iterator
from datetime import timedelta

from django.urls import reverse
from django.utils import timezone

from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from mining.engines.words import counted
from mining.models.monitors import Monitor
from mining.monitors.services import alerts, setup, status

RECENTLY = timedelta(days=7)


def next_steps(member: Member) -> Iterator[tuple[str, str, str, str]]:
    """Yield the title, explanation, action and URL of each step."""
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
    """Return a title and an explanation if patients are not watched as the settings promise."""
    unwatched = f"{counted(in_care, 'patient')} in care. Events are stored, but raise no alerts."
    if loss := status.why_stopped(monitor):
        return f"“{monitor}” has stopped", f"{unwatched} {loss}"
    if status.why_not_watching(monitor):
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
    if shortfall := status.shortfall_of(monitor):
        return f"“{monitor}” is only partly watching", shortfall
    return None
