"""Each starts from the member's hospital, so another hospital's object is simply not found."""

from django.shortcuts import get_object_or_404

from careweb.accounts.models import Member
from mining.models.datasets import Dataset, Trace, Version
from mining.models.jobs import Job
from mining.models.studies import Run, Study
from mining.models.uploads import Upload
from mining.services import datasets, sharing, studies
from mining.services.kinds import UPLOAD_KINDS
from mining.services.truth import blinding


def dataset_or_404(member: Member, pk: int, kind: Dataset.Kind | None = None) -> Dataset:
    return get_object_or_404(datasets.datasets_of(member), pk=pk, **({"kind": kind} if kind else {}))


def upload_or_404(member: Member, pk: int) -> Upload:
    """For those who may upload its kind, since its preview holds the file's rows."""
    upload = get_object_or_404(member.hospital.uploads.select_related("job"), pk=pk)
    member.require(UPLOAD_KINDS[upload.kind].permission)
    return upload


def run_or_404(member: Member, pk: int, kind: str = "") -> Run:
    return _shown(member, run_even_if_hidden(member, pk, kind))


def run_even_if_hidden(member: Member, pk: int, kind: str = "") -> Run:
    """For what shows nothing of it. Any other use needs `run_or_404`."""
    return get_object_or_404(
        studies.runs_with_hidden(member), pk=pk, **({"study__kind": kind} if kind else {})
    )


def results_or_404(member: Member, pk: int, *kinds: str) -> Run:
    """A finished run of one of these kinds."""
    finished = studies.runs_with_hidden(member).filter(job__state=Job.State.DONE)
    run = _shown(member, get_object_or_404(finished, pk=pk, study__kind__in=kinds))
    blinding.check(member, run.study.dataset)
    return run


def _shown(member: Member, run: Run) -> Run:
    sharing.check(member, run)
    return run


def newest_of_all_cases(member: Member, dataset: Dataset, kind: str) -> Study | None:
    """The finished study, on no cohort, to which other pages lead."""
    return (
        studies.finished_studies(member, kind).filter(dataset=dataset, latest__version__parent=None).first()
    )


def trace_or_404(version: Version, pseudonym: str) -> Trace:
    traces = version.traces.select_related("case")
    return get_object_or_404(traces, case__dataset=version.dataset_id, case__pseudonym=pseudonym)
