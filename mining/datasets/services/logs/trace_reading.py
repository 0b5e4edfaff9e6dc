"""Reads traces back into a log."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress, groupby
from typing import Any

import numpy as np
import polars as pl
from django.db.models import QuerySet, TextField
from django.db.models.functions import Cast
from numpy.typing import NDArray

from mining.datasets.services.logs.trace_rows import CODED, PACKED_EVENT, PRECISION_SHIFT
from mining.engines.criteria.cases import Integers
from mining.engines.logs.event_log import NO_VALUE, Event, EventLog, TextColumn
from mining.engines.logs.quality import Flaw, Pairs, QualityReport, check_quality, last_activities
from mining.engines.spans import spans
from mining.models.bulk import among, read_batches
from mining.models.datasets import History, Trace, Version

Contents = tuple[bytes, bytes]  # A trace's `events` and `details`.

_FIELDS = {
    "pk": pl.Int64,
    "case": pl.Int64,
    "event_count": pl.Int64,
    "stay": pl.Int64,
    "import_flaws": pl.Int64,
    "case__pseudonym": pl.String,
    "case__identifier": pl.String,
    "attributes_text": pl.String,
}


@dataclass(frozen=True, eq=False)
class StoredLog:
    """A log whose cases are pseudonyms, in order, with what else is stored of each."""

    log: EventLog
    identifiers: Sequence[str]
    keys: Integers  # Of its `Trace`.
    case_keys: Integers
    flaws: Integers  # Those that the file's reader found.

    @property
    def identified(self) -> EventLog:
        return replace(self.log, case_ids=self.identifiers)

    def quality(self, present: Pairs) -> QualityReport:
        known = {flaw: cases for flaw in Flaw if (cases := self.flaws & flaw.value > 0).any()}
        return check_quality(self.log, present, last_activities(self.log), known)


def history_of(version: Version) -> History:
    assert version.history
    return version.history


def read_version(version: Version, traces: QuerySet[Trace], *, events_only: bool = False) -> StoredLog:
    """Read some of a version's traces, under the codes of its vocabulary."""
    layout = version.layout | ({"attributes": (), "event_attributes": ()} if events_only else {})
    names = {column: getattr(version.vocabulary, listed) for column, listed in CODED.items()}
    return read_traces(history_of(version), traces, names=names, **layout)


def read_traces(
    history: History,
    traces: QuerySet[Trace],
    attributes: Sequence[str],
    event_attributes: Sequence[str],
    timezone: str = "UTC",
    names: Mapping[str, Sequence[str]] | None = None,
) -> StoredLog:
    """Read traces with these attributes. Each column has the `names` given for it, or else those in use."""
    rows, packed = _fetch(traces, with_attributes=bool(attributes), with_details=bool(event_attributes))
    rows = rows.with_columns(first=pl.col("event_count").cum_sum() - pl.col("event_count"))
    rows = rows.sort("case__pseudonym")
    lengths = rows["event_count"].to_numpy()
    log = _unpack(history, packed, spans(rows["first"].to_numpy(), lengths))
    columns: dict[str, Any] = {}
    for column in CODED:
        values: TextColumn = getattr(log, column)
        columns[column] = values.recoded(names[column] if names else sorted(values.names_in_use))
    log = replace(
        log,
        case_ids=rows["case__pseudonym"].to_list(),
        offsets=np.append(0, lengths.cumsum()),
        case_attributes=_case_attributes(rows["attributes_text"], attributes) if attributes else {},
        event_attributes=_event_attributes(history, rows, event_attributes) if event_attributes else {},
        timezone=timezone,
        stay=rows["stay"].to_numpy(writable=True),
        **columns,
    )
    keys, case_keys, flaws = (rows[name].to_numpy() for name in ("pk", "case", "import_flaws"))
    return StoredLog(log, rows["case__identifier"].to_list(), keys, case_keys, flaws)


def whole_contents(trace: Trace) -> Contents:
    if trace.events_omitted or trace.details_omitted:
        return _restored(Trace.objects.filter(history=trace.history_id, case=trace.case_id))[trace.pk]
    return bytes(trace.events), bytes(trace.details)


def unpack_events(history: History, data: bytes) -> list[Event]:
    events = np.frombuffer(data, PACKED_EVENT)
    return _unpack(history, events, np.arange(len(events))).events(0)


def names_in_use(history: History) -> Iterator[tuple[str, set[str]]]:
    """Yield each of the history's lists of names, with those that some trace has."""
    used = {column: np.zeros(len(getattr(history, names)) + 1, bool) for column, names in CODED.items()}
    # What a trace omits is in a later one.
    for batch in read_batches(history.traces.exclude(events=b"").values_list("events")):
        events = np.frombuffer(b"".join([data for (data,) in batch]), PACKED_EVENT)
        for column, found in used.items():
            found[_codes(events, column)] = True
    for column, names in CODED.items():
        yield names, set(compress(getattr(history, names), used[column].tolist()))


