"""The cut-off of a ranking."""

import numpy as np
from numpy.typing import NDArray


def highest_unflagged(score: NDArray[np.float64], count: int) -> float:
    """Return the score that `count` scores lie above, or fewer: a tie is never split."""
    return float(np.sort(score)[-count - 1]) if count < len(score) else -np.inf
