from typing import Any

from django import forms
from django.http import HttpRequest

from careweb.accounts.models import Member
from careweb.pages import FilterForm
from mining.anomaly.results import AnomalyResults
from mining.anomaly.services import outcomes
from mining.cases.forms.criteria import CriteriaField
from mining.cases.forms.criterion import Editor
from mining.cases.forms.filters import CaseFilter
from mining.engines.anomaly.flagging import MAX_STRONG_FLAGGED
from mining.engines.anomaly.parameters import DEFAULT_SHARE, MEASURES
from mining.engines.words import percent
from mining.models.studies import Run
from mining.studies.forms import StudyForm
from mining.web.forms import show_when

MAX_OFFERED = 200


class AnomalyForm(StudyForm):
    shown_when = {"theta": ("method", list(MEASURES)), "rank_by": ("method", ["context"])}

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["share"].help_text = (
            "Optional. By default cases with a strong deviation are flagged, "
            f"up to {MAX_STRONG_FLAGGED}. The other rankings flag {percent(DEFAULT_SHARE)}."
        )


class RankingFilter(CaseFilter):
    show = forms.ChoiceField(choices=[("", "Flagged cases"), ("all", "All cases")], required=False)
    cluster = forms.IntegerField(min_value=1, max_value=2**31 - 1, required=False)
    reason = forms.ChoiceField(label="Main reason", required=False)
    field_order = ["show", "reason"]

    def __init__(self, request: HttpRequest, member: Member, run: Run) -> None:
        super().__init__(request, member, run.study.dataset, run.version)
        # Clusters are the similarity methods' own; another study reaches one only by a link.
        results = AnomalyResults(run)
        if not results.has_similarity or (results.by_context and not self.data.get("cluster")):
            del self.fields["cluster"]
        self.groups = results.reason_groups(MAX_OFFERED, also=self.data.get("reason"))
        self.offer("reason", [("", "Any"), *((group.key, group.title) for group in self.groups)])
        if not results.by_context:
            del self.fields["reason"]


class ThresholdForm(forms.Form):
    """Any one field moves the threshold."""

    theta = forms.FloatField(min_value=0, max_value=1, required=False)
    percent = forms.FloatField(min_value=0, max_value=100, required=False)
    count = forms.IntegerField(min_value=1, max_value=10**9, required=False)


class OutcomeForm(FilterForm):
    """The outcome that the Outcomes tab compares."""

    outcome = forms.ChoiceField(required=False)

    def __init__(self, request: HttpRequest, member: Member, run: Run) -> None:
        super().__init__(request)
        self.offer("outcome", outcomes.choices(run))
        field = self.fields["criteria"] = CriteriaField(Editor(member, run.study.dataset))
        field.help_text = (
            "“Meeting criteria” counts each case as a yes or a no. “Time between events” needs one "
            "criterion on a time, and uses only the cases that meet all the criteria."
        )
        show_when(field, "outcome", outcomes.BY_CRITERIA)
