"""The parameters of a pattern study of claims."""

import re
from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from mining.engines.parameters import Parameters, parameter
from mining.engines.patterns.codes import canonical
from mining.engines.patterns.parameters import Query
from mining.engines.words import quoted

ITEMS = {
    "group": "Speciality group and generic status",
    "product": "Product",
    "ingredient": "Ingredient",
    "atc5": "ATC level 5 (substance)",
    "atc4": "ATC level 4 (chemical subgroup)",
    "atc3": "ATC level 3 (pharmacological subgroup)",
    "atc2": "ATC level 2 (therapeutic subgroup)",
    "atc1": "ATC level 1 (anatomical group)",
}
DESIGNS = {
    "case-time-control": "Against controls on the same dates (case-time-control)",
    "case-crossover": "Each case against their own past alone (case-crossover)",
}
DIRECTIONS = {"any": "Either way", "to-generic": "Brand to generic", "to-brand": "Generic to brand"}
# The settings of a study of claims that hold codes.
OF_DIAGNOSES = ("outcome", "prior_diagnoses", "excluded_diagnoses", "negative_controls")
OF_DRUGS = ("atc", "excluded_drugs", "required", "forbidden")
SETTINGS = {"any": "In any setting", "inpatient": "In hospital, dated at admission"}
EXPOSURES = {"deliveries": "On the day of a delivery", "supply": "On every day that a delivery lasts"}
OLDEST = 90  # Older patients are so few that an age could name one.
MAX_SET_NAME = 60
SCOPES = {"any": "Between any two drugs", "group": "Within one speciality group"}


def _spelled_one_way(codes: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(canonical(code) for code in codes if code.strip()))


class Design(Parameters):
    """The parameters that say who is studied, and over which days."""

    outcome: tuple[str, ...] = parameter(
        ..., "Outcome", "Diagnosis codes, such as G40,G41. Each includes its subcodes", max_length=500
    )
    atc: tuple[str, ...] = parameter(
        (), "Exposure", "Drug classes, such as N03A. With none, every drug counts", max_length=500
    )
    window: int = parameter(
        90,
        "Window (days)",
        "The length of the case window, just before the outcome, and of the control window before that",
        ge=1,
        le=3650,
    )
    design: Literal["case-time-control", "case-crossover"] = parameter(
        "case-time-control",
        "Design",
        "Controls keep trends in prescribing, and lifelong treatment, from looking like an effect",
        choices=DESIGNS,
        advanced=True,
    )
    washout: int = parameter(0, "Washout (days)", "Days left out between the two windows", ge=0, le=3650)
    stable_days: int | None = parameter(
        None,
        "Stable treatment (days)",
        "Keep only patients given the same drugs and strengths in both halves of this period, "
        "which ends where the control window begins",
        ge=2,
        le=3650,
    )
    lag: int = parameter(
        0,
        "Lag (days)",
        "Days left out just before the outcome, when drugs may be given for its first symptoms",
        ge=0,
        le=3650,
    )
    outcome_setting: Literal["any", "inpatient"] = parameter(
        "any", "The outcome is diagnosed", "Which diagnoses can set the index date", choices=SETTINGS
    )
    clean_days: int | None = parameter(
        None,
        "Clean period (days)",
        "Take the first diagnosis that follows so many observed days without the outcome, such as 365",
        ge=1,
        le=36_500,
    )
    min_age: int | None = parameter(None, "Youngest age", "In years, on the index date", ge=0, le=OLDEST)
    max_age: int | None = parameter(None, "Oldest age", "In years, on the index date", ge=0, lt=OLDEST)
    sex: Literal["any", "female", "male"] = parameter(
        "any", "Sex", "Study only these patients", choices={"any": "Any", "female": "Female", "male": "Male"}
    )
    prior_diagnoses: tuple[str, ...] = parameter(
        (),
        "Only after a diagnosis of",
        "Keep patients with any of these before the index date",
        max_length=500,
    )
    prior_days: int | None = parameter(
        None,
        "Look back for that diagnosis (days)",
        "Days before the index date; all if left out",
        ge=1,
        le=36_500,
    )
    excluded_diagnoses: tuple[str, ...] = parameter(
        (),
        "Exclude after a diagnosis of",
        "Leave out patients with any of these before the index date",
        max_length=500,
    )
    excluded_drugs: tuple[str, ...] = parameter(
        (),
        "Exclude after a delivery of",
        "Leave out patients given any of these before the index date",
        max_length=500,
    )
    exclusion_days: int | None = parameter(
        None,
        "Look back for exclusions (days)",
        "Days before the index date; all if left out",
        ge=1,
        le=36_500,
    )
    exposure: Literal["deliveries", "supply"] = parameter(
        "deliveries",
        "A patient is exposed",
        "By supply, a delivery that lasts into a window counts on the window's first day",
        choices=EXPOSURES,
    )
    grace_days: int = parameter(
        0, "Grace period (days)", "Days added to each supply. An unknown supply is one day", ge=0, le=3650
    )
    sets: tuple[str, ...] = parameter(
        (),
        "Sets of drugs",
        "Each is one step, whichever of its drugs is given. Write a name and codes, as in NSAID=M01A+N02BA",
        max_length=50,
    )

    @property
    def has_controls(self) -> bool:
        return self.design != "case-crossover"

    @property
    def control_offset(self) -> int:
        return self.window + self.washout

    @property
    def reach(self) -> int:
        """Return the days from the control window's first to the index date."""
        return self.lag + self.window + self.control_offset

    @property
    def days_observed(self) -> int:
        """Return for how many days before the index date a patient must have been observed."""
        return max(
            self.reach + (self.stable_days or 0),
            self.clean_days or 0,
            (self.prior_days or 0) * bool(self.prior_diagnoses),
            (self.exclusion_days or 0) * bool(self.excluded_diagnoses or self.excluded_drugs),
        )

    @property
    def drug_sets(self) -> dict[str, list[str]]:
        pairs = (text.split("=", 1) for text in self.sets)
        return {name: codes.split("+") for name, codes in pairs}

    _as_codes = field_validator("outcome", "atc", "prior_diagnoses", "excluded_diagnoses", "excluded_drugs")(
        _spelled_one_way
    )

    @field_validator("sets")
    @classmethod
    def _named_sets(cls, texts: tuple[str, ...]) -> tuple[str, ...]:
        sets: dict[str, str] = {}
        for text in filter(str.strip, texts):
            name, _, members = " ".join(text.split()).partition("=")
            name, codes = name.strip(), _spelled_one_way(tuple(re.split("[+,;]", members)))
            if not (0 < len(name) <= MAX_SET_NAME and name.isprintable() and 0 < len(codes) <= 500):
                raise ValueError(
                    f"Write {quoted(text)} as a short name and its codes, as in NSAID=M01A+N02BA."
                )
            if canonical(name) in sets:
                raise ValueError(f"Two sets are called {quoted(name)}.")
            sets[canonical(name)] = f"{name}={'+'.join(codes)}"
        return tuple(sets.values())

    @model_validator(mode="after")
    def _ages_in_order(self) -> Self:
        if self.max_age is not None and (self.min_age or 0) > self.max_age:
            raise ValueError("The youngest age cannot be above the oldest.")
        return self

    @field_validator("outcome")
    @classmethod
    def _has_an_outcome(cls, codes: tuple[str, ...]) -> tuple[str, ...]:
        if not codes:
            raise ValueError("Give at least one diagnosis code.")
        return codes


