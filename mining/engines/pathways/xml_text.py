"""Building XML from users' text."""

import re

from lxml import etree

_FORBIDDEN = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    """Return text without the control characters that XML cannot hold."""
    return _FORBIDDEN.sub("\ufffd", text)


def child(
    parent: etree._Element, tag: str, text: str | None = None, /, **attributes: object
) -> etree._Element:
    """Add an element. In attributes' names, `_` stands for `-`, and a trailing one is dropped."""
    named = {name.rstrip("_").replace("_", "-"): printable(str(value)) for name, value in attributes.items()}
    element = etree.SubElement(parent, tag, named)
    element.text = text and printable(text)
    return element


def serialized(root: etree._Element) -> bytes:
    return etree.tostring(root, xml_declaration=True, encoding="UTF-8", pretty_print=True)
