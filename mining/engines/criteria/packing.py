"""The stored columns from which criteria are evaluated without a scan of the traces.

Events are kept by activity, and within one by case and time, in the narrowest integers that hold them.
This is a stored format: change it only with a migration.
"""

import json
import math
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from mining.engines.criteria.cases import Integers, day_bits
from mining.engines.logs.date_only import last_starts
from mining.engines.logs.event_log import NO_END, EventLog, TextColumn

Read = Callable[..., Sequence[bytes]]  # From the names of columns to their bytes.
_HAS_END = 128  # Above every bit of `Precision`.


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
    # With these two, the columns also give the log back.
    yield "activity", activities.tobytes()
    yield "marks", (log.precision_bits | (log.end != NO_END) * np.uint8(_HAS_END)).tobytes()
    if log.has_dates:
        yield "precision", day_bits(log)[order].tobytes()
        yield "starts on date", log.date_starts[log.offsets[:-1]].tobytes()
    for place, attribute in enumerate(log.event_attributes.values()):
        in_use = attribute.compact()  # Or an erased patient's value would stay.
        yield f"event attribute {place}", _narrowed(in_use.codes + 1)[order].tobytes()
        yield f"event values {place}", pack_texts(in_use.names)

    has_end = log.end != NO_END
    starts, lengths = log.elapsed, (log.end[has_end] - log.start[has_end]).clip(0)
    tick = max(math.gcd(np.gcd.reduce(starts), np.gcd.reduce(lengths)), 1)
    ticks = _narrowed(lengths // tick)
    length = np.zeros(log.event_count, ticks.dtype)
    length[has_end] = ticks
    # An event's case is told by whether it is that of the event before, with the column "activity N".
    case = np.repeat(np.arange(log.case_count, dtype=np.int32), log.lengths)[order]
    is_repeat = np.append(False, case[1:] == case[:-1])[: len(case)]
    fields = [is_repeat.view(np.uint8), _narrowed(starts // tick)[order], length[order]]
    offsets = [0, *np.bincount(activities, minlength=len(log.activity.names)).cumsum().tolist()]
    yield (
        "layout",
        json.dumps({"tick": tick, "widths": [it.itemsize for it in fields], "offsets": offsets}).encode(),
    )
    for code in range(len(log.activity.names)):
        yield f"times {code}", b"".join(it[offsets[code] : offsets[code + 1]].tobytes() for it in fields)


def unpack_log(
    read: Read,
    case_ids: Sequence[str],
    names: Sequence[Sequence[str]],
    event_attributes: Sequence[str],
) -> EventLog:
    """Return the log that was packed, given the `names` of its activities, results and resources."""
    first, lengths, described, codes, marked = read("start", "length", "layout", "activity", "marks")
    layout, marks = json.loads(described), np.frombuffer(marked, np.uint8)
    activities = unpack_integers(codes, len(marks))
    order = np.argsort(activities, kind="stable")

    def by_case(values: NDArray[np.unsignedinteger]) -> NDArray[np.unsignedinteger]:
        moved = np.empty_like(values)
        moved[order] = values
        return moved

    def texts(column: str, own: Sequence[str]) -> TextColumn:
        return TextColumn(
            np.subtract(by_case(unpack_integers(read(column)[0], len(marks))), 1, dtype=np.int32), own
        )

    fields = [
        _fields(it, layout["widths"]) for it in read(*(f"times {code}" for code in range(len(names[0]))))
    ]
    start, end = (
        np.multiply(
            by_case(np.concatenate([it[at] for it in fields])),
            layout["tick"],
            dtype=np.int64,
            casting="unsafe",
        )
        for at in (1, 2)
    )
    counts = unpack_integers(lengths, len(case_ids)).astype(np.int64)
    start += np.repeat(np.frombuffer(first, "<i8"), counts)
    end += start
    end[marks < _HAS_END] = NO_END
    precision = marks & np.uint8(_HAS_END - 1)
    return EventLog(
        case_ids=case_ids,
        offsets=np.append(0, counts.cumsum()),
        activity=TextColumn(activities.astype(np.int32), names[0]),
        start=start,
        end=end,
        result=texts("result", names[1]),
        resource=texts("resource", names[2]),
        event_attributes={
            name: texts(f"event attribute {place}", unpack_texts(read(f"event values {place}")[0]))
            for place, name in enumerate(event_attributes)
        },
        precision=precision if precision.any() else None,
    )


def pack_texts(texts: Sequence[str]) -> bytes:
    return "\0".join([*texts, ""]).encode()  # The reader drops NUL characters.


def unpack_texts(data: bytes) -> list[str]:
    return data.decode().split("\0")[:-1]


def unpack_integers(data: bytes, count: int) -> NDArray[np.unsignedinteger]:
    return np.frombuffer(data, f"<u{len(data) // count}")


def unpack_times(
    times: Sequence[bytes], having: Sequence[bytes], tick: int, widths: Sequence[int]
) -> tuple[NDArray[np.int64], list[int]]:
    """Return the case, start and finish of some activities' events, and how many each activity has.

    `having` has the cases of each activity.
    """
    counts = [len(it) // sum(widths) for it in times]
    events = np.empty((3, sum(counts)), np.int64)
    for own, cases, first, count in zip(times, having, accumulate([0, *counts]), counts, strict=False):
        is_repeat, start, length = _fields(own, widths)
        case = np.frombuffer(cases, "<i4")
        if len(case) < count:
            # The first event may be of the case in which the activity before it ended.
            case = case[np.append(0, np.cumsum(is_repeat[1:] == 0))]
        part = events[:, first : first + count]
        part[0] = case
        np.multiply(start, tick, out=part[1], dtype=np.int64, casting="unsafe")
        part[2] = part[1] + length.astype(np.int64) * tick if length.any() else part[1]
    return events, counts


def _fields(times: bytes, widths: Sequence[int]) -> list[NDArray[np.unsignedinteger]]:
    count = len(times) // sum(widths)
    return [
        np.frombuffer(times, f"<u{width}", count, count * sum(widths[:place]))
        for place, width in enumerate(widths)
    ]


def _narrowed(values: NDArray[np.integer]) -> NDArray[np.unsignedinteger]:
    return values.astype(np.min_scalar_type(values.max(initial=0)).newbyteorder("<"))
