"""Finds a stored log's series, such as vital signs, without loading all of it."""

import numpy as np

from mining.datasets.services.logs.columns import VersionCases
from mining.datasets.services.logs.positions import traces_at
from mining.datasets.services.logs.storage import load_traces
from mining.engines.logs.series import find_series
from mining.models.datasets import Version

MIN_MEAN_READINGS = 5  # In the cases that have an activity. A log with none so frequent is not read.
MAX_CASES, MIN_CASES, MAX_EVENTS = 200, 20, 100_000


def series_of(version: Version) -> set[str]:
    """Return the series of its first cases, which are a random sample since pseudonyms order them."""
    if all(events < MIN_MEAN_READINGS * cases for _, cases, events in version.summary["activities"]):
        return set()
    count = np.searchsorted(np.cumsum(VersionCases(version).lengths[:MAX_CASES]), MAX_EVENTS)
    return set(find_series(load_traces(version.vocabulary, traces_at(version, slice(max(count, MIN_CASES))))))
