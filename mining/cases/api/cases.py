"""A log's cases."""

from datetime import datetime
from typing import Any

from django.urls import path
from django.utils import timezone
from rest_framework import serializers
from rest_framework import serializers as s

from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from careweb.paging import LazyRows
from mining.cases.api.criteria import CriteriaListField
from mining.cases.lookups import cohort_or_404
from mining.cases.services import cases, lists, saved
from mining.datasets.lookups import log_or_404, trace_or_404
from mining.datasets.services.logs import quality
from mining.datasets.services.logs.activities import step_names
from mining.engines.time_units import SECOND
from mining.models.datasets import Trace, Version
from mining.web.api.resource import Resource, Seconds, operation

AT_HELP = "Midnight if only the date is known. Null for a researcher, and in a log with order alone."


class CaseName(serializers.CharField):
    """A `Case` as the token's role may see it: its identifier, or for a researcher its pseudonym."""

    def to_representation(self, case: Any) -> str:
        return cases.name_of(self.context["member"], case)


class NamedCase(s.Serializer):
    case = CaseName()
    pseudonym = s.CharField(source="case.pseudonym")


class CaseOut(NamedCase):
    started_at = s.SerializerMethodField(help_text=AT_HELP)
    stay = Seconds(
        source="length_of_stay", allow_null=True, help_text="In seconds. Null in a log with order alone."
    )
    event_count = s.IntegerField()

    def get_started_at(self, trace: Trace) -> datetime | None:
        return cases.as_instant(trace.began) if self.context["member"].can(Permission.SEE_IDENTITY) else None


class EventOut(s.Serializer):
    activity = s.CharField()
    at = s.SerializerMethodField(help_text=AT_HELP)
    date_only = s.BooleanField(help_text="Whether only its day is known. `elapsed` is then in whole days.")
    elapsed = s.SerializerMethodField(
        help_text="Seconds since the case's first event. Null with order alone."
    )
    duration = Seconds(allow_null=True)
    result = s.CharField()
    abnormal = s.CharField(help_text="`low` or `high`, if the result is outside its reference range.")
    resource = s.CharField()

    def get_at(self, event: cases.ShownEvent) -> datetime | None:
        return (at := cases.as_instant(event.at)) and timezone.localtime(at)

    def get_elapsed(self, event: cases.ShownEvent) -> float | None:
        return event.elapsed / SECOND if event.has_time else None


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
        help_text="`wait` needs a time between events in the filters. A researcher cannot order by date.",
    )


class CriteriaIn(s.Serializer):
    criteria = CriteriaListField(default=(), help_text="A case must meet all of them.")


class LogCaseSearch(LogCaseQuery, CriteriaIn):
    pass


class Identifier(s.Serializer):
    identifier = s.CharField(max_length=500)


class Cases(Resource):
    @operation(Permission.SEE_RESULTS, "A log's cases", query=LogCaseQuery, gives=CaseOut, paged=True)
    def get(self, member: Member, id: int, query: dict[str, Any]) -> LazyRows:
        return _log_cases(member, id, query)


class CaseSearchResults(Resource):
    @operation(
        Permission.SEE_RESULTS, "A log's cases, by criteria", takes=LogCaseSearch, gives=CaseOut, paged=True
    )
    def post(self, member: Member, id: int, body: dict[str, Any]) -> LazyRows:
        """Posted, since a criterion's values may identify a patient. Nothing is stored."""
        return _log_cases(member, id, body)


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
        return {
            "about": trace,
            "attributes": dict(cases.shown_attributes(member, log, trace)),
            "events": cases.shown_trace(member, log.version, trace),
            "event_attributes": cases.shown_event_attributes(member, log.version, trace),
        }


def list_filter_of(member: Member, version: Version, asked: dict[str, Any]) -> lists.ListFilter:
    """Return what a `CaseQuery`, with any criteria, asks of the version's cases."""
    activity, cohort = asked.get("activity"), None
    if activity and activity not in {*version.vocabulary.activities, *step_names(version)}:
        raise s.ValidationError({"activity": "The log has no such activity."})
    if "cohort" in asked:
        cohort = saved.usable_definition(cohort_or_404(member, asked["cohort"], version.dataset))
    return lists.ListFilter(None, activity, asked.get("flaw"), cohort, asked.get("criteria", ()))


def _log_cases(member: Member, id: int, asked: dict[str, Any]) -> LazyRows:
    log = log_or_404(member, id)
    return lists.log_cases(member, log, list_filter_of(member, log.version, asked), asked["order"])


urlpatterns = [
    path("logs/<int:id>/cases/", Cases.as_view(), name="cases"),
    path("logs/<int:id>/search/", CaseSearchResults.as_view(), name="search_cases"),
    path("logs/<int:id>/find/", FindCase.as_view(), name="find_case"),
    path("logs/<int:id>/cases/<slug:pseudonym>/", OneCase.as_view(), name="case"),
]
