"""Matches whole cases by their number of events, since a longer case has more of every pattern."""

import numpy as np
from scipy import sparse

from mining.engines.criteria.cases import Integers, Mask
from mining.engines.logs.event_log import EventLog
from mining.engines.patterns.on_logs.cutting import STAY_RATIO

MIN_SET = 20  # A rarer length shares its set with the next, if that is alike.
MAX_EXTRA_STEPS = 8
_CLEAR_Z = 3  # One side is clearly longer if it is so by this many standard errors.


def length_sets(log: EventLog, members: Mask) -> Integers:
    """Return each case's set. The cases of a set have as many events, or nearly."""
    lengths, which, sizes = np.unique(_lengths(log, members), return_inverse=True, return_counts=True)
    sets, first = np.zeros(len(lengths), np.int64), 0
    for at, length in enumerate(lengths.tolist()):
        if sizes[first:at].sum() >= MIN_SET or length > lengths[first] * STAY_RATIO:
            first = at
        sets[at] = first
    return sets[which]


def _lengths(log: EventLog, members: Mask) -> Integers:
    """Count each case's events, less a few extra steps if those are all that makes one side longer.

    Where care follows a protocol, such a step decides a case's length, and matching on that would hide it.
    """
    where = log.case_of_event, log.activity.codes
    counted = sparse.csc_array((np.ones(log.event_count, np.int64), where))  # Of each case and activity.
    lengths, side = log.lengths.astype(np.int64), members - members.mean()
    for _ in range(MAX_EXTRA_STEPS + 1):
        centred = lengths - lengths.mean()
        if abs(centred @ side) <= _CLEAR_Z * side.std() * np.linalg.norm(centred):
            return lengths
        has = (counted > 0).astype(np.int64)
        step = int(np.argmax(side @ has * np.sign(centred @ side)))
        lengths = lengths - has[:, step].toarray()
        counted.data[counted.indptr[step] : counted.indptr[step + 1]] -= 1
    return log.lengths.astype(np.int64)
