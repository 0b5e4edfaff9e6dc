"""The stored columns from which criteria are evaluated without a scan of the traces.

Events are kept by activity, and within one by case and time, in the narrowest integers that hold them.
This is a stored format: change it only with a migration.
"""

import json
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from mining.engines.criteria.cases import Integers, day_bits
from mining.engines.logs.date_only import last_starts
from mining.engines.logs.event_log import EventLog


def pack_columns(log: EventLog, flaws: Integers) -> Iterator[tuple[str, bytes]]:
    """Yield the name and the bytes of each column."""
    yield "start", log.start[log.offsets[:-1]].astype("<i8").tobytes()
    yield "last start", _narrowed(last_starts(log) - log.start[log.offsets[:-1]]).tobytes()
    yield "length", _narrowed(log.lengths).tobytes()
    yield "flaws", _narrowed(flaws).tobytes()
    activities = _narrowed(log.activity.codes)  # Narrow integers sort several times faster.
    order = np.argsort(activities, kind="stable")
    for name in ("result", "resource"):
        yield name, _narrowed(getattr(log, name).codes + 1)[order].tobytes()
    if log.has_dates:
        yield "precision", day_bits(log)[order].tobytes()
        yield "starts on date", log.date_starts[log.offsets[:-1]].tobytes()
    for place, attribute in enumerate(log.event_attributes.values()):
        in_use = attribute.compact()  # Or an erased patient's value would stay.
        yield f"event attribute {place}", _narrowed(in_use.codes + 1)[order].tobytes()
        yield f"event values {place}", "\0".join([*in_use.names, ""]).encode()

    times = (log.elapsed, log.finish - log.start)
    tick = max(int(np.gcd.reduce([np.gcd.reduce(it) for it in times])), 1)
    # An event's case is told by whether it is that of the event before, with the column "activity N".
    is_repeat = np.diff(log.case_of_event[order], prepend=-1) == 0
    fields = [is_repeat.view(np.uint8), *(_narrowed(it // tick)[order] for it in times)]
    offsets = [0, *np.bincount(activities, minlength=len(log.activity.names)).cumsum().tolist()]
    yield (
        "layout",
        json.dumps({"tick": tick, "widths": [it.itemsize for it in fields], "offsets": offsets}).encode(),
    )
    for code in range(len(log.activity.names)):
        yield f"times {code}", b"".join(it[offsets[code] : offsets[code + 1]].tobytes() for it in fields)


def unpack_integers(data: bytes, count: int) -> NDArray[np.unsignedinteger]:
    return np.frombuffer(data, f"<u{len(data) // count}")


def unpack_times(times: bytes, having: bytes, tick: int, widths: Sequence[int]) -> NDArray[np.int64]:
    """Return the case, start and finish of an activity's events, given the cases that have it."""
    count = len(times) // sum(widths)
    is_repeat, start, length = (
        np.frombuffer(times, f"<u{width}", count, count * sum(widths[:place]))
        for place, width in enumerate(widths)
    )
    is_new = is_repeat == 0
    is_new[:1] = True  # Its first event may be of the case in which the activity before it ended.
    events = np.array([np.frombuffer(having, "<i4")[np.cumsum(is_new) - 1], start, length], np.int64)
    events[1:] *= tick
    events[2] += events[1]
    return events


def _narrowed(values: NDArray[np.integer]) -> NDArray[np.unsignedinteger]:
    return values.astype(np.min_scalar_type(values.max(initial=0)).newbyteorder("<"))
