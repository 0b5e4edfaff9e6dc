"""Between a version's traces and their positions, by which engines and stored results know its cases."""

from collections.abc import Sequence

import numpy as np
from django.db.models import QuerySet

from mining.datasets.services.logs.columns import load_trace_keys
from mining.engines.criteria.cases import Integers, Mask
from mining.models.bulk import among
from mining.models.datasets import Trace, Version


def position_of(version: Version, trace: Trace) -> int:
    return int(np.flatnonzero(load_trace_keys(version) == trace.pk)[0])


def positions_of(version: Version, keys: Sequence[int]) -> Integers:
    """Return the position of each of a few traces."""
    every = load_trace_keys(version)
    found = np.flatnonzero(np.isin(every, keys))
    position = dict(zip(every[found].tolist(), found.tolist(), strict=True))
    return np.array([position[key] for key in keys], np.int64)


def traces_at(version: Version, positions: Sequence[int] | Integers | Mask | slice) -> QuerySet[Trace]:
    """Return the traces at these positions, in no order."""
    chosen = positions if isinstance(positions, slice | np.ndarray) else list(positions)
    return Trace.objects.filter(among(load_trace_keys(version)[chosen].tolist()))


def listed_at(version: Version, positions: Sequence[int]) -> list[Trace]:
    """Return the traces at these positions, in that order, with what a list shows of each."""
    keys = load_trace_keys(version)[list(positions)].tolist()
    found = Trace.objects.select_related("case").defer("events", "details").in_bulk(keys)
    return [found[key] for key in keys]
