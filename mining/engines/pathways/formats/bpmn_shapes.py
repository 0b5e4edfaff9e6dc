"""The shapes and arrows of a BPMN 2.0 file, process by process, and what of it a pathway does not hold."""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property

from careweb.errors import Refusal
from mining.engines.graphs import reachable
from mining.engines.pathways.formats.elements import (
    Element,
    by_id,
    check_size,
    children,
    kind,
    one_line,
    text_of,
)
from mining.engines.words import listed, quoted

MAX_NESTING = 20
_CONTAINERS = ("subProcess", "transaction", "adHocSubProcess")
_ENDINGS = ("task", "Task", "Gateway", "Event", "callActivity", *_CONTAINERS)
_UNCHECKED = {
    "lane": "Who does a step is not checked, so the lanes are left out",
    "textAnnotation": "Annotations are left out",
    "dataObjectReference": "Data objects are left out",
    "dataStoreReference": "Data stores are left out",
}


@dataclass(eq=False)
class Flow:
    id: str
    element: Element
    source: "Shape"
    target: "Shape"

    @property
    def expression(self) -> str:
        return text_of(self.element, "conditionExpression")

    @property
    def is_default(self) -> bool:
        return self.source.element.get("default", "") == self.element.get("id")


@dataclass(eq=False)
class Shape:
    """A task, event, gateway or process. A process that is called twice has shapes for each call."""

    id: str
    element: Element
    parent: "Shape | None" = None
    inside: list["Shape"] = field(default_factory=list)
    incoming: list[Flow] = field(default_factory=list)
    outgoing: list[Flow] = field(default_factory=list)
    boundary: list["Shape"] = field(default_factory=list)

    @cached_property
    def kind(self) -> str:
        return kind(self.element)

    @cached_property
    def name(self) -> str:
        return one_line(self.element.get("name", ""))

    @property
    def title(self) -> str:
        return self.name or self.element.get("id", "")

    @property
    def is_activity(self) -> bool:
        return not self.kind.endswith(("Gateway", "Event"))

    @property
    def is_inclusive(self) -> bool:
        return self.kind in ("inclusiveGateway", "complexGateway")

    @property
    def interrupts(self) -> bool:
        return self.element.get("cancelActivity") not in ("false", "0")

    def trigger(self, *sorts: str) -> Element | None:
        """Return the event's definition, if it is of one of these sorts, such as "timer"."""
        return next(
            (each for sort in sorts for each in children(self.element, f"{sort}EventDefinition")), None
        )

    def onward(self) -> list["Shape"]:
        return [*(flow.target for flow in self.outgoing), *self.boundary]

    def descendants(self) -> list["Shape"]:
        return reachable(self.inside, lambda shape: shape.inside)


