"""The form in which a pathway's steps are given a log's names."""

from django import forms
from django.http import QueryDict

from mining.engines.pathways.names import NameMatch
from mining.pathways.services.names import Proposal

LEAVE_OUT = "out"


class NamesForm(forms.Form):
    """A list for each step that the log lacks. An option that is a name begins with "="."""

    revision = forms.IntegerField(widget=forms.HiddenInput)

    def __init__(self, data: QueryDict | None, proposal: Proposal, revision: int) -> None:
        super().__init__(data, initial={"revision": revision})
        self.proposal = proposal
        choices = [
            ("", "Keep it, although this log never has it"),
            (LEAVE_OUT, "Leave the step out: it is not recorded"),
            ("The log calls it", [(f"={name}", name) for name in proposal.activities]),
        ]
        for place, match in enumerate(proposal.matches):
            initial = f"={match.activity}" if match.activity else ""
            self.fields[f"step{place}"] = forms.ChoiceField(
                label=match.step, choices=choices, required=False, initial=initial
            )

    def rows(self) -> list[tuple[NameMatch, forms.BoundField]]:
        return [(match, self[f"step{place}"]) for place, match in enumerate(self.proposal.matches)]

    def names(self) -> dict[str, str | None]:
        chosen = {match.step: self.cleaned_data[field.name] for match, field in self.rows()}
        return {step: None if it == LEAVE_OUT else it[1:] for step, it in chosen.items() if it}
