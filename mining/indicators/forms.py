"""Forms that define an indicator, mark a change in practice, and choose among its patients."""

from decimal import Decimal
from typing import Any, get_args

from django import forms
from django.http import QueryDict

from careweb.accounts.models import Member
from careweb.pages import FilterForm, refusals_into
from mining.cases.forms.criteria import CriteriaField
from mining.cases.forms.criterion import Editor, PartForm, is_touched
from mining.engines.criteria.base import KINDS
from mining.engines.criteria.events import EventFilter
from mining.engines.indicators.definition import Indicator
from mining.engines.indicators.measures import (
    BetweenEvents,
    Count,
    InTime,
    Measure,
    Meets,
    Stay,
    Time,
    Volume,
)
from mining.engines.indicators.periods import By, period_name
from mining.engines.parameters import percent_text
from mining.indicators.services.indicators import MAX_NAME, MAX_NOTE
from mining.indicators.services.patients import GROUPS, MAX_SENT, Listing
from mining.models.datasets import Dataset
from mining.models.indicators import SavedIndicator
from mining.review.forms import AssignForm
from mining.web.forms import show_when

MEASURES: dict[str, type[Measure]] = {
    it.model_fields["kind"].default: it for it in (InTime, Time, Meets, Stay, Count, Volume)
}
SHARES = [kind for kind, measure in MEASURES.items() if measure.scale == "share"]


class IndicatorForm(forms.Form):
    """When valid, `definition` holds the indicator. What was left automatic is not set in it."""

    kind = forms.ChoiceField(
        label="What to measure",
        choices=[(kind, measure.title) for kind, measure in MEASURES.items()],
        widget=forms.RadioSelect,
    )
    percent = forms.DecimalField(label="Target (%)", required=False, min_value=0, max_value=100)
    target = forms.FloatField(required=False, min_value=0, help_text="For a time, in the unit above.")
    better = forms.ChoiceField(
        label="Better is",
        required=False,
        choices=[("", "Automatic"), ("higher", "Higher"), ("lower", "Lower")],
    )
    by = forms.ChoiceField(
        label="A point for each",
        required=False,
        choices=[("", "Automatic"), *((it, it.capitalize()) for it in get_args(By))],
    )
    name = forms.CharField(
        max_length=MAX_NAME, required=False, help_text="Optional. By default it says what is measured."
    )
    definition: Indicator

    def __init__(
        self,
        data: QueryDict | None,
        member: Member,
        log: Dataset,
        name: str = "",
        stored: Indicator | None = None,
    ) -> None:
        super().__init__(
            data, initial={"kind": "in_time", "name": name} | (_initial(stored) if stored else {})
        )
        editor = Editor(member, log, only_kinds=[kind for kind, it in KINDS.items() if not it.can_change])
        measure, self.suggestions_url = stored.measure if stored else None, editor.url("criteria:suggestions")
        for field, label, criteria in (
            (
                "criteria",
                "The share who meet all of these",
                measure.criteria if isinstance(measure, Meets) else (),
            ),
            ("population", "Only patients who meet all of these", stored.population if stored else ()),
            ("exclusions", "Leave out patients who meet any of these", stored.exclusions if stored else ()),
        ):
            self.fields[field] = CriteriaField(editor, criteria, label)
        show_when(self.fields["percent"], "kind", SHARES)
        show_when(self.fields["target"], "kind", sorted(MEASURES.keys() - SHARES))
        self.pair = _pair_form(editor, data, measure)
        self.stay = PartForm(editor, Stay, data, "stay", measure if isinstance(measure, Stay) else None)
        self.events = PartForm(
            editor, EventFilter, data, "events", measure.events if isinstance(measure, Count) else None
        )

    @property
    def has_criteria(self) -> bool:
        """Whether a population or an exclusion is given, so that their part is unfolded."""
        if not self.is_bound:
            return any(self.fields[it].initial for it in ("population", "exclusions"))
        return any(self[it].data.rows for it in ("population", "exclusions"))

    @property
    def problems(self) -> list[str]:
        own = [f"{field.label}: {error}" for field in self for error in field.errors]
        return [*map(str, self.non_field_errors()), *own]

    def clean(self) -> dict[str, Any]:
        entered, kind = self.cleaned_data, self.cleaned_data.get("kind")
        for hidden in ["target" if kind in SHARES else "percent", *["criteria"] * (kind != "share")]:
            self.errors.pop(hidden, None)  # It may hold anything, left from another kind.
            entered.pop(hidden, None)
        if self.initial["name"] and not is_touched(self["name"]):
            entered["name"] = self.initial["name"]  # The API takes more than this box can spell.
        if kind and (measure := self._measure(kind)) and not self.errors:
            if (percent := entered.get("percent")) is not None:
                entered["target"] = float(percent.scaleb(-2))
            given = {it: entered.get(it) for it in ("population", "exclusions", "better", "by", "target")}
            with refusals_into(self):
                self.definition = Indicator.checked(
                    {"measure": measure}
                    | {it: value for it, value in given.items() if value not in (None, "")}
                )
        return entered

    def _measure(self, kind: str) -> dict[str, Any] | None:
        """Return the measure's values, or add what is wrong with them to the errors."""
        form = {"in_time": self.pair, "time": self.pair, "stay": self.stay, "count": self.events}.get(kind)
        values: dict[str, Any] = {}
        if form and form.problems:
            self.add_error(None, forms.ValidationError(form.problems))
            return None
        if form and form.checked:
            values = {"events": form.checked} if kind == "count" else dict(form.checked)
        if kind == "share":
            values = {"criteria": self.cleaned_data.get("criteria")}
            if not values["criteria"] and "criteria" not in self.errors:
                self.add_error("criteria", "Add at least one criterion.")
        return {it: value for it, value in values.items() if it in MEASURES[kind].model_fields} | {
            "kind": kind
        }


