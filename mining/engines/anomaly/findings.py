"""The result of any detection method."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class Findings:
    """Scores, flags and reasons, in case order."""

    score: NDArray[np.float64]  # Higher is more anomalous.
    flagged: NDArray[np.bool_]
    reasons: list[str]  # Empty for a case that is not flagged.
    rule: str  # What was flagged, as in "normality below θ = 0.3".
    # Only the default method gives these.
    priority: NDArray[np.float64] | None = None  # Higher comes first for a physician.
    category: list[str] | None = None  # "care", "recording" or "".
