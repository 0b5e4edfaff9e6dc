"""The filters of a list of cases."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from django import forms
from django.http import HttpRequest

from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from careweb.errors import Refusal
from careweb.pages import FilterForm
from mining.cases.criteria import NO_SUCH_COHORT
from mining.cases.forms.criteria import CriteriaField
from mining.cases.forms.criterion import Editor
from mining.cases.forms.names import name_box
from mining.cases.services import lists, saved
from mining.datasets.services.logs.activities import step_names
from mining.datasets.services.logs.offered import first_that_fit
from mining.datasets.services.logs.quality import CHECKS
from mining.engines.criteria.base import Criterion
from mining.engines.criteria.cohorts import Definition
from mining.models.datasets import Dataset, Version


class CaseSearch(FilterForm):
    """A search for a case by its identifier or pseudonym."""

    search = forms.CharField(required=False, widget=forms.SearchInput({"autocomplete": "off"}))

    def __init__(self, request: HttpRequest, member: Member) -> None:
        super().__init__(request)
        identified = member.can(Permission.SEE_IDENTITY)
        self.fields["search"].label = "Identifier or pseudonym" if identified else "Pseudonym"


class CaseFilter(CaseSearch):
    """A search, an activity, a cohort and any criteria. Render it with `cases/filtered_list.html`."""

    activity = forms.ChoiceField(label="Has the activity", required=False)
    cohort = forms.TypedChoiceField(coerce=int, empty_value=None, required=False)

    def __init__(self, request: HttpRequest, member: Member, dataset: Dataset, version: Version) -> None:
        super().__init__(request, member)
        self.refusal = ""  # Why the filters cannot be used. The list is then empty.
        names = sorted({*version.vocabulary.activities, *step_names(version)}, key=str.casefold)
        if len(first_that_fit(names)) < len(names):  # The criteria's datalist suggests the commonest.
            self.fields["activity"].widget = name_box("criteria-activities", "Any")
        self.offer("activity", [("", "Any"), *((name, name) for name in names)])
        cohorts = {str(cohort.pk): cohort for cohort in saved.cohorts_of(member, dataset)}
        self.offer("cohort", [("", "Any"), *cohorts.items()])
        if not cohorts:
            del self.fields["cohort"]
        self.fields["criteria"] = CriteriaField(
            Editor(member, dataset), label="A case must meet all of these"
        )
        # Not by `value`, which would check the form before its choices are complete.
        self._cohort: Definition | None = None
        self._criteria: Sequence[Criterion] = ()
        with self.refusals():
            if (activity := self.data.get("activity")) and activity not in names:
                raise Refusal("The log no longer has that activity. Choose another.")
            if asked := self.data.get("cohort"):
                if asked not in cohorts:
                    raise Refusal(NO_SUCH_COHORT)
                self._cohort = saved.usable_definition(cohorts[asked])
            if (rows := self["criteria"].data).problems:
                raise Refusal(" ".join(rows.problems))
            self._criteria = rows.criteria

    @contextmanager
    def refusals(self) -> Iterator[None]:
        """Keep a refusal's message, to show in place of the rows."""
        try:
            yield
        except Refusal as refusal:
            self.refusal = str(refusal)

    def list_filter(self) -> lists.ListFilter:
        """Return what is asked, or raise `Refusal` if that cannot be used."""
        if refusal := self.refusal or ("criteria" in self.errors and str(self.errors["criteria"][0])):
            raise Refusal(refusal)
        search, activity, flaw = map(self.value, ("search", "activity", "flaw"))
        return lists.ListFilter(search, activity, flaw, self._cohort, self._criteria)


class CaseListFilter(CaseFilter):
    """The filters and the order of a log's own list."""

    flaw = forms.ChoiceField(
        label="Data quality",
        choices=[("", "Any"), *((check.name, check.title) for check in CHECKS)],
        required=False,
    )
    order = forms.ChoiceField(required=False)

    def __init__(self, request: HttpRequest, member: Member, log: Dataset) -> None:
        super().__init__(request, member, log, log.version)
        # By its cohort alone: the menu is not drawn again while criteria are edited.
        orders = lists.orders_for(member, log.version, lists.ListFilter(cohort=self._cohort))
        self.offer("order", [(order, lists.ORDERS[order]) for order in orders])
