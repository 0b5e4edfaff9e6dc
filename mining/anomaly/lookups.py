"""Finds an anomaly run, or a case in one, for a member. Another hospital's is simply not found."""

from django.http import Http404
from django.shortcuts import get_object_or_404

from careweb.accounts.models import Member
from mining.anomaly.results import AnomalyResults
from mining.datasets.lookups import trace_or_404
from mining.models.anomaly import CaseScore
from mining.models.studies import Run
from mining.studies.lookups import results_or_404


def similarity_run_or_404(member: Member, run: int) -> Run:
    found = results_or_404(member, run, "anomaly")
    if not AnomalyResults(found).has_similarity:
        raise Http404
    return found


def score_or_404(member: Member, run: int, pseudonym: str) -> tuple[Run, CaseScore]:
    found = results_or_404(member, run, "anomaly")
    trace = trace_or_404(found.version, pseudonym)
    score = get_object_or_404(found.scores, trace=trace)
    score.trace = trace
    return found, score
