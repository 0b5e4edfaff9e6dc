"""The form field that edits a list of criteria, with a row for each.

The list `x` posts the keys of its rows under `x`, and the boxes of a row under `x-KEY-FIELD`. A stored
criterion's key is its index, so that a box which nobody touched keeps its stored value.
"""

from collections.abc import Sequence
from functools import cached_property
from itertools import islice
from typing import Any
from urllib.parse import urlencode

from django import forms
from django.core.exceptions import PermissionDenied

from careweb.errors import Refusal
from mining.cases.forms.criterion import Editor, PartForm
from mining.cases.services import criteria as service
from mining.cases.services.deriving import SOURCES
from mining.datasets.services.logs.offered import first_that_fit
from mining.engines.criteria.base import (
    MAX_CRITERIA,
    MAX_DEPTH,
    Criterion,
    check_size,
)
from mining.engines.criteria.logic import Combination, Not

MAX_CODES_OFFERED = 10_000  # Of claims. Their names cannot be typed from memory, so more are listed.
_HIDDEN = "hidden"  # In place of the kind of a stored criterion that the member may not see.


class CriteriaField(forms.Field):
    """A list of criteria, with nested groups. Its cleaned value is a tuple that the member may ask.

    Add it in the form's `__init__`, render it with `{{ form.NAME }}`, and put `{{ form.media }}` in the head.
    """

    widget: "CriteriaWidget"

    def __init__(self, editor: Editor, initial: Sequence[Criterion] = (), label: str = "Criteria") -> None:
        widget = CriteriaWidget(editor, initial)
        super().__init__(label=label, initial=tuple(initial), required=False, widget=widget)

    def clean(self, value: "CriterionRows") -> tuple[Criterion, ...]:
        editor = self.widget.editor
        if value.problems:
            raise forms.ValidationError(value.problems)
        try:
            check_size(value.criteria)
            service.check_allowed(
                editor.member, editor.dataset, value.criteria, shared_only=editor.shared_only
            )
        except (Refusal, PermissionDenied, ValueError) as refusal:
            raise forms.ValidationError(str(refusal)) from None
        return value.criteria

    def has_changed(self, initial: Any, data: Any) -> bool:
        return bool(data.problems) or data.criteria != tuple(initial)


class CriteriaWidget(forms.Widget):
    template_name = "cases/criteria/widget.html"
    use_fieldset = True

    class Media:
        css = {"all": ["css/criteria.css"]}
        js = [forms.Script("js/criteria.js", defer=True)]

    def __init__(self, editor: Editor, stored: Sequence[Criterion]) -> None:
        super().__init__()
        self.editor, self.stored = editor, stored
        self._posted: CriterionRows | None = None

    def value_from_datadict(self, data: Any, files: Any, name: str) -> "CriterionRows":
        self._posted = self._posted or CriterionRows(self.editor, data, name, self.stored)
        return self._posted

    def get_context(self, name: str, value: Any, attrs: Any) -> dict[str, Any]:
        dataset = self.editor.dataset
        activities = SOURCES[dataset.kind].choices(dataset.version)
        is_log = dataset.kind == dataset.Kind.LOG
        names = first_that_fit(activities) if is_log else islice(activities, MAX_CODES_OFFERED)
        return {
            "rows": value
            if isinstance(value, CriterionRows)
            else CriterionRows(self.editor, None, name, self.stored),
            "activities": [(name, activities[name]) for name in names],
            "suggestions_url": self.editor.url("criteria:suggestions"),
        }


class CriterionRows:
    """The rows of a list of criteria: as posted, or as stored if the list is not in `data`."""

    def __init__(
        self, editor: Editor, data: Any, name: str, stored: Sequence[Criterion], depth: int = 0
    ) -> None:
        self.editor, self.name, self.depth, self.error = editor, name, depth, ""
        stored_by_key = {str(index): criterion for index, criterion in enumerate(stored)}
        if data is None or name not in data:
            data, keys = None, list(stored_by_key)
        elif depth > MAX_DEPTH or (not depth and sum(key.endswith("-kind") for key in data) > MAX_CRITERIA):
            self.error = f"There can be at most {MAX_CRITERIA} criteria, in groups at most {MAX_DEPTH} deep."
            data, keys = None, list(stored_by_key)
        else:
            posted = dict.fromkeys(forms.SelectMultiple().value_from_datadict(data, data, name))
            keys = [key for key in posted if key][: MAX_CRITERIA + 1]
        self.rows = [CriterionRow(self, key, data, stored_by_key.get(key)) for key in keys]

    @cached_property
    def criteria(self) -> tuple[Criterion, ...]:
        """Those of the rows that have no problem."""
        return tuple(row.criterion for row in self.rows if row.criterion)

    @cached_property
    def problems(self) -> list[str]:
        return [self.error] if self.error else [problem for row in self.rows for problem in row.problems]

    @property
    def menu(self) -> list[tuple[str, str]]:
        """The title of each kind that can be added, with the URL of a new row."""
        query = urlencode({"list": self.name, "depth": self.depth})
        return [
            (criterion.title, f"{self.editor.row_url}&{query}&kind={kind}")
            for kind, criterion in self.editor.kinds.items()
            if self.depth < MAX_DEPTH - 1 or not issubclass(criterion, Combination)
        ]


class CriterionRow:
    """One criterion of a list. The negation of a single one is shown as a choice in that one's row."""

    def __init__(
        self, rows: CriterionRows, key: str, data: Any, stored: Criterion | None, kind: str = ""
    ) -> None:
        self.list_name, self.key, self.prefix = rows.name, key, f"{rows.name}-{key}"
        if data is not None and data.get(f"{self.prefix}-kind") == _HIDDEN:
            data = None
        self._stored, self._is_posted, self.is_negated = stored, data is not None, False
        if (
            isinstance(stored, Not)
            and len(stored.criteria) == 1
            and not isinstance(stored.criteria[0], Combination)
        ):
            stored, self.is_negated = stored.criteria[0], True
        self.form: PartForm | None = None
        visibility = rows.editor.visibility
        if stored and not isinstance(stored, Combination) and not visibility.allows(stored.reveals):
            # Its values stay out of the page. It is kept until someone removes its row.
            self.title, self.kind = stored.describe(visibility), _HIDDEN
            return
        self.kind = data.get(f"{self.prefix}-kind") if data is not None else stored.kind if stored else kind
        if data is not None:
            self.is_negated = bool(data.get(f"{self.prefix}-negated"))
        if self.kind != (stored and stored.kind):
            self._stored = stored = None
        criterion = type(stored) if stored else rows.editor.kinds.get(self.kind)
        self.title = criterion.title if criterion else "A criterion that is not available here"
        if criterion:
            nested = None
            if issubclass(criterion, Combination):
                inside = stored.criteria if isinstance(stored, Combination) else ()
                nested = CriterionRows(rows.editor, data, f"{self.prefix}-criteria", inside, rows.depth + 1)
            self.form = PartForm(rows.editor, criterion, data, self.prefix, stored, nested)

    @cached_property
    def criterion(self) -> Criterion | None:
        if not (self.form and self._is_posted):
            return self._stored
        if self.problems:
            return None
        checked = self.form.checked
        assert isinstance(checked, Criterion)
        return Not(criteria=(checked,)) if self.is_negated else checked

    @property
    def problems(self) -> list[str]:
        if not self.form:
            return [] if self._stored else [f"{self.title}: remove it."]
        return [f"{self.title}: {problem}" for problem in self.form.problems]