class ClaimsQuery(Query, Design):
    item: Literal["group", "product", "ingredient", "atc5", "atc4", "atc3", "atc2", "atc1"] = parameter(
        "group", "A step is", "What makes two deliveries the same step of a pattern", choices=ITEMS
    )
    switches: int | None = parameter(
        None, "Switches", "The exact number of changes between generic and brand; any if left out", ge=0
    )
    switch_direction: Literal["any", "to-generic", "to-brand"] = parameter(
        "any", "Direction of a switch", "Only a change this way counts as a switch", choices=DIRECTIONS
    )
    switch_scope: Literal["any", "group"] = parameter(
        "any", "Scope of a switch", "Only a change between these counts as a switch", choices=SCOPES
    )
    max_gap: int | None = parameter(
        None, "Longest gap (days)", "The most days between one step and the next", ge=1, le=3650
    )
    max_span: int | None = parameter(
        None, "Longest span (days)", "The most days from the first step to the last", ge=1, le=3650
    )
    age_groups: tuple[Annotated[int, Field(ge=1, le=OLDEST)], ...] = parameter(
        (65,), "Age groups begin at", "Findings are estimated again in each age group and sex", max_length=5
    )
    negative_controls: tuple[str, ...] = parameter(
        (),
        "Negative-control outcomes",
        "Diagnoses that the drugs cannot cause. Each is studied as the outcome is, and should show nothing",
        max_length=50,
    )
    placebo: bool = parameter(
        True,
        "Placebo run",
        "Ask the same of an earlier time with no outcome, to catch trends that mimic an effect",
    )

    @property
    def asks_for_switches(self) -> bool:
        """Return whether switches are asked for. A direction or scope with no number means at least one."""
        return self.switches is not None or self.switch_direction != "any" or self.switch_scope != "any"

    def _uses(self, name: str) -> bool:
        is_used = {
            "prior_days": self.prior_diagnoses,
            "exclusion_days": self.excluded_diagnoses or self.excluded_drugs,
            "grace_days": self.exposure == "supply",
        }.get(name, self.asks_for_switches or not name.startswith("switch"))
        return super()._uses(name) and bool(is_used)

    _items_as_codes = field_validator("required", "forbidden", "negative_controls")(_spelled_one_way)

    @model_validator(mode="after")
    def _switches_can_happen(self) -> Self:
        if self.asks_for_switches and self.item not in ("group", "product"):
            what = "ingredient" if self.item == "ingredient" else "ATC level"
            raise ValueError(
                f"An {what} has no generic status. For switches, use groups or products as steps."
            )
        if self.switches and self.switches >= self.max_length:
            raise ValueError(
                f"That many switches need patterns of {self.switches + 1} steps. Allow longer ones."
            )
        return self
