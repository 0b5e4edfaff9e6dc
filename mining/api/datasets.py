"""Logs and claims, and the cases of a log."""

from datetime import datetime
from typing import Any

from django.db.models import QuerySet
from django.urls import path
from rest_framework import serializers as s

from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from careweb.paging import Counted, LazyRows
from mining.api.resource import CaseName, Resource, operation
from mining.engines.logs import free_text
from mining.engines.logs.event_log import SECOND
from mining.models.datasets import Dataset, Trace, Version
from mining.services import cases, datasets, lists
from mining.services.cohorts import saved
from mining.services.logs import quality, storage
from mining.views.cohorts import cohort_or_404
from mining.views.lookups import dataset_or_404, trace_or_404


class Seconds(s.FloatField):
    def to_representation(self, microseconds: float) -> float:
        return microseconds / SECOND


class DatasetOut(s.Serializer):
    id = s.IntegerField()
    name = s.CharField()
    kind = s.ChoiceField(Dataset.Kind.choices)
    is_synthetic = s.BooleanField()
    version = s.IntegerField(source="version.number")
    hash = s.CharField(source="version.content_hash")
    cases = s.IntegerField(source="version.case_count")
    events = s.IntegerField(source="version.event_count")
    shared_attributes = s.ListField(child=s.CharField())
    shared_free_text = s.ListField(child=s.CharField())


class DatasetChange(s.Serializer):
    name = s.CharField(max_length=100)
    shared_attributes = s.ListField(child=s.CharField(max_length=500), max_length=2000)
    shared_free_text = s.ListField(
        child=s.ChoiceField(free_text.COLUMNS), help_text="The columns whose free text researchers see."
    )


class DatasetQuery(s.Serializer):
    kind = s.ChoiceField(Dataset.Kind.choices, required=False)


class Stay(s.Serializer):
    mean, median, least, most, deviation = (Seconds() for _ in range(5))


class Activity(s.Serializer):
    name = s.CharField()
    cases = s.IntegerField()
    events = s.IntegerField()


class Figures(s.Serializer):
    stay = Stay(help_text="Length of stay, in seconds.")
    activities = Activity(many=True)


class CaseOut(s.Serializer):
    case = CaseName()
    pseudonym = s.CharField(source="case.pseudonym")
    started_at = s.SerializerMethodField(help_text="Null for a researcher.")
    stay = Seconds(help_text="In seconds.")
    event_count = s.IntegerField()

    def get_started_at(self, trace: Trace) -> datetime | None:
        return trace.started_at if self.context["member"].can(Permission.SEE_IDENTITY) else None


class EventOut(s.Serializer):
    activity = s.CharField()
    at = s.DateTimeField(allow_null=True, help_text="Null for a researcher.")
    elapsed = Seconds(help_text="Seconds since the case's first event.")
    duration = Seconds(allow_null=True)
    result = s.CharField()
    resource = s.CharField()


class CaseRecord(s.Serializer):
    about = CaseOut()
    attributes = s.DictField(child=s.CharField())
    events = EventOut(many=True)
    event_attributes = s.DictField(
        child=s.ListField(child=s.CharField()), help_text="A value for each event."
    )


class CaseQuery(s.Serializer):
    activity = s.CharField(required=False, help_text="Only cases that have it.")
    flaw = s.ChoiceField([check.name for check in quality.CHECKS], required=False)
    cohort = s.IntegerField(required=False)


class LogCaseQuery(CaseQuery):
    order = s.ChoiceField(
        list(lists.ORDERS.items()),
        default="position",
        help_text="`wait` needs a cohort with a wait. A researcher cannot order by date.",
    )


class Identifier(s.Serializer):
    identifier = s.CharField(max_length=500)


class Datasets(Resource):
    @operation(Permission.SEE_RESULTS, "Logs and claims", query=DatasetQuery, gives=DatasetOut, paged=True)
    def get(self, member: Member, query: dict[str, Any]) -> QuerySet[Dataset]:
        return datasets.datasets_of(member).filter(**query).defer("current__summary")


