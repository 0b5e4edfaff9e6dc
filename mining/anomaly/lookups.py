"""Finds a run with similarity methods for a member. Another hospital's is simply not found."""

from django.http import Http404

from careweb.accounts.models import Member
from mining.anomaly.results import AnomalyResults
from mining.models.studies import Run
from mining.studies.lookups import results_or_404


def similarity_run_or_404(member: Member, run: int) -> Run:
    found = results_or_404(member, run, "anomaly")
    if not AnomalyResults(found).has_similarity:
        raise Http404
    return found
