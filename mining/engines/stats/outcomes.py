"""An outcome in one group of cases against the rest, with 95% intervals that assume no distribution."""

from math import hypot, sqrt
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import bdtr

from mining.engines.stats.accuracy import Estimate

# With fewer, even the whole range is not a 95% interval for the median.
FEWEST = 6
_Z = 1.959964


class Contrast(NamedTuple):
    group: Estimate
    rest: Estimate
    difference: Estimate
    group_size: int
    rest_size: int


def contrast(values: NDArray[np.bool_] | NDArray[np.float64], in_group: NDArray[np.bool_]) -> Contrast | None:
    """Shares for yes-or-no values, medians for numbers. NaN is left out. None where a side is too small."""
    known = ~np.isnan(values)
    group, rest = values[known & in_group], values[known & ~in_group]
    if min(len(group), len(rest)) < FEWEST:
        return None
    a, b = (_share(side) if values.dtype == np.bool_ else _median(side) for side in (group, rest))
    # Variance recovered from each side's own interval; for shares this is Newcombe's method.
    gap = a.value - b.value
    low, high = gap - hypot(a.value - a.low, b.high - b.value), gap + hypot(a.high - a.value, b.value - b.low)
    return Contrast(a, b, Estimate(gap, low, high), len(group), len(rest))


def _share(values: NDArray[np.generic]) -> Estimate:
    """Wilson's interval."""
    size = len(values)
    share = np.count_nonzero(values) / size
    centre, half = share + _Z**2 / (2 * size), _Z * sqrt(share * (1 - share) / size + (_Z / (2 * size)) ** 2)
    scale = 1 + _Z**2 / size
    return Estimate(share, max(0, (centre - half) / scale), min(1, (centre + half) / scale))


def _median(values: NDArray[np.generic]) -> Estimate:
    ranked, size = np.sort(values).astype(float), len(values)
    near = np.arange(max(0, int(size / 2 - 2 * sqrt(size))), size // 2)
    outside = near[bdtr(near, size, 0.5) <= 0.025][-1]
    return Estimate(float(np.median(ranked)), float(ranked[outside]), float(ranked[size - 1 - outside]))
