"""A cohort's form. It has a row for each condition, wait and group, and always a spare one of each."""

import re
from datetime import date
from typing import Any

from django import forms
from django.http import QueryDict

from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from careweb.pages import refusals_into
from mining.cases.forms.names import ActivityField, NamesField
from mining.cases.services import saved, selection
from mining.cases.services.deriving import SOURCES
from mining.engines.logs.cohorts import (
    MOST_DAYS,
    MOST_WAITS,
    UNITS,
    Definition,
    Wait,
    quarter_name,
    quarter_of,
)
from mining.engines.logs.limits import NAME_LENGTH
from mining.engines.words import listed, quoted
from mining.models.datasets import Cohort, Dataset

MOST_ROWS = 100
_CONDITION = ("name", "values", "least", "most")
_FOR_CLAIMS = ("name", "first_day", "last_day", "has_all", "has_any", "lacks", "least_days", "most_days")
_DATE_INPUT = forms.DateInput(
    {"type": "date"}, format="%Y-%m-%d"
)  # Browsers empty a box in any other format.


class CohortForm(forms.Form):
    name = forms.CharField(max_length=100, help_text="Every colleague who can use the cohort sees it.")
    first_day = forms.DateField(label="First event from", required=False, widget=_DATE_INPUT)
    last_day = forms.DateField(label="Up to and including", required=False, widget=_DATE_INPUT)
    has_all = NamesField("Has all of")
    has_any = NamesField("Has at least one of")
    lacks = NamesField("Has none of", "Such as a death or a transfer.")
    starts_with = NamesField("Starts with one of")
    ends_with = NamesField("Ends with one of")
    least_days = forms.FloatField(
        label="Stay of at least (days)", min_value=0, max_value=MOST_DAYS, required=False
    )
    most_days = forms.FloatField(label="At most (days)", min_value=0, max_value=MOST_DAYS, required=False)
    complete_only = forms.BooleanField(
        label="Complete cases only",
        required=False,
        help_text="Leaves out those that look unfinished in the quality report.",
    )
    sound_only = forms.BooleanField(
        label="Only cases with no data errors",
        required=False,
        help_text="Leaves out those with a placeholder date, or a row left out at import.",
    )
    ignored = NamesField("Ignore these activities", "Their events are left out of every case.")
    checked: Definition

    def __init__(
        self, data: QueryDict | None, member: Member, cohort: Cohort, *, counting: bool = False
    ) -> None:
        """`counting` asks only for the definition."""
        self.dataset = dataset = cohort.dataset
        self.stored = definition = saved.definition_of(cohort) if cohort.pk else Definition()
        self.unshared = saved.unshared_attributes(dataset, definition)
        # The others stay out of the page, since their values may not be seen.
        conditions = [condition for condition in definition.conditions if condition.name not in self.unshared]
        initial = definition.model_dump() | {"name": cohort.name}
        for kind, rows in (("condition", conditions), ("wait", definition.waits)):
            for row, rule in enumerate(rows):
                initial |= {f"{kind}_{row}_{part}": value for part, value in rule.model_dump().items()}
        for row, (name, activities) in enumerate(definition.groups.items()):
            initial |= {f"group_{row}_name": name, f"group_{row}_activities": activities}
        super().__init__(data, initial=initial)
        self.fields["name"].required = not counting
        if not member.can(Permission.SEE_IDENTITY):
            self._offer_quarters()
        self.condition_count = self.wait_count = self.group_count = 0
        if dataset.kind != Dataset.Kind.LOG:
            self.fields = {name: self.fields[name] for name in _FOR_CLAIMS}
            self.fields["least_days"].label = "Records span at least (days)"
            self.fields["first_day"].label = "First record from"
            self.fields["lacks"].help_text = ""
            return
        if self.unshared:
            label = f"Remove the condition on {listed(self.unshared)}"
            self.fields["remove_unshared"] = forms.BooleanField(label=label, required=False)
        self._add_conditions()
        self._add_waits()
        self._add_groups()

    def _offer_quarters(self) -> None:
        months = SOURCES[self.dataset.kind].months(self.dataset.version)
        days = {date.fromisoformat(f"{month}-01") for month in months}
        days |= {day for name in ("first_day", "last_day") if (day := self.initial[name])}
        for side, name in enumerate(("first_day", "last_day")):
            day_of = {quarter_name(day): quarter_of(day)[side] for day in sorted(days)}
            self.fields[name] = forms.TypedChoiceField(
                label=self.fields[name].label,
                choices=[("", "Any time"), *((quarter, quarter) for quarter in day_of)],
                coerce=day_of.__getitem__,
                empty_value=None,
                required=False,
            )
            self.initial[name] = self.initial[name] and quarter_name(self.initial[name])

    def _rows(self, kind: str) -> int:
        limit = MOST_ROWS + (len(self.stored.groups) if kind == "group" else 0)
        keys = (f"{kind}_{{}}_{part}" for part in ("name", "activities", "after", "activity"))
        filled = [
            row
            for key in keys
            for row in range(limit)
            if key.format(row) in self.initial or self.data.get(key.format(row))
        ]
        return min(max(filled, default=-1) + 2, limit)

    def _add_conditions(self) -> None:
        shared = set(self.dataset.shared_attributes) & set(self.dataset.version.vocabulary.attributes)
        # One that the cohort already asks about stays, even if this version lacks it.
        shared |= {value for key, value in self.initial.items() if re.fullmatch(r"condition_\d+_name", key)}
        choices = [("", "None"), *((name, name) for name in sorted(shared, key=str.casefold))]
        rows = self._rows("condition")
        self.condition_count = rows if shared or rows > 1 else 0
        for row in range(self.condition_count):
            fields = (
                forms.ChoiceField(
                    label="Attribute",
                    choices=choices,
                    required=False,
                    widget=forms.Select({"data-attribute": ""}),
                    error_messages={"invalid_choice": "“%(value)s” is no longer shared. Choose another."},
                ),
                NamesField("Is one of", among=f"values-{row}"),
                forms.FloatField(label="At least", required=False),
                forms.FloatField(label="At most", required=False),
            )
            self.fields |= {
                f"condition_{row}_{part}": field for part, field in zip(_CONDITION, fields, strict=True)
            }

    def _add_waits(self) -> None:
        self.wait_count = min(self._rows("wait"), MOST_WAITS)
        for row in range(self.wait_count):
            fields = {
                "after": ActivityField("From"),
                "activity": ActivityField("To"),
                "over": forms.FloatField(label="More than", min_value=0, max_value=MOST_DAYS, required=False),
                "within": forms.FloatField(label="At most", min_value=0, max_value=MOST_DAYS, required=False),
                "unit": forms.ChoiceField(
                    label="Unit", choices=[(unit, unit) for unit in UNITS], initial="hours", required=False
                ),
                "or_never": forms.BooleanField(label="Or it never came", required=False),
            }
            self.fields |= {f"wait_{row}_{part}": field for part, field in fields.items()}

    def _add_groups(self) -> None:
        self.group_count = self._rows("group")
        for row in range(self.group_count):
            self.fields[f"group_{row}_activities"] = NamesField("Activities")
            self.fields[f"group_{row}_name"] = forms.CharField(
                label="New name", max_length=NAME_LENGTH, required=False
            )

    def conditions(self) -> list[dict[str, Any]]:
        """Each row's fields, and the values that its attribute has."""
        rows = []
        for row in range(self.condition_count):
            fields: dict[str, Any] = {part: self[f"condition_{row}_{part}"] for part in _CONDITION}
            name = fields["name"].value()
            known = (
                selection.values_of(self.dataset.version, name)
                if name in self.dataset.shared_attributes
                else []
            )
            has_bounds = any(fields[part].value() not in (None, "") for part in ("least", "most"))
            is_numeric = has_bounds or any(re.fullmatch(selection.NUMBER, value) for value in known)
            rows.append(fields | {"known": known, "is_numeric": is_numeric})
        return rows

    def waits(self) -> list[dict[str, forms.BoundField]]:
        return [
            {part: self[f"wait_{row}_{part}"] for part in Wait.model_fields} for row in range(self.wait_count)
        ]

    def groups(self) -> list[tuple[forms.BoundField, forms.BoundField]]:
        return [
            (self[f"group_{row}_activities"], self[f"group_{row}_name"]) for row in range(self.group_count)
        ]

    def clean(self) -> dict[str, Any]:
        """What was not touched stays as it is stored, since the API takes more than these boxes can spell."""
        entered, touched = self.cleaned_data, {field.name for field in self if _is_touched(field)}
        if "name" not in touched and self.initial["name"]:
            entered["name"] = self.initial["name"]
        values = self.stored.model_dump()
        if self.dataset.kind != Dataset.Kind.LOG and touched - {"name"}:
            values = {name: values[name] for name in _FOR_CLAIMS if name in values}
        if any(name.startswith(("group_", "ignored")) for name in touched):
            values["new_names"] = self._new_names()
        if any(name.startswith("wait_") for name in touched):
            values["waits"] = self._entered_waits()
        if self.errors:
            return entered
        if any(name.startswith(("condition_", "remove_unshared")) for name in touched):
            values["conditions"] = self._entered_conditions()
        with refusals_into(self):
            self.checked = Definition.checked(
                values | {name: entered[name] for name in touched & values.keys()}
            )
        return entered

    def _entered_conditions(self) -> list[dict[str, Any]]:
        entered = self.cleaned_data
        kept = [] if entered.get("remove_unshared") else self.unshared
        return [condition.model_dump() for condition in self.stored.conditions if condition.name in kept] + [
            {part: entered[f"condition_{row}_{part}"] for part in _CONDITION}
            for row in range(self.condition_count)
            if entered[f"condition_{row}_name"]
        ]

    def _entered_waits(self) -> list[dict[str, Any]]:
        """A half-filled row is left out of a count, but must not be lost unnoticed in saving."""
        waits = []
        for row in range(self.wait_count):
            entered = {part: self.cleaned_data.get(f"wait_{row}_{part}") for part in Wait.model_fields}
            given = {
                part: value
                for part, value in entered.items()
                if value not in (None, "") and value is not False
            }
            lacking = {"after", "activity"} - given.keys()
            if not lacking:
                waits.append(given)
            elif given.keys() - {"unit"} and self.fields["name"].required:
                for part in lacking:
                    self.add_error(f"wait_{row}_{part}", "Choose an activity, or empty this row.")
        return waits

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


def _is_touched(field: forms.BoundField) -> bool:
    if isinstance(field.field, forms.CharField | forms.ChoiceField):
        return _as_sent(field.data or field.field.initial) != _as_sent(field.initial)
    return field.field.has_changed(field.initial, field.data)


def _as_sent(value: Any) -> set[str]:
    """Its texts, without the line breaks that browsers drop or respell."""
    texts = value if isinstance(value, list | tuple) else [value or ""]
    return {re.sub(r"[\r\n]", "", text) for text in texts} - {""}
