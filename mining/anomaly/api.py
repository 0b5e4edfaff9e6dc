"""An anomaly run's results."""

from typing import Any

from django.db.models import QuerySet
from django.urls import path
from rest_framework import serializers as s

from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from careweb.paging import Counted
from mining.anomaly.results import AnomalyResults, ReasonGroup
from mining.anomaly.services import outcomes, similar
from mining.anomaly.services.adjusted_outcomes import Adjustment, adjusted
from mining.anomaly.services.lists import ranking
from mining.cases.api.cases import CaseName, CaseQuery, CriteriaIn, list_filter_of
from mining.models.anomaly import CaseScore, Cluster, Reason
from mining.studies.lookups import results_or_404
from mining.web.api.resource import EstimateOut, Resource, operation


class ReasonOut(s.Serializer):
    kind = s.CharField()
    activity = s.CharField()
    key = s.CharField(help_text="The same for one kind of deviation in every case and run.")
    title = s.CharField()
    text = s.CharField()
    events = s.ListField(child=s.IntegerField(), help_text="Places among the case's events, from 0.")
    similar = s.SerializerMethodField(help_text="Who the similar patients are. Empty if all were counted.")

    def get_similar(self, reason: Reason) -> str:
        return similar.in_words(self.context["member"], reason.score.run.study.dataset, reason)


class ScoreOut(s.Serializer):
    rank = s.IntegerField()
    case = CaseName(source="trace.case")
    pseudonym = s.CharField(source="trace.case.pseudonym")
    score = s.FloatField(help_text="Higher is more unusual.")
    priority = s.FloatField(allow_null=True, help_text="Higher is more in need of a physician's look.")
    category = s.CharField(help_text="care, recording, or empty.")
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


class ScoreSearch(ScoreQuery, CriteriaIn):
    pass


class GroupOut(s.Serializer):
    key, title, kind = (s.CharField() for _ in range(3))
    cases = s.IntegerField()


class ClusterOut(s.Serializer):
    number, size = s.IntegerField(), s.IntegerField()
    cohesion = s.FloatField(help_text="The mean similarity between its cases.")
    typical_case = CaseName(source="typical.case")


class Scores(Resource):
    @operation(
        Permission.SEE_RESULTS, "An anomaly run's ranked cases", query=ScoreQuery, gives=ScoreOut, paged=True
    )
    def get(self, member: Member, id: int, query: dict[str, Any]) -> Counted:
        return _scores(member, id, query)


class ScoreSearchResults(Resource):
    @operation(
        Permission.SEE_RESULTS, "Ranked cases, by criteria", takes=ScoreSearch, gives=ScoreOut, paged=True
    )
    def post(self, member: Member, id: int, body: dict[str, Any]) -> Counted:
        """Posted, since a criterion's values may identify a patient. Nothing is stored."""
        return _scores(member, id, body)


def _scores(member: Member, id: int, asked: dict[str, Any]) -> Counted:
    run = results_or_404(member, id, "anomaly")
    own = {name: asked.get(name) for name in ("flagged", "cluster", "reason", "pseudonym")}
    scores = ranking(member, run, list_filter_of(member, run.version, asked), **own)
    return Counted(with_reasons(scores.rows), scores.total)


class Groups(Resource):
    @operation(Permission.SEE_RESULTS, "Flagged cases by main reason", gives=GroupOut, paged=True)
    def get(self, member: Member, id: int) -> list[ReasonGroup]:
        return AnomalyResults(results_or_404(member, id, "anomaly")).reason_groups()


class Clusters(Resource):
    @operation(Permission.SEE_RESULTS, "An anomaly run's clusters", gives=ClusterOut, paged=True)
    def get(self, member: Member, id: int) -> QuerySet[Cluster]:
        return (
            results_or_404(member, id, "anomaly").clusters.select_related("typical__case").order_by("number")
        )


def with_reasons(scores: QuerySet[CaseScore]) -> QuerySet[CaseScore]:
    named = scores.select_related("trace__case").only(
        "run", "rank", "score", "priority", "category", "cluster", "trace__case"
    )
    return named.prefetch_related("reasons")


class OutcomeQuery(s.Serializer):
    outcome = s.CharField(default="stay", help_text="stay, attribute:NAME or activity:NAME.")
    category = s.CharField(default="", help_text="The value of a categorical attribute to count.")


class OutcomeIn(CriteriaIn):
    outcome = s.ChoiceField(list(outcomes.BY_CRITERIA.items()), default="criteria")


class AdjustedOut(s.Serializer):
    observed, expected, difference = (EstimateOut() for _ in range(3))


class ContrastOut(s.Serializer):
    deviation = s.CharField()
    group_size = s.IntegerField()
    rest_size = s.IntegerField()
    group, rest, difference = (EstimateOut() for _ in range(3))
    adjusted = AdjustedOut(
        allow_null=True, help_text="Shares, against those expected. Null with too few cases."
    )


class OutcomesOut(s.Serializer):
    outcome = s.CharField()
    unit = s.CharField()
    contrasts = ContrastOut(many=True)
    adjusted_outcome = s.CharField(help_text="The share that `adjusted` compares.")
    adjusted_for = s.ListField(child=s.CharField(), help_text="Besides the date.")


class Outcomes(Resource):
    @operation(Permission.SEE_RESULTS, "Outcomes by kind of deviation", query=OutcomeQuery, gives=OutcomesOut)
    def get(self, member: Member, id: int, query: dict[str, Any]) -> dict[str, object]:
        return _outcomes(member, id, query)

    @operation(Permission.SEE_RESULTS, "Outcomes that criteria define", takes=OutcomeIn, gives=OutcomesOut)
    def post(self, member: Member, id: int, body: dict[str, Any]) -> dict[str, object]:
        """Posted, since a criterion's values may identify a patient. Nothing is stored."""
        return _outcomes(member, id, body)


def _outcomes(member: Member, id: int, asked: dict[str, Any]) -> dict[str, object]:
    run = results_or_404(member, id, "anomaly")
    if not any(asked["outcome"] in dict(group) for _, group in outcomes.choices(run)):
        raise s.ValidationError({"outcome": "The log has no such activity or shared attribute."})
    outcome = outcomes.outcome_of(
        member, run, asked["outcome"], asked.get("category", ""), asked.get("criteria", ())
    )
    adjustment = adjusted(member, run, outcome) or Adjustment("", [], {}, {})
    contrasts = [
        {"deviation": title, **it._asdict(), "adjusted": adjustment.rows.get(title)}
        for title, it in outcomes.by_deviation(run, outcome)
    ]
    about = {"adjusted_outcome": adjustment.title, "adjusted_for": adjustment.factors}
    return {"outcome": outcome.title, "unit": outcome.unit, "contrasts": contrasts, **about}


urlpatterns = [
    path("runs/<int:id>/scores/", Scores.as_view(), name="scores"),
    path("runs/<int:id>/scores/search/", ScoreSearchResults.as_view(), name="search_scores"),
    path("runs/<int:id>/reasons/", Groups.as_view(), name="reasons"),
    path("runs/<int:id>/clusters/", Clusters.as_view(), name="clusters"),
    path("runs/<int:id>/outcomes/", Outcomes.as_view(), name="outcomes"),
]
