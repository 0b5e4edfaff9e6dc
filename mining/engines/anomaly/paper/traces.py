"""A log as the measures see it: its distinct traces, in an order that their content alone decides."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import NDArray

from careweb.errors import Refusal
from mining.engines.anomaly.parameters import Measure, Resolution
from mining.engines.logs.event_log import EventLog
from mining.engines.time_units import HOUR, SECOND

# Comparing two cases takes the product of their lengths, in time and, to align them, in bytes.
MAX_CASE_EVENTS = 20_000


class TimedTrace(NamedTuple):
    activity: NDArray[np.int32]
    time: NDArray[np.int64]


@dataclass(frozen=True, eq=False)
class DistinctTraces:
    """Traces sorted by length, then event by event by activity name and time."""

    measure: Measure
    offsets: NDArray[np.int64]
    activity: NDArray[np.int32]
    time: NDArray[np.int64]  # Since the trace's first event. All 0 for edit distance.
    of_case: NDArray[np.int64]

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, trace: int) -> TimedTrace:
        events = slice(self.offsets[trace], self.offsets[trace + 1])
        return TimedTrace(self.activity[events], self.time[events])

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
    events = np.empty(log.event_count, [("activity", ">i4"), ("time", ">i8")])
    events["activity"], events["time"] = activity, time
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
    )


def timed_events(
    log: EventLog, measure: Measure, resolution: Resolution
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Return the log's events in the order in which they are compared, and the time that each is given."""
    _refuse_long_cases(log)
    order, time = np.arange(log.event_count), log.elapsed
    if resolution != "exact":
        time = time // HOUR if resolution == "hours" else _calendar_days(log)
        order = np.lexsort((log.activity.codes, time, log.case_of_event))
    return order, time[order] if measure == "paper" else np.zeros_like(time)


def _calendar_days(log: EventLog) -> NDArray[np.int64]:
    zone = ZoneInfo(log.timezone)
    seconds, places = np.unique(log.start // SECOND, return_inverse=True)
    dates = [datetime.fromtimestamp(second, zone).toordinal() for second in seconds.tolist()]
    days = np.array(dates, np.int64)[places]
    # Some zones have turned their clocks back across midnight.
    return np.maximum(days - days[log.offsets[log.case_of_event]], 0)


def _refuse_long_cases(log: EventLog) -> None:
    if log.lengths.max(initial=0) > MAX_CASE_EVENTS:
        case = int(log.lengths.argmax())
        raise Refusal(
            f"Case {log.case_ids[case]} has {log.lengths[case]:,} events, and cases can be compared up to "
            f"{MAX_CASE_EVENTS:,}. Check that the case column is the right one, or split the case."
        )
