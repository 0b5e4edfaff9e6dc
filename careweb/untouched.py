"""Keeps stored text as it is when its box was not touched, though a browser may have respelled it."""

import re

from django import forms


def is_untouched(field: forms.BoundField) -> bool:
    """Return whether a browser sent a text back unchanged.

    Browsers drop line breaks from a box of one line, and send all others as CR LF.
    """
    shown, sent = field.field.prepare_value(field.initial), field.data
    if not (isinstance(shown, str) and isinstance(sent, str)):
        return False
    line_break = "\n" if isinstance(field.field.widget, forms.Textarea) else ""
    return re.sub(r"\r\n?|\n", line_break, shown) == re.sub(r"\r\n?|\n", line_break, sent)


def keep_untouched_text(form: forms.BaseForm) -> None:
    """Put the initial text, lines of text or order of choices back into `cleaned_data`."""
    for field in form:
        if (
            isinstance(field.field, forms.MultipleChoiceField)
            and field.initial
            and set(form.cleaned_data.get(field.name, ())) == set(field.initial)
        ):
            form.cleaned_data[field.name] = list(field.initial)
        if isinstance(field.field, forms.CharField) and field.initial and is_untouched(field):
            cleaned = form.cleaned_data.get(field.name)
            if cleaned and isinstance(cleaned, str) == isinstance(field.initial, str):
                form.cleaned_data[field.name] = field.initial
