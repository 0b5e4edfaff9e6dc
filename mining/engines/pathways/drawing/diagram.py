"""A pathway as shapes and arrows, and where Graphviz puts them. Graphviz is given sizes, never text."""

# Before Graphviz loads the system's expat, which may be too old for a Python that brings its own.
import pyexpat  # noqa: F401
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

import pygraphviz

from careweb.errors import Refusal
from mining.engines.pathways.model import END, START, Pathway

MAX_ARROWS = 200  # Layout time grows steeply beyond this.
_SPACER = '<<table fixedsize="true" width="{:.0f}" height="{:.0f}"><tr><td></td></tr></table>>'

Point = tuple[float, float]
Size = tuple[float, float]


@dataclass
class Shape:
    kind: Literal["start", "end", "step", "junction", "fork", "join", "region", "hidden"]
    node: int = -1
    centre: Point = (0, 0)
    size: Size = (0, 0)
    optional: bool = False  # Of a step that stands for a branch with a way round it.
    members: list[int] = field(default_factory=list)  # Of a region: the shapes that run in parallel.


@dataclass
class Arrow:
    tail: int  # Places among the shapes, where a node has its own number.
    head: int
    transitions: tuple[int, ...]
    guard: str = ""
    curve: list[Point] = field(default_factory=list)  # A start, then three points for each Bézier segment.
    tip: Point = (0, 0)
    label_at: Point = (0, 0)  # The middle of its left edge, which is next to the arrow.


@dataclass
class Diagram:
    shapes: list[Shape]
    arrows: list[Arrow]
    size: Size = (0, 0)


def diagram_of(pathway: Pathway, *, compact: bool = False) -> Diagram:
    """Return a pathway's shapes and arrows.

    Transitions with the same sources share a join, and those with the same targets a fork.
    """
    shapes = [
        Shape("step" if node.activity else "junction", number) for number, node in enumerate(pathway.nodes)
    ]
    shapes[START].kind, shapes[END].kind = "start", "end"
    arrows, joins, forks = [], defaultdict(list), defaultdict(list)
    for index, transition in enumerate(pathway.transitions):
        joins[tuple(sorted(transition.source_nodes))].append(index)
        forks[tuple(sorted(transition.targets))].append(index)
    tails, heads = dict[int, int](), dict[int, int]()
    for nodes, indices in joins.items():
        tails |= dict.fromkeys(indices, len(shapes) if len(nodes) > 1 else nodes[0])
        if len(nodes) > 1:
            # A guard common to all ways out of a join stands on the arrow into it.
            common = len({pathway.transitions[index].sources for index in indices}) == 1
            for node, guard in pathway.transitions[indices[0]].sources:
                arrows.append(
                    Arrow(node, len(shapes), tuple(indices), str(guard) if guard and common else "")
                )
            shapes.append(Shape("join"))
    for nodes, indices in forks.items():
        heads |= dict.fromkeys(indices, len(shapes) if len(nodes) > 1 else nodes[0])
        if len(nodes) > 1:
            arrows += [Arrow(len(shapes), node, tuple(indices)) for node in nodes]
            shapes.append(Shape("fork"))
    said = {arrow.head for arrow in arrows if arrow.guard}
    for index, transition in enumerate(pathway.transitions):
        alone = len(transition.sources) == 1
        condition = str(transition.sources[0].guard or "") if alone else pathway.condition(transition)
        arrows.append(Arrow(tails[index], heads[index], (index,), "" if tails[index] in said else condition))
    if compact:
        for step in pathway.steps:
            _fold_optional(step, shapes, arrows)
    return Diagram(shapes + _regions(shapes, arrows), arrows)


def is_drawable(pathway: Pathway) -> bool:
    small = len(pathway.transitions) <= MAX_ARROWS and len(pathway.nodes) <= MAX_ARROWS
    return small and len(diagram_of(pathway).arrows) <= MAX_ARROWS


