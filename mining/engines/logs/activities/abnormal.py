"""Marks the results that are outside their reference ranges."""

from collections.abc import Mapping

import numpy as np

from mining.engines.logs.activities.settings import ReferenceRange
from mining.engines.logs.event_log import TextColumn
from mining.engines.logs.measurements import read_measurements


def abnormal(activity: TextColumn, result: TextColumn, ranges: Mapping[str, ReferenceRange]) -> list[str]:
    """Say "low" or "high" of each result that is surely so, and else "". "<5" may be within 2 to 10."""
    if not ranges:
        return [""] * len(activity.codes)
    own = (ranges.get(name) for name in activity.names)
    low, high = np.array([(it.low, it.high) if it else (None, None) for it in own], float)[activity.codes].T
    in_use = result.compact()
    read = read_measurements(in_use.names)
    lowest, highest = (np.append(values, np.nan)[in_use.codes] for values in (read.low, read.high))
    return list(np.select([highest < low, lowest > high], ["low", "high"], "").tolist())
