"""The compiled loops of pattern growth.

A pattern is held as its entries: the events at which a match can end. With no limit on time, the earliest
in each sequence is enough. Under a gap or a span all are kept, each with the latest time at which its match
can start. That start never falls as the end moves on, so an event need only follow the last entry before it.
Dates among the times break that, so `dated_hits` looks further back.
"""

import numpy as np
from numpy.typing import NDArray

from mining.engines.kernels import inlined, kernel
from mining.engines.patterns.sequences import moment_of

NO_LIMIT = 1 << 40
_BATCH_ENTRIES = 1 << 20
_BATCH_PATTERNS = 1 << 16
_BATCH_STEPS = 20_000_000  # A fraction of a second, after which Python looks at the clock.

# The rows of the table of events. Three are indices of other events, and the last two come with dates.
SEQUENCE, _TIME, _ITEM, _SAME_BEFORE, _LATER, _END, _DAY, _IS_DATE = range(8)


def linked_events(
    sequence: NDArray[np.int32],
    times: NDArray[np.int32],
    item: NDArray[np.int32],
    item_count: int,
    days: tuple[NDArray[np.int32], NDArray[np.bool_]] | None,
) -> NDArray[np.int32]:
    """Return the table of events. `days` has each one's day, and whether it is only a date."""
    events = _link(sequence, times, item, item_count)
    if days is None:
        return events
    day, is_date = days
    own_day = moment_of(sequence, day)
    events[_LATER, is_date] = np.searchsorted(own_day, own_day[is_date], "right")
    return np.vstack([events, day, is_date], dtype=np.int32)


@kernel
def _link(
    sequence: NDArray[np.int32], times: NDArray[np.int32], item: NDArray[np.int32], item_count: int
) -> NDArray[np.int32]:
    """Link each event to the previous one of its item, the first at a later time, and its sequence's end."""
    count = len(item)
    events = np.empty((6, count), np.int32)
    latest = np.full(item_count, -1, np.int32)
    for at in range(count):
        events[SEQUENCE, at], events[_TIME, at], events[_ITEM, at] = sequence[at], times[at], item[at]
        events[_SAME_BEFORE, at] = latest[item[at]]
        latest[item[at]] = at
    later = end = count
    for at in range(count - 1, -1, -1):
        if at + 1 < count and sequence[at + 1] != sequence[at]:
            later = end = at + 1
        elif at + 1 < count and times[at + 1] != times[at]:
            later = at + 1
        events[_LATER, at], events[_END, at] = later, end
    return events


@kernel
def extend(
    events: NDArray[np.int32],
    entries: NDArray[np.int32],
    offsets: NDArray[np.int64],
    parent: int,
    item_count: int,
    floor: int,
    gap: int,
    span: int,
    day_length: int,
    is_root: bool,
    with_entries: bool,
) -> tuple[int, NDArray[np.int32], NDArray[np.int32], NDArray[np.int64]]:
    """Extend parents, from `parent` on, until a batch is full.

    Gives the next parent; a row (parent, item, case, control, both) a child; and the children's entries,
    each (event, start time), with their offsets.
    """
    sequence, item = events[SEQUENCE], events[_ITEM]
    children = np.empty((_BATCH_PATTERNS + item_count, 5), np.int32)
    new_offsets = np.zeros(len(children) + 1, np.int64)
    most_hits = len(item) * (2 if day_length else 1)
    new_entries = np.empty((_BATCH_ENTRIES + most_hits if with_entries else 0, 2), np.int32)
    hits = np.empty((most_hits + 1, 2), np.int32)
    followed = np.empty(most_hits if day_length else 0, np.int32)
    hits_of = np.zeros(item_count, np.int32)
    tally = np.zeros((item_count, 4), np.int32)  # Case, control, both, and the last sequence + 2.
    place = np.empty(item_count, np.int64)
    made = steps = 0
    while parent < len(offsets) - 1:
        own = entries[offsets[parent] : offsets[parent + 1]]
        hits_of[:] = 0
        if gap == NO_LIMIT and span == NO_LIMIT:
            found = _first_hits(events, own, is_root, floor, hits, hits_of)
        elif day_length and not is_root:
            found = dated_hits(events, own, gap, span, day_length, hits, followed)
            for hit in range(found):
                hits_of[item[hits[hit, 0]]] += 1
        else:
            found = _timed_hits(events, own, is_root, gap, span, hits, hits_of)
            if day_length:  # With dates, a match's start is held as an event.
                hits[:found, 1] = hits[:found, 0]
        hit_count = 0
        for hit in range(found):
            hits[np.uint32(hit_count), 0], hits[np.uint32(hit_count), 1] = hits[hit, 0], hits[hit, 1]
            hit_count += hits_of[np.uint32(item[np.uint32(hits[hit, 0])])] >= floor
        for hit in range(hit_count):
            event = np.uint32(hits[hit, 0])
            which, mark = np.uint32(item[event]), sequence[event] + 2
            tally[which, mark & 1] += tally[which, 3] != mark
            tally[which, 2] += mark & 1 & (tally[which, 3] == mark - 1)
            tally[which, 3] = mark
        for child in range(item_count if hit_count else 0):
            if hits_of[child] < floor:
                continue
            place[child] = -1
            if tally[child, 0] + tally[child, 1] - tally[child, 2] >= floor:
                children[made, 0], children[made, 1] = parent, child
                for column in range(3):
                    children[made, 2 + column] = tally[child, column]
                place[child] = new_offsets[made]
                new_offsets[made + 1] = new_offsets[made] + (hits_of[child] if with_entries else 0)
                made += 1
            tally[child, :] = 0
        for hit in range(hit_count if with_entries else 0):
            which = np.uint32(item[np.uint32(hits[hit, 0])])
            to = place[which]
            if to >= 0:
                new_entries[to, 0], new_entries[to, 1] = hits[hit, 0], hits[hit, 1]
                place[which] = to + 1
        parent += 1
        steps += len(own) + found + item_count // 8
        if made >= _BATCH_PATTERNS or new_offsets[made] >= _BATCH_ENTRIES or steps >= _BATCH_STEPS:
            break
    return parent, children[:made], new_entries[: new_offsets[made]], new_offsets[: made + 1]


