"""The filters of a list of cases."""

from django import forms
from django.http import HttpRequest

from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from careweb.errors import Refusal
from careweb.pages import FilterForm
from mining.cases.services import lists, saved
from mining.datasets.services.logs.quality import CHECKS
from mining.engines.logs.cohorts import Definition
from mining.models.datasets import Vocabulary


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
        self._chosen: Definition | None = None
        self.refusal = ""  # Why the cohort that was asked for cannot be used. The list is then empty.
        # Not by `value`, which would check the form before its choices are complete.
        if asked := self.data.get("cohort"):
            cohort = next((it for pk, it in self.cohorts.items() if str(pk) == asked), None)
            try:
                if not cohort:
                    raise Refusal("That cohort has been deleted, or your role cannot use it. Choose another.")
                self._chosen = saved.usable_definition(cohort)
            except Refusal as refusal:
                self.refusal = str(refusal)

    def criteria(self) -> lists.Criteria:
        return lists.Criteria(self.value("search"), self.value("activity"), self.value("flaw"), self._chosen)


class CaseListFilter(CaseFilter):
    flaw = forms.ChoiceField(
        label="Data quality",
        choices=[("", "Any"), *((check.name, check.title) for check in CHECKS)],
        required=False,
    )
    order = forms.ChoiceField(required=False)

    def __init__(self, request: HttpRequest, member: Member, vocabulary: Vocabulary) -> None:
        super().__init__(request, member, vocabulary)
        self.offer("order", [(it, lists.ORDERS[it]) for it in lists.orders_for(member, self._chosen)])
