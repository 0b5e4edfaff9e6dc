import json
from collections.abc import Collection, Mapping
from types import UnionType
from typing import Any, ClassVar, Union, get_args, get_origin

from django import forms
from pydantic.fields import FieldInfo

from careweb.pages import refusals_into
from mining.engines.parameters import Parameters, choices_of, is_advanced

_FIELD_OF_TYPE: dict[object, type[forms.Field]] = {
    bool: forms.BooleanField,
    int: forms.IntegerField,
    float: forms.FloatField,
}


class ParametersForm(forms.Form):
    """A field for each parameter, unless a subclass declares its own. When valid, `checked` holds them."""

    parameters: type[Parameters]
    leave_out: ClassVar[Collection[str]] = ()
    # Field name to (another field, its values): the field is on screen only while the other has one of them.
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
            field.shown_when = json.dumps(self.shown_when[name])  # type: ignore[attr-defined]
        self.fields[name] = field

    def values(self) -> dict[str, object]:
        """What was entered for the parameters. A number or choice left empty takes its default."""
        entered = {name: self.cleaned_data.get(name) for name in self.parameters.model_fields}
        return {name: value for name, value in entered.items() if value is not None}

    def clean(self) -> dict[str, Any]:
        if not self.errors:
            with refusals_into(self):
                self.checked = self.parameters.checked(self.values())
        return self.cleaned_data


def _sentence(text: str) -> str:
    """An option's help on the command line has no full stop."""
    return f"{text}." if text and not text.endswith((".", "?")) else text


def _field_for(declared: FieldInfo) -> forms.Field:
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
