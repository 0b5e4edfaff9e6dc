"""The threshold θ: a case is flagged when its normality is below it."""

import math

import numpy as np
from numpy.typing import NDArray

from mining.engines.anomaly.parameters import AnomalyParameters


def theta_for(normality: NDArray[np.float64], parameters: AnomalyParameters) -> float:
    if parameters.theta is not None:
        return parameters.theta
    count = parameters.count_to_flag(len(normality))
    return propose_theta(normality, count / len(normality)) if count else 0


def propose_theta(normality: NDArray[np.float64], share: float) -> float:
    """Return the θ of fewest decimals that flags this share: one case or more, but never part of a tie."""
    ranked = np.sort(normality)
    wanted = max(1, round(share * len(ranked)))
    lowest_normal = float(ranked[min(wanted, len(ranked) - 1)])
    highest_flagged = ranked[ranked < lowest_normal].max(initial=-1)
    for decimals in range(2, 12):
        theta = math.floor(lowest_normal * 10**decimals) / 10**decimals
        if highest_flagged < theta <= lowest_normal:
            return theta
    return lowest_normal