def laid_out(
    pathway: Pathway,
    size_of: Callable[[Shape], Size],
    label_size: Callable[[Arrow], Size],
    *,
    direction: str = "TB",
    compact: bool = False,
) -> Diagram:
    if not is_drawable(pathway):
        raise Refusal(f"A pathway with more than {MAX_ARROWS} arrows cannot be drawn. Choose a lower detail.")
    diagram = diagram_of(pathway, compact=compact)
    graph = pygraphviz.AGraph(directed=True, strict=False, rankdir=direction, nodesep=0.3, ranksep=0.22)
    graph.graph_attr.update(mclimit=1, nslimit=8, newrank=True)
    for index, shape in enumerate(diagram.shapes):
        if shape.kind in ("region", "hidden"):
            continue
        shape.size = width, height = size_of(shape)
        outline = {"junction": "diamond", "start": "ellipse", "end": "ellipse"}.get(shape.kind, "box")
        graph.add_node(index, shape=outline, label="", fixedsize=True, width=width / 72, height=height / 72)
    regions = {
        index: graph.add_subgraph(shape.members, f"cluster{index}", margin=12, label=_SPACER.format(14, 14))
        for index, shape in enumerate(diagram.shapes)
        if shape.members
    }
    busiest = max((transition.count for transition in pathway.transitions), default=0) or 1
    for index, arrow in sorted(enumerate(diagram.arrows), key=lambda pair: -_traffic(pathway, pair[1])):
        width, height = label_size(arrow)
        spacer = _SPACER.format(width, height)
        weight = 1 + round(9 * min(_traffic(pathway, arrow) / busiest, 1))
        if diagram.shapes[arrow.tail].kind == "fork" or diagram.shapes[arrow.head].kind == "join":
            weight = 12 if diagram.shapes[arrow.tail].kind == "fork" else 1  # Branches start side by side.
        graph.add_edge(
            arrow.tail, arrow.head, str(index), weight=weight, arrowsize=0.7, label=spacer if width else ""
        )
    graph.layout("dot")

    diagram.size = _point(graph.graph_attr["bb"].split(",", 2)[2])

    def placed(text: str) -> Point:
        x, y = _point(text)
        return x, diagram.size[1] - y

    for index, shape in enumerate(diagram.shapes):
        if index in regions:
            left, bottom, right, top = map(float, regions[index].graph_attr["bb"].split(","))
            shape.centre = placed(f"{(left + right) / 2},{(bottom + top) / 2}")
            shape.size = (right - left, top - bottom)
        elif shape.kind != "hidden":
            shape.centre = placed(graph.get_node(index).attr["pos"])
    for index, arrow in enumerate(diagram.arrows):
        attributes = graph.get_edge(arrow.tail, arrow.head, str(index)).attr
        # Graphviz gives no route to an arrow that it fails to place; that one goes straight.
        ends = [
            diagram.shapes[end].centre for end in (arrow.head, arrow.tail, arrow.tail, arrow.head, arrow.head)
        ]
        arrow.tip, *arrow.curve = [
            placed(each.removeprefix("e,")) for each in (attributes["pos"] or "").split()
        ] or ends
        x, y = placed(attributes["lp"]) if attributes.get("lp") else arrow.tip
        arrow.label_at = x - label_size(arrow)[0] / 2, y
    return diagram


def _traffic(pathway: Pathway, arrow: Arrow) -> int:
    return sum(pathway.transitions[index].count for index in arrow.transitions)


def _fold_optional(step: int, shapes: list[Shape], arrows: list[Arrow]) -> None:
    """Draw a branch that is one step or nothing as that step, without its two junctions."""

    def at(shape: int) -> tuple[list[Arrow], list[Arrow]]:
        others = [arrow for arrow in arrows if (arrow.tail, arrow.head) != (step, step)]
        return [a for a in others if a.head == shape], [a for a in others if a.tail == shape]

    ins, outs = at(step)
    if (
        len(ins) != 1
        or len(outs) != 1
        or {shapes[ins[0].tail].kind, shapes[outs[0].head].kind} != {"junction"}
    ):
        return
    (arriving, choices), (merging, leaving) = at(ins[0].tail), at(outs[0].head)
    around = [arrow for arrow in choices if arrow in merging]
    # Only a whole branch is folded, so that those who go round the step are still on the bars' other arrows.
    bars = {shapes[arrow.tail].kind for arrow in arriving}, {shapes[arrow.head].kind for arrow in leaving}
    is_plain = len(choices) == len(merging) == 2 and not any(arrow.guard for arrow in choices + merging)
    if around and is_plain and bars == ({"fork"}, {"join"}):
        shapes[step].optional = True
        shapes[ins[0].tail].kind = shapes[outs[0].head].kind = "hidden"
        arrows[:] = [arrow for arrow in arrows if arrow not in choices + merging]
        for arrow in arriving:
            arrow.head = step
        for arrow in leaving:
            arrow.tail = step


def _regions(shapes: list[Shape], arrows: list[Arrow]) -> list[Shape]:
    """Return the outermost stretches between a fork and its join."""
    onward = defaultdict(list)
    for arrow in arrows:
        onward[arrow.tail].append(arrow.head)
    arms_in = {
        index: sum(arrow.head == index for arrow in arrows)
        for index, s in enumerate(shapes)
        if s.kind == "join"
    }
    tokens, region_of, order = (
        {START: 1.0},
        dict[int, int](),
        [START],
    )  # A shape's share of the patient: less than 1 in a branch.
    arrived: dict[int, list[float]] = defaultdict(list)
    for shape in order:
        share = tokens[shape] / (len(onward[shape]) if shapes[shape].kind == "fork" else 1)
        for head in onward[shape]:
            arrived[head].append(share)
            if head not in tokens and len(arrived[head]) >= arms_in.get(head, 1):
                tokens[head] = sum(arrived[head]) if head in arms_in else share
                order.append(head)
                if share < 0.999 and head != END:
                    region_of[head] = region_of[shape]
                elif shapes[head].kind == "fork":
                    region_of[head] = head
    members = defaultdict(list)
    for shape, region in region_of.items():
        members[region].append(shape)
    return [Shape("region", members=inside) for inside in members.values()]


def _point(text: str) -> Point:
    x, y = text.split(",")
    return float(x), float(y)
