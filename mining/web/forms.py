"""Forms made from an engine's parameters."""

import json
import operator
from collections.abc import Collection, Iterable, Mapping
from decimal import Context, Decimal
from types import UnionType
from typing import Any, ClassVar, Union, get_args, get_origin

from django import forms
from pydantic.fields import FieldInfo

from careweb.pages import refusals_into
from careweb.untouched import keep_untouched_text
from mining.engines.parameters import (
    AS_A_FRACTION,
    Parameters,
    choices_of,
    is_advanced,
    is_share,
    percent_text,
)

_FIELD_OF_TYPE: dict[object, type[forms.Field]] = {
    bool: forms.BooleanField,
    int: forms.IntegerField,
    float: forms.FloatField,
}
_LIMITS = {
    "gt": (operator.gt, "more than"),
    "ge": (operator.ge, "at least"),
    "lt": (operator.lt, "less than"),
    "le": (operator.le, "at most"),
}


def show_when(field: forms.Field, other: str, values: Iterable[object]) -> None:
    """Have the page show a field only while the `other` has one of these values."""
    field.shown_when = json.dumps([other, list(values)])  # type: ignore[attr-defined]


class PercentField(forms.DecimalField):
    """A fraction, typed as a percentage. Decimal arithmetic returns an untouched value exactly."""

    def __init__(self, declared: FieldInfo) -> None:
        super().__init__(
            label=f"{declared.title} (%)",
            help_text=(declared.description or "").removesuffix(AS_A_FRACTION),
            required=declared.is_required(),
            widget=forms.NumberInput({"min": 0, "max": 100}),
        )
        self.limits = [
            (holds, words, getattr(limit, name))
            for limit in declared.metadata
            for name, (holds, words) in _LIMITS.items()
            if hasattr(limit, name)
        ]

    def prepare_value(self, value: object) -> object:
        return percent_text(value) if isinstance(value, int | float) else value

    def has_changed(self, initial: Any, data: Any) -> bool:
        return super().has_changed(self.to_python(self.prepare_value(initial)), data)

    def clean(self, value: object) -> float | None:
        percent: Decimal | None = super().clean(value)
        if percent is None:
            return None
        fraction = float(percent.scaleb(-2, Context(traps=[])))  # A huge one becomes infinite.
        if not all(holds(fraction, bound) for holds, _, bound in self.limits):
            allowed = " and ".join(f"{words} {percent_text(bound)}%" for _, words, bound in self.limits)
            raise forms.ValidationError(f"Enter {allowed}.")
        return fraction


class ParametersForm(forms.Form):
    """A form with a field for each parameter. When it is valid, `checked` holds the parameters.

    A subclass may declare its own field for any of them.
    """

    parameters: type[Parameters]
    leave_out: ClassVar[Collection[str]] = ()
    # Field name to (another field, its values): the field applies only while the other has one of them.
    shown_when: ClassVar[Mapping[str, tuple[str, list[str]]]] = {}
    checked: Any

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        for name, declared in self.parameters.model_fields.items():
            if name not in self.leave_out:
                self.put(name, self.fields.pop(name) if name in self.fields else _field_for(declared))

    def put(self, name: str, field: forms.Field) -> None:
        """Use this field for a parameter. Its words and default still come from the declaration."""
        declared = self.parameters.model_fields[name]
        field.label = field.label or declared.title
        field.help_text = field.help_text or _sentence(declared.description or "")
        if field.initial is None and not declared.is_required():
            field.initial = declared.default
        field.folded = is_advanced(declared)  # type: ignore[attr-defined]
        if name in self.shown_when:
            show_when(field, *self.shown_when[name])
        self.fields[name] = field

    def values(self) -> dict[str, object]:
        """Return what was entered for the parameters. A number or choice left empty takes its default."""
        entered = {name: self.cleaned_data.get(name) for name in self.parameters.model_fields}
        return {name: value for name, value in entered.items() if value is not None}

    def applies(self, name: str) -> bool:
        """Return whether the field is on screen, given the choice in the field that it depends on."""
        if not (condition := getattr(self.fields[name], "shown_when", None)):
            return True
        other, values = json.loads(condition)
        return (self[other].value() or self.fields[other].initial) in values

    def clean(self) -> dict[str, Any]:
        keep_untouched_text(self)
        for name in self.fields:
            if not self.applies(name):  # It may hold anything, left from another choice.
                self.errors.pop(name, None)
                self.cleaned_data.pop(name, None)
        if not self.errors:
            with refusals_into(self):
                self.checked = self.parameters.checked(self.values())
        return self.cleaned_data


def _sentence(text: str) -> str:
    """Add the full stop that an option's help on the command line lacks."""
    return f"{text}." if text and not text.endswith((".", "?")) else text


def _field_for(declared: FieldInfo) -> forms.Field:
    if is_share(declared):
        return PercentField(declared)
    required = declared.is_required()
    if choices := choices_of(declared):
        few = len(choices) <= 4 and not is_advanced(declared)
        blank = [("", "Automatic")] if declared.default is None else []
        widget = forms.RadioSelect if few else forms.Select
        options = [*blank, *choices.items()]
        return forms.TypedChoiceField(choices=options, widget=widget, required=required, empty_value=None)
    kind: object = declared.annotation
    if get_origin(kind) in (Union, UnionType):
        kind = get_args(kind)[0]
    if kind in _FIELD_OF_TYPE:
        return _FIELD_OF_TYPE[kind](required=required)
    return forms.CharField(required=required, empty_value=None)
