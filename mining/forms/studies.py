from typing import Any

from django import forms

from careweb.accounts.models import Member
from mining.forms.parameters import ParametersForm
from mining.models.datasets import Dataset


class StudyForm(ParametersForm):
    study_name = forms.CharField(label="Name", max_length=150)

    def __init__(self, *args: Any, member: Member, dataset: Dataset, **kwargs: Any) -> None:
        self.member, self.dataset = member, dataset
        super().__init__(*args, **kwargs)
