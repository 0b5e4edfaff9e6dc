"""Reads PNML, with the additions of ProM and pm4py: silent transitions, final markings and data."""

import re
from collections import defaultdict
from dataclasses import replace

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
from mining.engines.pathways.formats.net import (
    MAX_ON_ONE_PLACE,
    Condition,
    Marking,
    Net,
    NetTransition,
    explored,
    marking,
)
from mining.engines.pathways.formats.pnml import BACKGROUND_PLACE
from mining.engines.pathways.formats.rules import background_rule
from mining.engines.pathways.model import Background
from mining.engines.words import counted, listed, quoted

MAX_ENDINGS = 200
_NODES = ("place", "transition", "referencePlace", "referenceTransition")
_LIFECYCLE = re.compile(r"(.+?) ?(?:\+|\\n|\n) ?(start|complete)", re.IGNORECASE | re.DOTALL)
_UNREAD = {
    "{*}hlinscription": "The colours of the tokens",
    "{*}toolspecific[@tool='StochasticPetriNet']": "The transitions' weights and delays",
    "{*}capacity": "The capacities of the places",
}


def read_pnml(root: Element) -> Net:
    nets = [root] if kind(root) == "net" else list(children(root, "net"))
    if not nets:
        raise Refusal("The PNML file holds no net. Export it again.")
    pages = reachable(nets[:1], lambda page: children(page, "page"))
    parts = [part for page in pages for part in page]
    arcs = [part for part in parts if kind(part) == "arc"]
    nodes = by_id([part for part in parts if kind(part) in _NODES])
    check_size(len(nodes) + len(arcs))
    places = {id_: node for id_, node in nodes.items() if kind(node) == "place"}
    net = Net([], _tokens(places, "initialMarking"), [], is_own=nets[0].get("id") == "pathway")
    if len(nets) > 1:
        net.notes.append(f"The file holds {len(nets)} nets. Only the first is read.")
    net.notes += [f"{what} are not read." for path, what in _UNREAD.items() if _has(nets[0], path)]
    _add_transitions(net, nodes, arcs)
    given = (
        _tokens({_resolved(nodes, each.get("idref")): each for each in children(final, "place")})
        for final in nets[0].iterfind(".//{*}finalmarkings/{*}marking")
    )
    net.finals = list(dict.fromkeys(filter(None, [*given, _tokens(places, "finalMarking")])))
    _complete_markings(net, {id_: text_of(place, "name", "text") or id_ for id_, place in places.items()})
    return _without_locks(net) if net.is_own else net


def _has(net: Element, path: str) -> bool:
    return any(text_of(element) != "0" for element in net.iterfind(f".//{path}"))


def _add_transitions(net: Net, nodes: dict[str, Element], arcs: list[Element]) -> None:
    ends: dict[tuple[str, str], list[str]] = defaultdict(list)
    for arc in arcs:
        source, target = (_resolved(nodes, arc.get(end)) for end in ("source", "target"))
        if kind(nodes[source]) == kind(nodes[target]):
            raise Refusal(f"The arc on line {arc.sourceline} must join a place and a transition.")
        is_input = kind(nodes[source]) == "place"
        place, transition = (source, target) if is_input else (target, source)
        stated = [text_of(arc, "arctype"), *(each.get("value") for each in children(arc, "type"))]
        sort = next(filter(None, [*stated, arc.get("type")]), "normal").lower()
        weight = _number(arc.find("{*}inscription"), 1)
        if sort in ("inhibitor", "reset"):
            ends[transition, sort].append(place)
            if weight > 1:
                net.notes.append(f"The weight of the {sort} arc on line {arc.sourceline} is not read.")
        elif sort in ("normal", "read", "test"):
            for side in ["takes" if is_input else "gives"] if sort == "normal" else ["takes", "gives"]:
                ends[transition, side] += [place] * weight
        else:
            raise Refusal(f"The arc on line {arc.sourceline} is of the unknown type {quoted(sort)}.")
    transitions = {id_: node for id_, node in nodes.items() if kind(node) == "transition"}
    for id_, activity in _activities(net, transitions).items():
        node = transitions[id_]
        own = (text_of(each) for each in children(node, "toolspecific") if each.get("tool") == "Careweb")
        guard = node.get("guard") or text_of(node, "condition") or next(own, "")
        for variable in children(node, "writeVariable"):
            net.writers.setdefault(text_of(variable), set()).add(activity)
        net.transitions.append(
            NetTransition(
                tuple(ends[id_, "takes"]),
                tuple(ends[id_, "gives"]),
                activity,
                Condition(guard) if guard.strip("() ") not in ("", "true") else None,
                frozenset(ends[id_, "inhibitor"]),
                frozenset(ends[id_, "reset"]),
                origin="an inhibitor arc" if ends[id_, "inhibitor"] else "a reset arc",
            )
        )


