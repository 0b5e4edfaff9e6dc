"""The forms of a recipe's parts: a table, and each of its events, attributes, look-ups and filters.

They only carry values. The recipe as a whole checks them, since one part can name another.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, ClassVar, get_origin

from django import forms
from django.http import QueryDict
from django.utils.safestring import SafeString

from mining.engines.logs.recipes.recipe import Attribute, EventStep, Lookup, RowFilter, TableRecipe, Times
from mining.engines.parameters import Parameters, choices_of

Values = dict[str, Any]
ROLES = {"events": "Events", "attributes": "Attributes only", "unused": "Nothing of its own"}


class _Selects(forms.Select):
    """Several menus under one name, for a list whose order counts."""

    def __init__(self, count: int, label: str) -> None:
        super().__init__()
        self.count, self.label = count, label

    def render(self, name: str, value: Any, attrs: Any = None, renderer: Any = None) -> SafeString:
        html = SafeString()
        for place, one in enumerate([*value, *[""] * (self.count - len(value))]):
            own = {"id": f"{attrs['id']}-{place}", "aria-label": f"{self.label} {place + 1}"} if place else {}
            html += super().render(name, one, attrs | own, renderer)
        return html


class Part(forms.Form):
    """One part of a recipe. Every value is sent, in a hidden field unless `show` has put it on screen."""

    model: ClassVar[type[Parameters]]
    extra: ClassVar[Values] = {"use": True, "more": False}  # The page's own state, with its defaults.
    skipped: ClassVar[Collection[str]] = ()

    def __init__(self, prefix: str, values: Values) -> None:
        super().__init__(prefix=prefix, initial=values, use_required_attribute=False)
        for name, default in self.defaults().items():
            widget = forms.MultipleHiddenInput if isinstance(default, list) else forms.HiddenInput
            self.fields[name] = forms.Field(widget=widget, required=False)
        self.shown: list[str] = []

    @classmethod
    def defaults(cls) -> Values:
        values: Values = {}
        for name, field in cls.model.model_fields.items():
            if name not in cls.skipped:
                is_list = get_origin(field.annotation) is tuple
                values[name] = [] if is_list else "" if field.is_required() else field.default
        return values | cls.extra

    @classmethod
    def read(cls, data: QueryDict, prefix: str) -> Values:
        values: Values = {}
        for name, default in cls.defaults().items():
            key = f"{prefix}-{name}"
            if isinstance(default, bool):
                values[name] = data.get(key, "False") != "False"
            elif isinstance(default, list):  # A filter can look for an empty cell.
                values[name] = [value for value in data.getlist(key) if value or name == "values"]
            else:
                values[name] = data.get(key) or (None if default is None else "")
        return values

    @classmethod
    def for_recipe(cls, values: Values) -> Values:
        return {name: value for name, value in values.items() if name not in cls.extra}

    def main_fields(self) -> list[forms.BoundField]:
        return [self[name] for name in self.shown]

    def show(self, name: str, widget: forms.Widget, label: str = "", help_text: str = "") -> None:
        declared = self.model.model_fields.get(name)
        kind = forms.BooleanField if isinstance(widget, forms.CheckboxInput) else forms.Field
        self.fields[name] = field = kind(widget=widget, required=False, help_text=help_text)
        field.label = label or (declared.title if declared else "")
        field.choices = getattr(widget, "choices", ())  # type: ignore[attr-defined]
        if name not in ("use", "more"):
            self.shown.append(name)

    def tick(self, name: str, label: str = "", help_text: str = "") -> None:
        self.show(name, forms.CheckboxInput(), label, help_text)

    def menu(
        self,
        name: str,
        columns: Iterable[str],
        label: str = "",
        help_text: str = "",
        count: int = 0,
        none: str = "None",
    ) -> None:
        """Offer columns. With a `count`, in at least that many menus."""
        widget = _Selects(count, label) if count else forms.Select()
        widget.choices = [("", none), *self._with_chosen(name, columns)]
        self.show(name, widget, label, help_text)

    def boxes(self, name: str, columns: Iterable[str], label: str = "") -> None:
        """Offer columns to tick. The ticked ones come first, and so keep their order."""
        choices = self._with_chosen(name, [*self.initial[name], *columns])
        self.show(name, forms.CheckboxSelectMultiple(choices=choices), label)

    def _with_chosen(self, name: str, columns: Iterable[str]) -> list[tuple[str, str]]:
        """Keep on offer a column that has gone, so that the message about it can be acted on."""
        chosen = self.initial[name] if isinstance(self.initial[name], list) else [self.initial[name]]
        return [(column, column) for column in dict.fromkeys([*columns, *filter(None, chosen)])]


class CasePart(Part):
    """What a case is. Its start and end are asked for with the rest of the table of cases."""

    model = Times
    extra: ClassVar[Values] = {"table": "", "column": ""}

    def offer(self, tables: Sequence[str], columns: Sequence[str], times: Sequence[str] | None) -> "CasePart":
        if len(tables) > 1:
            self.menu("table", tables, "The table that lists the cases")
        none = "Row" if self.initial["table"] else "Choose a column"
        self.menu("column", columns, "There is one case for each", none=none)
        if times is not None:
            self.menu("start", times, "A stay starts at")
            self.menu("end", times, "A stay ends at")
            del self.shown[-2:]
        return self


class TablePart(Part):
    model = TableRecipe
    extra: ClassVar[Values] = {"role": "", "role_was": ""}
    skipped = TableRecipe.model_fields.keys() - {"case", "patient", "status", "other_columns"}

    def offer(self, columns: Sequence[str], *, is_alone: bool, has_cases: bool) -> "TablePart":
        self.menu("status", columns, "Status column", "Leaves out what it marks as cancelled or not given.")
        self.tick("other_columns", "Keep every other column too")
        self.shown.clear()  # The page puts those two beside the filters and the attributes.
        if not (is_alone or has_cases):
            self.show("role", forms.Select(choices=ROLES.items()), "The table gives")
        if self.initial["role"] == "unused" or is_alone:
            return self
        if not has_cases:
            self.menu("case", columns, "Linked to the case by")
        self.menu("patient", columns, "Patient", "" if has_cases else "Used where a row names no case.")
        return self


class EventPart(Part):
    model = EventStep

    def offer(self, columns: Sequence[str], times: Sequence[str]) -> "EventPart":
        more = self.initial["more"]
        self.tick("use", self.initial["start_clock"] or self.initial["start"] or "Event")
        if not self.initial["use"]:
            return self
        self.tick("more", "More")
        self.show("name", forms.TextInput({"autocomplete": "off"}), "Name")
        self.menu("activity", columns, "Plus the text in", count=3 if more else 1)
        self.menu("end", columns if more else times, "Ends at")
        if more:
            for name in ("start", "start_clock", "end_clock", "unit", "resource", "lifecycle", "instance"):
                self.menu(name, columns)
            self.boxes("result", columns)
            self.boxes("attributes", columns)
            days = forms.NumberInput({"min": 0, "step": "any"})
            self.show("within_days", days, help_text=self._explanation("within_days"))
            for name in ("optional", "drop_stray_ends"):
                self.tick(name, help_text=self._explanation(name))
        return self

    def _explanation(self, name: str) -> str:
        return f"{self.model.model_fields[name].description}."


class AttributePart(Part):
    model = Attribute

    def offer(self, columns: Sequence[str]) -> "AttributePart":
        self.tick("use", self.initial["name"] or self.initial["column"])
        self.tick("more", "More")
        if self.initial["more"]:
            self.show("name", forms.TextInput({"autocomplete": "off"}))
            self.menu("column", columns)
            self.show("take", forms.Select(choices=choices_of(Attribute.model_fields["take"]).items()))
            self.menu("order_by", columns)
        return self


class LookupPart(Part):
    model = Lookup

    def offer(self, columns: Sequence[str], keys: Sequence[str]) -> "LookupPart":
        count = 2 if self.initial["more"] else 1
        self.tick("use", self.initial["table"])
        self.tick("more", "Match two columns")
        self.menu("columns", columns, "This table’s column", count=count)
        self.menu("keys", keys, "Matches its column", count=count)
        return self


class FilterPart(Part):
    model = RowFilter
    extra: ClassVar[Values] = {"use": True, "typed": ""}

    @classmethod
    def for_recipe(cls, values: Values) -> Values:
        typed = [line.strip() for line in values["typed"].splitlines() if line.strip()]
        return super().for_recipe(values) | {"values": list(dict.fromkeys([*values["values"], *typed]))}

    def offer(self, counts: Mapping[str, int]) -> "FilterPart":
        self.tick("use", self.initial["column"])
        labels = {value: value or "(empty)" for value in [*counts, *self.initial["values"]]}
        labels |= {value: f"{labels[value]} ({count:,})" for value, count in counts.items()}
        rows = "Keep only the rows with" if self.initial["keep"] else "Leave out the rows with"
        if labels:
            self.show("values", forms.CheckboxSelectMultiple(choices=labels.items()), rows)
        if not counts:
            label = "Other values" if labels else rows
            self.show("typed", forms.Textarea({"rows": 2}), label, "One value a line.")
        self.tick("keep", "Keep only these rows instead")
        return self
