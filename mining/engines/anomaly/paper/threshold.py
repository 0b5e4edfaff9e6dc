"""The threshold θ: a case is flagged when its normality is below it."""

import math

import numpy as np
from numpy.typing import NDArray

from mining.engines.anomaly.parameters import AnomalyParameters


def theta_for(normality: NDArray[np.float64], parameters: AnomalyParameters) -> float:
    if parameters.theta is not None:
        return parameters.theta
    return theta_flagging(normality, parameters.count_to_flag(len(normality)))


def theta_flagging(normality: NDArray[np.float64], count: int) -> float:
    """Return the θ of fewest decimals that flags this many cases, or fewer: a tie is never split."""
    if not count:
        return 0
    ranked = np.sort(normality)
    lowest_normal = float(ranked[min(count, len(ranked) - 1)])
    highest_flagged = ranked[ranked < lowest_normal].max(initial=-1)
    for decimals in range(2, 12):
        theta = math.floor(lowest_normal * 10**decimals) / 10**decimals
        if highest_flagged < theta <= lowest_normal:
            return theta
    return lowest_normal
