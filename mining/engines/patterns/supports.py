"""Finds which sequences have each of some given patterns."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from mining.engines.kernels import inlined, kernel
from mining.engines.patterns.sequences import PatternSet, Sequences

_NO_LIMIT = 1 << 40
_BATCH_MEMBERS = 1 << 21


def supports(
    sequences: Sequences, patterns: NDArray[np.int32], gap: int | None, span: int | None
) -> PatternSet:
    """Return the patterns, in the order given, with their counts and members."""
    batches = list(support_batches(sequences, patterns, gap, span))
    counts = np.concatenate([np.zeros((0, 3), np.int32), *(batch.counts for batch in batches)])
    members = [batch.members for batch in batches if batch.members is not None]
    return PatternSet(patterns, counts, np.concatenate([np.zeros(0, np.int32), *members]))


def support_batches(
    sequences: Sequences, patterns: NDArray[np.int32], gap: int | None, span: int | None
) -> Iterator[PatternSet]:
    """Yield `supports` a few million members at a time. Item order is quickest, as prefixes are shared.

    An item past the last of the sequences is in none of them.
    """
    moments, offsets = sequences.by_item
    offsets = np.pad(offsets, (0, max(int(patterns.max(initial=0)) + 2 - len(offsets), 0)), "edge")
    limits = [_NO_LIMIT if limit is None else limit for limit in (gap, span)]
    rest = np.ascontiguousarray(patterns, np.int32)
    while len(rest):
        counts, members = _match(moments, offsets, int(np.diff(offsets).max()), rest, *limits)
        yield PatternSet(rest[: len(counts)], counts, members)
        rest = rest[len(counts) :]


@kernel
def _match(
    moments: NDArray[np.int64],
    offsets: NDArray[np.int64],
    most: int,
    patterns: NDArray[np.int32],
    gap: int,
    span: int,
) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """Match patterns until a batch is full. Each place keeps where its matches end, and where they start."""
    longest = patterns.shape[1]
    ends, starts = np.empty((longest, most), np.int64), np.empty((longest, most), np.int64)
    sizes = np.zeros(longest, np.int64)
    counts, members = np.zeros((len(patterns), 3), np.int32), np.empty(_BATCH_MEMBERS + most, np.int32)
    row = made = 0
    while row < len(patterns) and made < _BATCH_MEMBERS:
        place, is_shared = 0, row > 0
        while place < longest and patterns[row, place] >= 0:
            item = patterns[row, place]
            is_shared = is_shared and item == patterns[row - 1, place]
            if not is_shared:
                own = moments[offsets[item] : offsets[item + 1]]
                sizes[place] = _extend(own, ends, starts, place, sizes[place - 1], gap, span)
            place += 1
        last = -2
        for entry in range(sizes[place - 1]):
            sequence = ends[place - 1, entry] >> 32
            if sequence != last:
                counts[row, sequence & 1] += 1
                counts[row, 2] += sequence & 1 & (last == sequence - 1)
                members[made] = last = sequence
                made += 1
        row += 1
    return counts[:row], members[:made]


@inlined
def _extend(
    own: NDArray[np.int64],
    ends: NDArray[np.int64],
    starts: NDArray[np.int64],
    place: int,
    size: int,
    gap: int,
    span: int,
) -> int:
    """Follow the matches of the place before with an item. With no limit, a sequence's first is enough."""
    first_only = gap == _NO_LIMIT and span == _NO_LIMIT
    count = at = entry = 0
    if place == 0:
        for at in range(len(own)):
            if not first_only or at == 0 or own[at] >> 32 != own[at - 1] >> 32:
                ends[0, count] = starts[0, count] = own[at]
                count += 1
        return count
    before = ends[place - 1, :size]
    while entry < size:
        at = _first_past(own, at, before[entry])
        if at == len(own):
            break
        # The last match before an event leaves it the shortest gap and the shortest span.
        entry = _first_past(before, entry, own[at] - 1) - 1
        end, start = before[entry], starts[place - 1, entry]
        fits = own[at] >> 32 == end >> 32 and own[at] - end <= gap and own[at] - start <= span
        if fits:
            ends[place, count], starts[place, count] = own[at], start
            count += 1
            at += 1
        entry += first_only or not fits
    return count


@inlined
def _first_past(moments: NDArray[np.int64], low: int, moment: int) -> int:
    """Return the first place from `low` on with a later moment, by steps that double and then halve."""
    high, step = low, 1
    while high < len(moments) and moments[high] <= moment:
        low, high, step = high + 1, high + step, 2 * step
    high = min(high, len(moments))
    while low < high:
        middle = (low + high) >> 1
        if moments[middle] <= moment:
            low = middle + 1
        else:
            high = middle
    return low
