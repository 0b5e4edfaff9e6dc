"""Lookups of actions, within the member's hospital."""

from django.shortcuts import get_object_or_404

from careweb.accounts.models import Member
from mining.cases.services import blinding
from mining.models.actions import Action


def action_or_404(member: Member, pk: int) -> Action:
    action = get_object_or_404(
        Action.objects.select_related("dataset"), pk=pk, dataset__in=member.hospital.datasets.all()
    )
    blinding.check(member, action.dataset)
    return action
