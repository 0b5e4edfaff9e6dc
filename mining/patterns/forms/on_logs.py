import json
from contextlib import suppress
from typing import Any

from django import forms

from careweb.errors import Refusal
from mining.cases.forms.names import NamesField
from mining.cases.services import blinding
from mining.engines.patterns.asp.examples import LOG_EXAMPLES
from mining.engines.patterns.mining_input import MiningInput
from mining.patterns.forms.studies import PatternForm
from mining.patterns.services.log_studies import (
    FLAGGED,
    attributes_of,
    groups_of,
    log_input,
    usual_threshold,
    with_group_frozen,
)
from mining.studies.services import sharing


class LogPatternsForm(PatternForm):
    examples = LOG_EXAMPLES
    leave_out = ("group_attribute", "group_value", "flagged_run", "flagged_count", "group_cohort",
                 "group_name", "group_definition")  # fmt: skip
    sections = {
        "The question": ["task", "group", "outcome_activity", "window_hours", "growth", "min_support",
                         "rare_from"],
        "Shape of the patterns": ["min_length", "max_length", "max_gap_hours", "max_span_hours", "required",
                                  "forbidden"],
    }  # fmt: skip
    shown_when = PatternForm.shown_when | {"outcome_activity": ("task", ["case-crossover"])}

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        activities = [(name, name) for name in self.activity_names()]
        for name in ("required", "forbidden"):
            self.put(name, NamesField(""))
        looks_before = "Patterns are sought in the two windows before its first occurrence."
        outcome = forms.ChoiceField(
            choices=[("", "Choose…"), *activities], required=False, help_text=looks_before
        )
        self.put("outcome_activity", outcome)
        self._offer_groups()
        self.fields["min_support"].help_text = "The fewest cases that a pattern needs."
        task = self.fields["task"]
        task.help_text = "A pattern is one activity or several in order, with anything in between."
        if "min_support" not in self.initial:
            self.initial["min_support"] = usual_threshold(self._cases_at_first(), self.initial.get("task"))

    def _cases_at_first(self) -> int:
        if cohort := self.cohorts.get(str(self.initial.get("cohort"))):
            with suppress(Refusal):  # It is reported when the form is sent.
                return self.size_of(cohort)
        return self.dataset.version.case_count

    def _offer_groups(self) -> None:
        """Each choice is the parameters that name the group."""
        groups = groups_of(self.dataset.version, self.activity_names())
        if blinding.blinding_round(self.member, self.dataset):
            del groups[FLAGGED]  # The preview would count them within any cohort.
        choices = [
            (kind, [(json.dumps(values), label) for label, values in named])
            for kind, named in groups.items()
            if named
        ]
        group = forms.ChoiceField(label="Group", choices=[("", "Choose…"), *choices], required=False)
        group.help_text = (
            "These cases are set against the rest. A cohort that asks about hours, weekdays or a period "
            "other than whole quarters is not offered: researchers can open this study, and must not learn "
            "when a patient came."
        )
        group.shown_when = json.dumps(("task", ["emerging"]))  # type: ignore[attr-defined]
        self.fields["group"] = group
        for values in (values for named in groups.values() for _, values in named):
            if all(
                str(self.initial.get(name)) == str(value)
                for name, value in values.items()
                if name != "flagged_count"
            ):
                self.initial["group"] = json.dumps(values)
                self.initial.setdefault("task", "emerging")
                self.initial.setdefault("min_support", max(2, min(20, values.get("flagged_count", 100) // 5)))

    def values(self) -> dict[str, object]:
        values, task = super().values(), self.cleaned_data["task"]
        return values | (json.loads(self.cleaned_data["group"]) if task == "emerging" else {})

    def clean(self) -> dict[str, Any]:
        if self.cleaned_data.get("task") == "emerging" and self.cleaned_data.get("group") == "":
            self.add_error("group", "Choose the group of cases to set against the rest.")
        return super().clean()

    def make_input(self) -> MiningInput:
        study = with_group_frozen(self.dataset, self.checked)
        sharing.check_shared(self.dataset, attributes_of(study), ())
        return log_input(self.dataset.version, study, self.chosen_cohort(), level=self.chosen_level())
