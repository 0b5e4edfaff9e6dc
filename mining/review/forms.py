"""Forms for verdicts, notes, assignments and the review list."""

from typing import Any

from django import forms
from django.http import HttpRequest, QueryDict

from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from mining.cases.forms.criteria import CriteriaField
from mining.cases.forms.criterion import Editor, is_touched
from mining.cases.forms.filters import CaseSearch
from mining.models.review import ReviewRule, Verdict
from mining.review.services import rules
from mining.review.services.queue import STATES, Queue

MAX_NOTE_LENGTH = 2000
# For review/answers.html.
VERDICT_CONTEXT = {
    "note_length": MAX_NOTE_LENGTH,
    "kinds": {
        Verdict.Kind.CARE_PROBLEM: "The care should have been different.",
        Verdict.Kind.JUSTIFIED: "It is unusual, but was right for this patient.",
        Verdict.Kind.DATA_ERROR: "The record is wrong, as with a late or doubled entry.",
        Verdict.Kind.NORMAL: "Nothing unusual happened, so there was nothing to flag.",
        Verdict.Kind.UNSURE: "The record does not say. It counts as neither right nor wrong.",
    },
}


class VerdictForm(forms.Form):
    kind = forms.ChoiceField(choices=Verdict.Kind.choices)
    note = forms.CharField(max_length=MAX_NOTE_LENGTH, required=False)


class NoteForm(forms.Form):
    case = forms.IntegerField(min_value=1, max_value=2**62, required=False)
    note = forms.CharField(max_length=MAX_NOTE_LENGTH, required=False)
    written_at = forms.IntegerField(min_value=1, max_value=10**14, required=False)  # Unix time, in ms.


class AssignForm(forms.Form):
    reviewer = forms.TypedChoiceField(label="To", coerce=int, empty_value=None, required=False)

    def __init__(self, data: QueryDict | None, member: Member) -> None:
        super().__init__(data)
        self.physicians = {it.pk: it for it in member.hospital.members_who_can(Permission.REVIEW)}
        self.fields["reviewer"].choices = [(pk, it.user.name) for pk, it in self.physicians.items()]  # type: ignore[attr-defined]

    def clean_reviewer(self) -> Any:
        return self.physicians.get(self.cleaned_data["reviewer"])


class AssignNextForm(AssignForm):
    count = forms.IntegerField(label="Assign the next", min_value=1, max_value=10_000, initial=10)
    reviewer = forms.TypedChoiceField(label="To", coerce=int)
    field_order = ["count"]


class RuleForm(forms.Form):
    name = forms.CharField(
        max_length=100, help_text="Physicians read it as the reason for a case, and every colleague sees it."
    )

    def __init__(
        self, data: QueryDict | None, member: Member, rule: ReviewRule, *, counting: bool = False
    ) -> None:
        """`counting` asks only for the criteria, and leaves out those that are `unfinished`."""
        super().__init__(data, initial={"name": rule.name})
        self.fields["name"].required = not counting
        stored = rules.definition_of(rule).criteria if rule.pk else ()
        editor = Editor(member, rule.dataset, shared_only=True)
        self.fields["criteria"] = CriteriaField(editor, stored, "A case must meet all of these")
        self.unfinished: list[str] = []

    def clean(self) -> dict[str, Any]:
        entered, rows = self.cleaned_data, self["criteria"].data
        if self.initial["name"] and not is_touched(self["name"]):
            entered["name"] = self.initial["name"]  # The API takes more than this box can spell.
        if rows.problems and not self.fields["name"].required:
            self.unfinished, entered["criteria"] = rows.problems, rows.criteria
            del self.errors["criteria"]
        return entered


class QueueFilter(CaseSearch):
    state = forms.ChoiceField(
        label="Show",
        choices=[
            ("", "All in the queue"),
            ("reviewed", "With any verdict"),
            *STATES.items(),
            ("outside", "Reviewed outside the queue"),
        ],
        required=False,
    )
    rule = forms.TypedChoiceField(label="Meets the rule", coerce=int, empty_value=None, required=False)
    field_order = ["state", "rule"]

    def __init__(self, request: HttpRequest, member: Member, queue: Queue) -> None:
        super().__init__(request, member)
        self._rules = {it.rule.pk: it for it in queue.rules}
        self.offer("rule", [("", "Any or none"), *((pk, it.rule.name) for pk, it in self._rules.items())])
        if not self._rules:
            del self.fields["rule"]

    def chosen_rule(self) -> rules.AppliedRule | None:
        return self._rules.get(self.value("rule"))
