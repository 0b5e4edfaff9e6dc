"""Finds case attributes that were filled in afterwards. They have no time, so their content must tell."""

from collections.abc import Sequence

import numpy as np

from mining.engines.criteria.cases import Integers, Mask
from mining.engines.criteria.waits import Floats
from mining.engines.indicators.factors import Factor
from mining.engines.logs.activities import hints

RESTATES = 0.9  # The share of the errors of guessing that it removes, or its rank correlation.
MIN_CASES = 20  # On the rarer side of what it restates.
_SAMPLE = 5_000


def is_hindsight(factor: Factor, later_facts: Sequence[Mask], later_times: Sequence[Floats]) -> bool:
    """Tell whether an attribute is named like an outcome, or only restates something that came later."""
    if factor.kind != "attribute":
        return False
    if any(hints.hints(it, factor.name) for it in (hints.HINDSIGHT, hints.DEATH, hints.RETURN)):
        return True
    rows = slice(None, None, 1 + len(factor.level) // _SAMPLE)
    if any(_tells(factor.level[rows], fact[rows]) for fact in later_facts):
        return True
    numbers = factor.numbers
    return numbers is not None and any(_follows(numbers[rows], times[rows]) for times in later_times)


def _tells(level: Integers, fact: Mask) -> bool:
    table = np.bincount(2 * level + fact, minlength=2 * level.max() + 2).reshape(-1, 2)
    rarer = table.sum(axis=0).min()
    return bool(rarer >= MIN_CASES and table.min(axis=1).sum() <= (1 - RESTATES) * rarer)


def _follows(numbers: Floats, times: Floats) -> bool:
    known = np.isfinite(numbers) & np.isfinite(times)
    ranks = [np.searchsorted(np.sort(it[known]), it[known]) for it in (numbers, times)]
    varies = known.sum() >= MIN_CASES and all(it.any() for it in ranks)
    return bool(varies and abs(np.asarray(np.corrcoef(np.array(ranks)))[0, 1]) > RESTATES)
