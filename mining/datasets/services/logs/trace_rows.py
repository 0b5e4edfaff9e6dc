"""Writes a log's cases to the table of traces with COPY, a batch at a time."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import repeat
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from mining.engines.criteria.cases import Integers
from mining.engines.logs.calendar_days import midnights
from mining.engines.logs.event_log import EventLog, Precision, TextColumn
from mining.engines.logs.summary import distinct_activities, stays, stays_in_days
from mining.engines.time_units import DAY
from mining.models.bulk import compress_quickly, copy_rows, cut, new_keys
from mining.models.datasets import History, Trace

# A stored format: change it only with a migration.
PACKED_EVENT = np.dtype(
    [("activity", "<i4"), ("start", "<i8"), ("end", "<i8"), ("result", "<i4"), ("resource", "<i4")]
)
PRECISION_SHIFT = 24  # An activity's code leaves its top byte free for the bits of `Precision`.
# Each coded column of a log, and the list of its names in a `History` or a `Vocabulary`.
CODED = {"activity": "activities", "result": "results", "resource": "resources"}
_EVENTS_PER_BATCH = 200_000
_FIELDS = (
    *("history", "added", "id", "case", "import_flaws"),
    *("started_at", "stay", "event_count", "activity_count", "precision"),
    *("attributes", "events", "details"),
)
_YEAR_2000 = 10_957 * DAY  # From which PostgreSQL counts microseconds.


def packed_events(log: EventLog) -> NDArray[Any]:
    events = np.empty(log.event_count, PACKED_EVENT)
    events["start"], events["end"] = log.start, log.end
    for name in CODED:
        events[name] = getattr(log, name).codes
    if log.precision is not None:
        events["activity"] |= log.precision.astype(np.int32) << PRECISION_SHIFT
    return events


def unnamed(log: EventLog) -> EventLog:
    """Return the log without its cases' ids, which are slow to take in another order."""
    return replace(log, case_ids=[""] * log.case_count)


def copy_traces(
    history: History, log: EventLog, case_keys: Integers, flaws: Integers, cases: Integers
) -> Integers:
    """Write a trace for each of these cases, as of the history's latest revision, and return their keys."""
    keys, log = new_keys(Trace, len(cases)), unnamed(log)
    cuts = np.flatnonzero(np.diff(log.lengths[cases].cumsum() // _EVENTS_PER_BATCH)) + 1

    def rows() -> Iterator[tuple[object, ...]]:
        for batch, own_keys in zip(np.split(cases, cuts), np.split(keys, cuts), strict=True):
            if len(batch):
                part = log.take(batch)
                numbers = own_keys, case_keys[batch], flaws[batch], *_figures(part)
                contents = _attributes(part), _events(history, part), _details(history, part)
                yield from zip(
                    repeat(history.pk), repeat(history.revision), *(it.tolist() for it in numbers), *contents
                )

    compress_quickly()
    copy_rows(Trace, _FIELDS, rows(), sent_as={"started_at": "bigint", "attributes": "bytea"})
    return keys


def _figures(log: EventLog) -> tuple[Integers, ...]:
    activity_counts = np.bincount(distinct_activities(log)[0])
    return _starts(log) - _YEAR_2000, stays(log), log.lengths, activity_counts, _precision_of_cases(log)


def _starts(log: EventLog) -> NDArray[np.int64]:
    """Return each case's start. A date is at noon, where it is the same date in the hospital's zone."""
    first = log.offsets[:-1]
    if not log.has_dates:
        return log.start[first]
    return np.where(
        log.date_starts[first], midnights(log.start_days[first], log.timezone) + DAY // 2, log.start[first]
    )


def _precision_of_cases(log: EventLog) -> NDArray[np.int64]:
    first = log.offsets[:-1]
    bits = (log.precision_bits[first] & (Precision.DATE_START | Precision.NO_TIME).value).astype(np.int64)
    return bits | stays_in_days(log) * Precision.DATE_END.value


def _attributes(log: EventLog) -> list[bytes]:
    """Return each case's as a JSON object, after the byte that gives the version of `jsonb`."""
    if not log.case_attributes:
        return [b"\x01{}"] * log.case_count
    columns = {name: column.compact() for name, column in log.case_attributes.items()}
    # Null for a missing attribute, so that it is left out.
    members = [
        _texts(TextColumn(column.codes, [f"{json.dumps(name)}:{json.dumps(it)}" for it in column.names]))
        for name, column in columns.items()
    ]
    objects = "\x01{" + pl.concat_str(members, separator=",", ignore_nulls=True) + "}"
    return pl.select(objects.cast(pl.Binary)).to_series().to_list()


def _events(history: History, log: EventLog) -> Iterable[bytes]:
    coded: dict[str, Any] = {
        column: getattr(log, column).recoded(getattr(history, names)) for column, names in CODED.items()
    }
    return cut(packed_events(replace(log, **coded)).tobytes(), log.offsets * PACKED_EVENT.itemsize)


def _details(history: History, log: EventLog) -> Iterable[bytes]:
    if not log.event_attributes:
        return [b""] * log.case_count
    columns = (log.event_attributes.get(name) for name in history.event_attributes)
    # The reader drops NUL characters, so no value holds one.
    cells = [_texts(it.compact()).fill_null("") + "\0" if it else pl.lit("\0") for it in columns]
    texts = pl.select(pl.concat_str(cells)).to_series()
    ends = np.append(0, texts.str.len_bytes().to_numpy().cumsum(dtype=np.int64))
    return cut(texts.str.join("").cast(pl.Binary).item(), ends[log.offsets])


def _texts(column: TextColumn) -> pl.Series:
    """Return the column's values, with null for no value."""
    return pl.Series([*column.names, None], dtype=pl.String).gather(column.codes)
