"""Labels, and accuracy against them."""

from typing import Any

from django.db.models import QuerySet
from django.shortcuts import get_object_or_404
from django.urls import path
from rest_framework import serializers as s

from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from mining.cases.api.cases import NamedCase
from mining.cases.lookups import unblinded_log
from mining.labels.services import evaluation, labels
from mining.labels.services.labels import label_history
from mining.models.labels import Label
from mining.studies.lookups import results_or_404
from mining.web.api.resource import EstimateOut, Resource, operation


class LabelIn(s.Serializer):
    pseudonym = s.CharField(max_length=14)
    anomalous = s.BooleanField(allow_null=True, help_text="Null withdraws the label.")
    kind = s.ChoiceField(Label.Kind.choices, allow_blank=True, default="")
    adjudicate = s.BooleanField(default=False, help_text="Settle a disagreement between authors.")


class LabelOut(NamedCase):
    anomalous = s.BooleanField(allow_null=True)
    kind = s.ChoiceField(Label.Kind.choices, allow_blank=True)
    author = s.CharField()
    origin = s.ChoiceField(Label.Origin.choices)
    round = s.IntegerField(source="round_id", allow_null=True)
    created_at = s.DateTimeField()


class AccuracyQuery(s.Serializer):
    labels = s.CharField(
        required=False, help_text="annotations, verdicts or round-ID. By default the best there is."
    )


class CurveOut(s.Serializer):
    average_precision = s.FloatField()
    precision, sensitivity = (s.ListField(child=s.FloatField()) for _ in range(2))


class KindCountOut(s.Serializer):
    kind = s.CharField(help_text="care_problem, data_error, justified, or unnamed for other anomalous cases.")
    flagged, unflagged = s.IntegerField(), s.IntegerField()


class RankingOut(s.Serializer):
    ranking = s.CharField()
    average_precision = s.FloatField()
    care_average_precision = s.FloatField(allow_null=True)
    care_problems, data_errors = (
        s.FloatField(allow_null=True, help_text="The share found, when it flags as many as the run does.")
        for _ in range(2)
    )


class AccuracyOut(s.Serializer):
    labels = s.CharField(source="label_set.key")
    provisional = s.BooleanField(source="label_set.is_provisional", help_text="The round is not finished.")
    tied = s.IntegerField(help_text="Cases left out because their authors are evenly split.")
    counts = s.DictField(child=s.IntegerField())
    measures = s.DictField(child=EstimateOut(allow_null=True), help_text="With 95% intervals.")
    curves = s.DictField(child=CurveOut(), help_text="By ranking.")
    kinds = KindCountOut(many=True, source="kind_counts", help_text="Empty if no label names a kind.")
    rankings = RankingOut(many=True)
    caveats = s.ListField(child=s.CharField())


class Labels(Resource):
    @operation(Permission.ANNOTATE, "A log's labels", gives=LabelOut, paged=True)
    def get(self, member: Member, id: int) -> QuerySet[Label]:
        """Every change, newest first. An author's latest on a case counts."""
        return label_history(member, unblinded_log(member, id))

    @operation(Permission.ANNOTATE, "Label a case", takes=LabelIn)
    def post(self, member: Member, id: int, body: dict[str, Any]) -> None:
        """For many cases, upload a file of the kind `labels`."""
        case = get_object_or_404(unblinded_log(member, id).cases, pseudonym=body["pseudonym"])
        origin = Label.Origin.ADJUDICATION if body["adjudicate"] else Label.Origin.PAGE
        labels.annotate(
            actor=member, case=case, anomalous=body["anomalous"], kind=body["kind"], origin=origin
        )


class Accuracy(Resource):
    @operation(Permission.SEE_RESULTS, "An anomaly run's accuracy", query=AccuracyQuery, gives=AccuracyOut)
    def get(self, member: Member, id: int, query: dict[str, Any]) -> evaluation.Evaluation:
        run = results_or_404(member, id, "anomaly")
        return evaluation.held_out(evaluation.evaluate_by_key(member, run, query.get("labels")))


urlpatterns = [
    path("logs/<int:id>/labels/", Labels.as_view(), name="labels"),
    path("runs/<int:id>/accuracy/", Accuracy.as_view(), name="accuracy"),
]
