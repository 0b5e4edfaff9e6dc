"""A pathway as a Petri net in PNML. Nets have no guards, so these appear only in transitions' notes."""

from lxml import etree

from mining.engines.pathways.formats.embedded import embed
from mining.engines.pathways.model import END, START, Pathway
from mining.engines.pathways.xml_text import child, serialized

BACKGROUND_PLACE = "background"  # Always marked. Each activity of background care loops on it.


def to_pnml(pathway: Pathway) -> bytes:
    """Write a net whose labelled transitions are the steps. The rest are silent, as ProM and pm4py expect."""
    root = etree.Element("pnml")
    net = child(root, "net", id="pathway", type="http://www.pnml.org/version-2009/grammar/pnmlcoremodel")
    page = child(net, "page", id="page")
    moves = _moves(pathway)
    marked = [f"p{START}", *(f"lock{lock}" for lock in range(len(pathway.protections)))]
    if anytime := sorted(pathway.background_activities):
        moves += [(name, "", [BACKGROUND_PLACE], [BACKGROUND_PLACE]) for name in anytime]
        marked.append(BACKGROUND_PLACE)
    used = (place for _, _, taken, given in moves for place in taken + given)
    for place in dict.fromkeys([*marked, *used, f"p{END}"]):
        element = child(page, "place", id=place)
        if place in marked:
            child(child(element, "initialMarking"), "text", "1")
    for index, (activity, guards, _, _) in enumerate(moves):
        element = child(page, "transition", id=f"t{index}")
        child(child(element, "name"), "text", activity or f"t{index}")
        if not activity:
            child(element, "toolspecific", tool="ProM", version="6.4", activity="$invisible$")
        if guards:
            child(element, "toolspecific", guards, tool="Careweb", version="1")
    for index, (_, _, taken, given) in enumerate(moves):
        arcs = [(place, f"t{index}") for place in taken] + [(f"t{index}", place) for place in given]
        for source, target in dict.fromkeys(arcs):
            arc = child(page, "arc", id=f"{source}-{target}", source=source, target=target)
            if (weight := arcs.count((source, target))) > 1:
                child(child(arc, "inscription"), "text", str(weight))
    marking = child(child(net, "finalmarkings"), "marking")
    for place in [f"p{END}", *marked[1:]]:
        child(child(marking, "place", idref=place), "text", "1")
    embed(pathway, child(net, "toolspecific", tool="Careweb", version="1"))
    return serialized(root)


def _moves(pathway: Pathway) -> list[tuple[str, str, list[str], list[str]]]:
    """Return the net's transitions: (activity, guards in words, places taken from, places given to).

    `p` is the place after a node, and `ready` the one before.

    A transition to one step is fused with it, since silent transitions slow other tools down.
    """
    locks = [(f"lock{lock}", run) for lock, runs in enumerate(pathway.protections) for run in runs]

    def step(node: int, guards: str, taken: list[str]) -> tuple[str, str, list[str], list[str]]:
        taken = taken + [lock for lock, run in locks if run[0] == node]
        return (
            pathway.name(node),
            guards,
            taken,
            [f"p{node}", *(lock for lock, run in locks if run[-1] == node)],
        )

    moves, forked = [], set()
    for transition in pathway.transitions:
        taken, targets = [f"p{node}" for node in transition.source_nodes], transition.targets
        guards = pathway.condition(transition)
        steps = [node for node in targets if pathway.nodes[node].activity]
        if len(targets) == 1 and steps:
            moves.append(step(steps[0], guards, taken))
        else:
            moves.append(
                ("", guards, taken, [f"ready{node}" if node in steps else f"p{node}" for node in targets])
            )
            forked.update(steps)
    return moves + [step(node, "", [f"ready{node}"]) for node in sorted(forked)]
