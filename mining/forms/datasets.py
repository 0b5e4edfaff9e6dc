from django import forms
from django.http import HttpRequest, QueryDict

from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from careweb.pages import FilterForm
from mining.engines.logs.cohorts import Definition
from mining.models.datasets import Dataset, Vocabulary
from mining.services.cohorts import saved
from mining.services.logs.quality import CHECKS

BY_WAIT = "wait"


class DatasetForm(forms.Form):
    name = forms.CharField(max_length=100)

    def __init__(self, data: QueryDict | None, dataset: Dataset) -> None:
        super().__init__(data, initial={"name": dataset.name, "shared_attributes": dataset.shared_attributes})
        of_current = Vocabulary.objects.filter(version=dataset.version)
        if names := set().union(*of_current.values_list("attributes", "event_attributes").first() or ()):
            self.fields["shared_attributes"] = forms.MultipleChoiceField(
                label="Attributes that researchers and studies may use",
                help_text="Leave out any that could identify a patient, such as a name, a number or a date.",
                choices=[(name, name) for name in sorted(names, key=str.casefold)],
                widget=forms.CheckboxSelectMultiple,
                required=False,
            )


class CaseSearch(FilterForm):
    search = forms.CharField(required=False, widget=forms.SearchInput({"autocomplete": "off"}))

    def __init__(self, request: HttpRequest, member: Member) -> None:
        super().__init__(request)
        identified = member.can(Permission.SEE_IDENTITY)
        self.fields["search"].label = "Identifier or pseudonym" if identified else "Pseudonym"


class CaseFilter(CaseSearch):
    activity = forms.TypedChoiceField(label="Has the activity", coerce=int, empty_value=None, required=False)
    cohort = forms.TypedChoiceField(coerce=int, empty_value=None, required=False)

    def __init__(self, request: HttpRequest, member: Member, vocabulary: Vocabulary) -> None:
        super().__init__(request, member)
        by_name = sorted(enumerate(vocabulary.activities), key=lambda pair: pair[1].casefold())
        self.offer("activity", [("", "Any"), *by_name])
        self.cohorts = {cohort.pk: cohort for cohort in saved.cohorts_of(member, vocabulary.version.dataset)}
        self.offer("cohort", [("", "Any"), *self.cohorts.items()])
        if not self.cohorts:
            del self.fields["cohort"]

    def chosen_cohort(self) -> Definition | None:
        cohort = self.cohorts.get(self.value("cohort"))
        return saved.usable_definition(cohort) if cohort else None


class CaseListFilter(CaseFilter):
    flaw = forms.ChoiceField(
        label="Quality",
        choices=[("", "Any"), *((check.name, check.title) for check in CHECKS)],
        required=False,
    )
    order = forms.ChoiceField(required=False)

    def __init__(self, request: HttpRequest, member: Member, vocabulary: Vocabulary) -> None:
        super().__init__(request, member, vocabulary)
        # An order by date would tell a researcher who came before whom.
        by_date = [("-started_at", "Latest first"), ("started_at", "Earliest first")]
        first = by_date if member.can(Permission.SEE_IDENTITY) else [("position", "By pseudonym")]
        # Not by `value`, which would check the form before its choices are complete.
        cohort = next((it for pk, it in self.cohorts.items() if str(pk) == self.data.get("cohort")), None)
        if cohort and saved.definition_of(cohort).waits:
            first = [(BY_WAIT, "Longest wait"), *first]
        self.offer(
            "order",
            [*first, ("-stay", "Longest stay"), ("stay", "Shortest stay"), ("-event_count", "Most events")],
        )
        self.ordering = self.value("order") or first[0][0]
