"""Forms of pathway and conformance studies, and of their pages."""

from itertools import groupby
from typing import Any
from urllib.parse import urlencode

from django import forms
from django.http import HttpRequest

from careweb.accounts.models import Member
from careweb.pages import FilterForm, refusals_into
from mining.cases.forms.criteria import CriteriaField, CriteriaWidget
from mining.cases.forms.criterion import Editor
from mining.cases.forms.filters import CaseSearch
from mining.engines.pathways.document import MAX_BYTES
from mining.engines.pathways.formats.importing import imported
from mining.models.studies import Run
from mining.pathways.results.runs import ConformanceResults
from mining.pathways.services import groups, library
from mining.studies.forms import StudyForm

MAX_SIMULATED = 10_000


class LinesField(forms.CharField):
    """A list, typed one item a line."""

    def __init__(self) -> None:
        super().__init__(required=False, widget=forms.Textarea({"rows": 2, "placeholder": "One a line"}))

    def prepare_value(self, value: object) -> object:
        return "\n".join(value) if isinstance(value, list | tuple) else value

    def clean(self, value: object) -> list[str]:
        return [line.strip() for line in super().clean(value).splitlines() if line.strip()]


class PathwayForm(StudyForm):
    concurrent, sequential, cuts = LinesField(), LinesField(), LinesField()

    def clean(self) -> dict[str, Any]:
        super().clean()
        if not self.errors:
            with refusals_into(self):
                self.checked.check_names(self.activity_names())
        return self.cleaned_data


class ConformanceForm(StudyForm):
    leave_out = ("version", "pathway_id")

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        versions = library.versions_of(self.member)
        hint = (
            ""
            if versions
            else "There is none yet. Run a pathway study and save its pathway, or add one under Pathways."
        )
        name, key = self.initial.get("pathway"), self.initial.get("pathway_id")
        named = versions.filter(pathway__name=name)
        if key is None:  # A version's own page names it.
            asked = (each for each in named if str(each.number) == self.initial.get("version"))
            named = named.filter(pk=own.pk) if (own := next(asked, None)) else named
        # Running again usually means checking the newest version.
        self.initial["pathway"] = (named.filter(pathway=key) if isinstance(key, int) else named).first()
        is_gone = isinstance(key, int) and not self.initial["pathway"]
        if is_gone:
            hint = f"“{name}”, which this study checked, has been deleted. {hint}".strip()
        newest, checked = self.initial["pathway"], self.initial.get("version")
        if newest and isinstance(checked, int) and newest.number != checked:
            hint = f"This run checked version {checked}. The newest, version {newest.number}, is now chosen."
        empty_label = "Choose a pathway" if is_gone else None
        self.put("pathway", forms.ModelChoiceField(versions, empty_label=empty_label, help_text=hint))

    def values(self) -> dict[str, object]:
        version = self.cleaned_data["pathway"]
        return super().values() | {"pathway": version.pathway.name, "version": version.number}


class FitFilter(CaseSearch):
    show = forms.ChoiceField(required=False)
    field_order = ["show"]

    def __init__(self, request: HttpRequest, member: Member, run: Run) -> None:
        super().__init__(request, member)
        ranked = [(place, row.text) for place, row in enumerate(ConformanceResults(run).summary.deviations)]
        general = [("", "Patients with a deviation"), ("none", "Patients with none"), ("all", "All patients")]
        self.offer("show", [*general, ("With one deviation", ranked)])


class GroupsForm(FilterForm):
    by = forms.ChoiceField(label="Divide patients by", required=False)
    first = forms.ChoiceField(label="Group A", required=False)
    second = forms.ChoiceField(label="Group B", required=False)
    measure = forms.ChoiceField(label="Show on the pathway", required=False)

    def __init__(self, request: HttpRequest, member: Member, run: Run, measures: dict[str, str]) -> None:
        """Fills in whatever is missing or no longer on offer, so that there is always a comparison."""
        super().__init__(request)
        self.places: dict[str, int] = {}
        bases = groups.bases(member, run, self.data.get("by", ""))
        by = next((basis.key for basis in bases if basis.key == self.data.get("by")), "period:half")
        self.criteria_form, division = None, groups.Division(run, {})
        if by == groups.BY_CRITERIA:
            form = self.criteria_form = forms.Form(self.data)
            editor = Editor(member, run.study.dataset)
            form.fields["criteria"] = CriteriaField(editor, label="Group A meets all of these")
            if form.is_valid():
                with refusals_into(form):
                    division = groups.divide(member, run, by, form.cleaned_data["criteria"])
        else:
            division = groups.divide(member, run, by)
        names = list(division.groups)
        first = self._among("first", names)
        others = {name: name for name in names if name != first} | {"": "All other patients"}
        if self.data.get("first", first) != first:  # The groups that were sent are of another division.
            self.data = {"measure": self.data.get("measure")}
        second = self._among("second", [division.default_second(first), *others])
        self.groups = {name: division.members(name) for name in (first, second) if name in names}
        self.defining = division.defining
        self.meanings = division.meanings.get(first), division.meanings.get(second)
        self.data = {
            "by": by,
            "first": first,
            "second": second,
            "measure": self._among("measure", [*measures]),
        }
        headed = groupby(bases, lambda each: each.heading)
        self.offer("by", [(heading, [each[:2] for each in alike]) for heading, alike in headed])
        self.offer("first", [(name, name) for name in names])
        self.offer("second", list(others.items()))
        # A disabled box is not sent. Otherwise the only option would stay chosen once there are others.
        self.fields["second"].widget.attrs["disabled"] = len(others) == 1
        self.offer("measure", list(measures.items()))

    @property
    def media(self) -> forms.Media:
        """The criteria field's, which must be on the page before that field is swapped in."""
        return forms.Media(CriteriaWidget.Media)

    def as_query(self) -> str:
        """Write these choices for a URL. A group's name may identify a patient, so its place stands in."""
        places = {f"{field}_place": self.places[field] for field in ("first", "second")}
        return urlencode({"by": self.data["by"], "measure": self.data["measure"]} | places)

    def _among(self, field: str, offered: list[str]) -> str:
        by_place = {str(place): name for place, name in enumerate(offered)}
        sent = self.data.get(field, by_place.get(self.data.get(f"{field}_place", "")))
        self.places[field] = offered.index(sent) if sent in offered else 0
        return offered[self.places[field]] if offered else ""


class NameForm(forms.Form):
    name = forms.CharField(label="Name of the pathway", max_length=100)


class NewPathwayForm(NameForm):
    file = forms.FileField(
        label="File",
        required=False,
        help_text="BPMN 2.0, a Petri net in PNML, or Careweb's JSON. Without one, you start from nothing.",
    )

    def clean_file(self) -> object:
        if file := self.cleaned_data["file"]:
            with refusals_into(self):
                return imported(file.read(MAX_BYTES + 1))
        return None


class SimulationForm(forms.Form):
    cases = forms.IntegerField(label="Patients", min_value=1, max_value=MAX_SIMULATED, initial=500)
    seed = forms.IntegerField(min_value=0, max_value=2**31, initial=1)
