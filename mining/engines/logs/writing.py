"""Writes a log as a table or as XES, and makes tables safe to open in a spreadsheet."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from mining.engines.logs.calendar_days import days_of
from mining.engines.logs.event_log import NO_END, NO_VALUE, STILL_OPEN, EventLog, TextColumn

# Apostrophes in front count too, so that the reader can take off exactly the one that was added.
FORMULA = r"'*(?:[\t\r\n]|\s*[=+\-@＝＋－＠])"
_FORMULA_START = f"^{FORMULA}"
_PLAIN_NUMBER = r"^[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?$"
_XML_ESCAPES = {
    "&": "&amp;",
    "<": "&lt;",
    ">": "&gt;",
    '"': "&quot;",
    "\n": "&#10;",
    "\r": "&#13;",
    "\t": "&#9;",
}
_NOT_IN_XML = r"[\x00-\x08\x0b\x0c\x0e-\x1f\x{fffe}\x{ffff}]"
_XES_CASES_A_PIECE = 2000
DATE_ONLY = "careweb:date_only"  # XES has no type for a date, so it is written as a midnight with this mark.
_XES_KEYS = {
    DATE_ONLY,
    "concept:name",
    "concept:instance",
    "lifecycle:transition",
    "time:timestamp",
    "org:resource",
    "result",
}
_XES_EXTENSIONS = {"Concept": "concept", "Time": "time", "Lifecycle": "lifecycle", "Organizational": "org"}

Columns = dict[str, TextColumn | pl.Series]


def log_table(
    log: EventLog, *, resource: bool = False, attributes: bool = False, for_spreadsheet: bool = False
) -> pl.DataFrame:
    """Return `case,activity,start,end,result` as text, with times in ISO 8601 and UTC, null if empty.

    A time that is only a date is written as that date. `for_spreadsheet` escapes formulas.
    """
    log = _with_attributes_joined(log) if attributes else log
    columns = log_columns(log, resource=resource, attributes=attributes)
    if not for_spreadsheet:
        return as_table(columns)
    # Each text is escaped once, however many events have it.
    cells = (_texts(it, escape=True) if isinstance(it, TextColumn) else it for it in columns.values())
    return pl.DataFrame(dict(zip(escape_texts(pl.Series(list(columns))), cells, strict=True)))


def log_columns(log: EventLog, *, resource: bool, attributes: bool, as_text: bool = True) -> Columns:
    """Return a log's columns, with each text still held once. Without `as_text`, times are in its zone."""
    columns: Columns = {
        "case": TextColumn(log.case_of_event.astype(np.int32), log.case_ids),
        "activity": log.activity,
        "start": _iso_times(log, log.start, log.date_starts) if as_text else _zoned_times(log, log.start),
        "end": _iso_times(log, log.end, log.date_ends) if as_text else _zoned_times(log, log.end),
        "result": log.result,
    }
    if resource:
        columns["resource"] = log.resource
    if attributes:
        columns |= {f"case:{name}": it.take(log.case_of_event) for name, it in log.case_attributes.items()}
        for name, column in log.event_attributes.items():
            columns[f"event:{name}" if name in columns else name] = column
    return columns


def _with_attributes_joined(log: EventLog) -> EventLog:
    """Make one column, as it was in the files, of a case attribute that later files changed within a case."""
    of_cases, of_events = dict(log.case_attributes), dict(log.event_attributes)
    for name in of_cases.keys() & of_events.keys():
        own, shared = of_events[name], of_cases.pop(name).take(log.case_of_event)
        names = sorted({*own.names, *shared.names})
        codes = np.where(own.codes == NO_VALUE, shared.recoded(names).codes, own.recoded(names).codes)
        of_events[name] = TextColumn(codes, names)
    return replace(log, case_attributes=of_cases, event_attributes=of_events)


def as_table(columns: Columns) -> pl.DataFrame:
    return pl.DataFrame(
        {name: _texts(it) if isinstance(it, TextColumn) else it for name, it in columns.items()}
    )


def _zoned_times(log: EventLog, times: NDArray[np.int64]) -> pl.Series:
    """Return starts or ends as times in the log's zone."""
    instants = pl.Series(times.view("datetime64[us]")).cast(pl.Datetime("us", "UTC"))
    return (instants if log.has_times else instants.clear(len(times))).dt.convert_time_zone(log.timezone)


def escape_formulas(table: pl.DataFrame) -> pl.DataFrame:
    """Put an apostrophe before each cell and heading that a spreadsheet would run as a formula."""
    names = escape_texts(pl.Series(table.columns, dtype=pl.String))
    return pl.DataFrame(
        {
            name: escape_texts(column) if column.dtype in (pl.String, pl.Categorical, pl.Enum) else column
            for name, column in zip(names, table, strict=True)
        }
    )


def escape_texts(column: pl.Series) -> pl.Series:
    """Put an apostrophe before each text that a spreadsheet would run as a formula."""
    texts = column.cast(pl.String)
    if not (is_formula := texts.str.contains(_FORMULA_START)).any():
        return texts
    is_formula &= ~texts.str.contains(_PLAIN_NUMBER)
    return ("'" + texts).zip_with(is_formula.fill_null(False), texts)


def xes_pieces(log: EventLog) -> Iterator[bytes]:
    """Return the log as XES, in pieces to write or send one after another."""
    return xes_of_parts([log])


