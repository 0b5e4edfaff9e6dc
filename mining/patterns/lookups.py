"""Finds a pattern run for a member. Another hospital's is simply not found."""

from careweb.accounts.models import Member
from mining.models.studies import Run
from mining.studies.lookups import results_or_404


def pattern_run_or_404(member: Member, run: int) -> Run:
    return results_or_404(member, run, "patterns", "log_patterns")
