"""Storing and loading event logs: a row for each case, with its events packed."""

import hashlib
import json
from collections.abc import Callable, Collection, Mapping, Sequence, Set
from dataclasses import asdict, replace
from datetime import UTC, datetime, timedelta
from functools import partial

import numpy as np
import polars as pl
from django.db.models import F, Func, Q, QuerySet, TextField, Value
from django.db.models.lookups import GreaterThan

from mining.datasets.services import datasets, saved_recipes
from mining.datasets.services.logs import activities
from mining.datasets.services.logs.columns import load_attribute, store_columns
from mining.datasets.services.logs.trace_rows import PACKED_EVENT, PRECISION_SHIFT, copy_traces, packed_events
from mining.engines.logs import free_text
from mining.engines.logs.date_only import undated
from mining.engines.logs.event_log import NO_VALUE, Event, EventLog, TextColumn
from mining.engines.logs.quality import Flaw, check_quality, last_activities
from mining.engines.logs.summary import distinct_activities, summarise
from mining.models.datasets import Dataset, Trace, Version, Vocabulary

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)

# For the flaws that only the reader of a file can see, the pseudonyms of the cases that have each.
KnownFlaws = Mapping[Flaw, Set[str]]


def moment(microseconds: int) -> datetime:
    return _EPOCH + timedelta(microseconds=microseconds)


def store_log(
    dataset: Dataset,
    log: EventLog,
    source: Mapping[str, object],
    known: KnownFlaws | None = None,
    *,
    propose: bool = False,
) -> Version:
    """Store a log as the dataset's next version. Call inside a transaction.

    With `propose`, a log that has no activity settings yet gets the proposed ones.
    """
    log, source = activities.with_settings(dataset.current, log, source, proposes=propose)
    named = dict(dataset.cases.values_list("identifier", "pseudonym"))  # Quicker than working them out again.
    pseudonyms = [
        named.get(identifier) or dataset.hospital.pseudonym(identifier) for identifier in log.case_ids
    ]
    create = partial(datasets.add_version, dataset, content_hash=content_hash(log), source=source)
    order = sorted(range(log.case_count), key=pseudonyms.__getitem__)
    log, pseudonyms = log.take(order), sorted(pseudonyms)
    case_keys = datasets.ensure_cases(dataset, log.case_ids, pseudonyms)
    version = store_traces(create, replace(log, case_ids=pseudonyms), case_keys, known or {})
    datasets.announce_change(dataset)
    return version


def store_traces(
    create: Callable[..., Version],
    log: EventLog,
    case_keys: Sequence[int],
    known: KnownFlaws,
    keys: Sequence[int] = (),
) -> Version:
    """Store a log whose cases are pseudonyms, in order. `create` makes the version from its summary."""
    present, last = distinct_activities(log), last_activities(log)
    flawed = {
        flaw: np.array([name in cases for name in log.case_ids]) for flaw, cases in known.items() if cases
    }
    quality = check_quality(log, present, last, flawed)
    version = create(
        case_count=log.case_count,
        event_count=log.event_count,
        summary=asdict(summarise(log, present[1]))
        | {"quality": quality.findings, "has_times": log.has_times, "has_dates_alone": log.has_dates_alone},
    )
    version.summary["months"] = _cases_per_month(log, version.dataset.hospital.timezone)  # As cohorts count.
    version.summary |= activities.figures(version, log)
    if patients := log.case_attributes.get(
        saved_recipes.patient_attribute(saved_recipes.for_later_files(version))
    ):
        version.summary["patients"] = len(patients.compact().names) + int((patients.codes == NO_VALUE).sum())
    version.save(update_fields=["summary"])
    vocabulary = Vocabulary.objects.create(
        version=version,
        activities=list(log.activity.names),
        results=list(log.result.names),
        resources=list(log.resource.names),
        attributes=list(log.case_attributes),
        event_attributes=list(log.event_attributes),
        timezone=log.timezone,
        free_text=_free_text_in(log, version.parent),
    )
    copy_traces(version, log, case_keys, quality.flaws, present, keys)
    store_columns(vocabulary, log, case_keys, present, quality.flaws)
    return version


def load_log(
    version: Version, attributes: Sequence[str] = (), *, with_text: Collection[str] = ()
) -> EventLog:
    """Load a log for an engine: case `i` is the trace at position `i`, and its id is its pseudonym.

    Free text is withheld, apart from that of the columns `with_text`. For a run those are `run.free_text`.
    """
    pseudonyms, packed, stay = zip(
        *version.traces.order_by("position").values_list("case__pseudonym", "events", "stay"), strict=True
    )
    log = _unpack(
        version.vocabulary, pseudonyms, packed, {name: load_attribute(version, name) for name in attributes}
    )
    return withhold_from_log(replace(log, stay=np.array(stay, np.int64)), version.vocabulary, with_text)


def withhold_from_log(log: EventLog, vocabulary: Vocabulary, given: Collection[str]) -> EventLog:
    """Return the log without free text, apart from that of the `given` columns."""
    return free_text.without_free_text(log, _to_withhold(vocabulary, given))


