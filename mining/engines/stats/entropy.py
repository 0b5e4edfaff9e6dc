"""The term from which the entropy of counts is summed."""

import numpy as np
from numpy.typing import NDArray


def x_log_x(counts: NDArray[np.int64] | int) -> NDArray[np.float64]:
    """Return each count times its logarithm to base 2, and 0 for 0."""
    return np.asarray(counts * np.log2(np.maximum(counts, 1)), np.float64)
