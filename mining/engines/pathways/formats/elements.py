"""Reads a model's XML safely, and finds its elements whatever their namespace."""

from collections.abc import Iterator
from typing import TypeAlias

from lxml import etree

from careweb.errors import Refusal
from mining.engines.words import quoted

MAX_XML_BYTES = 16 * 2**20
MAX_PARTS = 5000  # Places, transitions and arcs, or shapes and arrows.
MAX_NAME = 300

Element: TypeAlias = etree._Element


def parsed(data: bytes | str) -> Element:
    """Parse XML with no entities, no outside files and libxml2's limit of 256 levels."""
    encoding = "utf-8" if isinstance(data, str) else None
    data = data.encode(errors="replace") if isinstance(data, str) else data
    if len(data) > MAX_XML_BYTES:
        raise Refusal(f"A BPMN or PNML file may hold at most {MAX_XML_BYTES // 2**20} MB.")
    parser = etree.XMLParser(
        encoding=encoding, resolve_entities=False, no_network=True, remove_comments=True, remove_pis=True
    )
    try:
        root = etree.fromstring(data.lstrip(), parser)
    except etree.XMLSyntaxError as error:
        cause = "".join(letter for letter in error.msg[:200] if letter.isprintable())
        raise Refusal(f"The file's XML cannot be read ({cause}). Save it again from its editor.") from error
    declared = root.getroottree().docinfo.internalDTD
    if (declared is not None and declared.entities()) or next(root.iter(etree.Entity), None) is not None:
        raise Refusal("The file uses XML entities, which are not read. Save it again from its editor.")
    return root


def kind(element: Element) -> str:
    return str(element.tag).rpartition("}")[2]


def children(element: Element, name: str) -> Iterator[Element]:
    return element.iterchildren(f"{{*}}{name}")


def text_of(element: Element, *path: str) -> str:
    """Return all the text in the first element at this path, or nothing."""
    found = element.find("/".join(f"{{*}}{name}" for name in path)) if path else element
    return "" if found is None else "".join(map(str, found.itertext())).strip()


def one_line(name: str) -> str:
    """Return a name without the line breaks that fitted it into its box."""
    if len(name := " ".join(filter(None, map(str.strip, name.splitlines())))) > MAX_NAME:
        return name[: MAX_NAME - 1] + "…"
    return name


def by_id(elements: list[Element]) -> dict[str, Element]:
    found: dict[str, Element] = {}
    for element in elements:
        if not (id_ := element.get("id")) or found.setdefault(id_, element) is not element:
            fault = f"shares the id {quoted(id_)} with another" if id_ else "has no id"
            raise Refusal(f"The {kind(element)} on line {element.sourceline} {fault}. Give it its own.")
    return found


def check_size(parts: int) -> None:
    if parts > MAX_PARTS:
        raise Refusal(f"A model may have at most {MAX_PARTS:,} shapes and arrows. Import a part of it.")
