"""Lookups of review rules, within the member's hospital."""

from django.http import Http404
from django.shortcuts import get_object_or_404

from careweb.accounts.models import Member
from mining.cases.services import saved
from mining.models.review import ReviewRule
from mining.review.services import rules


def rule_or_404(member: Member, pk: int) -> ReviewRule:
    rule = get_object_or_404(ReviewRule, pk=pk, dataset__hospital=member.hospital)
    if not saved.may_see(member, rules.definition_of(rule)):
        raise Http404
    return rule