class OneDataset(Resource):
    @operation(Permission.SEE_RESULTS, "A log or set of claims", gives=DatasetOut)
    def get(self, member: Member, id: int) -> Dataset:
        return dataset_or_404(member, id)

    @operation(Permission.MANAGE_DATA, "Rename, or share columns", takes=DatasetChange, gives=DatasetOut)
    def patch(self, member: Member, id: int, body: dict[str, Any]) -> Dataset:
        dataset = dataset_or_404(member, id)
        datasets.change_dataset(actor=member, dataset=dataset, **body)
        return dataset

    @operation(Permission.MANAGE_DATA, "Delete a dataset and its studies")
    def delete(self, member: Member, id: int) -> None:
        datasets.delete_dataset(actor=member, dataset=dataset_or_404(member, id))


class LogFigures(Resource):
    @operation(Permission.SEE_RESULTS, "A log's figures", gives=Figures)
    def get(self, member: Member, id: int) -> dict[str, object]:
        summary = log_or_404(member, id).version.summary
        activities = [
            dict(zip(("name", "cases", "events"), row, strict=False)) for row in summary["activities"]
        ]
        return {"stay": summary["stay"], "activities": activities}


class Cases(Resource):
    @operation(Permission.SEE_RESULTS, "A log's cases", query=LogCaseQuery, gives=CaseOut, paged=True)
    def get(self, member: Member, id: int, query: dict[str, Any]) -> Counted | LazyRows:
        log = log_or_404(member, id)
        return lists.log_cases(member, log, criteria_of(member, log.version, query), query["order"])


class FindCase(Resource):
    @operation(Permission.SEE_IDENTITY, "Find a case by its identifier", takes=Identifier, gives=CaseOut)
    def post(self, member: Member, id: int, body: dict[str, Any]) -> Trace:
        """Posted, so that the identifier stays out of URLs and the logs that keep them."""
        return trace_or_404(log_or_404(member, id).version, member.hospital.pseudonym(body["identifier"]))


class OneCase(Resource):
    @operation(Permission.SEE_RESULTS, "A case", gives=CaseRecord)
    def get(self, member: Member, id: int, pseudonym: str) -> dict[str, object]:
        log = log_or_404(member, id)
        trace = trace_or_404(log.version, pseudonym)
        events = cases.shown_events(member, storage.events_of(trace, log.version.vocabulary), log.version)
        return {
            "about": trace,
            "attributes": dict(cases.shown_attributes(member, log, trace)),
            "events": events,
            "event_attributes": cases.shown_event_attributes(member, log, trace),
        }


def log_or_404(member: Member, pk: int) -> Dataset:
    return dataset_or_404(member, pk, Dataset.Kind.LOG)


def criteria_of(member: Member, version: Version, query: dict[str, Any]) -> lists.Criteria:
    """What a `CaseQuery` asks of the version's cases."""
    activity = cohort = None
    if name := query.get("activity"):
        if name not in version.vocabulary.activities:
            raise s.ValidationError({"activity": "The log has no such activity."})
        activity = version.vocabulary.activities.index(name)
    if "cohort" in query:
        cohort = saved.usable_definition(cohort_or_404(member, query["cohort"], version.dataset))
    return lists.Criteria(activity=activity, flaw=query.get("flaw"), cohort=cohort)


urlpatterns = [
    path("datasets/", Datasets.as_view(), name="datasets"),
    path("datasets/<int:id>/", OneDataset.as_view(), name="dataset"),
    path("logs/<int:id>/figures/", LogFigures.as_view(), name="figures"),
    path("logs/<int:id>/cases/", Cases.as_view(), name="cases"),
    path("logs/<int:id>/find/", FindCase.as_view(), name="find_case"),
    path("logs/<int:id>/cases/<slug:pseudonym>/", OneCase.as_view(), name="case"),
]
