"""Indicators, their figures and their patients."""

from datetime import date, datetime
from typing import Any

from django.http import Http404, HttpResponse
from django.urls import path
from rest_framework import serializers as s

from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from careweb.pages import download
from mining.cases.api.cases import NamedCase
from mining.cases.services.cases import as_instant
from mining.datasets.lookups import log_or_404
from mining.engines.indicators.definition import Indicator
from mining.engines.indicators.suggestions import Suggestion
from mining.engines.parameters import InvalidParameter
from mining.indicators.api.figures import DEFINITION, IndicatorOut, SummaryOut
from mining.indicators.lookups import indicator_or_404, shown_or_404
from mining.indicators.services import indicators, patients, readings, suggestions
from mining.indicators.services.patients import Listing, Patient
from mining.indicators.services.readings import Shown
from mining.models.indicators import SavedIndicator
from mining.review.api import physician
from mining.web.api.resource import Resource, Seconds, operation


class IndicatorIn(s.Serializer):
    name = s.CharField(max_length=indicators.MAX_NAME, default="", help_text="By default, what it measures.")
    definition = s.DictField(help_text=f"{DEFINITION} Without `by`, the period suits the number of patients.")

    def validate_definition(self, values: dict[str, Any]) -> Indicator:
        try:
            return Indicator.checked(values)
        except InvalidParameter as error:
            raise s.ValidationError(f"{error.field}: {error}".removeprefix(": ")) from error


class SuggestedIndicatorOut(s.Serializer):
    name, reason = s.CharField(), s.CharField()
    definition = s.DictField(source="definition.document", help_text=DEFINITION)


class PracticeChangeIn(s.Serializer):
    day = s.DateField()
    note = s.CharField(max_length=indicators.MAX_NOTE, allow_blank=True, default="")


class IndicatorPatientsQuery(s.Serializer):
    period = s.CharField(default="", max_length=10, help_text="A point's `period`, such as 2014-05.")
    which = s.ChoiceField(patients.WHICH, default="counted")


class IndicatorPatientOut(NamedCase):
    period, status = s.CharField(), s.CharField()
    effect = s.CharField(help_text="Which way the patient counts.")
    clock_started = s.SerializerMethodField(help_text="Midnight if only the date is known.")
    value = s.SerializerMethodField(help_text="1 or 0 for a share, seconds, or a count. Null if left out.")
    wait = Seconds(allow_null=True, help_text="Between the two events, where there are two.")
    is_miss = s.BooleanField()
    monitor = s.IntegerField(allow_null=True, help_text="Where the log does not have its newest events yet.")

    def get_clock_started(self, patient: Patient) -> datetime | None:
        return as_instant(patient.started)

    def get_value(self, patient: Patient) -> float | None:
        return patient.value and patient.value / patient.per_unit


class MissesIn(s.Serializer):
    period = s.CharField(default="", max_length=10)
    reviewer = s.IntegerField(
        default=None, allow_null=True, help_text="A member id. By default, all physicians."
    )
    count = s.IntegerField(default=patients.MAX_SENT, min_value=1, max_value=patients.MAX_SENT)


class MissesOut(s.Serializer):
    sent = s.IntegerField()


class AllIndicators(Resource):
    @operation(Permission.SEE_RESULTS, "The hospital's indicators", gives=SummaryOut, paged=True)
    def get(self, member: Member) -> list[Shown]:
        """A researcher gets none that asks about an hour, a date or an unshared attribute."""
        return readings.all_shown_to(member)


class IndicatorsOfLog(Resource):
    @operation(Permission.SEE_RESULTS, "A log's indicators", gives=SummaryOut, paged=True)
    def get(self, member: Member, id: int) -> list[Shown]:
        return readings.all_shown_to(member, log_or_404(member, id))

    @operation(Permission.SEE_RESULTS, "Add an indicator", takes=IndicatorIn, gives=IndicatorOut, status=201)
    def post(self, member: Member, id: int, body: dict[str, Any]) -> Shown:
        new = SavedIndicator(dataset=log_or_404(member, id))
        return readings.shown_to(member, indicators.save(actor=member, indicator=new, **body))


class Preview(Resource):
    @operation(
        Permission.SEE_RESULTS, "Try an indicator without saving it", takes=IndicatorIn, gives=IndicatorOut
    )
    def post(self, member: Member, id: int, body: dict[str, Any]) -> Shown:
        new = SavedIndicator(dataset=log_or_404(member, id), name=body["name"])
        return readings.preview(member, new, body["definition"])


