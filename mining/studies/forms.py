"""The form that starts a run."""

from collections.abc import Collection
from typing import Any

from django import forms
from django.http import QueryDict
from django.urls import reverse
from django.utils.html import format_html
from django.utils.module_loading import import_string

from careweb.accounts.models import Member
from careweb.errors import Refusal
from mining.cases.services import saved
from mining.cases.services.deriving import EMPTY, SOURCES
from mining.datasets.services.logs.activities import step_names
from mining.engines.criteria.cohorts import Definition
from mining.engines.logs.activities.settings import LEVELS, Level
from mining.models.datasets import Dataset
from mining.models.studies import MAX_NAME_LENGTH, Study
from mining.studies.services.kinds import StudyKind
from mining.studies.services.levels import level_for, levels_of
from mining.web.forms import ParametersForm


class StudyForm(ParametersForm):
    """The form of a kind of study: its name, cohort and level, and a field for each of the kind's parameters.

    The initial `cohort` is the id of a saved one, or what an earlier run froze.
    """

    study_name = forms.CharField(
        label="Name",
        max_length=MAX_NAME_LENGTH,
        required=False,
        help_text="Optional. By default it is named after its settings.",
    )
    cohort = forms.ChoiceField(required=False)
    level = forms.ChoiceField(required=False)

    def __init__(
        self, *args: Any, kind: StudyKind[Any], member: Member, dataset: Dataset, **kwargs: Any
    ) -> None:
        self.kind, self.parameters, self.member, self.dataset = kind, kind.parameters, member, dataset
        super().__init__(*args, **kwargs)
        self.cohorts = {str(cohort.pk): saved.frozen(cohort) for cohort in saved.cohorts_of(member, dataset)}
        choices = [("", "All cases"), *((key, cohort["name"]) for key, cohort in self.cohorts.items())]
        if isinstance(earlier := self.initial.get("cohort"), dict):
            key = str(earlier["id"])
            # It has since been changed or deleted, which must not change this study unnoticed.
            if self.cohorts.get(key, {}).get("definition") != earlier["definition"]:
                key = "earlier"
                self.cohorts[key] = earlier
                choices.append((key, f"{earlier['name']} (as in the earlier run)"))
            self.initial["cohort"] = key
        self.fields["cohort"] = forms.ChoiceField(
            choices=choices,
            required=False,
            help_text=format_html(
                'To study only some of the cases. <a href="{}">Make a cohort</a>.',
                reverse("cohort:new", args=[dataset.hospital_id, dataset.pk]),
            ),
        )
        self._offer_levels()

    def _offer_levels(self) -> None:
        levels = levels_of(self.dataset)
        if len(levels) == 1:
            del self.fields["level"]
            return
        self.fields["level"] = forms.ChoiceField(
            label="Activities",
            choices=[("", "Automatic"), *((level, LEVELS[level].capitalize()) for level in levels)],
            required=False,
            help_text=format_html(
                'Automatic follows <a href="{}">the log’s groups</a>, '
                "unless the study names what is inside them.",
                reverse("log:activities", args=[self.dataset.hospital_id, self.dataset.pk]),
            ),
        )

    def chosen_level(self) -> Level:
        """Return the level at which the study would run. Its parameters must be valid."""
        parameters = self.kind.freeze(self.dataset, self.checked)
        return level_for(self.dataset, self.kind, parameters, self.cleaned_data.get("level", ""))

    def clean_cohort(self) -> saved.Frozen | None:
        if not (cohort := self.cohorts.get(self.cleaned_data["cohort"])):
            return None
        try:
            size = self.size_of(cohort)
        except Refusal as refusal:
            raise forms.ValidationError(str(refusal)) from refusal
        if not size:
            raise forms.ValidationError(EMPTY)
        return cohort

    def size_of(self, cohort: saved.Frozen) -> int:
        definition = Definition.checked(cohort["definition"])
        saved.check_usable(self.dataset, definition)
        return SOURCES[self.dataset.kind].counts(self.dataset.version, definition)[-1]

    def chosen_cohort(self) -> Definition | None:
        cohort = self.cleaned_data.get("cohort")
        return Definition.checked(cohort["definition"]) if cohort else None

    def activity_names(self) -> list[str]:
        """List the log's activities, and the names that it and its cohorts give to groups."""
        groups = (cohort["definition"].get("new_names", {}).values() for cohort in self.cohorts.values())
        version = self.dataset.version
        return sorted(
            set(version.vocabulary.activities).union(step_names(version), *groups), key=str.casefold
        )


def form_of(kind: StudyKind[Any], *args: Any, **kwargs: Any) -> Any:
    """Make the form that the kind declares."""
    return import_string(kind.form)(*args, kind=kind, **kwargs)


class RefreshForm(forms.Form):
    """Chooses which of a log's studies run again when its data change."""

    def __init__(self, data: QueryDict | None, offered: Collection[Study]) -> None:
        super().__init__(data, initial={"studies": [study.pk for study in offered if study.is_refreshed]})
        self.fields["studies"] = forms.TypedMultipleChoiceField(
            label="Studies that run again",
            choices=[(study.pk, str(study)) for study in offered],
            coerce=int,
            widget=forms.CheckboxSelectMultiple,
            required=False,
        )