@kernel
def _first_hits(
    events: NDArray[np.int32],
    entries: NDArray[np.int32],
    is_root: bool,
    floor: int,
    hits: NDArray[np.int32],
    hits_of: NDArray[np.int32],
) -> int:
    """Find the first of each item after each entry; or none, as soon as no item can reach the floor."""
    item, same_before, later, end = events[_ITEM], events[_SAME_BEFORE], events[_LATER], events[_END]
    count = maximum = 0
    for entry in range(len(entries)):
        if maximum + len(entries) - entry < floor:
            return 0
        last = np.uint32(entries[entry, 0])
        first = np.int32(last) if is_root else later[last]
        # Unsigned indices spare numba its test for negative ones, and sums spare the processor a branch.
        for at in range(np.uint32(first), np.uint32(end[last])):
            is_first, which = same_before[at] < first, np.uint32(item[at])
            hits[np.uint32(count), 0] = at
            count += is_first
            hits_of[which] += is_first
            maximum = max(maximum, hits_of[which])
    return count if maximum >= floor else 0


@kernel
def _timed_hits(
    events: NDArray[np.int32],
    entries: NDArray[np.int32],
    is_root: bool,
    gap: int,
    span: int,
    hits: NDArray[np.int32],
    hits_of: NDArray[np.int32],
) -> int:
    """Find every event that can follow the last entry before it."""
    times, item, later, end = events[_TIME], events[_ITEM], events[_LATER], events[_END]
    count = 0
    for entry in range(len(entries)):
        last, start = entries[entry, 0], entries[entry, 1]
        stop = end[last]
        if entry + 1 < len(entries) and entries[entry + 1, 0] < stop:
            stop = later[entries[entry + 1, 0]]
        latest = NO_LIMIT if is_root else min(times[last] + gap, start + span)
        for at in range(last if is_root else later[last], stop):
            if times[at] > latest:
                break
            hits[count, 0], hits[count, 1] = at, times[at] if is_root else start
            hits_of[item[at]] += 1
            count += 1
    return count


@kernel
def dated_hits(
    events: NDArray[np.int32],
    entries: NDArray[np.int32],
    gap: int,
    span: int,
    day_length: int,
    hits: NDArray[np.int32],
    followed: NDArray[np.int32],
) -> int:
    """Find every event that can follow an entry, where some are dates. `followed` gets each hit's entry.

    Entries and hits are (event, start event). A span counts differently from a date and from a time,
    so an event is a hit once with the latest start of each kind.
    """
    times, later, end, is_date = events[_TIME], events[_LATER], events[_END], events[_IS_DATE]
    # Whole days between two events are less than two days from the ticks between them.
    reach = gap + (2 * day_length if gap >= day_length else 0)
    latest = np.full((len(entries) + 1, 2), -1, np.int32)  # The starts of each kind before each entry.
    for entry in range(len(entries)):
        start = entries[entry, 1]
        for kind in range(2):
            latest[entry + 1, kind] = max(latest[entry, kind], start if is_date[start] == kind else -1)
    count = first = 0
    for entry in range(len(entries)):
        last = entries[entry, 0]
        if end[last] != end[entries[first, 0]]:
            first = entry
        stop = min(end[last], entries[entry + 1, 0] + 1) if entry + 1 < len(entries) else end[last]
        for at in range(last + 1, stop):
            if times[at] - times[last] > min(reach, span + 2 * day_length):
                break
            for kind in range(2):
                start, chosen = latest[first, kind], -1
                for other in range(entry, first - 1, -1):
                    before, since = entries[other, 0], entries[other, 1]
                    if latest[other + 1, kind] <= start or times[at] - times[before] > reach:
                        break
                    follows = later[before] <= at and _apart(events, before, at, day_length) <= gap
                    if follows and is_date[since] == kind and since > start:
                        start, chosen = since, other
                if chosen >= 0 and _apart(events, start, at, day_length) <= span:
                    hits[count, 0], hits[count, 1], followed[count] = at, start, chosen
                    count += 1
    return count


@inlined
def _apart(events: NDArray[np.int32], first: int, second: int, day_length: int) -> int:
    """Return the ticks between two events: whole days if either is a date."""
    if events[_IS_DATE, first] or events[_IS_DATE, second]:
        return int(events[_DAY, second] - events[_DAY, first]) * day_length
    return int(events[_TIME, second] - events[_TIME, first])
