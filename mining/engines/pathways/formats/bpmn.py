"""A pathway as a BPMN 2.0 process. Guards are conditions; protections and time limits are documentation."""

from collections import defaultdict
from itertools import count

from lxml import etree

from mining.engines.pathways.drawing.diagram import (
    Diagram,
    Point,
    Shape,
    Size,
    diagram_of,
    is_drawable,
    laid_out,
)
from mining.engines.pathways.formats.embedded import NAMESPACE, embed
from mining.engines.pathways.formats.rules import background_rule
from mining.engines.pathways.model import Pathway
from mining.engines.pathways.xml_text import child, serialized

_NAMESPACES = {
    None: "http://www.omg.org/spec/BPMN/20100524/MODEL",
    "bpmndi": "http://www.omg.org/spec/BPMN/20100524/DI",
    "dc": "http://www.omg.org/spec/DD/20100524/DC",
    "di": "http://www.omg.org/spec/DD/20100524/DI",
}
_ELEMENTS = {"start": "startEvent", "end": "endEvent", "step": "task", "junction": "exclusiveGateway"}
_SIZES = {"start": (36, 36), "end": (36, 36), "step": (120, 70)}
GATEWAY, ROOM = 36, 60  # Room is left on both sides of each shape for the gateways of choices and merges.


def to_bpmn(pathway: Pathway) -> bytes:
    """Write a pathway as BPMN. One that is too large to lay out has no diagram."""
    drawn = is_drawable(pathway)
    diagram = _laid_out(pathway) if drawn else diagram_of(pathway)
    root = etree.Element(_tag("definitions"), nsmap=_NAMESPACES, id="pathway", targetNamespace=NAMESPACE)
    process = child(root, _tag("process"), id="process", isExecutable="false")
    for note in [
        *pathway.protection_words(),
        *map(str, pathway.limits),
        *map(background_rule, pathway.background),
    ]:
        child(process, _tag("documentation"), note)
    extensions = child(process, _tag("extensionElements"))
    plane = child(
        child(root, _tag("BPMNDiagram", "bpmndi"), id="diagram"),
        _tag("BPMNPlane", "bpmndi"),
        id="plane",
        bpmnElement="process",
    )
    if not drawn:
        root.remove(root[-1])
    writer = _Writer(process, plane)
    ins, outs = defaultdict(list), defaultdict(list)
    for arrow in diagram.arrows:
        outs[arrow.tail].append(arrow)
        ins[arrow.head].append(arrow)
    entrance, exit_ = {}, {}
    for index, shape in enumerate(diagram.shapes):
        if shape.kind == "region":
            continue
        size = _SIZES.get(shape.kind, (GATEWAY, GATEWAY))
        name = pathway.name(shape.node) if shape.kind == "step" else ""
        entrance[index] = exit_[index] = own = writer.shape(
            _ELEMENTS.get(shape.kind, "parallelGateway"), name, shape.centre, size
        )
        aside = size[0] / 2 + ROOM - GATEWAY / 2
        if len(ins[index]) > 1 and shape.kind not in ("join", "junction"):
            entrance[index] = writer.gateway((shape.centre[0] - aside, shape.centre[1]))
            writer.flow(entrance[index], own)
        if len(outs[index]) > 1 and shape.kind not in ("fork", "junction"):
            exit_[index] = writer.gateway((shape.centre[0] + aside, shape.centre[1]))
            writer.flow(own, exit_[index])
    for arrow in diagram.arrows:
        condition = arrow.guard and pathway.condition(pathway.transitions[arrow.transitions[0]])
        writer.flow(exit_[arrow.tail], entrance[arrow.head], arrow.guard, condition, arrow.curve[::3])
    writer.finish()
    embed(pathway, extensions)
    return serialized(root)


class _Writer:
    def __init__(self, process: etree._Element, plane: etree._Element) -> None:
        self.process, self.plane, self.numbers = process, plane, count(1)
        self.placed: dict[str, tuple[etree._Element, Point, Size]] = {}
        self.ends: list[tuple[str, str, str]] = []

    def gateway(self, centre: Point) -> str:
        return self.shape("exclusiveGateway", "", centre, (GATEWAY, GATEWAY))

    def shape(self, kind: str, name: str, centre: Point, size: Size) -> str:
        id_ = f"{kind}{next(self.numbers)}"
        self.placed[id_] = child(self.process, _tag(kind), id=id_, name=name), centre, size
        drawn = child(self.plane, _tag("BPMNShape", "bpmndi"), id=f"{id_}-shape", bpmnElement=id_)
        x, y = (round(middle - extent / 2) for middle, extent in zip(centre, size, strict=True))
        child(drawn, _tag("Bounds", "dc"), x=x, y=y, width=size[0], height=size[1])
        return id_

    def flow(
        self, source: str, target: str, name: str = "", condition: str = "", via: list[Point] | None = None
    ) -> None:
        id_ = f"flow{next(self.numbers)}"
        flow = child(
            self.process, _tag("sequenceFlow"), id=id_, name=name, sourceRef=source, targetRef=target
        )
        if condition and not source.startswith("parallel"):
            child(flow, _tag("conditionExpression"), condition)
        self.ends += [("outgoing", source, id_), ("incoming", target, id_)]
        (_, (x1, y1), (w1, _)), (_, (x2, y2), (w2, _)) = self.placed[source], self.placed[target]
        edge = child(self.plane, _tag("BPMNEdge", "bpmndi"), id=f"{id_}-edge", bpmnElement=id_)
        for x, y in [(x1 + w1 / 2, y1), *(via or []), (x2 - w2 / 2, y2)]:
            child(edge, _tag("waypoint", "di"), x=round(x), y=round(y))

    def finish(self) -> None:
        """List each shape's flows, the incoming before the outgoing, as the schema wants."""
        for direction, shape, flow in sorted(self.ends):
            child(self.placed[shape][0], _tag(direction), flow)


def _laid_out(pathway: Pathway) -> Diagram:
    def size_of(shape: Shape) -> Size:
        width, height = _SIZES.get(shape.kind, (GATEWAY, GATEWAY))
        return width + 2 * ROOM, height

    return laid_out(pathway, size_of, lambda arrow: (80, 30) if arrow.guard else (0, 0), direction="LR")


def _tag(name: str, prefix: str | None = None) -> str:
    return f"{{{_NAMESPACES[prefix]}}}{name}"
