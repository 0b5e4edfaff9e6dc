"""Yields the resources in NDJSON files and in Bundles of any type."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from pydantic_core import from_json

from careweb.errors import Refusal
from mining.engines.logs import limits
from mining.engines.logs.readers.formats.delimited import to_utf8
from mining.engines.logs.readers.input_files import CHUNK, InputFile
from mining.engines.logs.readers.standards.fhir.elements import Resource, at, each, text
from mining.engines.progress import Progress
from mining.engines.words import quoted


class Entry(NamedTuple):
    """A resource, or the request that deletes one."""

    resource: Resource
    full_url: str | None = None
    is_new: bool = False  # Posted, so that its id means nothing outside its Bundle.
    deleted: str | None = None  # A reference.
    changed: str | None = None  # When, by the Bundle.


def holds_resources(source: InputFile) -> bool:
    """Return whether a file holds resources, as an export's manifest and its log do not."""
    with source.open() as stream:
        head = stream.read(CHUNK).replace(b"\0", b"").strip()
    first = head.partition(b"\n")[0].strip()
    return b'"resourceType"' in (first if first.endswith(b"}") else head)


def entries(sources: Sequence[tuple[str, InputFile]], progress: Progress) -> Iterator[tuple[str, int, Entry]]:
    """Yield each entry with its file and line. In a file that is one Bundle, entries are counted."""
    done, total = 0, sum(source.size for _, source in sources)
    for name, source in sources:
        progress(done / total, "Reading the file")
        for line, size, value in _values(name, source):
            done += size
            if line and line % 10_000 == 0:
                progress(done / total, "Reading the file")
            if line and value.get("resourceType") != "Bundle":
                yield name, line, Entry(value)
                continue
            for number, entry in enumerate(_unbundled(value), 1):
                yield name, number if line <= 1 else line, entry


def _values(name: str, source: InputFile) -> Iterator[tuple[int, int, Any]]:
    """Yield each line's number, size and JSON; for a file that is one document, only the line 0."""
    with source.open() as stream:
        is_first = True
        for number, line in enumerate(iter(lambda: stream.readline(limits.JSON_BYTES + 1), b""), 1):
            limits.check(len(line), limits.JSON_BYTES, "bytes a line of JSON", "Export less.")
            if line.isspace():
                continue
            try:
                value = from_json(line.removeprefix(b"\xef\xbb\xbf"))
            except ValueError:
                value = None
            if type(value) is dict:
                is_first = False
                yield number, len(line), value
            elif is_first:
                limits.check(source.size, limits.JSON_BYTES, "bytes in one Bundle", "Export it as NDJSON.")
                yield 0, source.size, _document(name, source.read())
                return
            else:
                raise _not_whole(number, name)


def _document(name: str, data: bytes) -> Any:
    data = to_utf8(data, None)[0]
    try:
        return from_json(data)
    except ValueError as error:
        try:  # NDJSON that is not in UTF-8.
            return [from_json(line) for line in data.splitlines() if line.strip()]
        except ValueError:
            is_ndjson = re.match(rb'\s*\{.*"resourceType".*\n\{', data)
            line = None if is_ndjson else re.search(r"line (\d+)", str(error))
            raise _not_whole(int(line[1]) if line else 1, name) from error


def _not_whole(line: int, name: str) -> Refusal:
    return Refusal(
        f"Line {line} of {quoted(name)} is not a whole FHIR resource, or not JSON. Export or copy it again."
    )


def _unbundled(value: object) -> Iterator[Entry]:
    for resource in each(value):
        if resource.get("resourceType") == "Bundle":
            yield from _bundled(resource)
        else:
            yield Entry(resource)


def _bundled(bundle: Resource) -> Iterator[Entry]:
    is_history, seen = bundle.get("type") == "history", set()
    for entry in each(bundle.get("entry")):
        resource, request = entry.get("resource"), entry.get("request")
        url, method = text(entry.get("fullUrl")), at(request, "method")
        changed = text(at(entry, "response", "lastModified"))
        deleted = (text(at(request, "url")) or url) if method == "DELETE" else None
        if is_history:  # It lists the newest version first.
            own = f"{at(resource, 'resourceType')}/{at(resource, 'id')}" if at(resource, "id") else None
            key = "/".join(deleted.partition("/_history")[0].split("/")[-2:]) if deleted else own
            if key in seen and not (changed or at(resource, "meta", "lastUpdated")):
                continue
            if key in seen and deleted:
                continue
            seen |= {key} - {None}
        if deleted:
            yield Entry({}, deleted=deleted, changed=changed or text(at(bundle, "meta", "lastUpdated")))
        elif type(resource) is dict and resource.get("resourceType") == "Bundle":
            yield from _bundled(resource)
        elif type(resource) is dict and method != "PATCH":
            yield Entry(resource, url, method == "POST" and not is_history, changed=changed)
