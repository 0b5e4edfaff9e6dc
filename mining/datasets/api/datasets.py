"""Logs and claims."""

from typing import Any

from django.db.models import QuerySet
from django.urls import path
from rest_framework import serializers as s

from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from mining.datasets.lookups import dataset_or_404, log_or_404
from mining.datasets.services import datasets, deletion
from mining.engines.logs import free_text
from mining.models.datasets import Dataset
from mining.web.api.resource import Resource, Seconds, operation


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
    stay = Stay(allow_null=True, help_text="Length of stay, in seconds. Null if the log has no times.")
    activities = Activity(many=True)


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
        """It is gone from every route at once. A job then removes its rows."""
        deletion.delete_dataset(actor=member, dataset=dataset_or_404(member, id))


class LogFigures(Resource):
    @operation(Permission.SEE_RESULTS, "A log's figures", gives=Figures)
    def get(self, member: Member, id: int) -> dict[str, object]:
        version = log_or_404(member, id).version
        summary = version.summary
        activities = [
            dict(zip(("name", "cases", "events"), row, strict=False)) for row in summary["activities"]
        ]
        return {"stay": summary["stay"] if version.has_times else None, "activities": activities}


urlpatterns = [
    path("datasets/", Datasets.as_view(), name="datasets"),
    path("datasets/<int:id>/", OneDataset.as_view(), name="dataset"),
    path("logs/<int:id>/figures/", LogFigures.as_view(), name="figures"),
]
