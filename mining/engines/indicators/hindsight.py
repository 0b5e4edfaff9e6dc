"""Finds case attributes that were filled in afterwards. They have no time, so their content must tell."""

from collections.abc import Sequence

import numpy as np

from mining.engines.criteria.cases import Mask
from mining.engines.criteria.waits import Floats
from mining.engines.indicators.factors import Factor
from mining.engines.logs.activities import hints
from mining.engines.stats.restating import MIN_CASES, RESTATES, restates

_SAMPLE = 5_000


def is_hindsight(factor: Factor, later_facts: Sequence[Mask], later_times: Sequence[Floats]) -> bool:
    """Tell whether an attribute is named like an outcome, or only restates something that came later."""
    if factor.kind != "attribute":
        return False
    if any(hints.hints(it, factor.name) for it in (hints.HINDSIGHT, hints.DEATH, hints.RETURN)):
        return True
    rows = slice(None, None, 1 + len(factor.level) // _SAMPLE)
    if any(restates(factor.level[rows], fact[rows]) for fact in later_facts):
        return True
    numbers = factor.numbers
    return numbers is not None and any(_follows(numbers[rows], times[rows]) for times in later_times)


def _follows(numbers: Floats, times: Floats) -> bool:
    known = np.isfinite(numbers) & np.isfinite(times)
    ranks = [np.searchsorted(np.sort(it[known]), it[known]) for it in (numbers, times)]
    varies = known.sum() >= MIN_CASES and all(it.any() for it in ranks)
    return bool(varies and abs(np.asarray(np.corrcoef(np.array(ranks)))[0, 1]) > RESTATES)
