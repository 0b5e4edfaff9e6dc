"""Writes a log's cases to the table of traces with COPY, formatted by polars a batch at a time."""

import json
from collections.abc import Iterator, Sequence
from io import BytesIO
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl
from django.db import connection
from numpy.typing import NDArray

from mining.engines.logs.calendar_days import midnights
from mining.engines.logs.event_log import EventLog, Precision
from mining.engines.logs.quality import Pairs
from mining.engines.logs.summary import stays, stays_in_days
from mining.engines.time_units import DAY
from mining.models.bulk import MANY_ROWS, analyse_on_commit, compress_quickly
from mining.models.datasets import Trace, Version

# A stored format: change it only with a migration.
PACKED_EVENT = np.dtype(
    [("activity", "<i4"), ("start", "<i8"), ("end", "<i8"), ("result", "<i4"), ("resource", "<i4")]
)
PRECISION_SHIFT = 24  # An activity's code leaves its top byte free for the bits of `Precision`.
_EVENTS_PER_BATCH = 500_000


def packed_events(log: EventLog, span: slice = slice(None)) -> NDArray[Any]:
    events = np.empty(len(log.start[span]), PACKED_EVENT)
    events["start"], events["end"] = log.start[span], log.end[span]
    for name in ("activity", "result", "resource"):
        events[name] = getattr(log, name).codes[span]
    if log.precision is not None:
        events["activity"] |= log.precision[span].astype(np.int32) << PRECISION_SHIFT
    return events


def copy_traces(
    version: Version,
    log: EventLog,
    case_keys: Sequence[int],
    flaws: NDArray[np.int64],
    activities: Pairs,
    keys: Sequence[int] = (),
) -> None:
    """Write a trace for each case. Their primary keys are new unless `keys` gives them."""
    cases = pl.DataFrame(
        {
            **({"id": keys} if keys else {}),
            "case_id": case_keys,
            "started_at": pl.Series(_starts(log)).cast(pl.Datetime("us", "UTC")),
            "stay": stays(log),
            "event_count": log.lengths,
            "flaws": flaws,
            "precision": _precision_of_cases(log),
            "activities": _array_texts(activities),
        }
    )
    cases = cases.with_row_index("position").with_columns(version_id=version.pk)
    columns = ", ".join([*cases.columns, "attributes", "events", "details"])
    compress_quickly()
    with (
        connection.cursor() as cursor,
        connection.wrap_database_errors,
        cursor.copy(f"COPY {Trace._meta.db_table} ({columns}) FROM STDIN (FORMAT CSV)") as copy,
    ):
        for batch in _batches(log, cases):
            batch.write_csv(text := BytesIO(), include_header=False)
            copy.write(text.getbuffer())
    if log.case_count >= MANY_ROWS:
        analyse_on_commit(Trace)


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


def _batches(log: EventLog, cases: pl.DataFrame) -> Iterator[pl.DataFrame]:
    # Null for a missing attribute, so that it is left out.
    members = [
        (_texts([f"{json.dumps(name)}:{json.dumps(text)}" for text in column.names]), column.codes)
        for name, column in log.case_attributes.items()
    ]
    # The reader drops NUL characters, so no value holds one.
    cells = [
        (_texts(column.names).fill_null("") + "\0", column.codes) for column in log.event_attributes.values()
    ]
    cuts = np.flatnonzero(np.diff(log.offsets[:-1] // _EVENTS_PER_BATCH)) + 1
    for first, last in pairwise([0, *cuts.tolist(), log.case_count]):
        span = slice(int(log.offsets[first]), int(log.offsets[last]))
        bounds = (log.offsets[first : last + 1] - span.start) * PACKED_EVENT.itemsize
        data = packed_events(log, span).tobytes()
        events = pl.Series([data[begin:end] for begin, end in pairwise(bounds.tolist())], dtype=pl.Binary)
        attributes = details = pl.lit("")
        if members:
            own = [texts.gather(codes[first:last]) for texts, codes in members]
            attributes = pl.concat_str(own, separator=",", ignore_nulls=True)
        if cells:
            joined = pl.select(text=pl.concat_str(texts.gather(codes[span]) for texts, codes in cells))
            details = pl.lit(
                _joined_by_case(log.case_of_event[span], joined["text"], "").cast(pl.Binary).bin.encode("hex")
            )
        yield cases[first:last].with_columns(
            attributes="{" + attributes + "}",
            events="\\x" + events.bin.encode("hex"),
            details="\\x" + details,
        )


def _texts(names: Sequence[str]) -> pl.Series:
    """Return the names as a series to gather by code. The last, at -1, stands for no value."""
    return pl.Series([*names, None], dtype=pl.String)


def _array_texts(pairs: Pairs) -> pl.Series:
    cases, codes = pairs
    return "{" + _joined_by_case(cases, pl.Series(codes).cast(pl.String), ",") + "}"


def _joined_by_case(cases: NDArray[np.int64], texts: pl.Series, separator: str) -> pl.Series:
    frame = pl.DataFrame({"case": cases, "text": texts}).set_sorted("case")
    return frame.group_by("case", maintain_order=True).agg("text")["text"].list.join(separator)
