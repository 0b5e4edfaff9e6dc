"""An anomaly run's results."""

from typing import Any

from django.db.models import QuerySet
from django.urls import path
from rest_framework import serializers as s

from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from careweb.paging import Counted
from mining.api.datasets import CaseQuery, criteria_of
from mining.api.resource import CaseName, Resource, operation
from mining.models.anomaly import CaseScore, Cluster, Threshold
from mining.services import lists
from mining.services.anomaly import findings, thresholds
from mining.services.truth import evaluation, picks
from mining.views.lookups import results_or_404


class ReasonOut(s.Serializer):
    kind = s.CharField()
    activity = s.CharField()
    key = s.CharField(help_text="The same for one kind of deviation in every case and run.")
    title = s.CharField()
    text = s.CharField()
    events = s.ListField(child=s.IntegerField(), help_text="Places among the case's events, from 0.")


class ScoreOut(s.Serializer):
    rank = s.IntegerField()
    case = CaseName(source="trace.case")
    pseudonym = s.CharField(source="trace.case.pseudonym")
    score = s.FloatField(help_text="Higher is more unusual.")
    flagged = s.SerializerMethodField()
    cluster = s.IntegerField(allow_null=True)
    reasons = ReasonOut(many=True)

    def get_flagged(self, score: CaseScore) -> bool:
        return score.rank <= score.run.threshold.flagged


class ScoreQuery(CaseQuery):
    flagged = s.BooleanField(allow_null=True, default=None)
    cluster = s.IntegerField(required=False)
    reason = s.CharField(required=False, help_text="The key of the main reason.")
    pseudonym = s.CharField(required=False)


class GroupOut(s.Serializer):
    key, title, kind = (s.CharField() for _ in range(3))
    cases = s.IntegerField()


class ClusterOut(s.Serializer):
    number, size = s.IntegerField(), s.IntegerField()
    cohesion = s.FloatField(help_text="The mean similarity between its cases.")
    typical_case = CaseName(source="typical.case")


class Cut(s.Serializer):
    flagged = s.IntegerField(min_value=0, max_value=10**9, required=False, help_text="A number of cases.")
    theta = s.FloatField(
        min_value=0, max_value=1, required=False, allow_null=True, help_text="For similarity."
    )
    picked_by_labels = s.BooleanField(
        default=False,
        write_only=True,
        help_text="Then accuracy is measured on the held-out half of those labels.",
    )
    labels = s.CharField(
        required=False,
        write_only=True,
        help_text="The set that picked it: annotations, verdicts or round-ID. By default the best there is.",
    )


class Scores(Resource):
    @operation(
        Permission.SEE_RESULTS, "An anomaly run's ranked cases", query=ScoreQuery, gives=ScoreOut, paged=True
    )
    def get(self, member: Member, id: int, query: dict[str, Any]) -> Counted:
        run = results_or_404(member, id, "anomaly")
        own = {name: query.get(name) for name in ("flagged", "cluster", "reason", "pseudonym")}
        scores = lists.ranking(member, run, criteria_of(member, run.version, query), **own)
        return Counted(with_reasons(scores.rows), scores.total)


class Groups(Resource):
    @operation(Permission.SEE_RESULTS, "Flagged cases by main reason", gives=GroupOut, paged=True)
    def get(self, member: Member, id: int) -> list[findings.Group]:
        return findings.by_reason(results_or_404(member, id, "anomaly"))


class Clusters(Resource):
    @operation(Permission.SEE_RESULTS, "An anomaly run's clusters", gives=ClusterOut, paged=True)
    def get(self, member: Member, id: int) -> QuerySet[Cluster]:
        return (
            results_or_404(member, id, "anomaly").clusters.select_related("typical__case").order_by("number")
        )


class ThresholdOfRun(Resource):
    @operation(Permission.SEE_RESULTS, "An anomaly run's threshold", gives=Cut)
    def get(self, member: Member, id: int) -> Threshold:
        return results_or_404(member, id, "anomaly").threshold

    @operation(Permission.RUN_STUDIES, "Move the threshold", takes=Cut, gives=Cut)
    def put(self, member: Member, id: int, body: dict[str, Any]) -> Threshold:
        """By a number of cases, or by θ where the run's method is a similarity."""
        run = results_or_404(member, id, "anomaly")
        if "flagged" in body and body["picked_by_labels"]:
            label_set = evaluation.labelled_by_key(member, run, body.get("labels")).label_set
            picks.apply_threshold(actor=member, run=run, count=body["flagged"], label_set=label_set.key)
        elif "flagged" in body:
            thresholds.flag_count(actor=member, run=run, count=body["flagged"])
        elif body.get("theta") is not None and run.parameters["method"] != "context":
            thresholds.move(actor=member, run=run, theta=body["theta"])
        else:
            raise s.ValidationError({"flagged": "Give a number of cases."})
        return run.threshold


def with_reasons(scores: QuerySet[CaseScore]) -> QuerySet[CaseScore]:
    named = scores.select_related("trace__case").only("run", "rank", "score", "cluster", "trace__case")
    return named.prefetch_related("reasons")


urlpatterns = [
    path("runs/<int:id>/scores/", Scores.as_view(), name="scores"),
    path("runs/<int:id>/reasons/", Groups.as_view(), name="reasons"),
    path("runs/<int:id>/clusters/", Clusters.as_view(), name="clusters"),
    path("runs/<int:id>/threshold/", ThresholdOfRun.as_view(), name="threshold"),
]
