"""The results of pattern studies."""

from math import isfinite
from typing import Any

from django.http import Http404, HttpResponse
from django.urls import path
from rest_framework import serializers as s

from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from careweb.paging import LazyRows
from mining.cases.api.cases import NamedCase
from mining.patterns.lookups import pattern_run_or_404
from mining.patterns.results import Pattern, PatternResults
from mining.patterns.services.exports import bundle_file, csv_file
from mining.patterns.services.timelines import Supporters
from mining.web.api.resource import Resource, Seconds, operation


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


class SupporterOut(NamedCase):
    in_case, in_control = s.BooleanField(), s.BooleanField()
    marks = MarkOut(many=True)


class Patterns(Resource):
    @operation(Permission.SEE_RESULTS, "A run's patterns", query=PatternQuery, gives=PatternOut, paged=True)
    def get(self, member: Member, id: int, query: dict[str, Any]) -> LazyRows:
        found = PatternResults(pattern_run_or_404(member, id))
        return LazyRows(found.rows(**query), lambda rows: list(map(found.pattern, rows)))


class PatientsOfPattern(Resource):
    @operation(Permission.SEE_RESULTS, "Who has a pattern", query=SideQuery, gives=SupporterOut, paged=True)
    def get(self, member: Member, id: int, number: int, query: dict[str, Any]) -> LazyRows:
        found = PatternResults(pattern_run_or_404(member, id))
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


urlpatterns = [
    path("runs/<int:id>/patterns/", Patterns.as_view(), name="patterns"),
    path(
        "runs/<int:id>/patterns/<int:number>/patients/", PatientsOfPattern.as_view(), name="pattern_patients"
    ),
    path("runs/<int:id>/patterns/csv/", Csv.as_view(), name="patterns_csv"),
    path("runs/<int:id>/patterns/bundle/", Bundle.as_view(), name="patterns_bundle"),
]
