"""Builds an event log from the events and attributes that a recipe's steps have read."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from mining.engines.logs import limits
from mining.engines.logs.editing import ORDER, order_of, place_dates
from mining.engines.logs.event_log import NO_END, NO_VALUE, EventLog, TextColumn
from mining.engines.logs.spellings import plain_words
from mining.engines.words import listed

TEXTS = ("activity", "result", "resource")
ATTRIBUTE = "attribute "  # Before the name of an event attribute's column.
SOURCE_TABLE = "source table"  # The event attribute that tells apart the events of several tables.
WRONG_COLUMN = "Check that the right column is chosen."
_MANY_KEYS = 5000
_FIRST_ROWS = 100_000


class Coded(NamedTuple):
    """A column of text, as codes into sorted names. An empty cell is null."""

    codes: pl.Series
    names: pl.Series


class Events(NamedTuple):
    """Events in any order: `case`, `start`, `end`, `precision`, and a column of codes for each of `names`."""

    frame: pl.DataFrame
    names: dict[str, pl.Series]


def no_texts(count: int) -> Coded:
    return Coded(pl.Series([None], dtype=pl.Int32).new_from_index(0, count), pl.Series(dtype=pl.String))


def coded(texts: pl.Series) -> Coded:
    if not texts.count():
        return no_texts(len(texts))
    # The first rows hold nearly all of a column's names, so most cells are hashed only once.
    names = texts.head(_FIRST_ROWS).unique().drop_nulls().sort()
    codes = places_in(texts, names)
    if codes.null_count() == texts.null_count():
        return Coded(codes, names)
    missed = (codes.is_null() & texts.is_not_null()).arg_true()
    others = texts.gather(missed)
    every = pl.concat([names, others.unique()]).sort()
    codes = places_in(names, every).gather(codes) if len(names) else codes
    return Coded(codes.scatter(missed, places_in(others, every)), every)


def places_in(texts: pl.Series, distinct: pl.Series) -> pl.Series:
    """Return the place of each text among the distinct ones, or null."""
    if distinct.is_empty():
        return no_texts(len(texts)).codes
    if len(distinct) >= _MANY_KEYS and (places := _places_of_numbers(texts, distinct)) is not None:
        return places
    return texts.cast(pl.Enum(distinct), strict=False).to_physical().cast(pl.Int32).rechunk()


def _places_of_numbers(texts: pl.Series, distinct: pl.Series) -> pl.Series | None:
    """Look keys up by their value, if they are numbers that lie close. Hashing their text is slower."""
    known = distinct.cast(pl.UInt32, strict=False)
    if known.has_nulls() or not (known.cast(pl.String) == distinct).all():
        return None
    values = known.to_numpy()
    low, high = int(values.min()), int(values.max())
    if high - low > len(texts) or len(str(low)) != len(str(high)):
        return None
    places = np.full(high - low + 2, -1, np.int32)  # The last is for every other text.
    places[values - low] = np.arange(len(values))
    # The length tells 7 from 07 and +7.
    numbers = pl.when(texts.str.len_bytes() == len(str(low))).then(texts.cast(pl.UInt32, strict=False))
    offsets = pl.select((numbers - pl.lit(low, pl.UInt32)).fill_null(len(places) - 1)).to_series()
    found = pl.Series(texts.name, places.take(offsets.to_numpy(), mode="clip"))
    return found.set(found < 0, None)


def build_log(
    parts: Sequence[Events],
    case_ids: pl.Series,
    case_attributes: Mapping[str, pl.Series],
    timezone: str,
    notes: list[str],
) -> EventLog:
    """Return the log of the cases that have events. Each case attribute has a value for every case id.

    A lone part loses its columns, so that a large log is not held twice.
    """
    events, names = parts[0] if len(parts) == 1 else _merged(parts)
    limits.check(events.height, limits.ROWS, "rows or events")
    limits.check(len(names["activity"]), limits.ACTIVITIES, "activities", WRONG_COLUMN)
    lengths = np.bincount(events["case"].to_numpy(), minlength=len(case_ids))
    limits.check(int(lengths.max()), limits.EVENTS_PER_CASE, "events a case", WRONG_COLUMN)
    kept = np.flatnonzero(lengths)
    order = order_of(events).astype(np.intp)  # Or numpy would convert it for each column.

    def in_order(name: str, empty: int) -> NDArray[Any]:
        column = events.drop_in_place(name)
        if not column.count():
            return np.full(len(order), empty, column.clear().to_numpy().dtype)
        return (column.fill_null(empty) if column.has_nulls() else column).to_numpy().take(order)

    has_precision = bool(events["precision"].max())
    texts = {
        field: TextColumn(in_order(field, NO_VALUE), names[field].to_list()).compact() for field in names
    }
    notes += _alike_activities(texts["activity"].names)
    log = EventLog(
        case_ids=case_ids.gather(kept).to_list(),
        offsets=np.concatenate([[0], np.cumsum(lengths[kept])]).astype(np.int64),
        activity=texts["activity"],
        start=in_order("start", 0),
        end=in_order("end", NO_END),
        result=texts["result"],
        resource=texts["resource"],
        case_attributes={
            name: _text_column(coded(values.gather(kept))) for name, values in case_attributes.items()
        },
        timezone=timezone,
        event_attributes={
            field.removeprefix(ATTRIBUTE): column for field, column in texts.items() if field not in ORDER
        },
        precision=in_order("precision", 0) if has_precision else None,
    )
    return place_dates(log)


def _merged(parts: Sequence[Events]) -> Events:
    """Join the parts, with one list of names for each column of text."""
    fields = dict.fromkeys(field for part in parts for field in part.names)
    names = {
        field: pl.concat([part.names[field] for part in parts if field in part.names]).unique().sort()
        for field in fields
    }
    frames = [
        part.frame.with_columns(
            places_in(own, names[field]).gather(part.frame[field]).alias(field)
            for field, own in part.names.items()
            if len(own) and not own.equals(names[field])
        )
        for part in parts
    ]
    return Events(pl.concat(frames, how="diagonal"), names)


def _text_column(column: Coded) -> TextColumn:
    return TextColumn(column.codes.fill_null(NO_VALUE).to_numpy(), column.names.to_list()).compact()


def _alike_activities(names: Sequence[str]) -> list[str]:
    """Return a note on names spelled almost alike. They stay apart: "Hb" and "HB" may be two things."""
    spellings: dict[str, list[str]] = {}
    for name in names:
        spellings.setdefault("".join(plain_words(name)), []).append(name)
    alike = [listed(group, 3) for group in spellings.values() if len(group) > 1]
    if not alike:
        return []
    more = f"; and {len(alike) - 3:,} more" if len(alike) > 3 else ""
    return [f"Some activities are spelled almost alike, and are kept apart: {'; '.join(alike[:3])}{more}."]
