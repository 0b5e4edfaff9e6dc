"""Storing and loading event logs: a row for each case, with its events packed."""

from collections.abc import Callable, Collection, Mapping, Sequence, Set
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import count

import numpy as np
import polars as pl
from django.db.models import F, Func, Q, QuerySet, TextField, Value
from django.db.models.lookups import GreaterThan

from mining.datasets.services import datasets
from mining.datasets.services.logs import activities, archive, histories
from mining.datasets.services.logs.columns import load_attribute, load_whole
from mining.datasets.services.logs.hashes import content_hash
from mining.datasets.services.logs.trace_reading import (
    StoredLog,
    history_of,
    read_version,
    unpack_events,
    whole_contents,
)
from mining.datasets.services.logs.trace_rows import unnamed
from mining.engines.criteria.cases import Integers
from mining.engines.logs import free_text
from mining.engines.logs.event_log import Event, EventLog
from mining.engines.logs.quality import Flaw
from mining.models.datasets import Dataset, History, Trace, Version, Vocabulary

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
    loaded: StoredLog | None = None,
) -> Version:
    """Store a log as the dataset's next version. Call inside a transaction.

    With `propose`, a log that has no activity settings yet gets the proposed ones. `loaded` is the current
    version, if the caller has it.
    """
    log, source = activities.with_settings(dataset.current, log, source, proposes=propose)
    history = histories.locked(dataset)
    if not (loaded and dataset.version.revision == history.revision):
        loaded = histories.latest(history)
    pseudonyms, case_keys = _cases(dataset, log.case_ids, loaded)
    digest, order = content_hash(log), pseudonyms.arg_sort().to_numpy()
    identifiers = pl.Series(log.case_ids, dtype=pl.String).gather(order).to_list()
    log = replace(unnamed(log).take(order), case_ids=pseudonyms.gather(order).to_list())
    flaws = np.zeros(log.case_count, np.int64)
    for flaw, cases in (known or {}).items():
        if cases:
            flaws |= np.array([name in cases for name in log.case_ids]) * flaw.value
    create = partial(datasets.add_version, dataset, content_hash=digest, source=source)
    version = store_traces(create, history, loaded, log, case_keys[order], flaws, identifiers)
    archive.tidy(dataset)
    datasets.announce_change(dataset)
    return version


def _cases(dataset: Dataset, identifiers: Sequence[str], loaded: StoredLog) -> tuple[pl.Series, Integers]:
    """Return the pseudonym and the key of each case. Those that are loaded need not be worked out again."""
    places = np.full(len(identifiers), -1)
    if identifiers[: loaded.log.case_count] == loaded.identifiers:  # As after an append.
        places[: loaded.log.case_count] = np.arange(loaded.log.case_count)
    else:
        place_of = dict(zip(loaded.identifiers, count()))
        places[:] = [place_of.get(name, -1) for name in identifiers]
    others = [identifiers[case] for case in np.flatnonzero(places < 0).tolist()]
    pseudonyms = list(map(dataset.hospital.pseudonym, others))
    keys = np.append(loaded.case_keys, datasets.ensure_cases(dataset, others, pseudonyms))
    places[places < 0] = np.arange(loaded.log.case_count, len(keys))
    return pl.Series([*loaded.log.case_ids, *pseudonyms], dtype=pl.String).gather(places), keys[places]


def store_traces(
    create: Callable[..., Version],
    history: History,
    latest: StoredLog,
    log: EventLog,
    case_keys: Integers,
    flaws: Integers,
    identifiers: Sequence[str] = (),
) -> Version:
    """Store a log whose cases are pseudonyms, in order, as the revision that follows the `latest`."""
    keys = histories.add_revision(history, latest, log, case_keys, flaws)
    version = create(
        case_count=log.case_count,
        event_count=log.event_count,
        summary={},
        history=history,
        revision=history.revision,
        layout={
            "attributes": list(log.case_attributes),
            "event_attributes": list(log.event_attributes),
            "timezone": log.timezone,
        },
    )
    archive.store_description(version, StoredLog(log, identifiers, keys, case_keys, flaws))
    return version


def load_log(
    version: Version, attributes: Sequence[str] = (), *, with_text: Collection[str] = ()
) -> EventLog:
    """Load a log for an engine: case `i` is that at position `i`, and its id is its pseudonym.

    Free text is withheld, apart from that of the columns `with_text`. For a run those are `run.free_text`.
    """
    log = load_whole(version, events_only=True).log
    log = replace(log, case_attributes={name: load_attribute(version, name) for name in attributes})
    return withhold_from_log(log, version.vocabulary, with_text)


def withhold_from_log(log: EventLog, vocabulary: Vocabulary, given: Collection[str]) -> EventLog:
    """Return the log without free text, apart from that of the `given` columns."""
    return free_text.without_free_text(log, _to_withhold(vocabulary, given))


def withhold_from_events(
    events: Sequence[Event], vocabulary: Vocabulary, given: Collection[str]
) -> list[Event]:
    return free_text.events_without_free_text(events, _to_withhold(vocabulary, given))


def _to_withhold(vocabulary: Vocabulary, given: Collection[str]) -> dict[str, set[str]]:
    return {column: set(codes) for column, codes in vocabulary.free_text.items() if column not in given}


def load_traces(vocabulary: Vocabulary, traces: QuerySet[Trace], *, identified: bool = False) -> EventLog:
    """Load some of a version's cases, in order of position, with every attribute and all free text."""
    stored = read_version(vocabulary.version, traces)
    return stored.identified if identified else stored.log


def with_flaw(flaws: Flaw) -> Q:
    """Return a filter for the traces in which the file's reader found any of these flaws."""
    return Q(GreaterThan(F("import_flaws").bitand(flaws.value), 0))


def attribute_text(name: str) -> Func:
    # Not a lookup string, in which part of the name could be read as a further lookup.
    return Func("attributes", Value(name), function="jsonb_extract_path_text", output_field=TextField())


def events_of(trace: Trace, vocabulary: Vocabulary) -> list[Event]:
    return unpack_events(history_of(vocabulary.version), whole_contents(trace)[0])


def event_attributes_of(trace: Trace, vocabulary: Vocabulary) -> dict[str, list[str]]:
    """Return each attribute's value in each event, shared or not."""
    cells = whole_contents(trace)[1].decode().split("\0")[:-1]
    width, names = len(cells) // trace.event_count, history_of(vocabulary.version).event_attributes
    found = {name: cells[place::width] for place, name in enumerate(names[:width])}
    return {name: found.get(name, [""] * trace.event_count) for name in vocabulary.event_attributes}
