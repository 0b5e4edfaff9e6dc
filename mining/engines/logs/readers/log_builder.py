"""Builds an event log from a table whose columns are known."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from mining.engines.logs import limits
from mining.engines.logs.editing import ORDER, in_order, place_dates
from mining.engines.logs.event_log import NO_END, NO_VALUE, STILL_OPEN, EventLog, TextColumn
from mining.engines.logs.readers.event_times import in_file_order, read_event_times
from mining.engines.logs.readers.lifecycle import pair_rows, read_transitions
from mining.engines.logs.readers.options import COLUMN_FIELDS, ReadOptions
from mining.engines.logs.readers.results import read_results
from mining.engines.logs.readers.row_errors import RowErrors
from mining.engines.logs.readers.tables import Table
from mining.engines.logs.spellings import plain_words
from mining.engines.progress import Progress
from mining.engines.words import listed, quoted

_WRONG_COLUMN = "Check that the right column is chosen."


def build_log(
    table: Table,
    options: ReadOptions,
    row_errors: RowErrors,
    notes: list[str],
    progress: Progress,
    event_attributes: bool = False,
    guard_dates: bool = False,
) -> tuple[EventLog | None, ReadOptions]:
    """Return the log of the readable rows, if there are any, and the options with the day order found."""
    progress(0, "Reading times")
    cases, activities = (_names(table, options, field, row_errors) for field in ("case", "activity"))
    times = read_event_times(table, options, row_errors, notes, guard_dates)
    options = options.model_copy(update={"day_order": times.day_order})
    progress(0.4, "Reading results")
    nothing = cases.clear(len(cases))
    texts = {
        "activity": activities,
        "result": read_results(table, options.result or (), activities, options.decimal_mark),
        "resource": table.frame[options.resource] if options.resource else nothing,
    }
    names = {field: column.unique().drop_nulls().sort() for field, column in texts.items()}
    limits.check(len(names["activity"]), limits.ACTIVITIES, "activities", _WRONG_COLUMN)
    case_ids, case_codes = _in_order_of_appearance(cases)
    rows = pl.DataFrame(
        {"case": case_codes, "start": times.start, "end": times.end, "precision": times.precision}
        | {field: _codes(column, names[field]) for field, column in texts.items()}
    ).with_row_index()

    progress(0.6, "Ordering events")
    if options.lifecycle:
        kinds = read_transitions(table.frame[options.lifecycle], row_errors, notes)
        rows = rows.with_columns(
            kind=kinds,
            latest=times.latest,
            instance=table.frame[options.instance] if options.instance else nothing,
        )
    rows = rows.filter(row_errors.good) if row_errors.count else rows
    rows = in_file_order(rows, options.file_order)
    events = pair_rows(rows, row_errors, notes) if options.lifecycle else rows
    if events.is_empty():
        return None, options
    carried = [name for name in ("index", "end_index", "is_open") if event_attributes and name in events]
    events = in_order(events.select(*ORDER, "precision", *carried))
    lengths = np.bincount(events["case"].to_numpy(), minlength=len(case_ids))
    limits.check(int(lengths.max()), limits.EVENTS_PER_CASE, "events a case", _WRONG_COLUMN)
    kept = np.flatnonzero(lengths)

    progress(0.85, "Finding case attributes")
    used = {*(getattr(options, field) for field in COLUMN_FIELDS), *(options.result or ())}
    others = [column for column in table.frame if column.name not in used]
    columns = {field: _text_column(events[field], names[field]) for field in texts}
    notes += _alike_activities(columns["activity"].names)
    of_cases, of_events = _attributes(others, rows, len(case_ids), kept)
    log = EventLog(
        case_ids=case_ids.gather(kept).to_list(),
        offsets=np.concatenate([[0], np.cumsum(lengths[kept])]).astype(np.int64),
        activity=columns["activity"],
        start=events["start"].to_numpy(writable=True),
        end=events["end"].fill_null(NO_END).to_numpy(writable=True),
        result=columns["result"],
        resource=columns["resource"],
        case_attributes=of_cases,
        timezone=options.timezone,
        event_attributes=_event_attributes(of_events, events) if event_attributes else {},
        precision=events["precision"].to_numpy(writable=True) if events["precision"].max() else None,
    )
    return place_dates(log), options


def _names(table: Table, options: ReadOptions, field: str, row_errors: RowErrors) -> pl.Series:
    column = table.frame[getattr(options, field)]
    row_errors.add(column.is_null(), f"it has no {field} in {quoted(column.name)}")
    if (column.str.len_bytes() > limits.NAME_LENGTH).any():
        too_long = column.str.len_chars() > limits.NAME_LENGTH
        row_errors.add(too_long, f"its {field} is past the limit of {limits.NAME_LENGTH} characters")
    return column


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


def _in_order_of_appearance(cases: pl.Series) -> tuple[pl.Series, pl.Series]:
    ids = cases.unique(maintain_order=True).drop_nulls()
    return ids, _codes(cases, ids)


def _codes(column: pl.Series, names: pl.Series) -> pl.Series:
    if names.is_empty():
        return pl.repeat(None, len(column), dtype=pl.Int32, eager=True)
    return column.cast(pl.Enum(names)).to_physical().cast(pl.Int32)


def _text_column(codes: pl.Series, names: pl.Series) -> TextColumn:
    return TextColumn(codes.fill_null(NO_VALUE).to_numpy(), names.to_list()).compact()


def _coded(texts: pl.Series) -> TextColumn:
    names = texts.unique().drop_nulls().sort()
    return _text_column(_codes(texts, names), names)


def _attributes(
    columns: Sequence[pl.Series], rows: pl.DataFrame, case_count: int, kept: NDArray[np.int64]
) -> tuple[dict[str, TextColumn], list[pl.Series]]:
    """Return the case attributes, which never hold two values in one case, and the columns that do."""
    attributes, varying = {}, []
    taken = {column.name for column in columns}
    for column in columns:
        values = column.gather(rows["index"]) if rows.height < len(column) else column
        cases = rows["case"].filter(values.is_not_null()).to_numpy()
        values = values.drop_nulls()
        if values.is_empty():
            continue
        # Most columns of events give themselves away in their first rows.
        is_constant = _single_value_positions(values[:1000], cases[:1000], case_count) is not None
        positions = _single_value_positions(values, cases, case_count) if is_constant else None
        if positions is None:
            varying.append(column)
            continue
        short_name = column.name.removeprefix("case:")
        name = short_name if short_name and short_name not in taken else column.name
        attributes[name] = _coded(values.extend_constant(None, 1).gather(positions[kept]))
    return attributes, varying


def _event_attributes(columns: Sequence[pl.Series], events: pl.DataFrame) -> dict[str, TextColumn]:
    """Return each event's attributes. Of an event with two rows, the complete row takes precedence."""
    attributes = {}
    for column in columns:
        values = column.gather(events["index"])
        if "end_index" in events:
            values = column.gather(events["end_index"]).fill_null(values)
        attributes[column.name] = _coded(values)
    if "is_open" in events and events["is_open"].any():
        marks = np.where(events["is_open"].fill_null(False).to_numpy(), 0, NO_VALUE)
        attributes[STILL_OPEN] = TextColumn(marks.astype(np.int32), ["yes"])
    return attributes


def _single_value_positions(
    values: pl.Series, cases: NDArray[np.int32], case_count: int
) -> NDArray[np.int64] | None:
    """Return where each case's one value is (past the end if it has none), or None if a case has two."""
    positions = np.full(case_count, len(values))
    positions[cases] = np.arange(len(values))
    return positions if (values.gather(positions[cases]) == values).all() else None
