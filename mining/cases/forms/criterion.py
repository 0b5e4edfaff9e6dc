"""The form of one criterion. Its boxes are generated from the criterion's class."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import date, time
from functools import cached_property
from types import UnionType
from typing import Any, Literal, Protocol, Union, get_args, get_origin
from urllib.parse import urlencode

from django import forms
from django.urls import reverse
from pydantic.fields import FieldInfo

from careweb.accounts.models import Member
from careweb.pages import refusals_into
from mining.cases.forms.names import NamesField
from mining.cases.services import criteria as service
from mining.cases.services.deriving import SOURCES
from mining.engines.criteria.base import (
    KINDS,
    Among,
    Criterion,
    Part,
    Visibility,
)
from mining.engines.criteria.case_facts import quarter_name, quarter_of
from mining.engines.criteria.hours import Hours
from mining.engines.parameters import choices_of, is_advanced
from mining.models.datasets import Dataset

_NUMBER_FIELDS: dict[object, type[forms.IntegerField]] = {int: forms.IntegerField, float: forms.FloatField}


@dataclass(frozen=True)
class Editor:
    """Who edits criteria for which dataset, and so what is offered."""

    member: Member
    dataset: Dataset
    shared_only: bool = False
    only_kinds: Collection[str] = ()  # Empty for all.

    @cached_property
    def visibility(self) -> Visibility:
        return service.visibility_of(self.member, self.dataset, shared_only=self.shared_only)

    @cached_property
    def kinds(self) -> dict[str, type[Criterion]]:
        return {
            kind: criterion
            for kind, criterion in KINDS.items()
            if kind in (self.only_kinds or KINDS) and self.offers(criterion)
        }

    def offers(self, part: type[Part]) -> bool:
        """Tell whether a criterion, or a group of fields, has a meaning for this data and role."""
        if self.shared_only and issubclass(part, service.Finding):
            return False
        if not SOURCES[self.dataset.kind].applies(part) or (
            issubclass(part, Hours) and not self.visibility.dates
        ):
            return False
        among = [_among(declared) for declared in part.model_fields.values()]
        return all(self.attributes(it) for it in among if it.endswith("attributes"))

    def attributes(self, among: str) -> list[str]:
        """List the case or event attributes that may be asked about."""
        names, shown = getattr(self.dataset.version.vocabulary, among), self.visibility.attributes
        return sorted((name for name in names if shown is None or name in shown), key=str.casefold)

    @cached_property
    def days(self) -> set[date]:
        """A day in each month in which cases begin."""
        months = SOURCES[self.dataset.kind].months(self.dataset.version)
        return {date.fromisoformat(f"{month}-01") for month in months}

    def url(self, route: str) -> str:
        query = urlencode({"shared_only": "on" * self.shared_only, "kinds": self.only_kinds}, doseq=True)
        return f"{reverse(route, args=[self.dataset.hospital_id, self.dataset.pk])}?{query}"

    @cached_property
    def row_url(self) -> str:
        return self.url("criteria:row")


class Nested(Protocol):
    """The rows inside a group of criteria."""

    @property
    def criteria(self) -> tuple[Criterion, ...]: ...
    @property
    def problems(self) -> list[str]: ...


class PartForm(forms.Form):
    """The boxes for one criterion, or for a group of fields within it. When valid, `checked` holds it."""

    def __init__(
        self,
        editor: Editor,
        part: type[Part],
        data: Any,
        prefix: str,
        stored: Part | None,
        rows: Nested | None = None,
    ) -> None:
        super().__init__(data, prefix=prefix)
        self.editor, self.part, self.stored = editor, part, stored
        self.parts: dict[str, PartForm] = {}
        self.rows = rows
        self.checked: Part | None = None
        self.is_optional = False
        for name, declared in part.model_fields.items():
            value = getattr(stored, name) if stored else None if declared.is_required() else declared.default
            annotation = _without_none(declared.annotation)
            if name in ("kind", "criteria") or not (value or self._applies(annotation, declared)):
                continue
            if isinstance(annotation, type) and issubclass(annotation, Part):
                self.parts[name] = PartForm(editor, annotation, data, self.add_prefix(name), value)
                self.parts[name].is_optional = not declared.is_required()
            else:
                self.initial[name] = value
                self.fields[name] = field = self._field_for(name, annotation, declared)
                field.label, field.help_text, field.required = (
                    declared.title,
                    declared.description or "",
                    False,
                )
                field.widget.is_required = False
                if annotation is time:
                    field.label = f"{field.label} ({editor.dataset.hospital.timezone} time)"

    def _applies(self, annotation: Any, declared: FieldInfo) -> bool:
        """Tell whether the data and the member's role give a field a meaning."""
        if isinstance(annotation, type) and issubclass(annotation, Part):
            return self.editor.offers(annotation)
        return _among(declared) != "resources" or self.editor.dataset.kind == Dataset.Kind.LOG

    def _field_for(self, name: str, annotation: Any, declared: FieldInfo) -> forms.Field:
        among, initial, is_many = _among(declared), self.initial[name], get_origin(annotation) is tuple
        choices = self._choices(name, get_args(annotation)[0] if is_many else annotation, declared)
        if choices is not None:
            # One that is stored stays, even if this version of the data lacks it.
            stored = initial or () if is_many else [initial] * (initial is not None)
            options = [*choices.items(), *((it, it) for it in stored if it not in choices)]
            if is_many:
                return forms.MultipleChoiceField(choices=options, widget=forms.CheckboxSelectMultiple)
            return forms.ChoiceField(
                choices=[("", "Choose…")] * (declared.is_required() or declared.default is None) + options
            )
        if among == "activities":
            return NamesField("", among="criteria-activities")
        if is_many:
            field = NamesField("", among=f"{self.add_prefix(name)}-list")
            of_values = "attribute" if "name" in self.part.model_fields else "result"
            field.widget.attrs["suggests"] = {"values": of_values, "resources": "resource"}.get(among, False)
            return field
        if annotation is date:
            return self._date_field(name)
        if annotation is time:
            self.initial[name] = initial if self.stored else None
            return forms.TimeField(widget=forms.TimeInput({"type": "time"}, format="%H:%M"))
        if annotation in _NUMBER_FIELDS:
            limits = {
                key: getattr(it, key) for it in declared.metadata for key in ("ge", "le") if hasattr(it, key)
            }
            return _NUMBER_FIELDS[annotation](min_value=limits.get("ge"), max_value=limits.get("le"))
        return forms.BooleanField() if annotation is bool else forms.CharField()

    def _choices(self, name: str, annotation: Any, declared: FieldInfo) -> Mapping[Any, str] | None:
        if get_origin(annotation) is Literal:
            return choices_of(declared) or {value: value.capitalize() for value in get_args(annotation)}
        if _among(declared).endswith("attributes"):
            return {attribute: attribute for attribute in self.editor.attributes(_among(declared))}
        if issubclass(self.part, service.Finding):
            return self.part.choices(self.editor.member, self.editor.dataset).get(name)
        return None

    def _date_field(self, name: str) -> forms.Field:
        """Return a box for a day, or for one who sees no dates a list of quarters."""
        if self.editor.visibility.dates:  # Browsers empty a box in any other format.
            return forms.DateField(widget=forms.DateInput({"type": "date"}, format="%Y-%m-%d"))
        initial, side = self.initial[name], name.startswith("last")
        days = sorted(self.editor.days.union([initial] if initial else []))
        day_of = {quarter_name(day): quarter_of(day)[side] for day in days}
        self.initial[name] = initial and quarter_name(initial)
        choices = [("", "Any time"), *((quarter, quarter) for quarter in day_of)]
        return forms.TypedChoiceField(choices=choices, coerce=day_of.__getitem__, empty_value=None)

    def clean(self) -> None:
        if self.errors or self._nested_problems:
            return
        if self.is_optional and not any(field.data for field in self):
            # A stored part whose boxes were all empty asked only that the value is given.
            self.checked = None if any(map(is_touched, self)) else self.stored
            return
        values: dict[str, Any] = {name: form.checked for name, form in self.parts.items()}
        if self.rows:
            values["criteria"] = self.rows.criteria
        for field in list(self):
            if self.stored and not is_touched(field):
                values[field.name] = getattr(self.stored, field.name)
            elif (value := self.cleaned_data[field.name]) not in field.field.empty_values:
                values[field.name] = value
            elif self.part.model_fields[field.name].is_required():
                self.add_error(field.name, "This is needed.")
        if not self.errors:
            with refusals_into(self):
                self.checked = self.part.checked(values)

    @property
    def _nested_problems(self) -> list[str]:
        return [it for form in self.parts.values() for it in form.problems] + (
            self.rows.problems if self.rows else []
        )

    @property
    def problems(self) -> list[str]:
        own = [f"{field.label}: {error}" for field in self for error in field.errors]
        return [*map(str, self.non_field_errors()), *own, *self._nested_problems]

    @cached_property
    def sections(self) -> dict[str, Any]:
        """Its fields and parts in the order shown: the `main` ones, and those that are `folded` away."""
        main: list[dict[str, Any]] = []
        folded: list[dict[str, Any]] = []
        item: dict[str, Any]
        is_open = False
        for name, declared in sorted(self.part.model_fields.items(), key=lambda it: not it[1].is_required()):
            if name in self.parts:
                part = self.parts[name]
                item, is_filled = {"form": part, "title": declared.title}, part.is_filled
            elif name in self.fields:
                item, is_filled = {"field": self[name], "title": declared.title}, self._is_filled(name)
            else:
                continue
            # Where two events share a row, each shows only its activities.
            is_inner = name in self.parts and not issubclass(self.part, Criterion)
            (folded if is_advanced(declared) or is_inner else main).append(item)
            is_open |= is_filled and item in folded
        title = self.part.advanced_title or ", ".join(item["title"].lower() for item in folded)
        return {"main": main, "folded": folded, "folded_title": title, "is_open": is_open}

    @property
    def is_filled(self) -> bool:
        return bool(self.stored) or any(map(self._is_filled, self.fields))

    def _is_filled(self, name: str) -> bool:
        default = self.part.model_fields[name].default
        return bool(value := self[name].value()) and str(value) != str(default)


def is_touched(field: forms.BoundField) -> bool:
    """Tell whether a box was changed, allowing for the ways in which browsers respell text."""
    if isinstance(field.field, forms.CharField | forms.ChoiceField):
        return _as_sent(field.data) != _as_sent(field.initial)
    return field.field.has_changed(field.initial, field.data)


def _as_sent(value: Any) -> set[str]:
    texts = value if isinstance(value, list | tuple) else ["" if value is None else value]
    return {re.sub(r"[\r\n]", "", str(text)) for text in texts} - {""}


def _among(declared: FieldInfo) -> str:
    return next((it.names for it in declared.metadata if isinstance(it, Among)), "")


def _without_none(annotation: Any) -> Any:
    return get_args(annotation)[0] if get_origin(annotation) in (Union, UnionType) else annotation