def withhold_from_events(
    events: Sequence[Event], vocabulary: Vocabulary, given: Collection[str]
) -> list[Event]:
    return free_text.events_without_free_text(events, _to_withhold(vocabulary, given))


def _to_withhold(vocabulary: Vocabulary, given: Collection[str]) -> dict[str, set[str]]:
    return {column: set(codes) for column, codes in vocabulary.free_text.items() if column not in given}


def _free_text_in(log: EventLog, parent: Version | None) -> dict[str, list[str]]:
    """Find the columns with free text, and their values that are codes.

    A cohort goes by the whole log, so that a code does not become free text in a small cohort.
    """
    if not parent:
        return free_text.find_free_text(log)
    of_parent = Vocabulary.objects.values_list("free_text", flat=True).get(version=parent)
    return {
        column: sorted(set(codes) & set(getattr(log, column).names)) for column, codes in of_parent.items()
    }


def load_traces(vocabulary: Vocabulary, traces: QuerySet[Trace], *, identified: bool = False) -> EventLog:
    """Load some of a version's cases, in order of position, with every attribute and all free text."""
    name = "case__identifier" if identified else "case__pseudonym"
    rows = list(traces.order_by("position").values_list(name, "events", "attributes", "details", "stay"))
    case_ids, packed, values, details, stay = ([row[place] for row in rows] for place in range(5))
    of_cases = {name: TextColumn.of([own.get(name, "") for own in values]) for name in vocabulary.attributes}
    cells = _cells(b"".join(details), vocabulary)
    of_events = {name: TextColumn.of(texts) for name, texts in cells.items()}
    log = _unpack(vocabulary, case_ids, packed, of_cases)
    return replace(log, event_attributes=of_events, stay=np.array(stay, np.int64))


def with_flaw(flaws: Flaw) -> Q:
    """Return a filter for the traces that have any of these flaws."""
    return Q(GreaterThan(F("flaws").bitand(flaws.value), 0))


def attribute_text(name: str) -> Func:
    # Not a lookup string, in which part of the name could be read as a further lookup.
    return Func("attributes", Value(name), function="jsonb_extract_path_text", output_field=TextField())


def trace_keys(version: Version) -> list[int]:
    """Return the primary key of the trace at each position."""
    return list(version.traces.order_by("position").values_list("pk", flat=True))


def events_of(trace: Trace, vocabulary: Vocabulary) -> list[Event]:
    return _unpack(vocabulary, [""], [trace.events], {}).events(0)


def event_attributes_of(trace: Trace, vocabulary: Vocabulary) -> dict[str, list[str]]:
    """Return each attribute's value in each event, shared or not."""
    return _cells(bytes(trace.details), vocabulary)


def _cells(details: bytes, vocabulary: Vocabulary) -> dict[str, list[str]]:
    cells, names = details.decode().split("\0")[:-1], vocabulary.event_attributes
    return {name: cells[place :: len(names)] for place, name in enumerate(names)}


def _unpack(
    vocabulary: Vocabulary,
    case_ids: Sequence[str],
    packed: Sequence[bytes | memoryview],
    attributes: Mapping[str, TextColumn],
) -> EventLog:
    events = np.frombuffer(b"".join(packed), PACKED_EVENT)
    precision = (events["activity"] >> PRECISION_SHIFT).astype(np.uint8)
    return EventLog(
        case_ids=list(case_ids),
        offsets=np.cumsum([0, *map(len, packed)], dtype=np.int64) // PACKED_EVENT.itemsize,
        activity=TextColumn(events["activity"] & (1 << PRECISION_SHIFT) - 1, vocabulary.activities),
        start=events["start"].copy(),
        end=events["end"].copy(),
        result=TextColumn(events["result"].copy(), vocabulary.results),
        resource=TextColumn(events["resource"].copy(), vocabulary.resources),
        case_attributes=attributes,
        timezone=vocabulary.timezone,
        precision=precision if precision.any() else None,
    )


def _cases_per_month(log: EventLog, timezone: str) -> list[tuple[str, int]]:
    if not log.has_times:
        return []
    starts = pl.Series(log.start[log.offsets[:-1]]).cast(pl.Datetime("us", "UTC"))
    days = starts.dt.convert_time_zone(timezone).dt.date()
    return [
        (f"{first.year:04}-{first.month:02}", cases)
        for first, cases in sorted(days.dt.truncate("1mo").value_counts().rows())
    ]


def cohort_hash(log: EventLog) -> str:
    """Hash a log without its dates or free text.

    A researcher knows all the rest, and could otherwise guess those until the hash matched.
    """
    return content_hash(undated(free_text.without_free_text(log, free_text.find_free_text(log))))


def content_hash(log: EventLog) -> str:
    """Hash a log's events. The file's format and order make no difference."""
    log = log.take(sorted(range(log.case_count), key=log.case_ids.__getitem__))
    names = [log.case_ids, log.activity.names, log.result.names, log.resource.names]
    digest = hashlib.sha256(json.dumps([list(column) for column in names]).encode())
    digest.update(log.offsets.astype("<i8").data)
    digest.update(packed_events(log).view(np.uint8).data)
    return digest.hexdigest()
