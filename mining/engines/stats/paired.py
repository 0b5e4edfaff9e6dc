"""Evidence from matched pairs, in which only the discordant ones count."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special

_TAIL = 0.025


class OddsRatio(NamedTuple):
    """An odds ratio, with its 95% interval and two-sided p."""

    odds_ratio: NDArray[np.float64]
    ci_low: NDArray[np.float64]
    ci_high: NDArray[np.float64]
    p: NDArray[np.float64]


def paired_evidence(case_only: NDArray[np.int64], control_only: NDArray[np.int64]) -> OddsRatio:
    """Return the matched odds ratio, its exact (Clopper-Pearson) interval, and McNemar's exact p."""
    pairs, pair_of = np.unique(case_only << 32 | control_only, return_inverse=True)
    b, c = pairs >> 32, pairs & 0xFFFFFFFF
    low = np.where(b > 0, special.betaincinv(np.maximum(b, 1), c + 1, _TAIL), 0)
    high = np.where(c > 0, special.betaincinv(b + 1, np.maximum(c, 1), 1 - _TAIL), 1)
    tail = special.betainc(np.maximum(np.maximum(b, c), 1), np.minimum(b, c) + 1, 0.5)
    with np.errstate(divide="ignore", invalid="ignore"):
        columns = b / c, low / (1 - low), high / (1 - high), np.where(abs(b - c) > 1, 2 * tail, 1)
    return OddsRatio(*(column[pair_of] for column in columns))
