"""Find the monitor or the stay that a URL names."""

from django.shortcuts import get_object_or_404

from careweb.accounts.models import Member
from mining.models.monitors import Monitor, Stay
from mining.monitors.services import alerts, setup


def monitor_or_404(member: Member, pk: int) -> Monitor:
    return get_object_or_404(setup.monitors_of(member), pk=pk)


def stay_or_404(member: Member, monitor: int, pseudonym: str) -> Stay:
    found = monitor_or_404(member, monitor)
    stays = found.stays.exclude(started_at=None).select_related("case")
    stay = get_object_or_404(stays, case__dataset=found.dataset_id, case__pseudonym=pseudonym)
    alerts.check_may_see(member, stay)
    return stay
