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
    own = [ranges.get(name) for name in activity.names]
    low, high = np.array([(it.low, it.high) if it else (None, None) for it in own], float)[activity.codes].T
    in_use = result.compact()
    read = read_measurements(in_use.names)
    lowest, highest = (np.append(values, np.nan)[in_use.codes] for values in (read.low, read.high))
    unit_of, units = read.unit_codes()
    applies = np.array([[bool(it and it.applies_to(unit)) for unit in units] for it in own])
    is_comparable = applies[activity.codes, np.append(unit_of, 0)[in_use.codes]]
    marks = np.select([highest < low, lowest > high], ["low", "high"], "")
    return list(np.where(is_comparable, marks, "").tolist())
