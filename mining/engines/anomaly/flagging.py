"""The cut-off of a ranking."""

import numpy as np
from numpy.typing import NDArray

# The priority from which a deviation is strong. In faultless synthetic units, 1 case in 200 has one.
STRONG = 8
MAX_STRONG_FLAGGED = 500  # About two working days of review.


def highest_unflagged(score: NDArray[np.float64], count: int) -> float:
    """Return the score that `count` scores lie above, or fewer: a tie is never split."""
    return float(np.sort(score)[-count - 1]) if count < len(score) else -np.inf


def strongest(priority: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Mark the cases with a strong deviation, up to `MAX_STRONG_FLAGGED` and any that tie with the last."""
    return priority >= max(STRONG, highest_unflagged(priority, MAX_STRONG_FLAGGED - 1))
