"""Criteria made of others: all of, any of, and none of."""

from collections.abc import Sequence
from typing import Literal, Self

import numpy as np
from pydantic import model_validator

from mining.engines.criteria.base import Criteria, Criterion, Reveals, Visibility, revealed_by
from mining.engines.criteria.cases import CaseColumns, Mask
from mining.engines.parameters import parameter


class Combination(Criterion):
    """The base of criteria that hold others."""

    criteria: Criteria = parameter(..., "Criteria", "")

    @model_validator(mode="after")
    def _is_filled(self) -> Self:
        if not self.criteria:
            raise ValueError("Add a criterion to this group, or remove it.")
        return self

    @property
    def reveals(self) -> Reveals:
        return revealed_by(self.criteria)

    def notes(self, cases: CaseColumns) -> list[str]:
        return [note for criterion in self.criteria for note in criterion.notes(cases)]

    def words(self) -> str:
        return self.describe(Visibility())

    def describe(self, visibility: Visibility) -> str:
        parts = (
            f"({it.describe(visibility)})"
            if len(getattr(it, "criteria", ())) > 1
            else it.describe(visibility)
            for it in self.criteria
        )
        return f"{self.title}: {'; '.join(parts)}"


class AnyOf(Combination):
    """The case meets at least one of the criteria."""

    title = "Any of these"
    kind: Literal["any"] = "any"

    def evaluate(self, cases: CaseColumns) -> Mask:
        return np.logical_or.reduce([criterion.evaluate(cases) for criterion in self.criteria])


class AllOf(Combination):
    """The case meets every one of the criteria."""

    title = "All of these"
    kind: Literal["all"] = "all"

    def evaluate(self, cases: CaseColumns) -> Mask:
        return meeting_all(self.criteria, cases)


class Not(Combination):
    """The case meets none of the criteria."""

    title = "None of these"
    kind: Literal["not"] = "not"

    def evaluate(self, cases: CaseColumns) -> Mask:
        return ~np.logical_or.reduce([criterion.evaluate(cases) for criterion in self.criteria])

    def describe(self, visibility: Visibility) -> str:
        if len(self.criteria) > 1:
            return super().describe(visibility)
        (only,) = self.criteria
        return (
            only.negated_words() if visibility.allows(only.reveals) else f"Not: {only.describe(visibility)}"
        )


def meeting_all(criteria: Sequence[Criterion], cases: CaseColumns) -> Mask:
    """Mark the cases that meet every criterion: all cases, if there is none."""
    return left_after_each(criteria, cases)[-1]


def left_after_each(criteria: Sequence[Criterion], cases: CaseColumns) -> list[Mask]:
    """Mark all cases, and then those that are left after each criterion in turn."""
    left = [np.ones(cases.count, bool)]
    for criterion in criteria:
        left.append(left[-1] & criterion.evaluate(cases))
    return left
