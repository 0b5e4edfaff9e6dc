"""Reads a pathway from Careweb's JSON, from BPMN or from PNML, and says what of the file it does not hold."""

from dataclasses import replace
from typing import NamedTuple

from careweb.errors import Refusal
from mining.engines.pathways.document import from_document, from_json, to_document
from mining.engines.pathways.formats.bpmn_reading import read_bpmn
from mining.engines.pathways.formats.conditions import with_guards
from mining.engines.pathways.formats.elements import kind, parsed
from mining.engines.pathways.formats.embedded import current_copy, has_copy
from mining.engines.pathways.formats.net import Condition, Net
from mining.engines.pathways.formats.plain_nets import plain_net
from mining.engines.pathways.formats.pnml_reading import read_pnml
from mining.engines.pathways.formats.rules import with_rules
from mining.engines.pathways.junctions import tidied
from mining.engines.pathways.model import END, START, Node, Pathway, Transition, TransitionSource
from mining.engines.words import listed, quoted

_READERS = {"pnml": read_pnml, "net": read_pnml, "definitions": read_bpmn}
_RUNNING = "\0running"  # No id holds this character.


class Imported(NamedTuple):
    pathway: Pathway
    notes: list[str]  # What was left out, or read in a way that the user should know of.


def imported(data: bytes | str) -> Imported:
    """Read a pathway. The content tells the format, whatever the file is called."""
    opening = data[:4096].encode(errors="replace") if isinstance(data, str) else data[:4096]
    first = opening.lstrip(b"\xef\xbb\xbf\xff\xfe\x00 \t\r\n")[:1]
    if first in (b"{", b"["):
        return Imported(from_json(data), [])
    if first != b"<":
        raise Refusal("This is not a pathway. Give a BPMN 2.0 or PNML file, or JSON that Careweb exported.")
    root = parsed(data)
    if kind(root) not in _READERS:
        raise Refusal(
            f"This is not a pathway: its XML begins with {quoted(kind(root))}. Give BPMN 2.0 or PNML."
        )
    if copy := current_copy(root):
        return Imported(copy, [])
    net = _READERS[kind(root)](root)
    if has_copy(root):
        net.notes.append(
            "The file was edited after its export, so the steps' usual times and results are lost."
        )
    return from_net(net)


def from_net(net: Net) -> Imported:
    """Return the pathway that allows the same orders of steps as the net."""
    activities = {transition.activity for transition in net.transitions} - {""}
    net = plain_net(net)
    pathway, on_conditions = with_guards(*_with_places_as_junctions(net), net)
    pathway, on_rules = with_rules(_simplified(pathway), net.rules)
    notes = [*net.notes, *on_conditions, *on_rules]
    if lost := sorted(activities.difference(pathway.activities)):
        notes.append(f"No route to the end has these steps, so they are left out: {listed(lost)}.")
    if not pathway.steps:
        raise Refusal("The file has no named steps. Name its tasks or transitions, and export it again.")
    # Through its JSON, so that whatever is imported is within the limits of what can be stored.
    return Imported(from_document(to_document(pathway)), list(dict.fromkeys(notes)))


def _with_places_as_junctions(net: Net) -> tuple[Pathway, dict[int, Condition]]:
    """Also return the conditions, by the transitions that they became."""
    # A pathway's transition needs a source and a target. One token that lasts the whole case can be both.
    is_open = not all(net.finals) or not all(each.takes and each.gives for each in net.transitions)
    nodes, numbers = [Node(), Node()], dict[object, int]()

    def node(key: object, activity: str = "") -> int:
        if key not in numbers:
            numbers[key] = len(nodes)
            nodes.append(Node(activity))
        return numbers[key]

    def junctions(places: tuple[str, ...], running: bool) -> tuple[int, ...]:
        return tuple(map(node, (*places, _RUNNING) if running else places))

    transitions, conditions = list[Transition](), dict[int, Condition]()

    def link(sources: tuple[int, ...], targets: tuple[int, ...]) -> None:
        transitions.append(Transition(tuple(map(TransitionSource, sources)), targets))

    link((START,), junctions(net.initial, is_open))
    for each in net.transitions:
        takes, gives = (
            junctions(places, not (each.takes and each.gives)) for places in (each.takes, each.gives)
        )
        # Transitions with one activity and one effect are ways into the same step.
        if each.activity and (key := (each.activity, *sorted(gives))) not in numbers:
            link((node(key, each.activity),), gives)
        if each.condition:
            conditions[len(transitions)] = each.condition
        link(takes, (node(key),) if each.activity else gives)
    for final in net.finals:
        link(junctions(final, is_open), (END,))
    return Pathway(tuple(nodes), tuple(transitions)), conditions


def _simplified(pathway: Pathway) -> Pathway:
    """Remove the junctions that decide nothing, and transitions that change nothing."""

    def is_idle(each: Transition) -> bool:
        return sorted(each.source_nodes) == sorted(each.targets) and all(
            map(pathway.routes_only, each.targets)
        )

    pathway = tidied(pathway)
    while any(map(is_idle, pathway.transitions)):
        pathway = tidied(
            replace(pathway, transitions=tuple(t for t in pathway.transitions if not is_idle(t)))
        )
    return pathway
