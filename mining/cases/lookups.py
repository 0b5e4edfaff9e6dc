"""Lookups of cohorts and logs, within the member's hospital."""

from django.http import Http404
from django.shortcuts import get_object_or_404

from careweb.accounts.models import Member
from mining.cases.services import blinding, saved
from mining.datasets.lookups import log_or_404
from mining.models.datasets import Cohort, Dataset, of_hospital


def cohort_or_404(member: Member, pk: int, of: Dataset | None = None) -> Cohort:
    cohort = get_object_or_404(Cohort, of_hospital(member.hospital), pk=pk)
    if (of and cohort.dataset != of) or not saved.may_see(member, saved.definition_of(cohort)):
        raise Http404
    return cohort


def unblinded_log(member: Member, pk: int) -> Dataset:
    log = log_or_404(member, pk)
    blinding.check(member, log)
    return log
