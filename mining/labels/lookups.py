"""Lookups of a round's raters and cases, within the member's hospital."""

from django.http import Http404
from django.shortcuts import get_object_or_404

from careweb.accounts.models import Member
from mining.labels.services import rounds
from mining.models.datasets import Case, of_hospital
from mining.models.labels import Rater, Round


def sampled_or_404(member: Member, round: int, pseudonym: str) -> tuple[Round, Case]:
    found = get_object_or_404(rounds.rounds_of(member), pk=round)
    rounds.check_may_see_answers(member, found)
    return found, get_object_or_404(found.sample, case__pseudonym=pseudonym).case


def rater_or_404(member: Member, round: int, number: int = 1) -> Rater:
    """Return the member as a rater of the round, if it has a case of this number."""
    own = Rater.objects.filter(of_hospital(member.hospital, through="round"), user=member.user_id)
    rater = get_object_or_404(own.select_related("round__dataset"), round=round)
    if not 1 <= number <= len(rater.order):
        raise Http404
    return rater
