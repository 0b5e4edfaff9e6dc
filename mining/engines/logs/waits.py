"""The time from one activity to another, case by case."""

import numpy as np
from numpy.typing import NDArray

from mining.engines.logs.event_log import EventLog


def first_waits(log: EventLog, after: str, activity: str) -> NDArray[np.float64]:
    """Microseconds from the end of each case's first `after` to the start of the next `activity`.

    One that starts at the same instant counts as next, unless the two are one activity, and one that starts
    before `after` has ended did not wait. NaN where there is none.
    """
    waits = np.full(log.case_count, np.nan)
    code_of = {name: code for code, name in enumerate(log.activity.names)}
    if after not in code_of or activity not in code_of:
        return waits
    calls = _first_of_each_case(log, np.flatnonzero(log.activity.codes == code_of[after]))
    call_of_case = np.full(log.case_count, -1)
    call_of_case[log.case_of_event[calls]] = calls
    answers = np.flatnonzero(log.activity.codes == code_of[activity])
    call = call_of_case[log.case_of_event[answers]]
    follows = np.greater if after == activity else np.greater_equal
    answers = _first_of_each_case(log, answers[(call >= 0) & follows(log.start[answers], log.start[call])])
    cases = log.case_of_event[answers]
    waits[cases] = np.maximum(log.start[answers] - log.finish[call_of_case[cases]], 0)
    return waits


def _first_of_each_case(log: EventLog, events: NDArray[np.int64]) -> NDArray[np.int64]:
    return events[np.diff(log.case_of_event[events], prepend=-1) > 0]