def xes_of_parts(parts: Iterable[EventLog]) -> Iterator[bytes]:
    """Yield logs as one XES file. An event with an end is a start and a complete of one instance."""
    extensions = "".join(
        f'<extension name="{name}" prefix="{prefix}" uri="http://www.xes-standard.org/{prefix}.xesext"/>\n'
        for name, prefix in _XES_EXTENSIONS.items()
    )
    yield (
        '<?xml version="1.0" encoding="UTF-8"?>\n'
        f'<log xes.version="1849-2016" xmlns="http://www.xes-standard.org/">\n{extensions}'
        '<classifier name="Activity" keys="concept:name"/>\n'
    ).encode()
    for part in parts:
        yield from _xes_traces(part)
    yield b"</log>\n"


def _xes_traces(log: EventLog) -> Iterator[bytes]:
    cases = [_attribute("concept:name", pl.Series(log.case_ids, dtype=pl.String))]
    cases += [
        _attribute(name, _texts(column))
        for name, column in log.case_attributes.items()
        if name != "concept:name"
    ]
    openings = pl.select(
        pl.concat_str(pl.lit("<trace>"), *cases, pl.lit("\n"), ignore_nulls=True)
    ).to_series()
    texts = pl.DataFrame({name: _texts(getattr(log, name)) for name in ("activity", "result", "resource")})
    texts = texts.with_columns(
        _texts(column).alias(f"event:{name}") for name, column in log.event_attributes.items()
    )
    for first in range(0, log.case_count, _XES_CASES_A_PIECE):
        last = min(first + _XES_CASES_A_PIECE, log.case_count)
        span = slice(int(log.offsets[first]), int(log.offsets[last]))
        events = _xes_events(log, texts[span], span)
        yield "".join(
            f"{opening}{events.get(case, '')}</trace>\n"
            for case, opening in enumerate(openings[first:last], first)
        ).encode()


def _xes_events(log: EventLog, texts: pl.DataFrame, span: slice) -> dict[int, str]:
    """Return each case's events as XML, in order of time."""
    events = texts.with_columns(
        case=log.case_of_event[span],
        start=log.start[span],
        end=log.end[span],
        is_date=log.date_starts[span],
        ends_on_date=log.date_ends[span],
        number=np.arange(span.start, span.stop),
    )
    has_end = pl.col("end") != NO_END
    starts = events.filter(has_end).with_columns(
        time="start", step=pl.lit("start"), result=pl.lit(None, pl.String)
    )
    is_open = (
        pl.col(f"event:{STILL_OPEN}").is_not_null() if STILL_OPEN in log.event_attributes else pl.lit(False)
    )
    step = pl.when(is_open).then(pl.lit("start")).otherwise(pl.lit("complete"))
    is_date = pl.when(has_end).then("ends_on_date").otherwise("is_date")
    completes = events.with_columns(time=pl.max_horizontal("start", "end"), step=step, is_date=is_date)
    rows = pl.concat([starts, completes]).sort("case", "time", "number", maintain_order=True)
    times = _iso_times(log, rows["time"].to_numpy(), rows["is_date"].to_numpy())
    xml = pl.concat_str(
        pl.lit("<event>"),
        _attribute("concept:name", rows["activity"]),
        _attribute("concept:instance", (rows["number"] + 1).cast(pl.String)),
        _attribute("lifecycle:transition", rows["step"]),
        _attribute("time:timestamp", (times + "T00:00:00Z").zip_with(rows["is_date"], times), "date"),
        pl.when(rows["is_date"]).then(pl.lit(f'<boolean key="{DATE_ONLY}" value="true"/>')),
        _attribute("org:resource", rows["resource"]),
        _attribute("result", rows["result"]),
        *(
            _attribute(f"event:{name}" if name in _XES_KEYS else name, rows[f"event:{name}"])
            for name in log.event_attributes
            if name != STILL_OPEN
        ),
        pl.lit("</event>\n"),
        ignore_nulls=True,
    )
    return dict(rows.select("case", xml=xml).group_by("case").agg(pl.col("xml").str.join("")).iter_rows())


def _attribute(key: str, values: pl.Series, kind: str = "string") -> pl.Expr:
    return (
        pl.lit(f'<{kind} key="{_escaped(pl.Series([key]))[0]}" value="')
        + pl.lit(_escaped(values))
        + pl.lit('"/>')
    )


def _escaped(texts: pl.Series) -> pl.Series:
    return texts.str.replace_all(_NOT_IN_XML, " ").str.replace_many(_XML_ESCAPES)


def _texts(column: TextColumn, *, escape: bool = False) -> pl.Series:
    if len(column.names) > len(column.codes):  # As in a small part of a large log.
        column = column.compact()
    names = pl.Series([*column.names, None], dtype=pl.String)  # NO_VALUE counts from the end.
    return (escape_texts(names) if escape else names).gather(column.codes)


def _iso_times(log: EventLog, times: NDArray[np.int64], are_dates: NDArray[np.bool_]) -> pl.Series:
    if not log.has_times:
        return pl.repeat(None, len(times), dtype=pl.String, eager=True)
    texts = pl.Series(times.view("datetime64[us]")).dt.to_string("%Y-%m-%dT%H:%M:%S%.fZ")
    if not are_dates.any():
        return texts
    dates = pl.Series(days_of(np.where(are_dates, times, 0), log.timezone)).cast(pl.Date).cast(pl.String)
    return dates.zip_with(pl.Series(are_dates), texts)