class Drawing:
    """The processes of a file that no other calls, with the messages between them."""

    def __init__(self, root: Element) -> None:
        self._left_out: dict[str, list[str]] = defaultdict(list)
        self._defined = {
            each.get("id") or f"#{at}": each for at, each in enumerate(children(root, "process"))
        }
        self._size = 0
        called = {self._called(call) for call in root.iter("{*}callActivity")}
        tops = [each for each in self._defined.values() if each not in called] or [*self._defined.values()][
            :1
        ]
        processes = [self._filled(Shape(str(number), each), each, ()) for number, each in enumerate(tops)]
        self.processes = [each for each in processes if each.inside]
        if not self.processes:
            raise Refusal("The BPMN file has no process with tasks in it. Export the diagram of the process.")
        shapes = {shape.element.get("id"): shape for each in self.processes for shape in each.descendants()}
        self.messages: list[tuple[Shape, Shape]] = []
        for flow in root.iter("{*}messageFlow"):
            sender, receiver = (shapes.get(_local(flow.get(end))) for end in ("sourceRef", "targetRef"))
            if sender and receiver:
                self.messages.append((sender, receiver))
            else:
                known = sender or receiver
                self.note("Messages to or from a pool as a whole are left out", known.title if known else "")
        for name, what in _UNCHECKED.items():
            for element in root.iter(f"{{*}}{name}"):
                self.note(what, one_line(element.get("name") or text_of(element, "text")))
        self.rules = [text_of(note) for each in tops for note in children(each, "documentation")]

    def note(self, what: str, name: str) -> None:
        self._left_out[what].append(name)

    @property
    def notes(self) -> list[str]:
        named = {what: listed(dict.fromkeys(filter(None, it)), 8) for what, it in self._left_out.items()}
        return [f"{what}: {names}." if names else f"{what}." for what, names in named.items()]

    def _called(self, element: Element) -> Element | None:
        stated = (each.get("processId") for each in element.iterfind(".//{*}calledElement"))  # Camunda 8's.
        return self._defined.get(_local(element.get("calledElement") or next(stated, None)))

    def _filled(self, owner: Shape, content: Element, within: tuple[Element, ...]) -> Shape:
        if len(within) > MAX_NESTING:
            raise Refusal(f"Subprocesses may be nested at most {MAX_NESTING} deep. Flatten some.")
        elements = by_id([each for each in content if kind(each).endswith(_ENDINGS)])
        flows = list(children(content, "sequenceFlow"))
        self._size += len(elements) + len(flows)
        check_size(self._size)
        shapes = {id_: Shape(f"{owner.id}/{at}", elements[id_], owner) for at, id_ in enumerate(elements)}

        def named(element: Element, attribute: str) -> Shape:
            if (id_ := _local(element.get(attribute))) not in shapes:
                raise Refusal(
                    f"The {kind(element)} on line {element.sourceline} has a loose end ({attribute} is "
                    f"{quoted(id_)}). Connect it in the diagram."
                )
            return shapes[id_]

        for at, element in enumerate(flows):
            _link(
                Flow(
                    f"{owner.id}/flow {at}", element, named(element, "sourceRef"), named(element, "targetRef")
                )
            )
        for shape in shapes.values():
            if shape.element.get("triggeredByEvent") in ("true", "1"):
                self.note("Subprocesses that an event starts are left out", shape.title)
            elif shape.element.get("isForCompensation") in ("true", "1"):
                self.note("Tasks that compensate for another are left out", shape.title)
            elif shape.kind != "boundaryEvent":
                owner.inside.append(shape)
            elif shape.outgoing:
                owner.inside.append(shape)
                named(shape.element, "attachedToRef").boundary.append(shape)
        _join_links(owner.inside)
        for shape in owner.inside:
            inner = shape.element if shape.kind in _CONTAINERS else None
            inner = self._called(shape.element) if shape.kind == "callActivity" else inner
            if inner is not None and inner not in (*within, content):
                self._filled(shape, inner, (*within, content))
            if shape.kind in ("callActivity", *_CONTAINERS) and not shape.inside:
                self.note("A subprocess whose content is not in the file is one step", shape.title)
        return owner


def _local(reference: str | None) -> str:
    return (
        (reference or "").rpartition(":")[2] if reference and reference.count(":") == 1 else reference or ""
    )


def _link(flow: Flow) -> None:
    flow.source.outgoing.append(flow)
    flow.target.incoming.append(flow)


def _join_links(shapes: list[Shape]) -> None:
    """Draw the arrows that pairs of link events stand for."""
    links = {s: link.get("name") or s.name for s in shapes if (link := s.trigger("link")) is not None}
    catching = {name: shape for shape, name in links.items() if shape.kind == "intermediateCatchEvent"}
    for shape, name in links.items():
        if shape.kind == "intermediateThrowEvent":
            if name not in catching:
                raise Refusal(f"The link event {quoted(shape.title)} leads nowhere. Add its other half.")
            _link(Flow(f"{shape.id} link", shape.element, shape, catching[name]))
