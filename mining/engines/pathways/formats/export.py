"""A pathway in each format that it can be saved in."""

from mining.engines.pathways.document import to_json
from mining.engines.pathways.drawing.svg import Marks, layout, to_svg
from mining.engines.pathways.formats.bpmn import to_bpmn
from mining.engines.pathways.formats.pnml import to_pnml
from mining.engines.pathways.model import Pathway

MEDIA_TYPES = {
    "json": "application/json",
    "svg": "image/svg+xml",
    "pnml": "application/xml",
    "bpmn": "application/xml",
}
FORMATS = {
    "svg": "a picture",
    "bpmn": "for workflow editors",
    "pnml": "for ProM and pm4py",
    "json": "for Careweb",
}


def exported(pathway: Pathway, extension: str) -> bytes:
    if extension == "svg":
        return to_svg(pathway, layout(pathway), Marks()).encode()
    if extension == "json":
        return to_json(pathway).encode()
    return {"pnml": to_pnml, "bpmn": to_bpmn}[extension](pathway)
