"""An event log to rows and back: a row a case, with its events packed."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from datetime import UTC, datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
from django.db.models import Func, TextField, Value
from numpy.typing import NDArray

from mining.engines.logs.event_log import Event, EventLog, TextColumn
from mining.engines.logs.summary import distinct_activities, stays, summarise
from mining.models.datasets import Dataset, Trace, Version, Vocabulary
from mining.services import datasets
from mining.services.bulk import copy_rows

# A stored format: change it only with a migration.
PACKED_EVENT = np.dtype(
    [("activity", "<i4"), ("start", "<i8"), ("end", "<i8"), ("result", "<i4"), ("resource", "<i4")]
)
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_TRACE_FIELDS = "version case position started_at stay event_count activities attributes events".split()  # noqa: SIM905


def moment(microseconds: int) -> datetime:
    return _EPOCH + timedelta(microseconds=microseconds)


def store_log(dataset: Dataset, log: EventLog, source: Mapping[str, object]) -> Version:
    """As the dataset's next version. Call inside a transaction."""
    content_hash = _content_hash(log)
    pseudonyms = [dataset.hospital.pseudonym(identifier) for identifier in log.case_ids]
    log = log.take(sorted(range(log.case_count), key=pseudonyms.__getitem__))
    starts = [moment(start) for start in log.start[log.offsets[:-1]].tolist()]
    version = datasets.add_version(
        dataset,
        content_hash=content_hash,
        case_count=log.case_count,
        event_count=log.event_count,
        summary=asdict(summarise(log)) | {"months": _cases_a_month(starts, ZoneInfo(log.timezone))},
        source=source,
    )
    Vocabulary.objects.create(
        version=version,
        activities=list(log.activity.names),
        results=list(log.result.names),
        resources=list(log.resource.names),
        attributes=list(log.case_attributes),
        timezone=log.timezone,
    )
    case_keys = datasets.ensure_cases(dataset, log.case_ids, sorted(pseudonyms))
    copy_rows(Trace, _TRACE_FIELDS, _trace_rows(version, log, case_keys, starts))
    return version


def load_log(version: Version, attributes: Sequence[str] = ()) -> EventLog:
    """The whole log for an engine: case `i` is the trace at position `i`, and its id is its pseudonym."""
    pseudonyms, packed = zip(
        *version.traces.order_by("position").values_list("case__pseudonym", "events"), strict=True
    )
    return _unpack(
        version.vocabulary, pseudonyms, packed, {name: load_attribute(version, name) for name in attributes}
    )


def load_attribute(version: Version, name: str) -> TextColumn:
    # Not a lookup string, in which part of the name could be read as a further lookup.
    value = Func("attributes", Value(name), function="jsonb_extract_path_text", output_field=TextField())
    return TextColumn.of(
        [text or "" for text in version.traces.order_by("position").values_list(value, flat=True)]
    )


def trace_keys(version: Version) -> list[int]:
    """The primary key of the trace at each position."""
    return list(version.traces.order_by("position").values_list("pk", flat=True))


def events_of(trace: Trace, vocabulary: Vocabulary) -> list[Event]:
    return _unpack(vocabulary, [""], [trace.events], {}).events(0)


def _unpack(
    vocabulary: Vocabulary,
    case_ids: Sequence[str],
    packed: Sequence[bytes | memoryview],
    attributes: Mapping[str, TextColumn],
) -> EventLog:
    events = np.frombuffer(b"".join(packed), PACKED_EVENT)
    return EventLog(
        case_ids=list(case_ids),
        offsets=np.cumsum([0, *map(len, packed)], dtype=np.int64) // PACKED_EVENT.itemsize,
        activity=TextColumn(events["activity"].copy(), vocabulary.activities),
        start=events["start"].copy(),
        end=events["end"].copy(),
        result=TextColumn(events["result"].copy(), vocabulary.results),
        resource=TextColumn(events["resource"].copy(), vocabulary.resources),
        case_attributes=attributes,
        timezone=vocabulary.timezone,
    )


def _pack(log: EventLog) -> NDArray[Any]:
    events = np.empty(log.event_count, PACKED_EVENT)
    events["start"], events["end"] = log.start, log.end
    for name in ("activity", "result", "resource"):
        events[name] = getattr(log, name).codes
    return events


def _trace_rows(
    version: Version, log: EventLog, case_keys: Sequence[int], starts: Sequence[datetime]
) -> Iterator[tuple[object, ...]]:
    events, offsets, stay = _pack(log), log.offsets.tolist(), stays(log).tolist()
    cases, codes = distinct_activities(log)
    bounds = np.searchsorted(cases, np.arange(log.case_count + 1)).tolist()
    attributes = [(name, column.names, column.codes.tolist()) for name, column in log.case_attributes.items()]
    for case, key in enumerate(case_keys):
        first, last = offsets[case], offsets[case + 1]
        activities = codes[bounds[case] : bounds[case + 1]].tolist()
        values = {name: texts[by_case[case]] for name, texts, by_case in attributes if by_case[case] >= 0}
        packed = events[first:last].tobytes()
        yield version.pk, key, case, starts[case], stay[case], last - first, activities, values, packed


def _cases_a_month(starts: Sequence[datetime], zone: ZoneInfo) -> list[tuple[str, int]]:
    months = Counter((local.year, local.month) for local in (start.astimezone(zone) for start in starts))
    return [(f"{year:04}-{month:02}", cases) for (year, month), cases in sorted(months.items())]


def _content_hash(log: EventLog) -> str:
    """The same for the same events, whatever the file's format and order."""
    log = log.take(sorted(range(log.case_count), key=log.case_ids.__getitem__))
    names = [log.case_ids, log.activity.names, log.result.names, log.resource.names]
    digest = hashlib.sha256(json.dumps([list(column) for column in names]).encode())
    digest.update(log.offsets.astype("<i8").data)
    digest.update(_pack(log).view(np.uint8).data)
    return digest.hexdigest()
