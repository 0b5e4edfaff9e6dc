"""The forms that open, change and close an action."""

from typing import Any

from django import forms
from django.http import QueryDict

from careweb.accounts.models import Member
from careweb.untouched import keep_untouched_text
from mining.actions.services import actions
from mining.cases.services import cases
from mining.models.actions import Action
from mining.models.datasets import Case
from mining.models.indicators import SavedIndicator


class Text(forms.CharField):
    """Browsers cut pasted text at `maxlength` without a word, so only the server checks its length."""

    def __init__(self, label: str, help_text: str = "", **others: Any) -> None:
        usual = {"required": False, "max_length": actions.MAX_TEXT, "widget": forms.Textarea({"rows": 3})}
        options: dict[str, Any] = {**usual, **others}
        super().__init__(label=label, help_text=help_text, **options)

    def widget_attrs(self, widget: forms.Widget) -> dict[str, Any]:
        return {}


def _day(label: str, help_text: str = "", *, required: bool = True) -> forms.DateField:
    widget = forms.DateInput({"type": "date"}, "%Y-%m-%d")
    return forms.DateField(label=label, help_text=help_text, widget=widget, required=required)


class ActionForm(forms.Form):
    title = Text(
        "What will be done",
        "Name no patient here: it appears on charts and in the committee’s pack.",
        required=True,
        max_length=actions.MAX_TITLE,
        widget=forms.TextInput({"autocomplete": "off"}),
    )
    cause = Text("Cause", "Why it went wrong, as far as you know. Researchers cannot see actions.")
    owner = forms.ModelChoiceField(
        Member.objects.none(), help_text="It stays on their home page until it is closed."
    )
    due_on = _day("Due")
    indicator = forms.ModelChoiceField(
        SavedIndicator.objects.none(),
        required=False,
        empty_label="None",
        help_text="Its chart will show whether the action helped.",
    )
    started_on = _day("Started", "The figure before the action ends here.")
    unlink = forms.ModelMultipleChoiceField(
        Case.objects.none(), required=False, label="Remove these cases", widget=forms.CheckboxSelectMultiple
    )

    def __init__(self, data: QueryDict | None, member: Member, action: Action) -> None:
        names = ("title", "cause", "owner", "due_on", "indicator", "started_on")
        super().__init__(data, initial={name: getattr(action, name) for name in names})
        fields: dict[str, Any] = self.fields
        fields["owner"].queryset = actions.possible_owners(member)
        fields["owner"].label_from_instance = lambda owner: owner.user.name
        fields["indicator"].queryset = action.dataset.indicators.order_by("name")
        if action.pk and action.cases.exists():
            fields["unlink"].queryset = action.cases.order_by("identifier")
            fields["unlink"].label_from_instance = lambda case: cases.name_of(member, case)
        else:
            del fields["unlink"]

    def clean(self) -> dict[str, Any]:
        keep_untouched_text(self)
        return self.cleaned_data


class NoteForm(forms.Form):
    """One form for all that an action's page does, so that each button takes the note along."""

    text = Text("Note")
    closed_on = _day("Done on", "The figure after the action starts here.", required=False)
