"""Lookups of actions, within the member's hospital."""

from django.shortcuts import get_object_or_404

from careweb.accounts.models import Member
from mining.cases.services import blinding
from mining.models.actions import Action
from mining.models.datasets import of_hospital


def action_or_404(member: Member, pk: int) -> Action:
    action = get_object_or_404(Action.objects.select_related("dataset"), of_hospital(member.hospital), pk=pk)
    blinding.check(member, action.dataset)
    return action
