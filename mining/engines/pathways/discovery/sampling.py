"""A bounded sample of a large log's cases, from which simplified pathways are inferred."""

import numpy as np

from mining.engines.kernels import view_kernel
from mining.engines.logs.event_log import EventLog
from mining.engines.pathways.grouping import Flags, Ints
from mining.engines.pathways.traces import Traces

MAX_EVENTS = 500_000
MIN_CASES = 1000  # However long they are.
CASES_AN_ACTIVITY = 12  # So that a rare key step can still be shown.


def sample_of(log: EventLog, max_events: int = MAX_EVENTS, min_cases: int = MIN_CASES) -> EventLog:
    """Return the log itself, or some of its cases: the same in whatever order they come."""
    if log.event_count <= max_events or log.case_count <= min_cases:
        return log
    traces = Traces.of(log)
    order = np.random.default_rng(0).permutation(traces.by_content())
    chosen = np.cumsum(log.lengths[order]) <= max_events
    chosen[:min_cases] = True
    holders, last_holder = np.zeros(len(log.activity.names), np.int64), np.full(len(log.activity.names), -1)
    _add_rare(order, traces.offsets, traces.activity, holders, last_holder, int(chosen.sum()) // 10, chosen)
    return log.take(order[chosen])


@view_kernel
def _add_rare(
    order: Ints, offsets: Ints, activity: Ints, holders: Ints, last_holder: Ints, room: int, chosen: Flags
) -> None:
    """Choose up to `room` more cases, each with an activity that too few of those before it have."""
    for place, case in enumerate(order):
        for event in range(offsets[case], offsets[case + 1]):
            if room and not chosen[place] and holders[activity[event]] < CASES_AN_ACTIVITY:
                chosen[place], room = True, room - 1
        for event in range(offsets[case], offsets[case + 1] if chosen[place] else 0):
            holders[activity[event]] += last_holder[activity[event]] != case
            last_holder[activity[event]] = case
