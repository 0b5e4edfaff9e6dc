"""Forms of pattern studies, and the filters of their pages."""

import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

from django import forms

from careweb.pages import FilterForm, refusals_into
from mining.datasets.services.claims import open_catalogues, open_claims
from mining.engines.patterns.asp.examples import CLAIMS_EXAMPLES, Example
from mining.engines.patterns.asp.rules import Rules, read_rules
from mining.engines.patterns.asp.sandbox import BadRules
from mining.engines.patterns.asp_text.predicates import Predicates
from mining.engines.patterns.catalogue import Catalogue, CatalogueEntry
from mining.engines.patterns.claims_input import ClaimsInput
from mining.engines.patterns.claims_parameters import ITEMS, OF_DIAGNOSES
from mining.engines.patterns.codes import canonical
from mining.engines.patterns.knowledge import Drug
from mining.engines.patterns.mining_input import MiningInput
from mining.engines.patterns.parameters import COMPARING_TASKS, TASKS_USING
from mining.engines.patterns.selection import restricted
from mining.engines.patterns.study import route_for
from mining.models.datasets import Dataset
from mining.studies.forms import StudyForm

_SWITCHES = ["switches", "switch_direction", "switch_scope"]
_CODE = re.compile(r"[A-Z]|\S*\d\S*|GENERIC|BRAND")


class Fieldset(NamedTuple):
    title: str
    fields: list[forms.BoundField]
    folds: bool
    is_open: bool


def _is_set(field: forms.BoundField) -> bool:
    value, usual = field.value(), field.field.prepare_value(field.field.initial)
    differs = (
        any(value)
        if isinstance(value, list | tuple)
        else value not in (None, "") and str(value) != str(usual)
    )
    return differs or bool(field.errors)


