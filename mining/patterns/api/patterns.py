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
from mining.patterns.api.design import Baseline, Checks
from mining.patterns.formatting import finite_or_null
from mining.patterns.lookups import pattern_run_or_404
from mining.patterns.results.runs import Pattern, PatternResults
from mining.patterns.services.exports import bundle_file, csv_file
from mining.patterns.services.timelines import Supporters
from mining.web.api.resource import Resource, Seconds, operation


class PatternQuery(s.Serializer):
    text = s.CharField(max_length=200, default="", help_text="Each word must be in some item.")
    length = s.IntegerField(min_value=1, required=False)
    standing_out = s.BooleanField(default=False)
    findings = s.BooleanField(default=False, help_text="Only those that nothing else explains.")
    explained_by = s.IntegerField(min_value=1, required=False, help_text="The number of a finding.")
    order = s.CharField(default="", help_text="A figure's name, with a minus for largest first.")


class PatternOut(s.Serializer):
    number = s.IntegerField(help_text="From 1, the strongest.")
    pattern = s.CharField(source="text")
    words = s.CharField()
    stands_out = s.BooleanField()
    finding = s.BooleanField(
        source="is_finding", help_text="It is significant, and nothing else explains it."
    )
    explained_by = s.CharField(allow_null=True, help_text="The pattern that explains it.")
    figures = s.SerializerMethodField(
        help_text="The CSV's columns. One that is infinite or undefined is null."
    )

    def get_figures(self, pattern: Pattern) -> dict[str, float | None]:
        return finite_or_null(pattern.figures)


class WindowOut(s.Serializer):
    window, lag = s.IntegerField(help_text="In days."), s.IntegerField(help_text="In days.")
    case_only, control_only = s.IntegerField(), s.IntegerField()
    odds_ratio = s.FloatField(allow_null=True, help_text="Null if it is infinite or undefined.")
    low, high = s.FloatField(allow_null=True), s.FloatField(allow_null=True)


class ExposureOut(s.Serializer):
    item = s.CharField()
    cases = s.ListField(child=s.FloatField(), help_text="The share with it on each day, up to day −1.")
    controls = s.ListField(child=s.FloatField(), help_text="Empty under the case-crossover design.")


class FindingOut(s.Serializer):
    pattern = PatternOut()
    explains = s.IntegerField(help_text="How many of the listed patterns fold beneath it.")
    across_windows = WindowOut(many=True)
    exposure_by_day = ExposureOut(many=True)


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


class Findings(Resource):
    @operation(Permission.SEE_RESULTS, "The findings of a study of claims", gives=FindingOut, paged=True)
    def get(self, member: Member, id: int) -> LazyRows:
        found = PatternResults(pattern_run_or_404(member, id))

        def described(pattern: Pattern) -> dict[str, object]:
            by_day = found.exposure_by_day(pattern)
            return {
                "pattern": pattern,
                "explains": found.explained_by(pattern.number).sum(),
                "across_windows": [*map(finite_or_null, found.across_windows(pattern))],
                "exposure_by_day": [
                    {"item": item.text, "cases": cases, "controls": [*filter(isfinite, controls)]}
                    for item, (cases, controls) in by_day.items()
                ],
            }

        rows = found.rows(findings=True) if found.summary.findings else []
        return LazyRows(rows, lambda rows: [described(found.pattern(row)) for row in rows])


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
    path("runs/<int:id>/patterns/findings/", Findings.as_view(), name="pattern_findings"),
    path("runs/<int:id>/patterns/baseline/", Baseline.as_view(), name="pattern_baseline"),
    path("runs/<int:id>/patterns/checks/", Checks.as_view(), name="pattern_checks"),
    path("runs/<int:id>/patterns/csv/", Csv.as_view(), name="patterns_csv"),
    path("runs/<int:id>/patterns/bundle/", Bundle.as_view(), name="patterns_bundle"),
]
