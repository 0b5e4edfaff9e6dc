"""Tells whether a category only says again what a yes or a no says."""

import numpy as np
from numpy.typing import NDArray

RESTATES = 0.9  # The share of the errors of guessing that it removes, or its rank correlation.
MIN_CASES = 20  # On the rarer side of what it restates.


def restates(level: NDArray[np.int64], fact: NDArray[np.bool_]) -> bool:
    table = np.bincount(2 * level + fact, minlength=2 * level.max() + 2).reshape(-1, 2)
    rarer = table.sum(axis=0).min()
    return bool(rarer >= MIN_CASES and table.min(axis=1).sum() <= (1 - RESTATES) * rarer)
