"""Lookups of datasets, uploads and traces, within the member's hospital."""

from django.http import Http404
from django.shortcuts import get_object_or_404

from careweb.accounts.models import Member
from mining.datasets.services import datasets, uploads
from mining.datasets.services.logs import archive
from mining.datasets.services.upload_kinds import UPLOAD_KINDS
from mining.models.datasets import Case, Dataset, Trace, Version
from mining.models.uploads import Upload


def dataset_or_404(member: Member, pk: int, kind: Dataset.Kind | None = None) -> Dataset:
    return get_object_or_404(datasets.datasets_of(member), pk=pk, **({"kind": kind} if kind else {}))


def upload_or_404(member: Member, pk: int) -> Upload:
    """Return an upload, to those who may upload its kind, since its preview holds the file's rows."""
    upload = get_object_or_404(uploads.uploads_of(member).select_related("job"), pk=pk)
    member.require(UPLOAD_KINDS[upload.kind].permission)
    return upload


def trace_or_404(version: Version, pseudonym: str) -> Trace:
    traces = version.traces.select_related("case")
    return get_object_or_404(traces, case__dataset=version.dataset_id, case__pseudonym=pseudonym)


def latest_version_or_404(case: Case) -> Version:
    """Return the latest version of a log that has the case."""
    if not (version := case.versions.filter(parent=None).order_by("number").last()):
        raise Http404
    return archive.described(version)


def log_or_404(member: Member, pk: int) -> Dataset:
    return dataset_or_404(member, pk, Dataset.Kind.LOG)
