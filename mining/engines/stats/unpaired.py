"""Evidence that a feature is commoner in one group than in the rest."""

import numpy as np
from numpy.typing import NDArray

from mining.engines.stats.fisher import fisher_p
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
    p, totals = np.empty(len(in_group)), in_group + in_rest
    order = np.argsort(totals)
    for rows in np.split(order, np.flatnonzero(np.diff(totals[order])) + 1) if len(order) else []:
        p[rows] = fisher_p(in_group[rows], int(totals[rows[0]]), group, rest)
    return OddsRatio(ratio, low, high, p)
