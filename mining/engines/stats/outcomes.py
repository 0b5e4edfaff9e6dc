"""An outcome in groups of cases, each against the rest, with 95% intervals that assume no distribution."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from math import hypot, sqrt
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import bdtr

from mining.engines.stats.accuracy import Estimate
from mining.engines.stats.two_by_two import Z_95

# With fewer, even the whole range is not a 95% interval for the median.
MIN_GROUP_SIZE = 6

Values = NDArray[Any]  # Booleans, or numbers of which none is NaN.


class Contrast(NamedTuple):
    group: Estimate
    rest: Estimate
    difference: Estimate
    group_size: int
    rest_size: int


def contrasts(everyone: Values, groups: Iterable[Values]) -> Iterator[Contrast | None]:
    """Yield each group against the rest: shares for yes-or-no values, and medians for numbers.

    Yield None where a side is too small.

    Each group's values are among everyone's. The rest is never listed, so a group costs by its own size.
    """
    is_share = everyone.dtype == np.bool_
    total, ranked = np.count_nonzero(everyone), everyone if is_share else np.sort(everyone)
    for group in groups:
        size, rest = len(group), len(everyone) - len(group)
        if min(size, rest) < MIN_GROUP_SIZE:
            yield None
            continue
        if is_share:
            having = int(np.count_nonzero(group))
            a, b = share_of(having, size), share_of(int(total) - having, rest)
        else:
            a, b = _medians(ranked, np.sort(group))
        yield Contrast(a, b, difference(a, b), size, rest)


def difference(a: Estimate, b: Estimate) -> Estimate:
    """Recover the variance from each side's own interval. For shares this is Newcombe's method."""
    gap = a.value - b.value
    below, above = hypot(a.value - a.low, b.high - b.value), hypot(a.high - a.value, b.value - b.low)
    return Estimate(gap, gap - below, gap + above)


def share_of(having: int, size: int) -> Estimate:
    """Return a share with Wilson's interval."""
    share = having / size
    centre, half = (
        share + Z_95**2 / (2 * size),
        Z_95 * sqrt(share * (1 - share) / size + (Z_95 / (2 * size)) ** 2),
    )
    scale = 1 + Z_95**2 / size
    return Estimate(share, max(0, (centre - half) / scale), min(1, (centre + half) / scale))


def _medians(everyone: Values, group: Values) -> tuple[Estimate, Estimate]:
    """Return the medians of the group and of the rest. Both arguments are sorted."""
    rest_below = np.searchsorted(everyone, group) - np.searchsorted(group, group)

    def of_rest(places: list[int]) -> Values:
        return everyone[places + np.searchsorted(rest_below, places, side="right")]

    return _median(group.__getitem__, len(group)), _median(of_rest, len(everyone) - len(group))


def _median(values_at: Callable[[list[int]], Values], size: int) -> Estimate:
    """Return a median with its interval. `values_at` takes places in sorted order."""
    places = range(size // 2)
    outside = bisect_right(places, 0.025, key=lambda place: bdtr(place, size, 0.5)) - 1
    low, lower, upper, high = values_at([outside, (size - 1) // 2, size // 2, size - 1 - outside]).tolist()
    return Estimate((lower + upper) / 2, low, high)
