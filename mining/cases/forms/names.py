"""Fields that find names, such as activities, in a datalist of the page."""

from typing import Any

from django import forms


class Picker(forms.SelectMultiple):
    """The names chosen so far, and a box that finds more in the datalist whose id is in `list`."""

    template_name = "cohorts/picker.html"


class NamesField(forms.MultipleChoiceField):
    """Any name will do: one that this version of the data lacks may be in the next."""

    def __init__(self, label: str, help_text: str = "", among: str = "activities") -> None:
        super().__init__(label=label, help_text=help_text, required=False, widget=Picker({"list": among}))

    def valid_value(self, value: Any) -> bool:
        return True

    def to_python(self, value: Any) -> list[str]:
        # Browsers send every line break as CR LF.
        return sorted({name.replace("\r\n", "\n") for name in super().to_python(value) or () if name})


def name_box(among: str, placeholder: str) -> forms.TextInput:
    """Return a box for one name, in place of a menu that would be too long. `among` is a datalist's id."""
    return forms.TextInput({"list": among, "placeholder": placeholder, "autocomplete": "off"})
