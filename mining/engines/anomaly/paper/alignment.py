"""The cheapest way to turn one case into another, for showing them side by side."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mining.engines.anomaly.paper.traces import timed_events
from mining.engines.anomaly.parameters import Measure, Resolution
from mining.engines.kernels import kernel
from mining.engines.logs.event_log import Event, EventLog
from mining.engines.logs.usual_order import usual_pairs

_BOTH, _FIRST, _SECOND = range(3)
UNPAIRED = -1  # The partner of an inserted or deleted event.


class EditOperation(NamedTuple):
    """One step of an edit script.

    A deletion is an event that only the first case has; an insertion, one that only the second has.
    """

    kind: Literal["match", "substitution", "deletion", "insertion"]
    a: Event | None
    b: Event | None
    cost: float  # ω for a match, otherwise 1.


class CaseAlignment(NamedTuple):
    steps: list[EditOperation]
    similarity: float


def align(
    events_a: Sequence[Event],
    events_b: Sequence[Event],
    measure: Measure = "paper",
    resolution: Resolution = "exact",
    timezone: str = "UTC",
) -> CaseAlignment:
    """Return the cheapest edit script between two cases, and their similarity.

    Calendar days need the events' real times and the log's time zone; the rest need only differences.
    """
    log = EventLog.of({"a": events_a, "b": events_b}, timezone)
    # A date of one case is put where the other has that activity.
    order, time = timed_events(log, measure, resolution, usual_pairs(log, min_cases=1))
    given = log.events(0) + log.events(1)
    events = [given[index] for index in order.tolist()]
    pairs, costs = cheapest_script(log.activity.codes[order], time, len(events_a))
    steps = [
        _operation(None if a == UNPAIRED else events[a], None if b == UNPAIRED else events[b], cost)
        for (a, b), cost in zip(pairs.tolist()[::-1], costs.tolist()[::-1], strict=True)
    ]
    return CaseAlignment(steps, 1 - float(costs.sum()) / max(len(events_a), len(events_b)) if steps else 0.0)


def _operation(a: Event | None, b: Event | None, cost: float) -> EditOperation:
    if a is None or b is None:
        return EditOperation("insertion" if a is None else "deletion", a, b, cost)
    return EditOperation("match" if a.activity == b.activity else "substitution", a, b, cost)


@kernel
def cheapest_script(
    activity: NDArray[np.int32], time: NDArray[np.int64], split: int
) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    """Return pairs of events and their costs, last first. The second case's events start at `split`."""
    width = len(activity) - split
    moves = np.full((split + 1, width + 1), _SECOND, np.uint8)
    row = np.arange(width + 1) * 1.0
    for i in range(split):
        diagonal, row[0], moves[i + 1, 0] = row[0], i + 1, _FIRST
        for j in range(width):
            best, move = diagonal + _cost(activity, time, i, split + j), _BOTH
            if row[j + 1] + 1 < best:
                best, move = row[j + 1] + 1, _FIRST
            if row[j] + 1 < best:
                best, move = row[j] + 1, _SECOND
            diagonal, row[j + 1], moves[i + 1, j + 1] = row[j + 1], best, move

    pairs, costs = np.full((len(activity), 2), UNPAIRED), np.ones(len(activity))
    i, j, count = split, width, 0
    while i or j:
        move = moves[i, j]
        if move != _SECOND:
            i -= 1
            pairs[count, 0] = i
        if move != _FIRST:
            j -= 1
            pairs[count, 1] = split + j
        if move == _BOTH:
            costs[count] = _cost(activity, time, i, split + j)
        count += 1
    return pairs[:count], costs[:count]


@kernel
def _cost(activity: NDArray[np.int32], time: NDArray[np.int64], a: int, b: int) -> float:
    if activity[a] != activity[b]:
        return 1.0
    return abs(time[a] - time[b]) / max(time[a], time[b], 1)
