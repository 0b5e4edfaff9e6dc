"""A log as the measures see it: its distinct traces, in an order that their content alone decides."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from careweb.errors import Refusal
from mining.engines.anomaly.parameters import Measure, Resolution
from mining.engines.logs.elapsed_times import since_first
from mining.engines.logs.event_log import EventLog
from mining.engines.logs.usual_order import in_usual_order
from mining.engines.time_units import HOUR

# Comparing two cases takes the product of their lengths, in time and, to align them, in bytes.
MAX_CASE_EVENTS = 20_000


class TimedTrace(NamedTuple):
    activity: NDArray[np.int32]
    time: NDArray[np.int64]
    days: NDArray[np.int32] | None = None  # See `DistinctTraces`.


@dataclass(frozen=True, eq=False)
class DistinctTraces:
    """Traces sorted by length, then event by event by activity name and time."""

    measure: Measure
    offsets: NDArray[np.int64]
    activity: NDArray[np.int32]
    time: NDArray[np.int64]  # Since the trace's first event. All 0 for edit distance.
    of_case: NDArray[np.int64]
    # For a log with dates, each event's calendar days since the first, and whether no more is known.
    days: NDArray[np.int32] | None = None

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, trace: int) -> TimedTrace:
        events = slice(self.offsets[trace], self.offsets[trace + 1])
        return TimedTrace(
            self.activity[events], self.time[events], None if self.days is None else self.days[events]
        )

    @cached_property
    def lengths(self) -> NDArray[np.int64]:
        return np.diff(self.offsets)

    @cached_property
    def copies(self) -> NDArray[np.int64]:
        """Return how many cases have each trace."""
        return np.bincount(self.of_case)


def traces_of(
    log: EventLog, measure: Measure, resolution: Resolution, names: Sequence[str] | None = None
) -> DistinctTraces:
    """Return a log's distinct traces. `names`, sorted, lets two logs share their activity codes."""
    order, time = timed_events(log, measure, resolution)
    activity = log.activity.codes[order]
    if names is not None:
        code_of = {name: code for code, name in enumerate(names)}
        activity = np.array([code_of[name] for name in log.activity.names], np.int32)[activity]

    # Big-endian, so that bytes sort as the numbers do.
    has_days = log.has_dates and measure == "paper"
    events = np.empty(
        log.event_count, [("activity", ">i4"), ("time", ">i8"), ("days", ">i4", (2 * has_days,))]
    )
    events["activity"], events["time"] = activity, time
    if has_days:
        events["days"] = np.column_stack([_calendar_days(log), since_first(log).in_days])[order]
    packed = events.tobytes()
    contents = [packed[begin:end] for begin, end in pairwise((log.offsets * events.itemsize).tolist())]
    distinct = sorted(sorted(set(contents)), key=len)
    place = {content: index for index, content in enumerate(distinct)}
    kept = np.frombuffer(b"".join(distinct), events.dtype)
    return DistinctTraces(
        measure,
        offsets=np.cumsum([0, *map(len, distinct)], dtype=np.int64) // events.itemsize,
        activity=kept["activity"].astype(np.int32),
        time=kept["time"].astype(np.int64),
        of_case=np.array([place[content] for content in contents], np.int64),
        days=kept["days"].astype(np.int32) if has_days else None,
    )


def timed_events(
    log: EventLog, measure: Measure, resolution: Resolution, pairs: Sequence[Sequence[str]] | None = None
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Return the log's events in the order in which they are compared, and the time that each is given.

    An event with only a date is put at its usual place in its day, by `pairs` as for `in_usual_order`.
    """
    _refuse_long_cases(log)
    log, placed = in_usual_order(log, pairs)
    order, time = np.arange(log.event_count), log.elapsed * log.has_times
    if resolution != "exact" and log.has_times:
        time = time // HOUR if resolution == "hours" else _calendar_days(log)
        order = np.lexsort((log.activity.codes, time, log.case_of_event))
    return placed[order], time[order] if measure == "paper" else np.zeros_like(time)


def _calendar_days(log: EventLog) -> NDArray[np.int64]:
    days = log.start_days
    # Some zones have turned their clocks back across midnight.
    return np.maximum(days - days[log.offsets[log.case_of_event]], 0)


def _refuse_long_cases(log: EventLog) -> None:
    if log.lengths.max(initial=0) > MAX_CASE_EVENTS:
        case = int(log.lengths.argmax())
        raise Refusal(
            f"Case {log.case_ids[case]} has {log.lengths[case]:,} events, and cases can be compared up to "
            f"{MAX_CASE_EVENTS:,}. Check that the case column is the right one, or split the case."
        )
