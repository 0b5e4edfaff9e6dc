"""The copy of a pathway that its BPMN and PNML exports carry, so that they come back without loss."""

import hashlib
import json

from mining.engines.graphs import reachable
from mining.engines.pathways.document import from_json, to_document
from mining.engines.pathways.formats.elements import Element, kind
from mining.engines.pathways.model import Pathway

NAMESPACE = "urn:careweb:pathway"
_TAG = f"{{{NAMESPACE}}}pathway"
_MEANINGFUL = ("id", "name", "sourceRef", "targetRef", "default", "source", "target", "idref", "guard")
_LAYOUT = {"BPMNDiagram", "extensionElements", "incoming", "outgoing", "graphics", "toolspecific"}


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
    elements = reachable([root], lambda element: (each for each in element if kind(each) not in _LAYOUT))
    said = sorted(
        (
            kind(element),
            *(element.get(name, "") for name in _MEANINGFUL),
            (element.text or "").strip(),
            next((each.get("id", "") for each in element.iterancestors() if each.get("id")), ""),
        )
        for element in elements[1:]
    )
    return hashlib.sha256(json.dumps(said).encode()).hexdigest()
