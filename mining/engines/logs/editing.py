"""Changes a log's events, and puts them back in the order that every log keeps."""

from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from mining.engines.logs.event_log import NO_VALUE, EventLog

ORDER = ("case", "start", "activity", "end", "result", "resource")


def in_order(events: pl.DataFrame) -> pl.DataFrame:
    return events.sort([name for name in ORDER if events[name].count()])


def event_codes(log: EventLog) -> pl.DataFrame:
    """Return the columns of ORDER, and each event's `index`."""
    texts = {name: getattr(log, name).codes for name in ("activity", "result", "resource")}
    return pl.DataFrame(
        {"case": log.case_of_event, "start": log.start, "end": log.end, **texts}
    ).with_row_index()


def rearranged(log: EventLog, cases: NDArray[np.int64], kept: NDArray[np.bool_]) -> EventLog:
    """Return a log of the `kept` events, each in its one of `cases`. Empty cases and unused names go."""
    ordered = in_order(event_codes(log).with_columns(case=cases).filter(kept))
    events = ordered["index"].to_numpy()
    lengths = np.bincount(ordered["case"].to_numpy(), minlength=log.case_count)
    filled = np.flatnonzero(lengths)
    return EventLog(
        case_ids=[log.case_ids[case] for case in filled.tolist()],
        offsets=np.concatenate([[0], np.cumsum(lengths[filled])]).astype(np.int64),
        activity=log.activity.take(events).compact(),
        start=log.start[events],
        end=log.end[events],
        result=log.result.take(events).compact(),
        resource=log.resource.take(events).compact(),
        case_attributes={name: column.take(filled).compact() for name, column in log.case_attributes.items()},
        timezone=log.timezone,
        event_attributes={
            name: column.take(events).compact() for name, column in log.event_attributes.items()
        },
    )


def relabelled(log: EventLog, new_names: Mapping[str, str], ignored: Collection[str] = ()) -> EventLog:
    """Return the log with activities renamed or dropped.

    Activities that get one name become one. A case with only ignored activities is dropped.
    """
    dropped = set(ignored)
    names = ["" if name in dropped else new_names.get(name, name) for name in log.activity.names]
    activity = log.activity.renamed(names)
    return rearranged(replace(log, activity=activity), log.case_of_event, activity.codes != NO_VALUE)
