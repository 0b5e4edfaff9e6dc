"""Writes a log's cases to the table of traces with COPY, formatted by polars a batch at a time."""

import json
from dataclasses import replace
from io import BytesIO
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl
from django.db import connection
from numpy.typing import NDArray

from mining.engines.criteria.cases import Integers
from mining.engines.logs.calendar_days import midnights
from mining.engines.logs.event_log import EventLog, Precision, TextColumn
from mining.engines.logs.summary import distinct_activities, stays, stays_in_days
from mining.engines.time_units import DAY
from mining.models.bulk import MANY_ROWS, analyse_on_commit, compress_quickly, new_keys
from mining.models.datasets import History, Trace

# A stored format: change it only with a migration.
PACKED_EVENT = np.dtype(
    [("activity", "<i4"), ("start", "<i8"), ("end", "<i8"), ("result", "<i4"), ("resource", "<i4")]
)
PRECISION_SHIFT = 24  # An activity's code leaves its top byte free for the bits of `Precision`.
# Each coded column of a log, and the list of its names in a `History` or a `Vocabulary`.
CODED = {"activity": "activities", "result": "results", "resource": "resources"}
_EVENTS_PER_BATCH = 500_000


def packed_events(log: EventLog) -> NDArray[Any]:
    events = np.empty(log.event_count, PACKED_EVENT)
    events["start"], events["end"] = log.start, log.end
    for name in CODED:
        events[name] = getattr(log, name).codes
    if log.precision is not None:
        events["activity"] |= log.precision.astype(np.int32) << PRECISION_SHIFT
    return events


def copy_traces(
    history: History, log: EventLog, case_keys: Integers, flaws: Integers, cases: Integers
) -> Integers:
    """Write a trace for each of these cases, as of the history's latest revision, and return their keys."""
    keys = new_keys(Trace, len(cases))
    cuts = np.flatnonzero(np.diff(log.lengths[cases].cumsum() // _EVENTS_PER_BATCH)) + 1
    compress_quickly()
    for batch, own_keys in zip(np.split(cases, cuts), np.split(keys, cuts), strict=True):
        if len(batch):
            rows = _rows(history, log.take(batch)).with_columns(
                id=own_keys, case_id=case_keys[batch], import_flaws=flaws[batch]
            )
            rows.write_csv(text := BytesIO(), include_header=False)
            statement = f"COPY {Trace._meta.db_table} ({', '.join(rows.columns)}) FROM STDIN (FORMAT CSV)"
            with (
                connection.cursor() as cursor,
                connection.wrap_database_errors,
                cursor.copy(statement) as copy,
            ):
                copy.write(text.getbuffer())
    if len(cases) >= MANY_ROWS:
        analyse_on_commit(Trace)
    return keys


def _rows(history: History, log: EventLog) -> pl.DataFrame:
    return pl.DataFrame(
        {
            "started_at": pl.Series(_starts(log)).cast(pl.Datetime("us", "UTC")),
            "stay": stays(log),
            "event_count": log.lengths,
            "activity_count": np.bincount(distinct_activities(log)[0]),
            "precision": _precision_of_cases(log),
        }
    ).with_columns(
        history_id=history.pk,
        added=history.revision,
        attributes="{" + _attributes(log) + "}",
        events="\\x" + _events(history, log).bin.encode("hex"),
        details="\\x" + _details(history, log),
    )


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


def _attributes(log: EventLog) -> pl.Expr:
    columns = {name: column.compact() for name, column in log.case_attributes.items()}
    # Null for a missing attribute, so that it is left out.
    members = [
        _texts(TextColumn(column.codes, [f"{json.dumps(name)}:{json.dumps(it)}" for it in column.names]))
        for name, column in columns.items()
    ]
    return pl.concat_str(members, separator=",", ignore_nulls=True) if members else pl.lit("")


def _events(history: History, log: EventLog) -> pl.Series:
    coded: dict[str, Any] = {
        column: getattr(log, column).recoded(getattr(history, names)) for column, names in CODED.items()
    }
    data, bounds = packed_events(replace(log, **coded)).tobytes(), log.offsets * PACKED_EVENT.itemsize
    return pl.Series([data[begin:end] for begin, end in pairwise(bounds.tolist())], dtype=pl.Binary)


def _details(history: History, log: EventLog) -> pl.Expr:
    if not log.event_attributes:
        return pl.lit("")
    # The reader drops NUL characters, so no value holds one.
    cells = [
        (
            _texts(column.compact()).fill_null("") + "\0"
            if (column := log.event_attributes.get(name))
            else pl.lit("\0")
        )
        for name in history.event_attributes
    ]
    frame = pl.select(case=pl.Series(log.case_of_event), text=pl.concat_str(cells)).set_sorted("case")
    joined = frame.group_by("case", maintain_order=True).agg("text")["text"].list.join("")
    return pl.lit(joined.cast(pl.Binary).bin.encode("hex"))


def _texts(column: TextColumn) -> pl.Series:
    """Return the column's values, with null for no value."""
    return pl.Series([*column.names, None], dtype=pl.String).gather(column.codes)
