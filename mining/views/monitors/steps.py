from collections.abc import Iterator

from django.urls import reverse

from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from mining.engines.words import counted
from mining.services.monitors import alerts, setup


def next_steps(member: Member) -> Iterator[tuple[str, str, str, str]]:
    """For the home page: the title, explanation, action and address of each."""
    if not member.can(Permission.SEE_IDENTITY):
        return
    for monitor in setup.monitors_of(member):
        board, settings, review = (
            reverse(f"monitor:{route}", args=[member.hospital_id, monitor.pk])
            for route in ("board", "setup", "next")
        )
        counts = alerts.counts(member, monitor)
        ward = f"{counted(counts['in_care'], 'patient')} in care, {counts['new']:,} with a new alert."
        if counts["hidden"]:
            ward += f" Your blind round hides {counts['hidden']:,} more."
        if loss := setup.loss_of(monitor):
            yield f"“{monitor}” has stopped", loss, "See the monitor", settings
        elif member.can(Permission.REVIEW) and (waiting := alerts.to_review(member, monitor).count()):
            yield (
                f"Alerts on {counted(waiting, 'patient')} to review",
                f"{monitor}: {ward}",
                "Review the next alert",
                review,
            )
        elif monitor.is_on:
            yield monitor.name, ward, "Open the ward board", board
