"""Changes a log's events, and puts them back in the order that every log keeps."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
import polars as pl
from numpy.typing import NDArray

from mining.engines.logs.date_only import with_nominal_times
from mining.engines.logs.event_log import NO_VALUE, EventLog
from mining.engines.time_units import SECOND

PACKED_SORT_ROWS, PART_ROWS = 50_000, 250_000
ORDER = ("case", "start", "activity", "end", "result", "resource")


def order_of(events: pl.DataFrame) -> NDArray[np.uint32]:
    """Return the rows of the events, sorted by ORDER."""
    if events.height <= PART_ROWS or not events["case"].is_sorted():
        return _order_of_part(events)
    # Most files have each case's rows together. A part's numbers then lose fewer bits, and take less memory.
    case = events["case"]
    begins = [
        *case.search_sorted(case.gather_every(PART_ROWS).unique(maintain_order=True), side="left"),
        len(case),
    ]
    return np.concatenate(
        [_order_of_part(events[begin:end]) + np.uint32(begin) for begin, end in pairwise(begins)]
    )


def _order_of_part(events: pl.DataFrame) -> NDArray[np.uint32]:
    """One number for the first columns sorts several times faster than they do."""
    names = [name for name in ORDER if events[name].count()]
    if events.height < PACKED_SORT_ROWS:
        return events.select(names).with_row_index("row").sort(*names, "row")["row"].to_numpy()
    keys = _packed(events, ORDER[:3])
    # Sorting numbers that end in their row is quicker than finding their order. Bits lost only make ties.
    bits = events.height.bit_length()
    keys >>= max(int(keys.max()).bit_length() + bits - 63, 0)
    keys <<= bits
    keys |= np.arange(len(keys), dtype=np.uint32)
    keys.sort()
    order = keys.astype(np.uint32) & np.uint32((1 << bits) - 1)
    keys >>= bits
    is_repeat = keys[1:] == keys[:-1]
    del keys
    tied = np.flatnonzero(np.append(is_repeat, False) | np.append(False, is_repeat))
    ties = events.select(names)[order[tied]].with_columns(row=order[tied])
    order[tied] = ties.sort(*names, "row")["row"].to_numpy()
    return order


def _packed(events: pl.DataFrame, names: Sequence[str]) -> NDArray[np.int64]:
    """Return a number for each row that sorts as the columns do, for as many of them as fit in it."""
    keys, size = np.zeros(events.height, np.int64), 1
    for name in names:
        values = events[name].to_numpy()
        if name == "start":
            exact, values = values, values // SECOND
        low = int(values.min())
        size *= (width := int(values.max()) - low + 1)
        if size >= 2**62:
            break
        keys *= width
        keys += values
        keys -= low
        if name == "start" and (values * SECOND != exact).any():
            break  # Within a second, the time counts before the next column.
    return keys


def event_codes(log: EventLog) -> pl.DataFrame:
    """Return the columns of ORDER, and each event's `index`."""
    texts = {name: getattr(log, name).codes for name in ("activity", "result", "resource")}
    return pl.DataFrame(
        {"case": log.case_of_event, "start": log.start, "end": log.end, **texts}
    ).with_row_index()


def rearranged(log: EventLog, cases: NDArray[np.int64], kept: NDArray[np.bool_]) -> EventLog:
    """Return a log of the `kept` events, each in its one of `cases`. Empty cases and unused names go."""
    rows = event_codes(log).with_columns(case=cases).filter(kept)
    events = rows["index"].to_numpy()[order_of(rows)]
    lengths = np.bincount(rows["case"].to_numpy(), minlength=log.case_count)
    filled = np.flatnonzero(lengths)
    return place_dates(
        replace(
            log.take_events(events, np.concatenate([[0], np.cumsum(lengths[filled])]).astype(np.int64)),
            case_ids=[log.case_ids[case] for case in filled.tolist()],
            case_attributes={name: column.take(filled) for name, column in log.case_attributes.items()},
            stay=None if log.stay is None else log.stay[filled],
        ).compact()
    )


def place_dates(log: EventLog) -> EventLog:
    """Give each time that is only a date its nominal instant, wherever in its day it was, and sort again."""
    if not log.has_dates:
        return log
    log = with_nominal_times(log)
    events = event_codes(log).with_columns(is_date=log.date_starts, precision=log.precision_bits)
    order = events.sort(*ORDER[:2], "is_date", *ORDER[2:], "precision", maintain_order=True)["index"]
    return log.take_events(order.to_numpy(), log.offsets)


def relabelled(log: EventLog, new_names: Mapping[str, str], ignored: Collection[str] = ()) -> EventLog:
    """Return the log with activities renamed or dropped.

    Activities that get one name become one. A case with only ignored activities is dropped.
    """
    dropped = set(ignored)
    names = ["" if name in dropped else new_names.get(name, name) for name in log.activity.names]
    activity = log.activity.renamed(names)
    return rearranged(replace(log, activity=activity), log.case_of_event, activity.codes != NO_VALUE)
