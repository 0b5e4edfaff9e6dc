"""The copy of a pathway that its BPMN and PNML exports carry, so that they come back without loss."""

import hashlib
import json

from mining.engines.graphs import reachable
from mining.engines.pathways.document import from_json, to_document
from mining.engines.pathways.formats.elements import Element, kind
from mining.engines.pathways.model import Pathway

NAMESPACE = "urn:careweb:pathway"
_TAG = f"{{{NAMESPACE}}}pathway"
_LAYOUT = {"BPMNDiagram", "extensionElements", "incoming", "outgoing", "graphics"}
# What editors add on saving. Any other attribute may change the meaning, so it counts as an edit.
_IDLE_NAMES = {"isExecutable", "isClosed", "processType", "gatewayDirection", "isImmediate", "localNodeID"}
_IDLE_VALUES = {"", "false"}
_IDLE_DEFAULTS = {"startQuantity": "1", "completionQuantity": "1", "isInterrupting": "true"}


def embed(pathway: Pathway, holder: Element) -> None:
    """Add the copy to an element of the finished file."""
    copy = holder.makeelement(_TAG, {"of": _digest(holder.getroottree().getroot())}, {"careweb": NAMESPACE})
    copy.text = json.dumps(to_document(pathway), separators=(",", ":"))
    holder.append(copy)


def has_copy(root: Element) -> bool:
    return next(root.iter(_TAG), None) is not None


def current_copy(root: Element) -> Pathway | None:
    """Return the copy, unless the model has been edited since. Editors keep what they do not understand."""
    copy = next(root.iter(_TAG), None)
    return from_json(copy.text or "") if copy is not None and copy.get("of") == _digest(root) else None


def _digest(root: Element) -> str:
    """Sum up what the model says, whatever its layout and the order of its elements."""
    elements = reachable([root], lambda element: filter(_is_said, element))
    said = sorted(
        (
            kind(element),
            sorted(each for each in element.items() if not _is_idle(*each)),
            (element.text or "").strip(),
            next((each.get("id", "") for each in element.iterancestors() if each.get("id")), ""),
        )
        for element in elements[1:]
    )
    return hashlib.sha256(json.dumps(said).encode()).hexdigest()


def _is_said(element: Element) -> bool:
    """Tell whether an element is part of the model. A net's notes hold its guards and silent transitions."""
    parent = element.getparent()
    holds_copy = kind(element) == "toolspecific" and parent is not None and kind(parent) == "net"
    return kind(element) not in _LAYOUT and not holds_copy


def _is_idle(name: str, value: str) -> bool:
    is_default = value in _IDLE_VALUES or _IDLE_DEFAULTS.get(name) == value
    return is_default or name in _IDLE_NAMES or name.startswith("{")  # The last are other tools' own.
