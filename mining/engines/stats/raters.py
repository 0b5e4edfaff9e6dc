"""How far raters agree. Answers are a table of cases by raters: 1, 0, or `UNANSWERED`."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

UNANSWERED = -1


class RaterAgreement(NamedTuple):
    cases: int  # With at least two answers.
    observed: float
    kappa: float | None  # None when every answer is the same, so that chance explains it all.


def cohen(first: NDArray[np.integer], second: NDArray[np.integer]) -> RaterAgreement | None:
    both = (first != UNANSWERED) & (second != UNANSWERED)
    if not both.any():
        return None
    a, b = first[both].mean(), second[both].mean()
    return _beyond_chance(int(both.sum()), (first == second)[both].mean(), a * b + (1 - a) * (1 - b))


def fleiss(answers: NDArray[np.integer]) -> RaterAgreement | None:
    """Return Fleiss' kappa. Cases may have different numbers of answers; each counts equally."""
    given = (answers != UNANSWERED).sum(axis=1)
    yes, given = (answers == 1).sum(axis=1)[given > 1], given[given > 1]
    if not len(given):
        return None
    agreeing = 1 - 2 * yes * (given - yes) / (given * (given - 1))
    share = (yes / given).mean()
    return _beyond_chance(len(given), agreeing.mean(), share**2 + (1 - share) ** 2)


def _beyond_chance(cases: int, observed: float, chance: float) -> RaterAgreement:
    return RaterAgreement(
        cases, float(observed), float((observed - chance) / (1 - chance)) if chance < 1 else None
    )