class Suggested(Resource):
    @operation(
        Permission.SEE_RESULTS, "Indicators suggested for a log", gives=SuggestedIndicatorOut, paged=True
    )
    def get(self, member: Member, id: int) -> list[Suggestion]:
        """From the time limits of pathways, and from the log's content. Post one to add it."""
        return suggestions.suggested(log_or_404(member, id), member)


class OneIndicator(Resource):
    @operation(Permission.SEE_RESULTS, "An indicator, with its control chart", gives=IndicatorOut)
    def get(self, member: Member, id: int) -> Shown:
        """A researcher gets quarters, rounded counts, and no point with a small count."""
        return shown_or_404(member, id)

    @operation(Permission.SEE_RESULTS, "Change an indicator", takes=IndicatorIn, gives=IndicatorOut)
    def put(self, member: Member, id: int, body: dict[str, Any]) -> Shown:
        """Its changes in practice stay as they are."""
        saved = indicators.save(actor=member, indicator=indicator_or_404(member, id), **body)
        return readings.shown_to(member, saved)

    @operation(Permission.SEE_RESULTS, "Delete an indicator")
    def delete(self, member: Member, id: int) -> None:
        indicators.delete(actor=member, indicator=indicator_or_404(member, id))


class Changes(Resource):
    @operation(
        Permission.SEE_IDENTITY,
        "Mark a change in practice",
        takes=PracticeChangeIn,
        gives=IndicatorOut,
        status=201,
    )
    def post(self, member: Member, id: int, body: dict[str, Any]) -> Shown:
        """The baseline starts again on that day."""
        indicators.mark_change(actor=member, indicator=indicator_or_404(member, id), **body)
        return shown_or_404(member, id)


class OneChange(Resource):
    @operation(Permission.SEE_IDENTITY, "Remove a change in practice")
    def delete(self, member: Member, id: int, day: str) -> None:
        found = indicator_or_404(member, id)
        if day not in found.definition.get("changes", ()):
            raise Http404
        indicators.unmark_change(actor=member, indicator=found, day=date.fromisoformat(day))


class PatientsOfIndicator(Resource):
    @operation(
        Permission.SEE_IDENTITY,
        "The patients of an indicator",
        query=IndicatorPatientsQuery,
        gives=IndicatorPatientOut,
        paged=True,
    )
    def get(self, member: Member, id: int, query: dict[str, Any]) -> Listing:
        """The latest first."""
        return Listing(member, indicator_or_404(member, id), **query)


class Export(Resource):
    @operation(
        Permission.SEE_IDENTITY,
        "The patients of an indicator, as CSV",
        query=IndicatorPatientsQuery,
        gives="text/csv",
    )
    def get(self, member: Member, id: int, query: dict[str, Any]) -> HttpResponse:
        found = indicator_or_404(member, id)
        return download(
            Listing(member, found, **query).as_csv(), found.name, "csv", "text/csv; charset=utf-8"
        )


class Misses(Resource):
    @operation(
        Permission.ASSIGN_REVIEWS, "Send an indicator's misses for review", takes=MissesIn, gives=MissesOut
    )
    def post(self, member: Member, id: int, body: dict[str, Any]) -> dict[str, int]:
        """It assigns the latest that have no verdict and are assigned to nobody."""
        found = indicator_or_404(member, id)
        body["reviewer"] = physician(member, body["reviewer"])
        return {"sent": patients.send_misses(actor=member, indicator=found, **body)}


urlpatterns = [
    path("indicators/", AllIndicators.as_view(), name="all_indicators"),
    path("logs/<int:id>/indicators/", IndicatorsOfLog.as_view(), name="indicators"),
    path("logs/<int:id>/indicators/preview/", Preview.as_view(), name="indicator_preview"),
    path("logs/<int:id>/indicators/suggested/", Suggested.as_view(), name="suggested_indicators"),
    path("indicators/<int:id>/", OneIndicator.as_view(), name="indicator"),
    path("indicators/<int:id>/changes/", Changes.as_view(), name="indicator_changes"),
    path("indicators/<int:id>/changes/<slug:day>/", OneChange.as_view(), name="indicator_change"),
    path("indicators/<int:id>/patients/", PatientsOfIndicator.as_view(), name="indicator_patients"),
    path("indicators/<int:id>/patients.csv", Export.as_view(), name="indicator_export"),
    path("indicators/<int:id>/review/", Misses.as_view(), name="indicator_review"),
]
