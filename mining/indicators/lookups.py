"""Lookups of indicators, within the member's hospital."""

from django.http import Http404
from django.shortcuts import get_object_or_404

from careweb.accounts.models import Member
from mining.indicators.services import indicators, readings
from mining.models.datasets import of_hospital
from mining.models.indicators import SavedIndicator


def indicator_or_404(member: Member, pk: int) -> SavedIndicator:
    rows = SavedIndicator.objects.select_related("dataset__current", "dataset__hospital", "stored")
    indicator = get_object_or_404(rows, of_hospital(member.hospital), pk=pk)
    if not indicators.may_see(member, indicator):
        raise Http404
    return indicator


def shown_or_404(member: Member, pk: int) -> readings.Shown:
    return readings.shown_to(member, indicator_or_404(member, pk))
