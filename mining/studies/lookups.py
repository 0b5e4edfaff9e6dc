"""Finds a run for a member. Another hospital's is simply not found."""

from django.shortcuts import get_object_or_404

from careweb.accounts.models import Member
from mining.cases.services import blinding
from mining.models.datasets import Dataset
from mining.models.jobs import Job
from mining.models.studies import Run, Study
from mining.studies.services import sharing, studies


def run_or_404(member: Member, pk: int) -> Run:
    run = run_even_if_hidden(member, pk)
    sharing.check(member, run)
    return run


def run_even_if_hidden(member: Member, pk: int, **matching: str) -> Run:
    """Find a run for a page that shows nothing of it. Any other use needs `run_or_404`."""
    return get_object_or_404(studies.runs_with_hidden(member), pk=pk, **matching)


def results_or_404(member: Member, pk: int, *kinds: str) -> Run:
    """Find a finished run of one of these kinds."""
    finished = studies.runs_with_hidden(member).filter(job__state=Job.State.DONE)
    run = get_object_or_404(finished, pk=pk, study__kind__in=kinds)
    sharing.check(member, run)
    blinding.check(member, run.study.dataset)
    return run


def newest_of_all_cases(member: Member, dataset: Dataset, kind: str) -> Study | None:
    """Find the finished study, on no cohort, to which other pages lead."""
    return studies.finished_studies(member, kind).filter(dataset=dataset, latest__cohort__isnull=True).first()
