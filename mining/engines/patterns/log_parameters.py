"""The parameters of a pattern study of an event log."""

from typing import Literal, Self

from pydantic import model_validator

from mining.engines.parameters import parameter
from mining.engines.patterns.parameters import TASKS, Query, Task

LOG_STEPS = {
    "auto": "Automatic",
    "activities": "Activities only",
    "results": "Activities and their results",
    "delays": "Activities and their delays",
    "all": "Activities, results and delays",
}


class LogQuery(Query):
    task: Task = parameter("frequent", "Look for", "Which patterns to keep", choices=TASKS)
    max_length: int = parameter(3, "Longest pattern", "The most steps in a pattern", ge=1, le=12)
    outcome_activity: str = parameter(
        "", "Outcome activity", "Case-crossover looks before it; emerging sets its cases against the rest"
    )
    other_outcomes: tuple[str, ...] = parameter(
        (), "Other outcomes", "Activities that count as the outcome too", max_length=500
    )
    growth: float | None = parameter(  # type: ignore[assignment]
        None,
        "Growth rate",
        "An emerging pattern is at least this many times commoner: 1.25 before a defining event, or else 2",
        ge=1,
        le=1000,
    )
    steps: Literal["auto", "activities", "results", "delays", "all"] = parameter(
        "auto",
        "Steps",
        "What a pattern is made of. Automatic adds results for a group, and delays before its defining event",
        choices=LOG_STEPS,
    )
    result_limits: str = parameter(
        "", "Limits on results", "Steps of your own, such as: Lactate >= 4, Sodium < 130", max_length=5000
    )
    window_hours: float = parameter(
        24,
        "Window (hours)",
        "The length of the case window, just before the outcome, and of the control window before that",
        ge=0.01,
        le=100_000,
    )
    group_attribute: str = parameter("", "Attribute", "For emerging patterns: the case attribute to split by")
    group_value: str = parameter("", "Value", "Cases with this value are compared with the rest")
    max_gap_hours: float | None = parameter(
        None, "Longest gap (hours)", "The most hours between one step and the next", gt=0, le=250_000
    )
    max_span_hours: float | None = parameter(
        None, "Longest span (hours)", "The most hours from the first step to the last", gt=0, le=250_000
    )

    @property
    def outcome_activities(self) -> tuple[str, ...]:
        return (self.outcome_activity, *self.other_outcomes) if self.outcome_activity else ()

    @model_validator(mode="after")
    def _has_what_its_task_needs(self) -> Self:
        if self.other_outcomes and not self.outcome_activity:
            raise ValueError(
                "Other outcomes need a first one: choose an activity as the group or the outcome."
            )
        if self.task == "case-crossover" and not self.outcome_activity:
            raise ValueError("Case-crossover needs an outcome activity.")
        if bool(self.group_attribute) != bool(self.group_value):
            raise ValueError("Give both the attribute and its value, or neither.")
        return self
