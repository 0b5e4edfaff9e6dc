"""Fisher's exact test. scipy's takes milliseconds a table."""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray


def fisher_p(in_group: ArrayLike, total: int, group: int, rest: int) -> NDArray[np.float64]:
    """Return the two-sided p for each count in the group, where `total` of both groups have the feature."""
    everyone = max(group + rest, 1)
    mean = total * group / everyone
    # Further from the mean than this, a table's chance is too small for a float.
    reach = 40 * math.sqrt(mean * (1 - total / everyone) * rest / everyone) + 200
    k = np.arange(max(0, total - rest, int(mean - reach)), min(total, group, int(mean + reach)) + 1)
    ratios = (total - k[:-1]) / k[1:] * (group - k[:-1]) / (rest - total + k[1:])
    logs = np.append(0, np.cumsum(np.log(ratios)))
    chances, place = np.exp(logs - logs.max()), np.asarray(in_group) - k[0]
    rising = np.sort(chances)
    as_unlikely = np.searchsorted(rising, chances.take(place, mode="clip") * (1 + 1e-7), side="right")
    so_far = np.cumsum(rising)
    return np.where((place >= 0) & (place < len(k)), so_far[as_unlikely - 1] / so_far[-1], 0)
