"""Large logs that resemble a small real one."""

import numpy as np

from mining.engines.logs.event_log import NO_END, EventLog, TextColumn
from mining.engines.time_units import DAY


def lookalike(log: EventLog, cases: int) -> EventLog:
    """Resample a log's cases, with each wait stretched or shrunk and one event in twenty left out."""
    rng = np.random.default_rng(0)
    drawn = log.take(rng.integers(log.case_count, size=cases))
    case, firsts = drawn.case_of_event, drawn.offsets[:-1]
    waits = np.diff(drawn.elapsed, prepend=0).clip(0) / 10**6 * rng.lognormal(0, 0.5, drawn.event_count)
    clock = np.cumsum(np.ceil(waits).astype(np.int64)) * 10**6
    start = clock - clock[firsts][case] + (log.start.min() + rng.integers(365, size=cases) * DAY)[case]
    kept = rng.random(drawn.event_count) > 0.05
    kept[firsts] = True
    activity, result, resource = (
        TextColumn(column.codes[kept], column.names)
        for column in (drawn.activity, drawn.result, drawn.resource)
    )
    return EventLog(
        case_ids=[f"case {number}" for number in range(cases)],
        offsets=np.append(0, np.cumsum(np.bincount(case[kept]))),
        activity=activity,
        start=start[kept],
        end=np.full(kept.sum(), NO_END),
        result=result,
        resource=resource,
        case_attributes={},
        timezone=log.timezone,
    )
