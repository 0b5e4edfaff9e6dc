"""Finds the dates that databases, spreadsheets and clerks write for "unknown" or "not yet"."""

import numpy as np
from numpy.typing import NDArray

from mining.engines.time_units import DAY

_CUSTOMARY = np.array(
    ["1753-01-01", "1800-01-01", "1899-12-30", "1900-01-01", "1901-01-01", "1904-01-01", "1960-01-01",
     "1970-01-01", "1980-01-01", "2000-01-01", "2049-12-31", "2079-06-06", "2099-12-31", "2100-01-01",
     "2199-12-31"],
    "datetime64[us]",
).astype(np.int64)  # fmt: skip
_BELIEVABLE = np.array(["1850-01-01", "2300-01-01"], "datetime64[us]").astype(np.int64)


def are_placeholders(times: NDArray[np.int64]) -> NDArray[np.bool_]:
    """Return which times are placeholders. A customary date counts only with no other time within a year."""
    found = (times < _BELIEVABLE[0]) | (times > _BELIEVABLE[1])
    for date in _CUSTOMARY[(times.min() - 2 * DAY < _CUSTOMARY) & (times.max() + 2 * DAY > _CUSTOMARY)]:
        distance = np.abs(times - date)
        on_it = distance < 2 * DAY  # In any time zone, and at any time of that day.
        if not on_it.all() and distance[~on_it].min() > 365 * DAY:
            found |= on_it
    return found
