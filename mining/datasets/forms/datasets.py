from django import forms
from django.http import QueryDict

from careweb.pages import FilterForm
from mining.engines.logs.free_text import MIN_CASES_OF_A_CODE
from mining.models.datasets import Dataset, Vocabulary

_TEXT_COLUMNS = {"result": "In results", "resource": "In resources (who did it)"}


class DatasetForm(forms.Form):
    name = forms.CharField(max_length=100)

    def __init__(self, data: QueryDict | None, dataset: Dataset) -> None:
        """Offer the attributes of every version, since earlier ones have runs and can be restored."""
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
        self._add_checkboxes(
            "shared_attributes",
            "Attributes that researchers may see and use",
            "Leave out any that could identify a patient, such as a name, a number or a date. "
            "If you untick one, researchers also lose sight of the runs that used it.",
            {name: name for name in set(dataset.shared_attributes).union(*attributes.values())},
            attributes.get(dataset.version.pk, set()),
        )
        self._add_checkboxes(
            "shared_free_text",
            "Free text that researchers and studies may use",
            f"Measurements, and short values that {MIN_CASES_OF_A_CODE} or more patients have, are shown. "
            "Share the rest only if it names no patient and gives no date, in later files too.",
            {name: _TEXT_COLUMNS[name] for name in set(dataset.shared_free_text).union(*columns.values())},
            columns.get(dataset.version.pk, set()),
        )

    def _add_checkboxes(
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


class RecordFilters(FilterForm):
    text = forms.CharField(label="Name or code", required=False, max_length=200)