def _initial(stored: Indicator) -> dict[str, object]:
    initial: dict[str, object] = {"kind": stored.measure.kind, "better": stored.better}
    if "by" in stored.model_fields_set:
        initial["by"] = stored.by
    if stored.target is not None:
        is_share = stored.measure.scale == "share"
        initial |= (
            {"percent": Decimal(percent_text(stored.target))} if is_share else {"target": stored.target}
        )
    return initial


def _pair_form(editor: Editor, data: QueryDict | None, measure: Measure | None) -> PartForm:
    """Return the boxes of a time limit. A time shares them, so its two events stay when the kind changes."""
    if isinstance(measure, Time):
        measure = InTime.checked(
            {it: getattr(measure, it) for it in BetweenEvents.model_fields} | {"within": 1}
        )
    if data is not None and data.get("kind") == "time":
        data = data.copy()
        data["pair-within"], data["pair-repeats"] = "1", "ignored"
    form = PartForm(editor, InTime, data, "pair", measure if isinstance(measure, InTime) else None)
    form.fields["which"].label = "If the first event happens more than once"
    within = form.initial["within"]
    form.initial["within"] = 1 if within is None else int(within) if within == int(within) else within
    for name in ("within", "early", "never", "repeats"):
        show_when(form.fields[name], "kind", ["in_time"])
    return form


class ChangeForm(forms.Form):
    day = forms.DateField(label="From", widget=forms.DateInput({"type": "date"}))
    note = forms.CharField(label="What changed", max_length=MAX_NOTE, required=False)


class LimitForm(forms.Form):
    limit = forms.CharField(strip=False)
    log = forms.IntegerField(min_value=1, max_value=2**62, required=False)


class PatientFilter(FilterForm):
    period = forms.ChoiceField(required=False)
    which = forms.ChoiceField(label="Show", required=False)

    def listing(self, member: Member, indicator: SavedIndicator) -> Listing:
        """Return the patients asked for, and offer the indicator's periods and groups."""
        period, which = (self.data.get(it, "") for it in ("period", "which"))
        found = Listing(member, indicator, period, which)
        periods = {
            code: period_name(day, found.definition.by) for code, day in reversed(found.periods.items())
        }
        self.offer(
            "period",
            [("", "All"), *(periods | ({} if not period or period in periods else {period: "None"})).items()],
        )
        groups = {
            it: name
            for it, name in GROUPS.items()
            if it != "misses" or found.definition.measure.scale != "volume"
        }
        self.offer("which", [*groups.items(), *((it.status.name.lower(), it.title) for it in found.statuses)])
        return found


class SendForm(AssignForm):
    period = forms.CharField(required=False, max_length=10, widget=forms.HiddenInput)
    count = forms.IntegerField(label="The latest", min_value=1, max_value=MAX_SENT, initial=20)
    field_order = ["count"]

    def __init__(self, data: QueryDict | None, member: Member) -> None:
        super().__init__(data, member)
        field: Any = self.fields["reviewer"]
        field.choices = [("", "All physicians, in equal shares"), *field.choices]
