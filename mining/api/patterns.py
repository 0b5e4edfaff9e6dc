"""Claims, and the results of pattern studies."""

from math import isfinite
from typing import Any

from django.db.models import QuerySet
from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404
from django.urls import path
from rest_framework import serializers as s

from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from careweb.paging import LazyRows
from mining.api.datasets import Seconds
from mining.api.resource import CaseName, Resource, operation
from mining.models.datasets import Dataset
from mining.models.patterns import ClaimsFile
from mining.services.patterns import claims
from mining.services.patterns.records import Record, records_of
from mining.services.patterns.results import Pattern, StoredResults
from mining.services.patterns.timelines import Supporters
from mining.views.lookups import dataset_or_404
from mining.views.patterns.results import bundle_file, csv_file, pattern_run_or_404


class ClaimsFileOut(s.Serializer):
    id = s.IntegerField()
    kind = s.CharField()
    rows = s.IntegerField(source="row_count")


class CodeQuery(s.Serializer):
    of = s.ChoiceField(["diagnoses", "drugs"], default="diagnoses")
    text = s.CharField(max_length=100, default="", help_text="The start of a code, or words of its name.")


class CodeOut(s.Serializer):
    code, name = s.CharField(), s.CharField(source="label")
    records = s.IntegerField(help_text="At or below the code.")


class ClaimOut(s.Serializer):
    day = s.IntegerField(help_text="Since the patient's first record.")
    on = s.DateField(allow_null=True, help_text="Null for a researcher.")
    code, name = s.CharField(), s.CharField()
    quantity = s.IntegerField(allow_null=True, help_text="Null for a diagnosis.")


class PatternQuery(s.Serializer):
    text = s.CharField(max_length=200, default="", help_text="Each word must be in some item.")
    length = s.IntegerField(min_value=1, required=False)
    standing_out = s.BooleanField(default=False)
    order = s.CharField(default="", help_text="A figure's name, with a minus for largest first.")


class PatternOut(s.Serializer):
    number = s.IntegerField(help_text="From 1, the strongest.")
    pattern = s.CharField(source="text")
    words = s.CharField()
    stands_out = s.BooleanField()
    figures = s.SerializerMethodField(
        help_text="The CSV's columns. One that is infinite or undefined is null."
    )

    def get_figures(self, pattern: Pattern) -> dict[str, float | None]:
        return {name: value if isfinite(value) else None for name, value in pattern.figures.items()}


class SideQuery(s.Serializer):
    side = s.ChoiceField(
        ["case", "control", "both"], required=False, help_text="Where they have the pattern."
    )


class MarkOut(s.Serializer):
    time = Seconds(help_text="From the outcome, or else from the case's first event.")
    item = s.CharField(source="item.text")
    place = s.IntegerField(help_text="In the match, from 1; 0 for an event that is no part of it.")


class SupporterOut(s.Serializer):
    case = CaseName()
    pseudonym = s.CharField(source="case.pseudonym")
    in_case, in_control = s.BooleanField(), s.BooleanField()
    marks = MarkOut(many=True)


class Files(Resource):
    @operation(Permission.SEE_RESULTS, "The tables in a set of claims", gives=ClaimsFileOut, paged=True)
    def get(self, member: Member, id: int) -> QuerySet[ClaimsFile]:
        return _claims(member, id).version.claims_files.defer("table").order_by("pk")


class OneFile(Resource):
    @operation(Permission.MANAGE_DATA, "Take a table out of a set of claims")
    def delete(self, member: Member, id: int, file: int) -> None:
        files = _claims(member, id).claims_files.defer("table")
        claims.remove_file(actor=member, file=get_object_or_404(files, pk=file))


class Codes(Resource):
    @operation(Permission.RUN_STUDIES, "Search for codes", query=CodeQuery, gives=CodeOut, paged=True)
    def get(self, member: Member, id: int, query: dict[str, Any]) -> list[object]:
        return getattr(claims.open_catalogues(_claims(member, id).version), query["of"]).search(query["text"])


class Patient(Resource):
    @operation(Permission.SEE_RESULTS, "A patient's claims", gives=ClaimOut, paged=True)
    def get(self, member: Member, id: int, pseudonym: str) -> list[Record]:
        case = get_object_or_404(_claims(member, id).cases, pseudonym=pseudonym)
        member.patients_seen.add(case.pseudonym)
        return records_of(member, case)


class Patterns(Resource):
    @operation(Permission.SEE_RESULTS, "A run's patterns", query=PatternQuery, gives=PatternOut, paged=True)
    def get(self, member: Member, id: int, query: dict[str, Any]) -> LazyRows:
        found = StoredResults(pattern_run_or_404(member, id))
        return LazyRows(found.rows(**query), lambda rows: list(map(found.pattern, rows)))


class PatientsOfPattern(Resource):
    @operation(Permission.SEE_RESULTS, "Who has a pattern", query=SideQuery, gives=SupporterOut, paged=True)
    def get(self, member: Member, id: int, number: int, query: dict[str, Any]) -> LazyRows:
        found = StoredResults(pattern_run_or_404(member, id))
        if not 1 <= number <= len(found):
            raise Http404
        supporters = Supporters(found, found.pattern(number - 1))
        return LazyRows(
            supporters.patients(**query).tolist(), lambda rows: supporters.timelines(member, rows)
        )


class Csv(Resource):
    @operation(Permission.SEE_RESULTS, "All of a run's patterns, as CSV", gives="text/csv")
    def get(self, member: Member, id: int) -> HttpResponse:
        return csv_file(pattern_run_or_404(member, id))


class Bundle(Resource):
    @operation(Permission.SEE_RESULTS, "A run as ASP, for clingo", gives="application/zip")
    def get(self, member: Member, id: int) -> HttpResponse:
        return bundle_file(member, pattern_run_or_404(member, id))


def _claims(member: Member, pk: int) -> Dataset:
    return dataset_or_404(member, pk, Dataset.Kind.CLAIMS)


urlpatterns = [
    path("claims/<int:id>/files/", Files.as_view(), name="claims_files"),
    path("claims/<int:id>/files/<int:file>/", OneFile.as_view(), name="claims_file"),
    path("claims/<int:id>/codes/", Codes.as_view(), name="codes"),
    path("claims/<int:id>/patients/<slug:pseudonym>/", Patient.as_view(), name="claims_patient"),
    path("runs/<int:id>/patterns/", Patterns.as_view(), name="patterns"),
    path(
        "runs/<int:id>/patterns/<int:number>/patients/", PatientsOfPattern.as_view(), name="pattern_patients"
    ),
    path("runs/<int:id>/patterns/csv/", Csv.as_view(), name="patterns_csv"),
    path("runs/<int:id>/patterns/bundle/", Bundle.as_view(), name="patterns_bundle"),
]
