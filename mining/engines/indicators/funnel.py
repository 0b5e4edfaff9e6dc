"""A funnel plot: each unit's share of misses, against what chance allows for a unit of its size."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from mining.engines.criteria.cases import Integers, Mask
from mining.engines.criteria.waits import Floats
from mining.engines.indicators.factors import OTHERS, UNKNOWN, Factor

WARNING, ALARM = 0.025, 0.001  # In each tail, so the limits hold 95% and 99.8%.


class Unit(NamedTuple):
    level: int
    label: str
    patients: int
    misses: int
    side: int  # 1 if it is above the 99.8% limits, -1 if below, and otherwise 0.


def funnel(factor: Factor, is_miss: Mask) -> Sequence[Unit]:
    """Return the named units, from the smallest."""
    patients = np.bincount(factor.level, minlength=len(factor.labels))
    misses = np.bincount(factor.level[is_miss], minlength=len(patients))
    named = [at for at, it in enumerate(factor.labels) if patients[at] and it not in (OTHERS, UNKNOWN)]
    shares = misses / np.maximum(patients, 1)
    low, high = limits(np.maximum(patients, 1), float(is_miss.mean()), ALARM)
    side = (shares > high).astype(int) - (shares < low)
    units = (Unit(at, factor.labels[at], int(patients[at]), int(misses[at]), int(side[at])) for at in named)
    return sorted(units, key=lambda it: it.patients)


def limits(sizes: Integers, share: float, tail: float) -> tuple[Floats, Floats]:
    """Return exact binomial limits for the share. A unit passes either with a chance of at most `tail`."""
    return _quantile(tail, sizes, share) / sizes, _quantile(1 - tail, sizes, share) / sizes


def _quantile(chance: float, sizes: Integers, share: float) -> Integers:
    """Return binomial quantiles, by bisection. scipy.stats has them, but takes over half a second to load."""
    low, high = np.zeros_like(sizes), sizes
    while (low < high).any():
        middle = (low + high) // 2
        is_reached = special.bdtr(middle, sizes, share) >= chance
        low, high = np.where(is_reached, low, middle + 1), np.where(is_reached, middle, high)
    return high
