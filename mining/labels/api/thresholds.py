"""An anomaly run's threshold, which labels can pick."""

from typing import Any

from django.urls import path
from rest_framework import serializers as s

from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from mining.anomaly.results import AnomalyResults
from mining.anomaly.services import picks, thresholds
from mining.labels.services import evaluation
from mining.models.anomaly import Threshold
from mining.studies.lookups import results_or_404
from mining.web.api.resource import Resource, operation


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


class ThresholdOfRun(Resource):
    @operation(Permission.SEE_RESULTS, "An anomaly run's threshold", gives=Cut)
    def get(self, member: Member, id: int) -> Threshold:
        return results_or_404(member, id, "anomaly").threshold

    @operation(Permission.RUN_STUDIES, "Move the threshold", takes=Cut, gives=Cut)
    def put(self, member: Member, id: int, body: dict[str, Any]) -> Threshold:
        """By a number of cases, or by θ where the run's method is a similarity."""
        run = results_or_404(member, id, "anomaly")
        if "flagged" in body and body["picked_by_labels"]:
            label_set = evaluation.evaluate_by_key(member, run, body.get("labels")).label_set
            picks.apply_threshold(actor=member, run=run, count=body["flagged"], label_set=label_set.key)
        elif "flagged" in body:
            thresholds.flag_count(actor=member, run=run, count=body["flagged"])
        elif body.get("theta") is not None and not AnomalyResults(run).by_context:
            thresholds.move(actor=member, run=run, theta=body["theta"])
        else:
            raise s.ValidationError({"flagged": "Give a number of cases."})
        return run.threshold


urlpatterns = [
    path("runs/<int:id>/threshold/", ThresholdOfRun.as_view(), name="threshold"),
]
