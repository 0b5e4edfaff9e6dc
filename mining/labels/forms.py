from itertools import count
from typing import Any, cast

from django import forms
from django.db.models import Count
from django.http import QueryDict

from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from mining.labels.services import rounds
from mining.models.labels import Label
from mining.models.review import Verdict
from mining.models.studies import Run
from mining.review.services.queue import Queue

MAX_PER_STRATUM = 5000
ANSWERS = {"anomalous": True, "normal": False, "none": None} | dict.fromkeys(Label.Kind.values, True)


class RoundForm(forms.Form):
    name = forms.CharField(max_length=100)
    flagged = forms.IntegerField(
        label="Flagged cases to draw", min_value=1, max_value=MAX_PER_STRATUM, initial=30
    )
    unflagged = forms.IntegerField(
        label="Unflagged cases to draw", min_value=1, max_value=MAX_PER_STRATUM, initial=60
    )
    raters = forms.TypedMultipleChoiceField(
        coerce=int,
        widget=forms.CheckboxSelectMultiple,
        help_text="Each labels every case. Two or more show how far they agree. An answer on a case that the "
        "rater has already reviewed is not blind, and is left out.",
    )

    def __init__(self, data: QueryDict | None, *, member: Member, run: Run) -> None:
        taken = list(run.study.dataset.rounds.values_list("name", flat=True))
        name = next(it for number in count(len(taken) + 1) if (it := f"Round {number}") not in taken)
        super().__init__(data, initial={"name": name, "raters": [member.pk]})
        self.colleagues = member.hospital.members_who_can(Permission.ANNOTATE)
        of_flagged = Verdict.objects.filter(case__in=Queue(run).flagged.values("trace__case"))
        seen = dict(of_flagged.values_list("reviewer").annotate(Count("case", distinct=True)))
        notes = {user: f" (has reviewed {cases:,} of the flagged)" for user, cases in seen.items()}
        raters = [(it.pk, it.user.name + notes.get(it.user_id, "")) for it in self.colleagues]
        cast(forms.ChoiceField, self.fields["raters"]).choices = raters
        flagged, others = map(len, rounds.strata_of(run))
        self.fields[
            "flagged"
        ].help_text = f"At random from the {flagged:,} flagged. They show how many are right."
        self.fields[
            "unflagged"
        ].help_text = f"At random from the other {others:,}. They show what was missed."

    def clean_raters(self) -> list[Member]:
        return [it for it in self.colleagues if it.pk in self.cleaned_data["raters"]]


class AnswerForm(forms.Form):
    """Its cleaned data are a label's `anomalous` and `kind`."""

    answer = forms.ChoiceField(choices=[(it, it) for it in ANSWERS])

    def clean(self) -> dict[str, Any]:
        answer = self.cleaned_data.get("answer", "none")
        return {"anomalous": ANSWERS[answer], "kind": answer if answer in Label.Kind.values else ""}


class CountForm(forms.Form):
    count = forms.IntegerField(min_value=1, max_value=10**9)


class DeleteRoundForm(forms.Form):
    colleagues_answers = forms.IntegerField(min_value=0)
