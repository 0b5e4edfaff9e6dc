"""Stores and loads a log version's columns. Each is one fact about all cases, and is read with no scan.

Only the versions in recent use have theirs stored. Those of any other are worked out from its traces.
"""

import json
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
from django.db.models.functions import Collate
from numpy.typing import NDArray

from mining.caches import expiring_cache
from mining.datasets.services.logs.activities import settings_of
from mining.datasets.services.logs.trace_reading import StoredLog, read_version
from mining.engines.criteria.cases import CaseDates, EventTable, Integers, no_values
from mining.engines.criteria.packing import (
    pack_columns,
    pack_texts,
    unpack_integers,
    unpack_log,
    unpack_texts,
    unpack_times,
)
from mining.engines.logs.activities.grouping import is_one_of, steps_by_name, steps_of
from mining.engines.logs.activities.settings import RESOURCE, ActivitySettings
from mining.engines.logs.event_log import TextColumn
from mining.engines.logs.quality import Pairs
from mining.engines.logs.summary import distinct_activities, stays
from mining.models.bulk import compress_quickly, copy_rows, read_batches, read_bytes
from mining.models.datasets import Column, Version, Vocabulary

_OF_TRACES = {"trace": "pk", "case": "case", "stay": "stay"}


class VersionCases:
    """The `CaseColumns` of a log's version, by position. Each column is read when it is first needed."""

    def __init__(self, version: Version) -> None:
        self.version, self.count = version, version.case_count
        self._columns: dict[str, bytes] = {}

    @property
    def timezone(self) -> str:
        return self.version.dataset.hospital.timezone  # As every page shows times.

    @cached_property
    def keys(self) -> Integers:
        """The primary key of each `Case`."""
        return load_case_keys(self.version)

    @cached_property
    def starts(self) -> Integers:
        return np.frombuffer(self._read("start")[0], "<i8")

    @cached_property
    def stays(self) -> Integers:
        return load_stays(self.version)

    @property
    def last_starts(self) -> Integers:
        return self._integers("last start")

    @property
    def lengths(self) -> Integers:
        return self._integers("length")

    @property
    def flaws(self) -> Integers:
        return self._integers("flaws")

    @property
    def has_times(self) -> bool:
        return self.version.has_times

    @cached_property
    def dates(self) -> CaseDates | None:
        if not self.version.has_dates:
            return None
        return CaseDates(self.version.vocabulary.timezone, self._integers("starts on date") > 0)

    def attribute(self, name: str) -> TextColumn:
        return load_attribute(self.version, name)

    def events(self, activities: Collection[str]) -> EventTable:
        vocabulary, wanted = self.version.vocabulary, set(activities)
        if (groups := wanted.difference(vocabulary.activities)) and not self.version.parent_id:
            return self._with_groups(wanted, groups)
        codes = [code for code, name in enumerate(vocabulary.activities) if name in wanted or not wanted]
        first, *data = self._read(*_event_columns(codes))
        layout = json.loads(first)
        (case, start, finish), counts = unpack_times(data[::2], data[1::2], layout["tick"], layout["widths"])

        def integers(column: str) -> NDArray[np.unsignedinteger]:
            every, offsets = unpack_integers(self._read(column)[0], layout["offsets"][-1]), layout["offsets"]
            return np.concatenate([every[:0], *(every[offsets[code] : offsets[code + 1]] for code in codes)])

        def texts(column: str, names: Sequence[str]) -> TextColumn:
            return TextColumn(integers(column).astype(np.int32) - 1, names)

        def attribute(name: str) -> TextColumn:
            if name not in vocabulary.event_attributes:
                return no_values(len(case))
            place = vocabulary.event_attributes.index(name)
            return texts(f"event attribute {place}", unpack_texts(self._read(f"event values {place}")[0]))

        activity = np.repeat(np.array(codes, np.int32), counts)
        table = EventTable(
            case,
            activity,
            start,
            finish,
            lambda name: texts(name, getattr(vocabulary, f"{name}s")),
            attribute,
        )
        if self.dates is None:
            return table
        return table.with_days(integers("precision").astype(np.uint8), self.starts, self.dates.timezone)

    def prefetch(self, activities: Collection[str]) -> None:
        names, wanted = self.version.vocabulary.activities, set(activities)
        self._read(*_event_columns(code for code, name in enumerate(names) if name in wanted))

    def steps_of(self, events: EventTable, settings: ActivitySettings) -> TextColumn:
        """Return the step that these settings give each of the events."""
        vocabulary, name, values = self.version.vocabulary, settings.column, None
        if name in vocabulary.event_attributes:
            values = events.attribute(name)
        elif name in vocabulary.attributes:
            values = self.attribute(name).take(events.case)
        elif name == RESOURCE:
            values = events.column("resource")
        return steps_of(settings, TextColumn(events.activity.astype(np.int32), vocabulary.activities), values)

    def _with_groups(self, wanted: set[str], groups: set[str]) -> EventTable:
        """Return the recorded events of the wanted activities, and those inside these groups."""
        settings, names = settings_of(self.version), self.version.vocabulary.activities
        by_name = steps_by_name(settings, names)
        by_value = any(it.name in groups and (it.values or it.other_values) for it in settings.groups)
        read = [it for it in names if it in wanted or (by_name[it] in groups if it in by_name else by_value)]
        events = self.events(read or names[:1])
        is_wanted = np.array([name in wanted for name in names])[events.activity]
        return events.where(is_wanted | is_one_of(self.steps_of(events, settings), groups))

    def _integers(self, name: str) -> Integers:
        return unpack_integers(self._read(name)[0], self.count).astype(np.int64)

    def _read(self, *names: str) -> list[bytes]:
        if missing := sorted(set(names) - self._columns.keys()):
            self._columns.update(zip(missing, _read_all(self.version, missing), strict=True))
        return [self._columns[name] for name in names]


