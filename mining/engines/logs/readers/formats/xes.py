"""Reads XES as a table: a row an event, a column an attribute, and `case:` before a trace's attributes."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import chain
from typing import Any

import numpy as np
import polars as pl
from lxml import etree

from careweb.errors import Refusal
from mining.engines.logs import limits
from mining.engines.logs.readers.formats.xes_extensions import (
    CASE_PREFIX,
    NAME,
    roles_of,
    with_bare_dates,
    with_classifiers,
    with_standard_transitions,
)
from mining.engines.logs.readers.input_files import CHUNK, FORMATS, InputFile
from mining.engines.progress import Progress
from mining.engines.words import counted, quoted

_CHUNK = (
    1 << 16
)  # Small enough that a chunk's elements are still in the processor's cache when they are read.
AttributeLists = tuple[list[str | None], list[str | None], list[int]]
_BATCH = 200_000
_EVENT = "{*}event"
_FLOAT = re.compile(rb"""float\s[^<]{0,600}?\bvalue=["']([-+0-9.eE]+)["']""")


class _Attributes:
    """The attributes of many elements, gathered in Python lists and moved to columns in batches."""

    def __init__(self, file_bytes: int) -> None:
        self.count = 0
        self._file_bytes = file_bytes
        self._keys: list[str | None] = []
        self._values: list[str | None] = []
        self._sizes: list[int] = []
        self._names: set[str] = set()
        self._parts: list[pl.DataFrame] = []

    def add(self, keys: list[str | None], values: list[str | None], sizes: list[int]) -> None:
        """Add attributes. `sizes` says how many of them belong to each element in turn."""
        self._keys += keys
        self._values += values
        self._sizes += sizes
        self.count += len(sizes)
        if len(self._keys) + len(self._sizes) > _BATCH:
            self._flush()

    def frame(self) -> pl.DataFrame:
        self._flush()
        return pl.concat(self._parts, how="diagonal").drop("")

    def _flush(self) -> None:
        size = len(self._sizes)
        cells = pl.DataFrame(
            {"row": np.repeat(np.arange(size), self._sizes), "key": self._keys, "value": self._values},
            schema={"row": pl.Int64, "key": pl.String, "value": pl.String},
        ).filter(pl.col("key") != "", pl.col("value").is_not_null())
        self._names.update(cells["key"].unique())
        limits.check_shape(self.count, len(self._names), self._file_bytes)
        empty = pl.repeat(None, size, dtype=pl.String, eager=True)
        columns = {"": empty}  # Keeps the rows of elements that have no attributes.
        for (key,), group in cells.partition_by("key", as_dict=True).items():
            columns[key] = empty.clone().scatter(group["row"], group["value"])
        self._parts.append(pl.DataFrame(columns))
        self._keys, self._values, self._sizes = [], [], []


def read_xes(source: InputFile, progress: Progress) -> tuple[pl.DataFrame, dict[str, str], list[str]]:
    """Return the table, the roles that the standard gives to its columns, and notes on it."""
    events, traces = _Attributes(source.size), _Attributes(source.size)
    trace_of_event: list[int | None] = []
    classifiers: dict[str, str] = {}
    chunks_with_no_event = 0
    for root, is_whole in _parse_in_chunks(source, progress):
        before = events.count
        for element in root.iterchildren("{*}classifier"):
            if element.get("scope", "event") == "event":
                classifiers.setdefault(element.get("name") or "classifier", element.get("keys", ""))
        _take_finished(root, is_whole, events, traces, trace_of_event)
        chunks_with_no_event = 0 if events.count > before else chunks_with_no_event + 1
        _check_gap(chunks_with_no_event * _CHUNK)
    if not events.count:
        raise Refusal("The XES file holds no events.")
    cases, notes = _with_unique_names(traces.frame(), traces.count)
    indices = pl.Series(trace_of_event, dtype=pl.UInt32)
    if empty := traces.count - indices.drop_nulls().n_unique():
        notes.append(f"Left out {counted(empty, 'trace')} with no events.")
    own = events.frame()
    limits.check_shape(events.count, cases.width + own.width, source.size)
    columns = {CASE_PREFIX + column.name: column.gather(indices) for column in cases}
    frame = pl.DataFrame(columns | {column.name: column for column in own if column.name not in columns})
    frame, classified = with_classifiers(frame, classifiers, notes)
    limits.check_shape(events.count, frame.width, source.size)
    frame = with_bare_dates(with_standard_transitions(frame))
    return frame, roles_of(frame, classified), notes


def typed_numbers(source: InputFile) -> pl.Series:
    """Return the values of the attributes that are floats."""
    values: set[bytes] = set()
    with source.open() as stream:
        rest = b""
        for chunk in iter(lambda: stream.read(CHUNK), b""):
            values.update(_FLOAT.findall(rest + chunk))
            rest = chunk[-2 * limits.NAME_LENGTH :]
    return pl.Series([value.decode() for value in values], dtype=pl.String)


def _with_unique_names(cases: pl.DataFrame, count: int) -> tuple[pl.DataFrame, list[str]]:
    """Give each trace a name of its own, even if it has none or the name of another."""
    given = cases[NAME].str.strip_chars().to_list() if NAME in cases else [None] * count
    taken, uses, names = set(given), Counter[str](), []
    for number, name in enumerate(given, 1):
        unique = base = name or f"trace {number}"
        uses[base] += 1
        if uses[base] > 1 or not name:
            while unique in taken:
                unique = f"{base} ({uses[base]})"
                uses[base] += 1
            taken.add(unique)
        names.append(unique)
    renamed = sum(name != old for name, old in zip(names, given, strict=True))
    notes = [f"Numbered {counted(renamed, 'trace')} with no name, or the name of another."] if renamed else []
    others = {column.name: column for column in cases if column.name != NAME}
    return pl.DataFrame({NAME: pl.Series(names, dtype=pl.String)} | others), notes


def _take_finished(
    root: Any, is_whole: bool, events: _Attributes, traces: _Attributes, trace_of_event: list[int | None]
) -> None:
    """Move what is finished out of the tree. The last element at each level may still be open."""
    still_open: Any = root[-1] if len(root) and not is_whole else None
    found = list(root.iterchildren(_EVENT))
    cases: list[list[Any]] = []
    if found and found[-1] is still_open:
        found.pop()
    trace_of_event += [None] * len(found)
    of_open_trace, unfinished = [], []
    for trace in root.iterchildren("{*}trace"):
        own = list(trace.iterchildren(_EVENT))
        number = traces.count + len(cases)
        if trace is still_open:
            limits.check(len(trace) - len(own), limits.COLUMNS, "attributes a trace", "Export fewer.")
            unfinished = own[-1:]
            own = of_open_trace = own[:-1]
        else:
            is_event = set(own)
            cases.append([child for child in trace if child not in is_event])
        found += own
        trace_of_event += [number] * len(own)
    events.add(*(_in_bulk(root, found, unfinished) or _one_by_one(found)))
    traces.add(*_one_by_one(cases))
    for event in of_open_trace:
        event.getparent().remove(event)
    del found, cases  # lxml frees at once only the elements that Python no longer holds.
    del root[:-1]


def _one_by_one(owners: Sequence[Any]) -> AttributeLists:
    """Return each owner's attributes. Those nested in an attribute describe it, and are passed over."""
    attributes = list(chain.from_iterable(owners))
    keys, values = ([attribute.get(name) for attribute in attributes] for name in (b"key", b"value"))
    return keys, values, list(map(len, owners))


def _in_bulk(root: Any, events: Sequence[Any], unfinished: Sequence[Any]) -> AttributeLists | None:
    """Return the attributes twice as fast as `_one_by_one`, or None if one lacks its key or value."""
    keys, values = (path(root) for path in _attribute_paths(root.nsmap.get(root.prefix)))
    sizes = list(map(len, events))
    count = sum(sizes)
    if len(keys) == len(values) == count + sum(map(len, unfinished)):
        return keys[:count], values[:count], sizes
    return None


@lru_cache(4)
def _attribute_paths(namespace: str | None) -> list[Any]:
    path, namespaces = ("x:trace/x:event", {"x": namespace}) if namespace else ("trace/event", None)
    return [
        etree.XPath(f"{path}/*/@{name}", namespaces=namespaces, smart_strings=False)
        for name in ("key", "value")
    ]


def _parse_in_chunks(source: InputFile, progress: Progress) -> Iterator[tuple[Any, bool]]:
    """Yield the root after each chunk, and whether the file has ended.

    A call from the parser for each element would take longer than the parsing.
    """
    parser = etree.XMLPullParser(
        events=("start",),
        tag="{*}log",
        resolve_entities=False,
        remove_blank_text=True,
        remove_comments=True,
        remove_pis=True,
        collect_ids=False,
    )
    root = None
    with source.open() as stream:
        for number, chunk in enumerate(iter(lambda: stream.read(_CHUNK), b"")):
            if root is None:
                _check_gap(number * _CHUNK)
                if b"<!ENTITY" in chunk:
                    raise Refusal("The file declares XML entities, which XES does not use. Export it again.")
            try:
                parser.feed(chunk if number else chunk.lstrip())
            except etree.XMLSyntaxError as error:
                raise _malformed(error) from error
            for _, element in parser.read_events():
                if element.getparent() is None:
                    root = element
            if root is not None:
                yield root, False
            if number % 64 == 0:
                progress(number * _CHUNK / source.size, "Reading the file")
    try:
        root = parser.close()
    except etree.XMLSyntaxError as error:
        raise Refusal(
            f"The file is incomplete: it ends at line {error.lineno}, before its XML is closed. "
            "Export or copy it again."
        ) from error
    if (tag := root.tag.rpartition("}")[2]) != "log":
        raise Refusal(f"The file is XML that opens with {quoted(tag)}, so it is not XES. {FORMATS}")
    yield root, True


def _check_gap(size: int) -> None:
    limits.check(size, limits.XML_BYTES_PER_EVENT, "bytes of XML with no XES event", FORMATS)


def _malformed(error: Any) -> Refusal:
    if error.code == etree.ErrorTypes.ERR_RESOURCE_LIMIT:
        return Refusal(
            f"The file is past the limit of {limits.XML_DEPTH} levels of XML, or of 10 MB in one value, "
            f"at line {error.lineno}."
        )
    cause = quoted(error.msg.partition(", line ")[0])
    return Refusal(
        f"Line {error.lineno} is not well-formed XML: {cause}. Correct it, or export the log again."
    )
