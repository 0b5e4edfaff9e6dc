"""Cohorts, a log's quality and versions, and exports."""

from typing import Any

from django.http import StreamingHttpResponse
from django.shortcuts import get_object_or_404
from django.urls import path
from rest_framework import serializers as s

from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from mining.api.datasets import DatasetOut, log_or_404
from mining.api.resource import Resource, operation
from mining.api.uploads import UploadOut
from mining.engines.logs.cohorts import Definition
from mining.models.datasets import Cohort, Dataset
from mining.models.uploads import Upload
from mining.services import cases, datasets, uploads
from mining.services.cohorts import attrition, saved
from mining.services.logs import exporting, living, quality
from mining.services.logs.kinds import MERGE
from mining.views.cohorts import cohort_or_404
from mining.views.logs import exported
from mining.views.lookups import dataset_or_404


class CohortDraft(s.Serializer):
    definition = s.DictField(help_text=f"Any of: {', '.join(Definition.model_fields)}.")


class CohortIn(CohortDraft):
    name = s.CharField(max_length=100)


class CohortOut(CohortIn):
    id = s.IntegerField()
    dataset = s.IntegerField(source="dataset_id")


class AttritionRow(s.Serializer):
    text = s.CharField()
    dropped = s.IntegerField()
    left = s.IntegerField()


class AttritionOut(s.Serializer):
    rows = AttritionRow(many=True)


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


class ExportQuery(s.Serializer):
    ending = s.ChoiceField(list(exporting.CONTENT_TYPES), default="csv")
    cohort = s.IntegerField(required=False)


class Cohorts(Resource):
    @operation(Permission.SEE_RESULTS, "A dataset's cohorts", gives=CohortOut, paged=True)
    def get(self, member: Member, id: int) -> list[Cohort]:
        dataset = dataset_or_404(member, id)
        return [_shown(member, cohort) for cohort in saved.cohorts_of(member, dataset)]

    @operation(Permission.SEE_RESULTS, "Save a cohort", takes=CohortIn, gives=CohortOut, status=201)
    def post(self, member: Member, id: int, body: dict[str, Any]) -> Cohort:
        """A researcher's period must be whole quarters."""
        return _save(member, Cohort(dataset=dataset_or_404(member, id)), body)


class OneCohort(Resource):
    @operation(Permission.SEE_RESULTS, "A cohort", gives=CohortOut)
    def get(self, member: Member, id: int) -> Cohort:
        return _shown(member, cohort_or_404(member, id))

    @operation(Permission.SEE_RESULTS, "Change a cohort", takes=CohortIn, gives=CohortOut)
    def put(self, member: Member, id: int, body: dict[str, Any]) -> Cohort:
        return _save(member, cohort_or_404(member, id), body)

    @operation(Permission.SEE_RESULTS, "Delete a cohort")
    def delete(self, member: Member, id: int) -> None:
        saved.delete_cohort(actor=member, cohort=cohort_or_404(member, id))


class Count(Resource):
    @operation(Permission.SEE_RESULTS, "Count a cohort, step by step", takes=CohortDraft, gives=AttritionOut)
    def post(self, member: Member, id: int, body: dict[str, Any]) -> attrition.Attrition:
        return attrition.live(member, dataset_or_404(member, id), Definition.checked(body["definition"]))


class Quality(Resource):
    @operation(Permission.SEE_RESULTS, "A log's quality report", gives=QualityOut)
    def get(self, member: Member, id: int) -> dict[str, object]:
        version = log_or_404(member, id).version
        spellings = {name: usual for name, _, usual, _ in version.summary["quality"]["spellings"]}
        return {"checks": quality.results_of(version), "spellings": spellings}


class Merge(Resource):
    @operation(Permission.MANAGE_DATA, "Merge activity names", takes=MergeIn, gives=UploadOut, status=202)
    def post(self, member: Member, id: int, body: dict[str, Any]) -> Upload:
        """Makes a new version, and holds for later files. Gives an upload, to ask for until it is done."""
        options = living.Merge.checked(body)
        return uploads.revise(actor=member, dataset=log_or_404(member, id), kind=MERGE, options=options)


class Versions(Resource):
    @operation(Permission.MANAGE_DATA, "A dataset's versions", gives=VersionOut, paged=True)
    def get(self, member: Member, id: int) -> object:
        return dataset_or_404(member, id).versions.filter(parent=None).defer("summary").order_by("-number")


class Restore(Resource):
    @operation(Permission.MANAGE_DATA, "Make a version the current one", gives=DatasetOut)
    def post(self, member: Member, id: int, number: int) -> Dataset:
        version = get_object_or_404(dataset_or_404(member, id).versions, parent=None, number=number)
        datasets.restore_version(actor=member, version=version)
        return version.dataset


class Export(Resource):
    @operation(
        Permission.SEE_RESULTS, "A whole log or cohort", query=ExportQuery, gives="application/octet-stream"
    )
    def get(self, member: Member, id: int, query: dict[str, Any]) -> StreamingHttpResponse:
        """As CSV or XES. A researcher gets pseudonyms, relative time and shared attributes."""
        log = log_or_404(member, id)
        cohort = cohort_or_404(member, query["cohort"], log) if "cohort" in query else None
        return exported(
            member, log, saved.usable_definition(cohort) if cohort else Definition(), query["ending"]
        )


def _save(member: Member, cohort: Cohort, body: dict[str, Any]) -> Cohort:
    definition = Definition.checked(body["definition"])
    return saved.save_cohort(actor=member, cohort=cohort, name=body["name"], definition=definition)


def _shown(member: Member, cohort: Cohort) -> Cohort:
    """A condition on an attribute that is no longer shared would show some of its values."""
    if "conditions" in cohort.definition:
        cohort.definition["conditions"] = [
            condition
            if cases.may_see(member, cohort.dataset, condition["name"])
            else {"name": condition["name"]}
            for condition in cohort.definition["conditions"]
        ]
    return cohort


urlpatterns = [
    path("datasets/<int:id>/cohorts/", Cohorts.as_view(), name="cohorts"),
    path("datasets/<int:id>/count/", Count.as_view(), name="count_cohort"),
    path("datasets/<int:id>/versions/", Versions.as_view(), name="versions"),
    path("datasets/<int:id>/versions/<int:number>/restore/", Restore.as_view(), name="restore_version"),
    path("cohorts/<int:id>/", OneCohort.as_view(), name="cohort"),
    path("logs/<int:id>/quality/", Quality.as_view(), name="quality"),
    path("logs/<int:id>/merge/", Merge.as_view(), name="merge_names"),
    path("logs/<int:id>/export/", Export.as_view(), name="export_log"),
]