def _event_columns(codes: Iterable[int]) -> list[str]:
    return ["layout", *(f"{it} {code}" for code in codes for it in ("times", "activity"))]


def store_columns(vocabulary: Vocabulary, stored: StoredLog, present: Pairs, flaws: Integers) -> None:
    """Store all of a version's columns. `present` has every (case, activity) that occurs."""
    compress_quickly()
    rows = ((vocabulary.pk, *column) for column in _packed(stored, present, flaws))
    copy_rows(Column, ["vocabulary", "name", "data"], rows)


def load_whole(version: Version, *, events_only: bool = False) -> StoredLog:
    """Load all of a version's cases: from its columns if they are stored, which is several times quicker."""
    if not Column.objects.filter(vocabulary=version.pk, name="pseudonym").exists():
        return read_version(version, version.traces, events_only=events_only)

    def read(*names: str) -> list[bytes]:
        found = dict(zip(sorted(names), _read_all(version, sorted(names)), strict=True))
        return [found[name] for name in names]

    vocabulary, (pseudonyms, flaws) = version.vocabulary, read("pseudonym", "import flaws")
    names = vocabulary.activities, vocabulary.results, vocabulary.resources
    log = unpack_log(
        read, unpack_texts(pseudonyms), names, () if events_only else vocabulary.event_attributes
    )
    log = replace(
        log,
        case_attributes={}
        if events_only
        else {it: load_attribute(version, it) for it in vocabulary.attributes},
        timezone=vocabulary.timezone,
        stay=load_stays(version).copy(),
    )
    identifiers = () if events_only else unpack_texts(_read(version, "identifier"))
    return StoredLog(
        log,
        identifiers,
        load_trace_keys(version),
        load_case_keys(version),
        np.frombuffer(flaws, np.uint8).astype(np.int64),
    )


def load_trace_keys(version: Version) -> NDArray[np.int64]:
    """Return the primary key of the trace at each position."""
    return np.frombuffer(_read(version, "trace"), "<i8")


def load_case_keys(version: Version) -> NDArray[np.int64]:
    return np.frombuffer(_read(version, "case"), "<i8")


def load_stays(version: Version) -> NDArray[np.int64]:
    return np.frombuffer(_read(version, "stay"), "<i8")


def load_attribute(version: Version, name: str) -> TextColumn:
    """Load a case attribute, which has no values if the version lacks it."""
    if name not in version.vocabulary.attributes:
        return no_values(version.case_count)
    place = version.vocabulary.attributes.index(name)
    codes = np.frombuffer(_read(version, f"attribute {place}"), "<i4")
    return TextColumn(codes.copy(), unpack_texts(_read(version, f"values {place}")))


def _read(version: Version, name: str) -> bytes:
    return _read_all(version, [name])[0]


def _read_all(version: Version, names: Sequence[str]) -> list[bytes]:
    """Read columns, whose names are sorted."""
    rows = Column.objects.filter(vocabulary=version.pk, name__in=names).order_by(Collate("name", "C"))
    if found := list(read_bytes(rows)):
        return found
    work_out = _keys_of_traces if _OF_TRACES.keys() >= set(names) else _worked_out
    columns = work_out(version, version.content_hash, version.case_count)
    return [columns[name] for name in names]


@expiring_cache(maxsize=8)
def _keys_of_traces(version: Version, *state: object) -> dict[str, bytes]:
    """Fetch the columns that most pages make do with, for which no event need be read."""
    rows = version.traces.order_by("case__pseudonym").values_list(*_OF_TRACES.values())
    table = np.vstack([np.array(batch, "<i8") for batch in read_batches(rows)])
    return {name: column.tobytes() for name, column in zip(_OF_TRACES, table.T, strict=True)}


@expiring_cache(maxsize=2)
def _worked_out(version: Version, *state: object) -> dict[str, bytes]:
    stored = read_version(version, version.traces)
    present = distinct_activities(stored.log)
    return dict(_packed(stored, present, stored.quality(present).flaws))


def _packed(stored: StoredLog, present: Pairs, flaws: Integers) -> Iterator[tuple[str, bytes]]:
    """Yield each column's name and bytes. This is a stored format: change it only with a migration."""
    log = stored.log
    yield from pack_columns(log, flaws)
    yield "trace", stored.keys.astype("<i8").tobytes()
    yield "case", stored.case_keys.astype("<i8").tobytes()
    yield "pseudonym", pack_texts(log.case_ids)
    yield "identifier", pack_texts(stored.identifiers)
    yield "import flaws", stored.flaws.astype(np.uint8).tobytes()
    yield "stay", stays(log).astype("<i8").tobytes()
    for place, attribute in enumerate(log.case_attributes.values()):
        in_use = attribute.compact()  # Or an erased patient's value would stay.
        yield f"attribute {place}", in_use.codes.astype("<i4").tobytes()
        yield f"values {place}", pack_texts(in_use.names)
    cases, codes = present
    ends = np.bincount(codes, minlength=len(log.activity.names)).cumsum()
    order = np.argsort(codes.astype(np.min_scalar_type(len(ends))), kind="stable")  # Narrow is quicker.
    for code, having in enumerate(np.split(cases.astype("<i4")[order], ends[:-1])):
        yield f"activity {code}", having.tobytes()
