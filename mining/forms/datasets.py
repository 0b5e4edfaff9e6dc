from django import forms
from django.http import HttpRequest, QueryDict

from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from careweb.pages import FilterForm
from mining.engines.errors import Refusal
from mining.engines.logs.cohorts import Definition
from mining.engines.logs.free_text import MIN_CASES_OF_A_CODE
from mining.models.datasets import Dataset, Vocabulary
from mining.services import lists
from mining.services.cohorts import saved
from mining.services.logs.quality import CHECKS

_TEXT_COLUMNS = {"result": "In results", "resource": "In resources (who did it)"}


class DatasetForm(forms.Form):
    name = forms.CharField(max_length=100)

    def __init__(self, data: QueryDict | None, dataset: Dataset) -> None:
        """Offers what any version has, since earlier ones have runs and can be restored."""
        shared = {
            "shared_attributes": dataset.shared_attributes,
            "shared_free_text": dataset.shared_free_text,
        }
        super().__init__(data, initial={"name": dataset.name, **shared})
        vocabularies = Vocabulary.objects.filter(version__dataset=dataset, version__parent=None)
        attributes: dict[int, set[str]] = {}
        columns: dict[int, set[str]] = {}
        for version, of_cases, of_events, free_text in vocabularies.values_list(
            "version", "attributes", "event_attributes", "free_text"
        ):
            attributes[version], columns[version] = {*of_cases, *of_events}, set(free_text)
        self._offer(
            "shared_attributes",
            "Attributes that researchers and studies may use",
            "Leave out any that could identify a patient, such as a name, a number or a date. "
            "If you untick one, researchers also lose sight of the runs that used it.",
            {name: name for name in set(dataset.shared_attributes).union(*attributes.values())},
            attributes.get(dataset.version.pk, set()),
        )
        self._offer(
            "shared_free_text",
            "Free text that researchers and studies may use",
            f"Numbers, and short values that {MIN_CASES_OF_A_CODE} or more cases have, are always shown. "
            "Share the rest only if it names no patient and gives no date, in later files too.",
            {name: _TEXT_COLUMNS[name] for name in set(dataset.shared_free_text).union(*columns.values())},
            columns.get(dataset.version.pk, set()),
        )

    def _offer(
        self, field: str, label: str, help_text: str, titles: dict[str, str], current: set[str]
    ) -> None:
        if titles:
            self.fields[field] = forms.MultipleChoiceField(
                label=label,
                help_text=help_text,
                choices=[
                    (
                        name,
                        titles[name] if name in current else f"{titles[name]} (not in the current version)",
                    )
                    for name in sorted(titles, key=lambda name: (name not in current, name.casefold()))
                ],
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
        label="Quality",
        choices=[("", "Any"), *((check.name, check.title) for check in CHECKS)],
        required=False,
    )
    order = forms.ChoiceField(required=False)

    def __init__(self, request: HttpRequest, member: Member, vocabulary: Vocabulary) -> None:
        super().__init__(request, member, vocabulary)
        self.offer("order", [(it, lists.ORDERS[it]) for it in lists.orders_for(member, self._chosen)])
