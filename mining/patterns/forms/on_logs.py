import json
from typing import Any

from django import forms

from mining.cases.forms.criteria import CriteriaField
from mining.cases.forms.criterion import Editor
from mining.cases.forms.names import NamesField, name_box
from mining.cases.services import blinding
from mining.datasets.services.logs.offered import offered
from mining.engines.criteria.cohorts import Definition
from mining.engines.patterns.asp.examples import LOG_EXAMPLES
from mining.engines.patterns.asp.rules import Rules, read_rules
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
from mining.web.forms import show_when

BY_CRITERIA = "criteria"


class LogPatternsForm(PatternForm):
    examples = LOG_EXAMPLES
    leave_out = ("group_attribute", "group_value", "flagged_run", "flagged_count", "group_cohort",
                 "group_criteria", "group_name", "group_definition")  # fmt: skip
    sections = {
        "The question": ["task", "group", "criteria", "outcome_activity", "window_hours", "rare_from"],
        "Results, delays and thresholds": ["steps", "result_limits", "min_support", "growth"],
        "Shape of the patterns": ["min_length", "max_length", "max_gap_hours", "max_span_hours", "required",
                                  "forbidden", "other_outcomes"],
    }  # fmt: skip
    shown_when = PatternForm.shown_when | {"outcome_activity": ("task", ["case-crossover"])}

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        activities = [(name, name) for name in self.activity_names()]
        for name in ("required", "forbidden", "other_outcomes"):
            self.put(name, NamesField(""))
        looks_before = "Patterns are sought in the two windows before its first occurrence."
        outcome = forms.ChoiceField(
            choices=[("", "Choose…"), *activities], required=False, help_text=looks_before
        )
        if len(self.offered_names()) < len(activities):
            outcome.widget = name_box("activities", "Type or choose…")
        self.put("outcome_activity", outcome)
        self._offer_groups()
        self._offer_criteria()
        self.fields["min_support"].initial = None
        self.fields["min_support"].help_text = "The fewest cases that a pattern needs."
        for name in ("min_support", "growth"):
            self.fields[name].widget.attrs["placeholder"] = "Automatic"
        self.fields["task"].help_text = "A pattern is one step or several in order, with anything in between."

    def offered_names(self) -> list[str]:
        return offered(self.dataset.version, self.activity_names(), [self.initial.get("outcome_activity")])

    def _offer_criteria(self) -> None:
        given = self.initial.get("group_criteria")
        stored = Definition.checked({"criteria": given}).criteria if isinstance(given, list) else ()
        editor = Editor(self.member, self.dataset, shared_only=True)
        field = self.fields["criteria"] = CriteriaField(editor, stored, "The group meets all of these")
        show_when(field, "group", [BY_CRITERIA])
        if stored:
            self.initial["group"] = BY_CRITERIA

    def applies(self, name: str) -> bool:
        return super().applies(name) and (name != "criteria" or super().applies("group"))

    def _offer_groups(self) -> None:
        """Each choice is the parameters that name the group."""
        groups = groups_of(self.dataset.version, self.offered_names())
        if blinding.blinding_round(self.member, self.dataset):
            del groups[FLAGGED]  # The preview would count them within any cohort.
        choices = [
            (kind, [(json.dumps(values), label) for label, values in named])
            for kind, named in groups.items()
            if named
        ]
        own = [("", "Choose…"), (BY_CRITERIA, "The cases that meet criteria…")]
        group = forms.ChoiceField(label="Group", choices=[*own, *choices], required=False)
        group.help_text = (
            "These cases are compared with the rest. If an event defines them, only earlier ones count. "
            "A cohort that asks about hours, weekdays or a period other than whole quarters is not offered."
        )
        show_when(group, "task", ["emerging"])
        self.fields["group"] = group
        for values in (values for named in groups.values() for _, values in named):
            if all(
                str(self.initial.get(name)) == str(value)
                for name, value in values.items()
                if name != "flagged_count"
            ):
                self.initial["group"] = json.dumps(values)
                self.initial.setdefault("task", "emerging")

    def values(self) -> dict[str, object]:
        values = super().values()
        if self.cleaned_data.get("group") == BY_CRITERIA:
            chosen = self.cleaned_data["criteria"]
            values["group_criteria"] = [it.model_dump(mode="json", exclude_defaults=True) for it in chosen]
        elif self.cleaned_data.get("group"):
            values |= json.loads(self.cleaned_data["group"])
        if "min_support" not in values:
            cohort = self.cleaned_data.get("cohort")
            size = self.size_of(cohort) if cohort else self.dataset.version.case_count
            values["min_support"] = usual_threshold(size, values)
        return values

    def clean(self) -> dict[str, Any]:
        group = self.cleaned_data.get("group") if self.applies("group") else None
        if group == "":
            self.add_error("group", "Choose the group of cases to compare with the rest.")
        elif group == BY_CRITERIA and self.cleaned_data.get("criteria") == ():
            self.add_error("criteria", "Add a criterion for the group.")
        return super().clean()

    def read_rules(self) -> Rules:
        """Check the rules against the log's activities and times too, once the other settings allow."""
        if self.errors or not self.mining_input:
            return super().read_rules()
        return read_rules(self.checked.rules, self.mining_input.predicates)

    def make_input(self) -> MiningInput:
        study = with_group_frozen(self.dataset, self.checked)
        sharing.check_shared(self.dataset, attributes_of(study), ())
        return log_input(self.dataset.version, study, self.chosen_cohort(), level=self.chosen_level())
