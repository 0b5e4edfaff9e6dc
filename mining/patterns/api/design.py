"""The Table 1, subgroups and negative controls of a study of claims, in the API."""

from rest_framework import serializers as s

from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from mining.patterns.formatting import finite_or_null
from mining.patterns.lookups import pattern_run_or_404
from mining.patterns.report.design import Unrounded, shown_baseline, shown_checks
from mining.patterns.results.design import DesignResults
from mining.patterns.results.runs import PatternResults
from mining.web.api.resource import Resource, operation

_HIDDEN = "Null for a researcher where it would tell of 10 patients or fewer."


class CharacteristicOut(s.Serializer):
    group, name = s.CharField(), s.CharField()
    cases = s.IntegerField(allow_null=True, help_text=_HIDDEN)
    quartiles = s.ListField(child=s.FloatField(), allow_null=True, help_text="Null for a count.")


class CheckOut(s.Serializer):
    pattern, name = s.CharField(help_text="In words."), s.CharField()
    group = s.CharField(help_text="Sex, Age or Negative control.")
    figures = s.DictField(
        child=s.JSONField(allow_null=True),
        allow_null=True,
        help_text=f"What is infinite or undefined is null. {_HIDDEN}",
    )


class Baseline(Resource):
    @operation(
        Permission.SEE_RESULTS, "The Table 1 of a study of claims", gives=CharacteristicOut, paged=True
    )
    def get(self, member: Member, id: int) -> list[object]:
        run = pattern_run_or_404(member, id)
        rows = shown_baseline(
            DesignResults.of(run).baseline, PatternResults(run).patient_count, Unrounded.to(member)
        )
        return [
            row._asdict() | ({"cases": None, "quartiles": None} if hidden else {}) for row, hidden in rows
        ]


class Checks(Resource):
    @operation(
        Permission.SEE_RESULTS,
        "Findings in subgroups and before negative controls",
        gives=CheckOut,
        paged=True,
    )
    def get(self, member: Member, id: int) -> list[object]:
        design, rows = DesignResults.of(pattern_run_or_404(member, id)), list[object]()
        for check, hidden in shown_checks(design.checks, Unrounded.to(member)):
            figures = check._asdict()
            named = {name: figures.pop(name) for name in ("pattern", "group", "name")}
            named["figures"] = None if hidden else finite_or_null(figures)
            rows.append(named | {"pattern": design.patterns[check.pattern][0]})
        return rows
