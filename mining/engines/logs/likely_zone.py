"""Finds the time zone of a log whose dates are local while its times are in UTC, as many exports have it."""

import numpy as np
from numpy.typing import NDArray

from mining.engines.logs.calendar_days import days_of
from mining.engines.logs.event_log import NO_END, EventLog
from mining.engines.time_units import DAY, HOUR

MAX_CASES = 5000
MIN_DATES_GAINED = 10
GAINED_PER_LOST = 5  # A fixed offset loses a few, since it has no summer time.
_HOURS_EAST = sorted(range(-12, 15), key=abs)


def likely_offset(log: EventLog) -> int:
    """Return the hours east of UTC at which clearly more dates fall on a day when their case has a time."""
    if not log.has_dates or log.has_dates_alone:
        return 0
    dates, cases, times = _dates_and_times(log)
    agree = {hours: np.isin(dates, cases + (times + hours * HOUR) // DAY) for hours in _HOURS_EAST}
    best = max(agree, key=lambda hours: agree[hours].sum())
    gained, lost = (agree[best] & ~agree[0]).sum(), (agree[0] & ~agree[best]).sum()
    # Dates that miss by a day for other reasons, such as a sample sent the day before, fit no one offset.
    near_misses = (np.any(list(agree.values()), axis=0) & ~agree[0]).sum()
    return best if gained >= max(MIN_DATES_GAINED, GAINED_PER_LOST * lost, near_misses * 2 / 3) else 0


def dates_beside_times(log: EventLog) -> int:
    """Count the dates that fall on a day when their case has a time, in the log's zone."""
    dates, cases, times = _dates_and_times(log)
    return int(np.isin(dates, cases + days_of(times, log.timezone)).sum())


def _dates_and_times(log: EventLog) -> tuple[NDArray[np.int64], ...]:
    """Return each distinct case and date as one number; and each time's case, ready to add a day to."""
    log = log.take(np.unique(log.case_of_event[log.date_starts])[:MAX_CASES])
    case, has_end = log.case_of_event << 32, (log.end != NO_END) & ~log.date_ends
    return (
        np.unique((case + log.start_days)[log.date_starts]),
        np.append(case[~log.date_starts], case[has_end]),
        np.append(log.start[~log.date_starts], log.end[has_end]),
    )
