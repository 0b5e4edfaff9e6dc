"""A dataset's versions, and a log's quality."""

from typing import Any

from django.shortcuts import get_object_or_404
from django.urls import path
from rest_framework import serializers as s

from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from mining.datasets.api.datasets import DatasetOut
from mining.datasets.api.uploads import UploadOut
from mining.datasets.lookups import dataset_or_404, log_or_404
from mining.datasets.services import restoring, uploads
from mining.datasets.services.logs import quality, versions
from mining.datasets.services.logs.uploads import MERGE
from mining.models.datasets import Dataset
from mining.models.uploads import Upload
from mining.web.api.resource import Resource, operation


class QualityCheck(s.Serializer):
    name = s.CharField(source="check.name", help_text="The `flaw` by which a log's cases can be listed.")
    title = s.CharField(source="check.title")
    cases = s.IntegerField()
    detail = s.CharField()


class QualityOut(s.Serializer):
    checks = QualityCheck(many=True)
    spellings = s.DictField(
        child=s.CharField(), help_text="From each doubtful name to what it probably means."
    )


class MergeIn(s.Serializer):
    names = s.DictField(child=s.CharField(max_length=500), allow_empty=False)


class VersionOut(s.Serializer):
    number = s.IntegerField()
    created_at = s.DateTimeField()
    hash = s.CharField(source="content_hash")
    cases = s.IntegerField(source="case_count")
    events = s.IntegerField(source="event_count")
    notes = s.ListField(source="source.notes", child=s.CharField(), required=False)


class Quality(Resource):
    @operation(Permission.SEE_RESULTS, "A log's quality report", gives=QualityOut)
    def get(self, member: Member, id: int) -> dict[str, object]:
        version = log_or_404(member, id).version
        spellings = {name: usual for name, _, usual, _ in version.summary["quality"]["spellings"]}
        return {"checks": quality.check_results(version), "spellings": spellings}


class Merge(Resource):
    @operation(Permission.MANAGE_DATA, "Merge activity names", takes=MergeIn, gives=UploadOut, status=202)
    def post(self, member: Member, id: int, body: dict[str, Any]) -> Upload:
        """Makes a new version, and holds for later files. Gives an upload, to ask for until it is done."""
        options = versions.Merge.checked(body)
        return uploads.start_edit(actor=member, dataset=log_or_404(member, id), kind=MERGE, options=options)


class Versions(Resource):
    @operation(Permission.MANAGE_DATA, "A dataset's versions", gives=VersionOut, paged=True)
    def get(self, member: Member, id: int) -> object:
        return dataset_or_404(member, id).versions.filter(parent=None).defer("summary").order_by("-number")


class Restore(Resource):
    @operation(Permission.MANAGE_DATA, "Make a version the current one", gives=DatasetOut)
    def post(self, member: Member, id: int, number: int) -> Dataset:
        version = get_object_or_404(dataset_or_404(member, id).versions, parent=None, number=number)
        restoring.restore_version(actor=member, version=version)
        return version.dataset


urlpatterns = [
    path("datasets/<int:id>/versions/", Versions.as_view(), name="versions"),
    path("datasets/<int:id>/versions/<int:number>/restore/", Restore.as_view(), name="restore_version"),
    path("logs/<int:id>/quality/", Quality.as_view(), name="quality"),
    path("logs/<int:id>/merge/", Merge.as_view(), name="merge_names"),
]