def _fetch(
    traces: QuerySet[Trace], *, with_attributes: bool, with_details: bool
) -> tuple[pl.DataFrame, NDArray[Any]]:
    """Return the traces' rows in any order, and their events in the same."""
    schema = {name: kind for name, kind in _FIELDS.items() if with_attributes or name != "attributes_text"}
    fields = [*schema, "events_omitted", "details_omitted", "events", *["details"] * with_details]
    query = traces.annotate(attributes_text=Cast("attributes", TextField())).order_by().values_list(*fields)
    frames, packed = [], bytearray()
    for batch in read_batches(query):
        column = dict(zip(fields, zip(*batch, strict=True), strict=True))
        events, details = column["events"], column.get("details", ())
        if any(column["events_omitted"]) or any(column["details_omitted"]):
            is_cut = np.logical_or(column["events_omitted"], column["details_omitted"])
            cut = Trace.objects.filter(among(compress(column["pk"], is_cut)))
            whole = _restored(
                Trace.objects.filter(history__in=cut.values("history"), case__in=cut.values("case"))
            )
            events = tuple(
                whole[key][0] if key in whole else it for key, it in zip(column["pk"], events, strict=True)
            )
            details = tuple(
                whole[key][1] if key in whole else it for key, it in zip(column["pk"], details, strict=False)
            )
        packed += b"".join(events)
        frame = pl.DataFrame({name: column[name] for name in schema}, schema)
        frames.append(
            frame.with_columns(details=pl.Series(details, dtype=pl.Binary) if with_details else b"")
        )
    rows = pl.concat(frames) if frames else pl.DataFrame(schema={**schema, "details": pl.Binary})
    return rows, np.frombuffer(packed, PACKED_EVENT)


def _restored(traces: QuerySet[Trace]) -> dict[int, Contents]:
    """Return the whole contents of these traces, which are all that some cases have in one history."""
    fields = "case", "pk", "events", "details", "events_omitted", "details_omitted"
    whole = {}
    for _, rows in groupby(traces.order_by("case", "-added").values_list(*fields), lambda row: row[0]):
        events = details = b""
        for _, key, own_events, own_details, events_omitted, details_omitted in rows:
            events, details = events[:events_omitted] + own_events, details[:details_omitted] + own_details
            whole[key] = events, details
    return whole


def _codes(events: NDArray[Any], column: str) -> NDArray[np.int32]:
    return events[column] & (1 << PRECISION_SHIFT) - 1 if column == "activity" else events[column]


def _unpack(history: History, packed: NDArray[Any], order: Integers) -> EventLog:
    """Return these events as one case, under the history's codes."""
    precision = (packed["activity"] >> PRECISION_SHIFT).astype(np.uint8)
    texts: dict[str, Any] = {
        column: TextColumn(_codes(packed, column)[order], getattr(history, names))
        for column, names in CODED.items()
    }
    return EventLog(
        case_ids=[""],
        offsets=np.array([0, len(order)]),
        start=packed["start"][order],
        end=packed["end"][order],
        precision=precision[order] if precision.any() else None,
        **texts,
    )


def _case_attributes(texts: pl.Series, names: Sequence[str]) -> dict[str, TextColumn]:
    values = texts.str.json_decode(pl.Struct(dict.fromkeys(names, pl.String))).struct.unnest()
    return dict(zip(names, map(_text_column, values), strict=True))


def _event_attributes(history: History, rows: pl.DataFrame, names: Sequence[str]) -> dict[str, TextColumn]:
    """Split the details. A trace has a cell for each attribute that the history had when it was written."""
    lists, lengths = rows["details"].cast(pl.String).str.split("\0"), rows["event_count"].to_numpy()
    cells, sizes = _text_column(lists.explode()), lists.list.len().to_numpy().astype(np.int64)
    width = np.repeat((sizes - 1) // lengths, lengths)
    first = np.repeat(sizes.cumsum() - sizes, lengths) + spans(np.zeros_like(lengths), lengths) * width
    places = {name: history.event_attributes.index(name) for name in names}
    # The last cell of all is empty, since a NUL ends each value.
    return {name: cells.take(np.where(at < width, first + at, -1)).compact() for name, at in places.items()}


def _text_column(values: pl.Series) -> TextColumn:
    names = [name for name in values.unique().sort().to_list() if name]
    codes = values.cast(pl.Enum(names), strict=False).to_physical().cast(pl.Int32).fill_null(NO_VALUE)
    return TextColumn(codes.to_numpy(writable=True), names)
