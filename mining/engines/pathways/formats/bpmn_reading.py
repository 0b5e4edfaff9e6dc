"""Turns a BPMN 2.0 diagram into a net that plays the standard's token game."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from careweb.errors import Refusal
from mining.engines.graphs import reachable
from mining.engines.pathways.formats.bpmn_gateways import matching_join, subsets, waiting
from mining.engines.pathways.formats.bpmn_shapes import Drawing, Flow, Shape
from mining.engines.pathways.formats.elements import Element, children, one_line
from mining.engines.pathways.formats.embedded import NAMESPACE
from mining.engines.pathways.formats.net import Condition, Net, NetTransition, can_get_stuck, check_arcs
from mining.engines.words import quoted

MAX_INCLUSIVE = 100
_THROWN = ("error", "escalation", "cancel")


def read_bpmn(root: Element) -> Net:
    drawing = Drawing(root)
    net = _Builder(drawing, drawing.messages).net
    if drawing.messages and can_get_stuck(net):
        net = _Builder(drawing, []).net
        for sender, receiver in drawing.messages:
            what = (
                "Pools run side by side without waiting for messages, since some would never come or be read"
            )
            drawing.note(what, f"{sender.title} → {receiver.title}")
    net.is_own = root.get("targetNamespace") == NAMESPACE
    net.notes, net.rules = drawing.notes, drawing.rules if net.is_own else []
    return net


class _Builder:
    """A shape takes tokens from its entrance and leaves them on its exit. Each way of ending has a place."""

    def __init__(self, drawing: Drawing, messages: list[tuple[Shape, Shape]]) -> None:
        self.note, self.transitions = drawing.note, list[NetTransition]()
        self.sent: dict[Shape, list[str]] = defaultdict(list)
        for sender, receiver in messages:
            self.sent[sender].append(f"message for {receiver.id}")
        self.receivers = {receiver for _, receiver in messages}
        self.resting: dict[Shape | None, list[str]] = defaultdict(list)
        self.joins: list[tuple[list[str], range]] = []
        shapes = [shape for process in drawing.processes for shape in process.descendants()]
        # An inclusive split sends a token straight to its matching join for each branch that it leaves out.
        self.bypass: dict[Flow, str] = {}
        self.shared: dict[Flow, str] = {}
        if sum(shape.is_inclusive or bool(self._optional(shape)) for shape in shapes) > MAX_INCLUSIVE:
            raise Refusal(
                f"A diagram may have at most {MAX_INCLUSIVE} inclusive splits and joins. Import a part."
            )
        for split in (shape for shape in shapes if self._optional(shape)):
            for flow, ends in matching_join(split).items():
                self.bypass[flow] = ends[0].id
                self.shared |= dict.fromkeys(ends, ends[0].id)
        for process in drawing.processes:
            self._scope(process)
        check_arcs(sum(len(own) for _, own in self.joins) * len(self.transitions))
        for entrances, own in self.joins:
            self.transitions[own.start : own.stop] = list(waiting(self.transitions, entrances, own))
        pools = drawing.processes
        self._add(["start"], [pool.id for pool in pools])
        self._add(map(_exit, pools), ["end"])
        self.net = Net(self.transitions, ("start",), [("end",)])

    def _add(self, takes: Iterable[str], gives: Iterable[str], **more: Any) -> None:
        self.transitions.append(NetTransition(tuple(takes), tuple(gives), **more))

    def _place(self, flow: Flow) -> str:
        """Return where an arrow leaves its token. Only a join or an end tells its arrows apart."""
        target = flow.target
        is_apart = target.kind in ("parallelGateway", "endEvent") or target.is_inclusive
        return self.shared.get(flow, flow.id) if is_apart else target.id

    def _scope(self, owner: Shape) -> None:
        """Add a process or subprocess. It is finished when every token in it has come to rest."""
        first = len(self.transitions)
        starts = [shape for shape in owner.inside if shape.kind == "startEvent"]
        loose = [s for s in owner.inside if not s.incoming and s.kind not in ("startEvent", "boundaryEvent")]
        begin = f"{owner.id} begins" if owner.parent else owner.id
        if owner.kind == "adHocSubProcess":
            self.note(
                "An ad hoc subprocess allows its tasks in any order and number, one at a time", owner.title
            )
            self._add([begin], [hub := f"{owner.id} hub"])
            for place in (*(shape.id for shape in loose), self._rest(owner, hub)):
                self._add([hub], [place])
        elif starts:
            for start in starts:  # They are alternatives. One that awaits a message must not be chosen early.
                self._add([begin, *self._awaited(start)], [start.id])
        else:
            self._add([begin], [shape.id for shape in loose] or [owner.inside[0].id])
        reached = reachable(starts or loose or owner.inside[:1], Shape.onward)
        for shape in owner.inside:
            if shape.is_activity and shape not in reached:
                self.note("No arrow leads to these, so they are left out", shape.title)
        for shape in reached:
            self._shape(shape)
        places = {place for each in self.transitions[first:] for place in each.takes + each.gives}
        inner = {place for place in places if place.startswith((f"{owner.id}/", f"{owner.id} hub"))}
        self._close(owner, frozenset({begin, *inner}), frozenset(self.resting[owner]))

    def _close(self, owner: Shape, inner: frozenset[str], resting: frozenset[str]) -> None:
        """Add the ways out of a process or subprocess: finishing, terminating and being interrupted."""
        finished = f"{owner.id} finished" if owner.parent else _exit(owner)
        working = inner - resting
        check_arcs(len(inner) ** 2 * len(owner.boundary))
        for place in sorted(resting):
            origin = "branches that end separately and not always"
            self._add([place], [finished], unless=working, clears=resting, closes=True, origin=origin)
        for end in (shape for shape in owner.descendants() if shape.kind == "endEvent"):
            catcher = _catcher(end)
            if catcher in owner.boundary and catcher:
                onward = _exit(catcher)
            elif end.parent is owner and not catcher and _stops_all(end):
                onward = finished
            else:
                continue
            for place in self._ends_of(end):
                self._add([place], [onward], clears=inner, origin=f"the end event {quoted(end.title)}")
        caught = {_catcher(shape) for shape in owner.descendants()}
        for event in (each for each in owner.boundary if each.interrupts and each not in caught):
            self.note(
                "An interrupting event may come at any moment, and its cause is not checked", event.title
            )
            for place in sorted(inner):
                self._add([place], [_exit(event)], clears=inner, origin=f"the event {quoted(event.title)}")

    def _shape(self, shape: Shape) -> None:
        entrances = list(dict.fromkeys(map(self._place, shape.incoming))) or [shape.id]
        sent = self.sent[shape]
        if shape.kind == "endEvent":
            for entrance, place in zip(entrances, self._ends_of(shape), strict=True):
                self._add([entrance], [place, *sent])
            if not _stops_all(shape) and not _catcher(shape):
                self.resting[shape.parent] += self._ends_of(shape)
            return
        if shape.is_activity:
            self._activity(shape)
        elif shape.kind == "parallelGateway" or any(flow in self.shared for flow in shape.incoming):
            self._add(entrances, [_exit(shape)])
        elif shape.is_inclusive:
            first, origin = len(self.transitions), f"the inclusive gateway {quoted(shape.title)}"
            for filled in subsets(shape, entrances):
                self._add(filled, [_exit(shape)], origin=origin)
            self.joins.append((entrances, range(first, len(self.transitions))))
        elif shape.kind != "boundaryEvent":
            awaited = self._awaited(shape) if shape.kind != "startEvent" else []
            self._add([*self._entrance(shape), *awaited], [_exit(shape), *sent])
        if shape.kind == "complexGateway":
            self.note("A complex gateway is read as an inclusive one, without its rule", shape.title)
        if shape.kind.startswith("intermediate") and shape.trigger("link") is None:
            is_timer = shape.trigger("timer") is not None
            self.note("Timers are not checked" if is_timer else "Events are not steps", shape.title)
        self._leave(shape)

    def _activity(self, shape: Shape) -> None:
        ready, done = f"{shape.id} begins", f"{shape.id} finished"
        beside = []
        for event in (each for each in shape.boundary if not each.interrupts):
            self.note(
                "An event beside a task may come once or not at all, and its cause is not checked",
                event.title,
            )
            beside.append(choice := f"{event.id} may come")
            for place in (_exit(event), self._rest(shape.parent, f"{event.id} absent")):
                self._add([choice], [place])
        self._add([*self._entrance(shape), *self._awaited(shape)], [again := f"{shape.id} due", *beside])
        self._add([again], [ready])
        if shape.inside:
            self._scope(shape)
        else:
            self._add([ready], [done], activity=shape.name)
            if not shape.name:
                self.note("Tasks with no name are left out", shape.title)
            for event in (each for each in shape.boundary if each.interrupts):
                self.note("A task that an event interrupts may be recorded or not", shape.title)
                for place in (ready, done):
                    self._add([place], [_exit(event)])
        self._add([done], onward := [_exit(shape), *self.sent[shape]])
        for loop in children(shape.element, "standardLoopCharacteristics"):
            self._add([done], [again])
            if loop.get("testBefore") in ("true", "1"):
                self._add([again], onward)
            if len(loop) or loop.get("loopMaximum"):
                self.note("A loop may repeat any number of times, whatever its condition", shape.title)
        for _ in children(shape.element, "multiInstanceLoopCharacteristics"):
            self._add([done], [again])
            self.note(
                "A task with several instances may repeat any number of times, one at a time", shape.title
            )

    def _leave(self, shape: Shape) -> None:
        exit_, flows = _exit(shape), shape.outgoing
        if not flows:
            is_ad_hoc = shape.parent and shape.parent.kind == "adHocSubProcess"
            after = (
                f"{shape.parent.id} hub" if shape.parent and is_ad_hoc else self._rest(shape.parent, exit_)
            )
            self._add([exit_], [after])
        elif shape.kind == "exclusiveGateway":
            for flow in flows:
                said = Condition(
                    flow.expression, one_line(flow.element.get("name", "")), shape.name, flow.is_default
                )
                is_said = said.expression or (len(flows) > 1 and (said.label or said.is_default))
                self._add([exit_], [self._place(flow)], condition=said if is_said else None)
        elif shape.kind == "eventBasedGateway":
            for flow in (flow for flow in flows if not _follows_event_gateway(flow.target)):
                self._add([exit_], [self._place(flow)])
        elif self._optional(shape):
            self._split(shape)
        else:
            only = flows[0] if len(flows) == 1 and flows[0].expression else None
            said_of_one = only and Condition(only.expression, one_line(only.element.get("name", "")))
            self._add([exit_], map(self._place, flows), condition=said_of_one)

    def _optional(self, shape: Shape) -> list[Flow]:
        """Return the arrows of which the shape takes one or more, or else its default."""
        if len(shape.outgoing) < 2 or (shape.kind.endswith("Gateway") and not shape.is_inclusive):
            return []
        return [f for f in shape.outgoing if (shape.is_inclusive or f.expression) and not f.is_default]

    def _split(self, shape: Shape) -> None:
        optional, flows = self._optional(shape), shape.outgoing
        defaults = [flow for flow in flows if flow.is_default]
        always = [flow for flow in flows if flow not in optional + defaults]
        for flow in optional:
            if said := flow.expression or flow.element.get("name", ""):
                self.note(
                    "Conditions of an inclusive choice are not checked, so any branches may be taken", said
                )
        bypass = {flow: self.bypass[flow] for flow in flows if flow in self.bypass}
        ahead = reachable(shape.onward(), Shape.onward)
        if not bypass and shape not in ahead and _ends_apart(flows):
            bypass = {flow: self._rest(shape.parent, f"{flow.id} left out") for flow in optional + defaults}

        def giving(taken: Sequence[Flow], open_: Sequence[Flow] = ()) -> None:
            places = (
                self._place(f) if f in (*always, *taken) else f"{f.id} open" if f in open_ else bypass.get(f)
                for f in flows
            )
            self._add([_exit(shape)], filter(None, places))

        if defaults or always:
            giving(defaults)
        if not bypass:
            for chosen in subsets(shape, optional):
                giving(chosen)
            return
        for place, flow in enumerate(optional):  # This is the first that is taken. Later ones are open.
            giving([flow], optional[place + 1 :])
            for onward in (self._place(flow), bypass[flow]) if place else ():
                self._add([f"{flow.id} open"], [onward])

    def _entrance(self, shape: Shape) -> list[str]:
        """What follows an event-based gateway takes its token from there, so the first to happen wins."""
        return [_exit(shape.incoming[0].source) if _follows_event_gateway(shape) else shape.id]

    def _awaited(self, shape: Shape) -> list[str]:
        return [f"message for {shape.id}"] if shape in self.receivers else []

    def _ends_of(self, end: Shape) -> list[str]:
        return [f"{place} ended" for place in [flow.id for flow in end.incoming] or [end.id]]

    def _rest(self, owner: Shape | None, name: str) -> str:
        self.resting[owner].append(place := f"{name} ended")
        return place


def _exit(shape: Shape) -> str:
    return f"{shape.id} exit"


def _follows_event_gateway(shape: Shape) -> bool:
    is_alone = [flow.source.kind for flow in shape.incoming] == ["eventBasedGateway"]
    return is_alone and shape.kind in ("intermediateCatchEvent", "receiveTask")


def _ends_apart(flows: list[Flow]) -> bool:
    """Tell whether no join lies ahead, which a token for a branch left out could not reach."""
    ahead = reachable((flow.target for flow in flows), Shape.onward)
    return not any(shape.is_inclusive and len(shape.incoming) > 1 for shape in ahead)


def _catcher(end: Shape) -> Shape | None:
    """Return the nearest interrupting boundary event that catches what an end event throws."""
    owner = end.parent if end.kind == "endEvent" else None
    while owner:
        for event in (each for each in owner.boundary if each.interrupts):
            for sort in _THROWN:
                thrown, caught = end.trigger(sort), event.trigger(sort)
                if thrown is None or caught is None:
                    continue
                if caught.get(f"{sort}Ref") in (None, thrown.get(f"{sort}Ref")):
                    return event
        owner = owner.parent
    return None


def _stops_all(end: Shape) -> bool:
    return end.trigger("terminate", "error", "cancel") is not None
