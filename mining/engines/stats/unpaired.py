"""Evidence that a feature is commoner in one group than in the rest."""

import numpy as np
from numpy.typing import NDArray
from scipy import special

from mining.engines.stats.paired import OddsRatio
from mining.engines.stats.two_by_two import Z_95


def unpaired_evidence(
    in_group: NDArray[np.int64], in_rest: NDArray[np.int64], group: int, rest: int
) -> OddsRatio:
    """Return the odds ratio, Woolf's interval and Fisher's exact p.

    For the interval, a half is added to each cell if one is empty.
    """
    cells = np.array([in_group, group - in_group, in_rest, rest - in_rest], np.float64)
    a, b, c, d = eased = cells + 0.5 * (cells == 0).any(axis=0)
    centre, margin = np.log(a * d / (b * c)), Z_95 * np.sqrt((1 / eased).sum(axis=0))
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = cells[0] * cells[3] / (cells[1] * cells[2])
    low = np.where(ratio == 0, 0, np.exp(centre - margin))
    high = np.where(np.isinf(ratio), np.inf, np.exp(centre + margin))
    return OddsRatio(ratio, low, high, _fisher(in_group, in_group + in_rest, group, rest))


def _fisher(
    in_group: NDArray[np.int64], totals: NDArray[np.int64], group: int, rest: int
) -> NDArray[np.float64]:
    log_factorial = special.gammaln(np.arange(1, group + rest + 2))
    p = np.empty(len(totals))
    order = np.argsort(totals)
    for rows in np.split(order, np.flatnonzero(np.diff(totals[order])) + 1) if len(order) else []:
        total = int(totals[rows[0]])
        a = np.arange(max(0, total - rest), min(total, group) + 1)
        logs = -sum(log_factorial[cell] for cell in (a, group - a, total - a, rest - total + a))
        chances = special.softmax(logs)
        rising = np.sort(chances)
        as_unlikely = np.searchsorted(rising, chances[in_group[rows] - a[0]] * (1 + 1e-7), side="right")
        p[rows] = np.cumsum(rising)[as_unlikely - 1]
    return np.minimum(p, 1)
