from typing import Any

from django import forms
from django.http import HttpRequest

from careweb.accounts.models import Member
from mining.engines.anomaly.parameters import AnomalyParameters
from mining.forms.datasets import CaseFilter
from mining.forms.studies import StudyForm
from mining.models.studies import Run


class AnomalyForm(StudyForm):
    parameters = AnomalyParameters


class RankingFilter(CaseFilter):
    show = forms.ChoiceField(choices=[("", "Flagged cases"), ("all", "All cases")], required=False)
    cluster = forms.IntegerField(min_value=1, max_value=2**31 - 1, required=False)
    field_order = ["show"]

    def __init__(self, request: HttpRequest, member: Member, run: Run) -> None:
        super().__init__(request, member, run.version.vocabulary)


class ThresholdForm(forms.Form):
    """Either field moves the threshold."""

    theta = forms.FloatField(min_value=0, max_value=1, required=False)
    count = forms.IntegerField(min_value=1, max_value=10**9, required=False)

    def clean(self) -> dict[str, Any]:
        if all(self.cleaned_data.get(name) is None for name in self.fields):
            raise forms.ValidationError("Neither is given.")
        return self.cleaned_data
