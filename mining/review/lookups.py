"""Lookups of review rules, verdicts and recording errors, within the member's hospital."""

from django.http import Http404
from django.shortcuts import get_object_or_404

from careweb.accounts.models import Member
from mining.cases.services import saved
from mining.models.datasets import of_hospital
from mining.models.review import ReviewRule, Verdict
from mining.models.studies import Run
from mining.review.services import recording_errors, rules


def rule_or_404(member: Member, pk: int) -> ReviewRule:
    rule = get_object_or_404(ReviewRule, of_hospital(member.hospital), pk=pk)
    if not saved.may_see(member, rules.definition_of(rule)):
        raise Http404
    return rule


def own_verdict_or_404(member: Member, pk: int) -> Verdict:
    return get_object_or_404(
        Verdict, of_hospital(member.hospital, through="case"), pk=pk, reviewer=member.user_id
    )


def error_group_or_404(run: Run, key: str) -> recording_errors.ErrorGroup:
    for group in recording_errors.groups_of(run):
        if group.key == key:
            return group
    raise Http404
