"""Resolves references: relative, absolute, within a Bundle, contained, conditional and logical."""

from collections import defaultdict
from collections.abc import Iterable
from urllib.parse import quote, unquote

from mining.engines.logs.readers.standards.fhir.elements import Resource, at, each, text


def reference_of(element: object, owner: Resource, owner_name: str) -> str | None:
    """Return a Reference as text. `owner_name` tells a resource that `owner` contains from its namesakes."""
    reference = text(at(element, "reference"))
    if reference and reference.startswith("#"):
        contained = contained_in(owner, reference)
        kind, tokens = text(contained.get("resourceType")) or "", _tokens(contained)
        if not tokens:
            return f"{kind}/{owner_name.replace('/', ' ')}{reference}"
    elif reference or not element:
        return reference
    else:
        kind, tokens = text(at(element, "type")) or "", _tokens(element)
    return f"{kind}?identifier={','.join(map(quote, tokens))}" if tokens else None


def contained_in(owner: Resource, reference: str) -> Resource:
    return next((it for it in each(owner.get("contained")) if f"#{it.get('id')}" == reference), {})


def _tokens(resource: object) -> list[str]:
    """Return the identifiers as a search writes them: "system|value"."""
    pairs = ((text(it.get("system")), text(it.get("value"))) for it in each(at(resource, "identifier")))
    return sorted(f"{system}|{value}" if system else value for system, value in pairs if value)


class Directory:
    """The names by which an export's resources can be referred to."""

    def __init__(self) -> None:
        self._urls: dict[str, tuple[str, str]] = {}
        self._identifiers: dict[tuple[str, str], set[str]] = defaultdict(set)

    def add(self, kind: str, key: str, resource: Resource, full_url: str | None) -> None:
        if full_url and full_url.startswith("urn:"):
            self._urls[full_url] = kind, key
        if kind in ("Patient", "Encounter", "Medication"):
            for token in _tokens(resource):
                self._identifiers[kind, token].add(key)
                self._identifiers[kind, token.rpartition("|")[2]].add(key)

    def ids_of(self, references: Iterable[str], kind: str) -> dict[str, str | None]:
        """Return the id that each reference leads to; None if that is of another kind of resource."""
        found = {reference: self.resolve(reference, kind) for reference in references}
        servers = defaultdict(set)
        for server, its_kind, key in found.values():
            if server and its_kind == kind:
                servers[key].add(server)
        # Two servers may each have a patient 7.
        return {
            reference: None
            if its_kind != kind
            else f"{server}/{key}"
            if server and len(servers[key]) > 1
            else key
            for reference, (server, its_kind, key) in found.items()
        }

    def resolve(self, reference: str, likely_kind: str) -> tuple[str, str, str]:
        """Return the server, if it is named, and the kind and id of the resource."""
        if reference.startswith("urn:"):
            return "", *self._urls.get(reference, (likely_kind, reference.removeprefix("urn:uuid:")))
        path, _, query = reference.partition("?")
        if not query:
            *start, key = path.partition("/_history")[0].rstrip("/").split("/")
            return "/".join(start[2:-1]), (start and start[-1]) or likely_kind, key
        kind = path.rpartition("/")[2] or likely_kind
        name, _, values = query.partition("&")[0].partition("=")
        tokens = [unquote(value).removeprefix("|") for value in values.split(",")]
        if name == "_id":
            return "", kind, tokens[0]
        if name != "identifier":
            return "", kind, unquote(query)
        matches = (self._identifiers.get((kind, token), ()) for token in tokens)
        return "", kind, next((min(keys) for keys in matches if len(keys) == 1), tokens[0])
