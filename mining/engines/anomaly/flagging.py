"""Where a ranking is cut."""

import numpy as np
from numpy.typing import NDArray


def highest_unflagged(score: NDArray[np.float64], count: int) -> float:
    """Scores above this are `count` in number, or fewer: a tie is never split."""
    return float(np.sort(score)[-count - 1]) if count < len(score) else -np.inf
