"""A pathway run's score against a hospital pathway, and the stages that inferred it."""

from typing import Any

from django.urls import path
from rest_framework import serializers as s

from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from mining.engines.pathways.document import to_document
from mining.pathways.api.library import DOCUMENT
from mining.pathways.api.results import DetailQuery, map_at
from mining.pathways.lookups import version_or_404
from mining.pathways.services import scoring
from mining.studies.lookups import results_or_404
from mining.web.api.resource import Resource, operation


class ScoreQuery(DetailQuery):
    pathway = s.IntegerField(min_value=1, max_value=10**18, help_text="The id of the hospital's pathway.")
    version = s.IntegerField(min_value=1, max_value=10**9, help_text="The number of its version.")
    guards = s.ChoiceField(["compared", "ignored"], default="compared")


class PathwayScoreOut(s.Serializer):
    eff = s.FloatField(help_text="The share of the hospital pathway's workflow patterns that were found.")
    cfru = s.FloatField(allow_null=True, help_text="Size for each pattern found. Null if none was found.")
    found, missed = (s.ListField(child=s.CharField()) for _ in range(2))
    nodes, arcs, original_nodes, original_arcs = (s.IntegerField() for _ in range(4))


class StagesQuery(s.Serializer):
    routes = s.IntegerField(min_value=2, max_value=scoring.MAX_ROUTES, default=scoring.DEFAULT_ROUTES)


class StageOut(s.Serializer):
    title = s.CharField()
    nodes, transitions, repeated = (s.IntegerField() for _ in range(3))
    unused = s.ListField(child=s.CharField())
    document = s.DictField(help_text=f"{DOCUMENT} Its counts are of the tree's nodes and arcs.")


class StagesOut(s.Serializer):
    routes = s.ListField(child=s.ListField(child=s.CharField()))
    stages = StageOut(many=True)


class Score(Resource):
    @operation(
        Permission.SEE_RESULTS,
        "A run's pathway, scored by Eff and CfRU",
        query=ScoreQuery,
        gives=PathwayScoreOut,
    )
    def get(self, member: Member, id: int, query: dict[str, Any]) -> dict[str, object]:
        version = version_or_404(member, query["pathway"], query["version"])
        shown = map_at(member, id, query.get("detail"))
        score = scoring.score_of(shown, version, with_guards=query["guards"] == "compared")
        return score.as_json()


class Stages(Resource):
    @operation(
        Permission.SEE_RESULTS, "PALIA's stages on the commonest routes", query=StagesQuery, gives=StagesOut
    )
    def get(self, member: Member, id: int, query: dict[str, Any]) -> dict[str, object]:
        routes, stages = scoring.walkthrough(results_or_404(member, id, "pathway"), query["routes"])
        described = (
            it._asdict() | {"nodes": it.nodes, "repeated": it.repeated, "document": to_document(it.pathway)}
            for it in stages
        )
        return {"routes": routes, "stages": list(described)}


urlpatterns = [
    path("runs/<int:id>/pathway/score/", Score.as_view(), name="map_score"),
    path("runs/<int:id>/pathway/stages/", Stages.as_view(), name="map_stages"),
]
