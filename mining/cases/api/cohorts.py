"""Cohorts, and exports."""

from typing import Any

from django.http import StreamingHttpResponse
from django.urls import path
from rest_framework import serializers as s

from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from mining.cases.api.criteria import DefinitionField
from mining.cases.lookups import cohort_or_404
from mining.cases.services import attrition, criteria, exporting, saved
from mining.cases.services.exporting import exported
from mining.datasets.lookups import dataset_or_404, log_or_404
from mining.engines.criteria.base import Visibility
from mining.engines.criteria.cohorts import Definition
from mining.models.datasets import Cohort
from mining.web.api.resource import Resource, operation


class CohortDraft(s.Serializer):
    definition = DefinitionField()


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


class ExportQuery(s.Serializer):
    ending = s.ChoiceField(list(exporting.CONTENT_TYPES), default="csv")
    cohort = s.IntegerField(required=False)


class Cohorts(Resource):
    @operation(Permission.SEE_RESULTS, "A dataset's cohorts", gives=CohortOut, paged=True)
    def get(self, member: Member, id: int) -> list[Cohort]:
        dataset = dataset_or_404(member, id)
        visibility = criteria.visibility_of(member, dataset)
        return [_shown(cohort, visibility) for cohort in saved.cohorts_of(member, dataset)]

    @operation(Permission.SEE_RESULTS, "Save a cohort", takes=CohortIn, gives=CohortOut, status=201)
    def post(self, member: Member, id: int, body: dict[str, Any]) -> Cohort:
        """A researcher's period must be whole quarters, and they cannot ask for an hour or a weekday."""
        return _save(member, Cohort(dataset=dataset_or_404(member, id)), body)


class OneCohort(Resource):
    @operation(Permission.SEE_RESULTS, "A cohort", gives=CohortOut)
    def get(self, member: Member, id: int) -> Cohort:
        cohort = cohort_or_404(member, id)
        return _shown(cohort, criteria.visibility_of(member, cohort.dataset))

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


def _shown(cohort: Cohort, visibility: Visibility) -> Cohort:
    cohort.definition = saved.without_hidden(cohort.definition, visibility)
    return cohort


urlpatterns = [
    path("datasets/<int:id>/cohorts/", Cohorts.as_view(), name="cohorts"),
    path("datasets/<int:id>/count/", Count.as_view(), name="count_cohort"),
    path("cohorts/<int:id>/", OneCohort.as_view(), name="cohort"),
    path("logs/<int:id>/export/", Export.as_view(), name="export_log"),
]
