"""Finds where known patterns lie in the sequences, for showing them."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from mining.engines.patterns.calendar import Calendar
from mining.engines.patterns.sequences import NO_ITEM, Integers, moment_of, sequence_of, time_of
from mining.engines.spans import spans

_EVENTS_AT_ONCE = 2_000_000


def first_matches(
    places: Sequence[NDArray[np.int64]],
    gap: int | None,
    span: int | None,
    calendar: Calendar | None = None,
    patient: int | None = None,
) -> NDArray[np.int64]:
    """Return a row for each sequence that has the pattern, given the sorted moments of each place's item.

    The row holds the moments of the match that ends first. With `patient`, every sequence is that patient's.
    """
    if calendar:
        return _first_dated_matches(places, gap, span, calendar, patient)
    match = [places[0]]
    for moments in places[1:]:
        # The last partial match before an event leaves it the shortest gap and the shortest span.
        before = np.searchsorted(match[-1], moments) - 1
        moments, before = moments[before >= 0], before[before >= 0]
        fits = sequence_of(match[0][before]) == sequence_of(moments)
        for limit, since in ((gap, match[-1]), (span, match[0])):
            if limit is not None:
                fits &= moments - since[before] <= limit
        before = before[fits]
        match = [*(column[before] for column in match), moments[fits]]
    first = np.diff(sequence_of(match[0]), prepend=-1) != 0
    return np.column_stack([column[first] for column in match])


def _first_dated_matches(
    places: Sequence[NDArray[np.int64]],
    gap: int | None,
    span: int | None,
    calendar: Calendar,
    patient: int | None,
) -> NDArray[np.int64]:
    from mining.engines.patterns.growth import NO_LIMIT, dated_hits, linked_events  # Numba is slow to load.

    moments = np.concatenate(places)
    order = np.argsort(moments, kind="stable")
    moments = moments[order]
    place = np.repeat(np.arange(len(places), dtype=np.int32), list(map(len, places)))[order]
    sequence, time = sequence_of(moments).astype(np.int32), time_of(moments).astype(np.int32)
    days = calendar.find(sequence >> 1 if patient is None else np.full(len(time), patient), time)
    events = linked_events(sequence, time, place, len(places), days)
    gap, span = (NO_LIMIT if limit is None else limit for limit in (gap, span))
    hits, followed = np.empty((2 * len(time), 2), np.int32), np.empty(2 * len(time), np.int32)
    match = np.flatnonzero(place == 0).astype(np.int32)[:, None]
    for step in range(1, len(places)):
        entries = np.ascontiguousarray(match[:, [-1, 0]])
        count = dated_hits(events, entries, gap, span, calendar.day_length, hits, followed)
        own = np.flatnonzero(place[hits[:count, 0]] == step)
        match = np.column_stack([match[followed[own]], hits[own, 0]])
    return moments[match[np.diff(sequence[match[:, 0]], prepend=-1) != 0]]


def contained_in(
    time: Integers,
    item: Integers,
    patterns: NDArray[np.int32],
    gap: int | None,
    span: int | None,
    calendar: Calendar | None,
    patient: int,
) -> NDArray[np.bool_]:
    """Return which of the patterns one sequence has. Each is matched against its own copy of the events."""
    order = np.lexsort((time, item))
    time, item = time[order], item[order]
    starts = np.searchsorted(item, patterns)
    sizes = np.searchsorted(item, patterns, "right") - starts
    lengths = (patterns != NO_ITEM).sum(axis=1)
    possible = (sizes > 0).sum(axis=1) == lengths
    held, batch = np.zeros(len(patterns), np.bool_), 1 + _EVENTS_AT_ONCE // (1 + len(time))
    for length in np.unique(lengths[possible]).tolist():
        candidates = np.flatnonzero(possible & (lengths == length))
        for rows in np.split(candidates, range(batch, len(candidates), batch)):
            places = [
                moment_of(np.repeat(rows, sizes[rows, at]), time[spans(starts[rows, at], sizes[rows, at])])
                for at in range(length)
            ]
            held[sequence_of(first_matches(places, gap, span, calendar, patient)[:, 0])] = True
    return held