class PatternForm(StudyForm):
    """What studies of claims and of logs share. A draft is a form still being filled in."""

    sections: ClassVar[Mapping[str, Sequence[str]]]
    examples: ClassVar[Sequence[Example]]
    shown_when = {name: ("task", list(tasks)) for name, tasks in TASKS_USING.items()}
    rules = forms.CharField(
        required=False,
        strip=False,
        widget=forms.Textarea({"rows": 12, "spellcheck": "false", "wrap": "off", "data-editor": True}),
    )

    def __init__(self, *args: Any, is_draft: bool = False, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.is_draft = is_draft
        self.mining_input: MiningInput | None = None
        self.rule_problems: Sequence[tuple[int, str]] = ()

    def make_input(self) -> MiningInput:
        raise NotImplementedError

    def read_rules(self) -> Rules:
        """Check and return the rules, whatever else the form still lacks."""
        of_data = Predicates.of_claims if self.dataset.kind == Dataset.Kind.CLAIMS else Predicates.of_logs
        compares = (self["task"].value() or self.fields["task"].initial) in COMPARING_TASKS
        return read_rules(self["rules"].value() or "", of_data(compares))

    def shown_sections(self) -> list[Fieldset]:
        """Group the fields into fieldsets.

        Fields that no section claims, such as the study's name, come first. Few studies need more than the
        first section, so the others are folded until something in them is set.
        """
        shown = [Fieldset("", self._unplaced(folded=False), folds=False, is_open=True)]
        for title, names in self.sections.items():
            if fields := [self[name] for name in names if name in self.fields]:
                shown.append(Fieldset(title, fields, folds=len(shown) > 1, is_open=any(map(_is_set, fields))))
        return shown

    def more_settings(self) -> list[forms.BoundField]:
        return self._unplaced(folded=True)

    def _unplaced(self, *, folded: bool) -> list[forms.BoundField]:
        placed = {"rules", *(name for names in self.sections.values() for name in names)}
        rest = (field for field in self.visible_fields() if field.name not in placed)
        return [field for field in rest if bool(getattr(field.field, "folded", False)) == folded]

    def clean(self) -> dict[str, Any]:
        super().clean()
        if not self.errors:
            with refusals_into(self):
                self.mining_input = self.make_input()
        if not self.errors and not self.is_draft:
            with refusals_into(self):
                try:
                    route_for(self.checked.route, self.read_rules())
                except BadRules as bad:
                    self.rule_problems = bad.problems
                    raise
        return self.cleaned_data


class CodePicker(forms.Widget):
    """The chosen codes, and a box that searches for more. Codes left typed in the box count too."""

    template_name = "patterns/code_picker.html"
    catalogue: Catalogue

    def value_from_datadict(self, data: Any, files: Any, name: str) -> list[str]:
        return [*data.getlist(name), *self._codes_in(data.get(f"{name}_typed", ""))]

    def is_code(self, text: str) -> bool:
        """Tell whether a word is a code.

        One that these claims lack will do, since the next version may have it. Other words will not.
        """
        code = canonical(text)
        return code in self.catalogue.entries or bool(_CODE.fullmatch(code))

    def _codes_in(self, typed: str) -> list[str]:
        """Read a list of codes, or a whole name, which may hold commas. Anything else stays in one piece."""
        parts = [part for part in re.split("[,;]", typed) if part.strip()]
        if all(map(self.is_code, parts)):
            return parts
        return [entry.code if (entry := self.catalogue.named(typed)) else typed]

    def get_context(self, name: str, value: Any, attrs: Any) -> dict[str, Any]:
        given = value.split(",") if isinstance(value, str) else value or []
        codes = dict.fromkeys(canonical(code) for code in given if self.is_code(code))
        typed = ", ".join(text for text in given if text.strip() and not self.is_code(text))
        chosen = [self.catalogue.entries.get(code, CatalogueEntry(code, "", 0)) for code in codes]
        return super().get_context(name, None, attrs) | {"chosen": chosen, "typed": typed}

    def use_required_attribute(self, initial: Any) -> bool:
        return False


class CodesField(forms.Field):
    widget: Any = CodePicker

    def to_python(self, value: Any) -> list[str]:
        return [code for code in value or [] if code.strip()]

    def validate(self, value: list[str]) -> None:
        super().validate(value)
        for text in value:
            if not self.widget.is_code(text):
                raise forms.ValidationError(f"“{text}” is not a code. Choose one from the list as you type.")


class ListField(forms.CharField):
    """Several values, typed as one text."""

    def __init__(self, separator: str, pattern: str, **kwargs: Any) -> None:
        super().__init__(required=False, **kwargs)
        self.separator, self.pattern = separator, pattern

    def prepare_value(self, value: Any) -> Any:
        return self.separator.join(map(str, value)) if isinstance(value, list | tuple) else value

    def clean(self, value: Any) -> list[str]:
        return [part for part in re.split(self.pattern, super().clean(value)) if part.strip()]


class ClaimsForm(PatternForm):
    examples = CLAIMS_EXAMPLES
    sections = {
        "The question": ["outcome", "atc", "window", "min_support"],
        "Who is studied": ["outcome_setting", "clean_days", "min_age", "max_age", "sex", "stable_days",
                           "prior_diagnoses", "prior_days", "excluded_diagnoses", "excluded_drugs",
                           "exclusion_days"],
        "Exposure and time windows": ["item", "sets", "exposure", "grace_days", "lag", "washout"],
        "Checks for bias, and subgroups": ["negative_controls", "age_groups", "design", "placebo"],
        "Kind and shape of the patterns": ["task", "rare_from", "growth", "min_length", "max_length",
                                           "max_gap", "max_span", "required", "forbidden"],
        "Switches between generic and brand": _SWITCHES,
    }  # fmt: skip
    shown_when = {**PatternForm.shown_when, "grace_days": ("exposure", ["supply"])}
    outcome = CodesField(
        help_text="The harm to study: each patient’s first such diagnosis. A code includes its subcodes.",
        error_messages={"required": "Choose at least one diagnosis."},
    )
    atc = CodesField(
        required=False, help_text="The drugs or classes to look at. With none, every drug counts."
    )
    required = CodesField(required=False, help_text="Classes or drugs, or the word generic or brand.")
    forbidden = CodesField(required=False, help_text="Classes or drugs that no item may be.")
    prior_diagnoses = CodesField(required=False)
    excluded_diagnoses = CodesField(required=False)
    excluded_drugs = CodesField(required=False)
    negative_controls = CodesField(required=False)
    age_groups = ListField(", ", r"[,;\s]")
    sets = ListField(
        "\n",
        r"[\r\n]",
        widget=forms.Textarea({"rows": 3, "spellcheck": "false"}),
        help_text="Each set is one step. One a line, with codes or names: NSAID = M01A + aspirin.",
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        version = self.dataset.version
        self.catalogues = catalogues = open_catalogues(version)
        for name, field in self.fields.items():
            if isinstance(field, CodesField):
                field.widget.catalogue = catalogues.diagnoses if name in OF_DIAGNOSES else catalogues.drugs
        drugs = catalogues.knowledge.drugs.values()
        is_known = {
            ("item",): self._offer_items(drugs),
            tuple(_SWITCHES): any(drug.generic is not None for drug in drugs),
            ("min_age", "max_age", "age_groups"): version.summary.get("with_age"),
            ("sex",): version.summary.get("with_sex"),
            ("outcome_setting",): version.summary.get("knows_inpatient"),
        }
        for names in (names for names, known in is_known.items() if not known):
            for name in names:
                del self.fields[name]
        if "switches" not in self.fields:
            self.fields["required"].help_text = "Classes or drugs."

    def _offer_items(self, drugs: Collection[Drug]) -> bool:
        """Offer the kinds of item that the drug tables can tell apart, and return whether there are any."""
        if any(drug.atc for drug in drugs):
            return True
        field: Any = self.fields["item"]
        field.choices = [("group", ITEMS["product"]), ("ingredient", ITEMS["ingredient"])]
        return any(drug.ingredient for drug in drugs)

    def clean_sets(self) -> list[str]:
        """Put codes in place of the drugs' names."""
        sets, drugs = [], self.catalogues.drugs
        for line in self.cleaned_data["sets"]:
            name, equals, members = line.partition("=")
            codes = []
            for text in filter(str.strip, re.split("[+,;]", members)):
                entry = drugs.entries.get(canonical(text)) or drugs.named(text)
                if not (entry or self.fields["atc"].widget.is_code(text)):
                    raise forms.ValidationError(f"No drug or class is called “{text.strip()}”.")
                codes.append(entry.code if entry else text)
            sets.append(name + equals + "+".join(codes))
        return sets

    def make_input(self) -> MiningInput:
        claims, cohort = open_claims(self.dataset.version), self.chosen_cohort()
        return ClaimsInput(restricted(claims, cohort) if cohort else claims, self.checked)


class PatternFilters(FilterForm):
    text = forms.CharField(label="Containing", required=False, max_length=200)
    length = forms.IntegerField(label="Length", required=False, min_value=1, max_value=12)
    show = forms.ChoiceField(
        required=False, choices=[("", "All patterns"), ("standing_out", "Significant ones")]
    )
    order = forms.ChoiceField(label="Sort by", required=False)


class SupporterFilters(FilterForm):
    side = forms.ChoiceField(label="Has the pattern in", required=False)
