"""A cohort's form: its criteria, and a row for each group of activities with always one to spare."""

from typing import Any

from django import forms
from django.http import QueryDict

from careweb.accounts.models import Member
from careweb.pages import refusals_into
from mining.cases.forms.criteria import CriteriaField
from mining.cases.forms.criterion import Editor, is_touched
from mining.cases.forms.names import NamesField
from mining.cases.services import saved
from mining.engines.criteria.cohorts import Definition
from mining.engines.logs.limits import NAME_LENGTH
from mining.engines.words import quoted
from mining.models.datasets import Cohort, Dataset

MAX_ROWS = 100
_ACTIVITIES = "criteria-activities"  # The datalist that the criteria field brings.


class CohortForm(forms.Form):
    name = forms.CharField(max_length=100, help_text="Every colleague who can use the cohort sees it.")
    checked: Definition

    def __init__(
        self, data: QueryDict | None, member: Member, cohort: Cohort, *, counting: bool = False
    ) -> None:
        """`counting` asks only for the definition, and leaves out the criteria that are `unfinished`."""
        self.stored = definition = saved.definition_of(cohort) if cohort.pk else Definition()
        initial: dict[str, Any] = {"name": cohort.name, "ignored": definition.ignored}
        for row, (name, activities) in enumerate(definition.groups.items()):
            initial |= {f"group_{row}_name": name, f"group_{row}_activities": activities}
        super().__init__(data, initial=initial)
        self.fields["name"].required = not counting
        editor = Editor(member, cohort.dataset, shared_only=True)
        self.fields["criteria"] = CriteriaField(
            editor, definition.all_criteria, "A case must meet all of these"
        )
        self.unfinished: list[str] = []
        self.group_count = 0
        if cohort.dataset.kind == Dataset.Kind.LOG:
            self.fields["ignored"] = NamesField(
                "Ignore these activities", "Their events are left out of every case.", _ACTIVITIES
            )
            self._add_groups()

    def _add_groups(self) -> None:
        limit = MAX_ROWS + len(self.stored.groups)
        filled = [
            row
            for row in range(limit)
            for key in (f"group_{row}_name", f"group_{row}_activities")
            if key in self.initial or self.data.get(key)
        ]
        self.group_count = min(max(filled, default=-1) + 2, limit)
        for row in range(self.group_count):
            self.fields[f"group_{row}_activities"] = NamesField("Activities to group", among=_ACTIVITIES)
            self.fields[f"group_{row}_name"] = forms.CharField(
                label="New name", max_length=NAME_LENGTH, required=False
            )

    def groups(self) -> list[tuple[forms.BoundField, forms.BoundField]]:
        return [
            (self[f"group_{row}_activities"], self[f"group_{row}_name"]) for row in range(self.group_count)
        ]

    def clean(self) -> dict[str, Any]:
        """Keep what was not touched as it is stored, since the API takes more than these boxes can spell."""
        entered, touched = self.cleaned_data, {field.name for field in self if is_touched(field)}
        if "name" not in touched and self.initial["name"]:
            entered["name"] = self.initial["name"]
        rows = self["criteria"].data
        if rows.problems and not self.fields["name"].required:
            self.unfinished, entered["criteria"] = rows.problems, rows.criteria
            del self.errors["criteria"]
        values = dict(self.stored)
        if "criteria" in touched:
            relabelling = ("new_names", "ignored") if "ignored" in self.fields else ()
            values = {name: values[name] for name in relabelling} | {"criteria": entered.get("criteria")}
        if any(name.startswith(("group_", "ignored")) for name in touched):
            values["new_names"] = self._new_names()
        if "ignored" in touched:
            values["ignored"] = entered.get("ignored")
        if not self.errors:
            with refusals_into(self):
                self.checked = Definition.checked(values)
        return entered

    def _new_names(self) -> dict[str, str]:
        new_names: dict[str, str] = {}
        taken = set(self.cleaned_data.get("ignored", ()))
        for row in range(self.group_count):
            activities = self.cleaned_data.get(f"group_{row}_activities", ())
            name = self.cleaned_data.get(f"group_{row}_name", "")
            if twice := taken.intersection(activities):
                self.add_error(
                    f"group_{row}_activities",
                    f"{quoted(min(twice))} is already ignored, or in another group.",
                )
            elif activities and not name and self.fields["name"].required:
                self.add_error(f"group_{row}_name", "Give the group a name.")
            elif name:
                new_names |= dict.fromkeys(activities, name)
            taken.update(activities)
        return new_names