def _activities(net: Net, transitions: dict[str, Element]) -> dict[str, str]:
    """Return each transition's activity. ProM's "X+start" and "X+complete" are one step, X."""
    names = {
        id_: "" if _is_silent(node) else text_of(node, "name", "text") or text_of(node, "name", "value")
        for id_, node in transitions.items()
    }
    if unnamed := [id_ for id_, node in transitions.items() if not names[id_] and not _is_silent(node)]:
        net.notes.append(f"Transitions with no name are taken as silent: {listed(unnamed, 8)}.")
    staged = {id_: found for id_, name in names.items() if (found := _LIFECYCLE.fullmatch(name))}
    completed = {found[1] for found in staged.values() if found[2].lower() == "complete"}
    starts = {id_ for id_, found in staged.items() if found[2].lower() == "start" and found[1] in completed}
    if starts:
        twice = listed(sorted({staged[id_][1] for id_ in starts}), 8)
        net.notes.append(f"The start and the completion are one step, placed at the completion: {twice}.")
    names |= {id_: "" if id_ in starts else found[1] for id_, found in staged.items()}
    return {id_: one_line(name) for id_, name in names.items()}


def _is_silent(transition: Element) -> bool:
    flags = (text_of(each) for each in transition.iterfind("{*}toolspecific/{*}property[@key='invisible']"))
    return (
        "true" in (transition.get("invisible"), *flags)
        or any("$invisible$" in each.get("activity", "") for each in children(transition, "toolspecific"))
        or text_of(transition, "name", "text") in ("tau", "τ", "$invisible$")
    )


def _resolved(nodes: dict[str, Element], id_: str | None) -> str:
    """Return the place or transition that an id stands for, through any references between pages."""
    chain = reachable([id_ or ""], lambda each: [nodes[each].get("ref", each)] if each in nodes else [])
    if chain[-1] not in nodes or kind(nodes[chain[-1]]).startswith("reference"):
        raise Refusal(f"The net refers to {quoted(chain[-1])}, which is none of its places or transitions.")
    return chain[-1]


def _number(element: Element | None, default: int) -> int:
    if element is None or not (text := text_of(element, "text") or text_of(element, "value")):
        return default
    digits = text.removeprefix("Default,").removesuffix(".0")
    if not re.fullmatch(r"[0-9]{1,6}", digits) or int(digits) > MAX_ON_ONE_PLACE:
        raise Refusal(
            f"Line {element.sourceline} has {quoted(text)} tokens. Give from 0 to {MAX_ON_ONE_PLACE}."
        )
    return int(digits)


def _tokens(places: dict[str, Element], part: str = "") -> Marking:
    counts = {id_: _number(each.find(f"{{*}}{part}") if part else each, 0) for id_, each in places.items()}
    return marking(id_ for id_, count in counts.items() for _ in range(count))


def _complete_markings(net: Net, names: dict[str, str]) -> None:
    """Begin at the places that nothing leads to, and end at those that lead nowhere, unless the file says."""
    taken = {place for transition in net.transitions for place in transition.takes}
    given = {place for transition in net.transitions for place in transition.gives}
    if not net.initial:
        net.initial = marking(taken - given)
        if not net.initial:
            raise Refusal("The net has no initial marking, and no place to begin at. Give it a token.")
        first = listed((names[place] for place in net.initial), 8)
        net.notes.append(f"The net has no initial marking, so it begins at {first}.")
    if net.finals:
        return
    sinks = given - taken
    if len(sinks) != 1:
        dead = [at for at, firings in (explored(net) or {}).items() if not firings]
        net.finals = [at for at in dead if not sinks or set(at) <= sinks][:MAX_ENDINGS]
    net.finals = net.finals or [(place,) for place in sorted(sinks)] or [net.initial]
    ends = " or ".join(listed((names[place] for place in final), 4) or "no token" for final in net.finals[:4])
    more = f", or in {counted(len(net.finals) - 4, 'other way')}" if len(net.finals) > 4 else ""
    net.notes.append(f"The net has no final marking, so it ends at {ends}{more}.")


def _without_locks(net: Net) -> Net:
    """Turn the lock places of Careweb's own export back into protected sections and background care."""
    locks = {place for place in net.initial if re.fullmatch(r"lock[0-9]+", place)}
    following = {
        each.takes[0]: each for each in net.transitions if each.takes and locks.isdisjoint(each.takes)
    }
    for lock in sorted(locks):
        firsts = {each.gives: each for each in net.transitions if lock in each.takes and each.gives}
        runs = (
            reachable(
                [first],
                lambda each: [] if lock in each.gives else filter(None, map(following.get, each.gives[:1])),  # noqa: B023
            )
            for first in firsts.values()
        )
        sections = (" then ".join(dict.fromkeys(each.activity for each in run)) for run in runs)
        net.rules.append("Never at the same time: " + "; ".join(sections))

    anytime = [each for each in net.transitions if each.takes == each.gives == (BACKGROUND_PLACE,)]
    steps = [each for each in net.transitions if not each.takes == each.gives == (BACKGROUND_PLACE,)]
    if names := tuple(each.activity for each in anytime if each.activity):
        net.rules.append(background_rule(Background(names)))
        locks.add(BACKGROUND_PLACE)

    def unlocked(places: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(place for place in places if place not in locks)

    return replace(
        net,
        transitions=[replace(t, takes=unlocked(t.takes), gives=unlocked(t.gives)) for t in steps],
        initial=unlocked(net.initial),
        finals=[unlocked(final) for final in net.finals],
    )
