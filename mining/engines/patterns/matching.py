"""Where one pattern lies in the sequences, for showing it."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from mining.engines.patterns.sequences import Sequences


def first_matches(
    sequences: Sequences, pattern: Sequence[int], gap: int | None, span: int | None
) -> NDArray[np.int64]:
    """A row for each sequence that has the pattern, in order: the events of the match that ends first."""
    sequence, time = sequences.sequence, sequences.time.astype(np.int64)
    moment = (sequence.astype(np.int64) << 32) + time
    matches = np.flatnonzero(sequences.item == pattern[0])[:, None]
    for item in pattern[1:]:
        events = np.flatnonzero(sequences.item == item)
        # The last partial match before an event leaves it the shortest gap and the shortest span.
        before = np.searchsorted(moment[matches[:, -1]], moment[events]) - 1
        matches = np.column_stack([matches[before[before >= 0]], events[before >= 0]])
        fits = sequence[matches[:, 0]] == sequence[matches[:, -1]]
        for limit, since in ((gap, -2), (span, 0)):
            if limit is not None:
                fits &= time[matches[:, -1]] - time[matches[:, since]] <= limit
        matches = matches[fits]
    return matches[np.diff(sequence[matches[:, 0]], prepend=-1) != 0]
