"""The parameters that pattern studies of claims and of event logs share."""

from typing import Any, Literal, Self

from pydantic import SerializerFunctionWrapHandler, field_validator, model_serializer, model_validator

from mining.engines.parameters import Parameters, parameter

Task = Literal["case-crossover", "frequent", "closed", "maximal", "rare", "emerging"]
Route = Literal["counts", "candidates", "full"]

MAX_RULES_LENGTH = 50_000
RULES_TOO_LONG = f"The rules are past the limit of {MAX_RULES_LENGTH:,} characters."
COMPARING_TASKS = ("case-crossover", "emerging")
TASKS = {
    "frequent": "What is common (frequent patterns)",
    "emerging": "What sets one group, or window, apart (emerging patterns)",
    "case-crossover": "What comes just before an outcome, and not earlier (case-crossover)",
    "rare": "What few patients have (rare patterns)",
    "closed": "What is common, unless a longer pattern has the same count (closed)",
    "maximal": "What is common, unless it is part of a longer pattern (maximal)",
}
TASKS_USING = {
    "rare_from": ("rare",),
    "growth": ("emerging",),
    "window_hours": ("case-crossover",),
    "other_outcomes": COMPARING_TASKS,
    **dict.fromkeys(("permutations", "seed", "placebo", "age_groups", "negative_controls"), COMPARING_TASKS),
}
ROUTES = {
    "counts": "Compiled counting",
    "candidates": "Compiled candidates, recounted by clingo",
    "full": "The full ASP encoding in clingo",
}


class Query(Parameters):
    task: Task = parameter("case-crossover", "Look for", "Which patterns to keep", choices=TASKS)
    min_support: int = parameter(
        20, "Threshold", "The fewest patients that a pattern needs", ge=1, le=100_000_000
    )
    min_length: int = parameter(1, "Shortest pattern", "The fewest steps in a pattern", ge=1, le=12)
    max_length: int = parameter(4, "Longest pattern", "The most steps in a pattern", ge=1, le=12)
    required: tuple[str, ...] = parameter((), "Must include", "A pattern has each of these", max_length=50)
    forbidden: tuple[str, ...] = parameter(
        (), "Must not include", "A pattern has none of these", max_length=500
    )
    rare_from: int = parameter(
        2, "Fewest patients", "A rare pattern has at least this many, and fewer than the threshold", ge=1
    )
    growth: float = parameter(
        2, "Growth rate", "An emerging pattern is at least this many times commoner", ge=1, le=1000
    )
    rules: str = parameter("", "Your rules", "Sequence rules and constraints in ASP")
    route: Literal["auto", "counts", "candidates", "full"] = parameter(
        "auto",
        "Route",
        "How to search. Every route gives the same answer",
        choices={"auto": "The fastest that the rules allow", **ROUTES},
        advanced=True,
    )
    time_limit: int = parameter(
        120, "Time limit (seconds)", "Seconds for each stage of the search", ge=1, le=3600, advanced=True
    )
    permutations: int = parameter(
        1999, "Permutations", "Random swaps behind the adjusted p", ge=99, le=99_999, advanced=True
    )
    seed: int = parameter(0, "Seed", "Fixes the random swaps", ge=0, advanced=True)

    @property
    def floor(self) -> int:
        """Return the support below which a pattern, and so each of its extensions, is of no interest."""
        return self.rare_from if self.task == "rare" else self.min_support

    @property
    def compares(self) -> bool:
        return self.task in COMPARING_TASKS

    @model_serializer(mode="wrap")
    def _without_unused_settings(self, serialize: SerializerFunctionWrapHandler) -> dict[str, Any]:
        """Leave out of a study's definition the settings that do not bear on its result."""
        return {name: value for name, value in serialize(self).items() if self._uses(name)}

    def _uses(self, name: str) -> bool:
        return self.task in TASKS_USING.get(name, TASKS)

    @field_validator("rules")
    @classmethod
    def _short_enough(cls, rules: str) -> str:
        if len(rules) > MAX_RULES_LENGTH:
            raise ValueError(RULES_TOO_LONG)
        return rules.replace("\r\n", "\n").replace("\r", "\n") if rules.strip() else ""

    @model_validator(mode="after")
    def _can_be_met(self) -> Self:
        if self.min_length > self.max_length:
            raise ValueError("The shortest pattern cannot be longer than the longest.")
        if self.task == "rare" and self.rare_from >= self.min_support:
            raise ValueError("Rare patterns lie below the threshold: raise it above the fewest patients.")
        if both := set(self.required) & set(self.forbidden):
            raise ValueError(f"“{min(both)}” is both required and forbidden.")
        return self
