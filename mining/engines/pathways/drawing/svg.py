"""A pathway as a picture that stands alone. Steps and arrows carry `data-part`, for a page to use."""

import math
import textwrap
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field

from lxml import etree

from mining.engines.pathways.drawing.bars import stretch_bars
from mining.engines.pathways.drawing.diagram import Arrow, Diagram, Point, Shape, Size, laid_out
from mining.engines.pathways.model import END, Pathway
from mining.engines.pathways.xml_text import child

INK, MUTED, LINE, GUARD, PAPER, REGION = "#16232e", "#46586a", "#71849a", "#8a3b00", "#ffffff", "#f1f5f9"
HEAT = ("#ffffff", "#e6f1fb", "#c9e1f6", "#a3cbee", "#78b0e2")
STRONG, WARM = "#1f6497", "#fbd9b8"
FONT, SMALL, LEADING, MARGIN = 13, 11, 15, 16
CARE_WIDTH = 34  # In letters: of the boxes of background care, beside the steps.


@dataclass(frozen=True)
class DiagramMark:
    """What is written on a step or arrow, and how strongly it is drawn, from 0 to 1."""

    caption: str = ""
    heat: float = 0
    colour: str = ""  # In place of the heat's.
    faint: bool = False
    dashed: bool = False
    note: str = ""  # A second line.


@dataclass(frozen=True)
class Marks:
    steps: Mapping[int, DiagramMark] = field(default_factory=dict)
    arrows: Mapping[int, DiagramMark] = field(default_factory=dict)  # By place in the diagram.


def layout(pathway: Pathway, *, compact: bool = True) -> Diagram:
    """Lay out a pathway with room for any marks, so that the picture keeps still when they change.

    An editor needs every junction and arrow, and so a layout that is not `compact`.
    """

    def size_of(shape: Shape) -> Size:
        if shape.kind != "step":
            return {"junction": (16, 16), "fork": (110, 6), "join": (110, 6)}.get(shape.kind, (56, 28))
        lines, notes = _name_lines(pathway.name(shape.node)), _notes(pathway, shape)
        width = max(132, _width(lines, FONT) + 20, _width(notes, SMALL) + 16)
        return width, LEADING * (len(lines) + len(notes) + 2) + 10

    def label_size(arrow: Arrow) -> Size:
        lines = _lines(arrow.guard, 22)
        if max(arrow.tail, arrow.head) >= len(pathway.nodes) and not lines and is_arm(pathway, arrow):
            return 0, 0
        ends = arrow.head == END
        return max(84 if ends else 54, _width(lines, SMALL) + 8), 13 * (len(lines) + 1 + ends)

    diagram = laid_out(pathway, size_of, label_size, compact=compact)
    stretch_bars(diagram)
    return diagram


def to_svg(pathway: Pathway, diagram: Diagram, marks: Marks, heading: str = "") -> str:
    top = MARGIN + (30 if heading else 0)
    cares = [
        (_lines(care.heading, CARE_WIDTH), textwrap.wrap(care.names, CARE_WIDTH + 12, max_lines=8))
        for care in pathway.background
    ]
    care_width = max((max(_width(a, FONT), _width(b, SMALL)) + 2 * MARGIN for a, b in cares), default=0)
    heights = [LEADING * (len(heading) + len(names)) + MARGIN for heading, names in cares]
    content = diagram.size[0] + (care_width + MARGIN if cares else 0)
    width = max(content, _width([heading], FONT)) + 2 * MARGIN
    height = max(diagram.size[1], sum(heights) + MARGIN * len(cares)) + top + MARGIN
    root = etree.Element("svg", xmlns="http://www.w3.org/2000/svg", viewBox=f"0 0 {width:.0f} {height:.0f}")
    root.attrib.update({"width": f"{width:.0f}", "height": f"{height:.0f}", "text-anchor": "middle"})
    root.set("font-family", "Helvetica, Arial, sans-serif")
    if heading:
        child(root, "rect", width="100%", height="100%", fill=PAPER)
        child(root, "text", heading, x=f"{width / 2:.0f}", y=MARGIN + 10, font_size=FONT, fill=MUTED)
    canvas = child(root, "g", transform=f"translate({(width - content) / 2:.0f} {top})")
    for place, (title, names) in enumerate(cares):
        centre = content - care_width / 2, sum(heights[:place]) + MARGIN * place + heights[place] / 2
        _draw_background(canvas, Shape("region", -1, centre, (care_width, heights[place])), title, names)
    for shape in diagram.shapes:
        if shape.kind == "region":
            _box(canvas, shape, rx=10, fill=REGION, stroke="#d3dde8")
            corner = shape.centre[0] - shape.size[0] / 2 + 9, shape.centre[1] - shape.size[1] / 2 + 12
            _text(canvas, "in parallel", corner, SMALL, MUTED).set("text-anchor", "start")
    # Arms come first, since they have no figures and may run across those of other arrows.
    for index, arrow in sorted(enumerate(diagram.arrows), key=lambda pair: not is_arm(pathway, pair[1])):
        _draw_arrow(
            child(canvas, "g", data_part=f"arrow-{index}"),
            pathway,
            arrow,
            marks.arrows.get(index, DiagramMark()),
        )
    for shape in diagram.shapes:
        if shape.kind not in ("region", "hidden"):
            _draw_shape(canvas, pathway, shape, marks.steps.get(shape.node, DiagramMark()))
    return etree.tostring(root, encoding="unicode")


def _draw_background(canvas: etree._Element, shape: Shape, title: list[str], names: list[str]) -> None:
    _box(canvas, shape, rx=10, fill=REGION, stroke=LINE, stroke_dasharray="4 3")
    _rows(canvas, shape.centre, [*((it, FONT, INK) for it in title), *((it, SMALL, INK) for it in names)])


def _rows(parent: etree._Element, centre: Point, rows: list[tuple[str, int, str]]) -> None:
    """Write lines, each with its size and colour, around a point."""
    for row, (line, size, colour) in enumerate(rows):
        text = _text(
            parent, line, (centre[0], centre[1] + LEADING * (row - (len(rows) - 1) / 2)), size, colour
        )
        text.set("font-weight", "600" if size == FONT else "400")


def _draw_shape(canvas: etree._Element, pathway: Pathway, shape: Shape, mark: DiagramMark) -> None:
    x, y = shape.centre
    if shape.kind in ("fork", "join"):
        said = "All branches start" if shape.kind == "fork" else "Waits for all branches"
        child(_box(canvas, shape, rx=3, fill=INK), "title", said)
        return
    group = child(canvas, "g", data_part=f"{'step' if shape.kind == 'step' else 'point'}-{shape.node}")
    if shape.kind == "junction":
        child(group, "title", "One of the ways is taken")
        child(
            group,
            "path",
            d=f"M{x - 8:.1f} {y:.1f}l8 -8 8 8 -8 8z",
            fill=PAPER,
            stroke=MUTED,
            stroke_width=1.5,
            class_="junction",
        )
    elif shape.kind != "step":
        child(group, "title", shape.kind.capitalize())
        _box(group, shape, rx=14, fill=INK)
        _text(group, shape.kind.capitalize(), shape.centre, FONT, PAPER)
    else:
        group.set("opacity", _opacity(mark))
        child(group, "title", pathway.name(shape.node))
        _box(group, shape, rx=6, fill=mark.colour or HEAT[round(mark.heat * (len(HEAT) - 1))], stroke=MUTED)
        rows = [(line, FONT, INK) for line in _name_lines(pathway.name(shape.node), shape.size[0])]
        rows += [(line, SMALL, INK) for line in (mark.caption, mark.note) if line]
        rows += [(line, SMALL, GUARD) for line in _notes(pathway, shape)]
        _rows(group, shape.centre, rows)


def _draw_arrow(group: etree._Element, pathway: Pathway, arrow: Arrow, mark: DiagramMark) -> None:
    start, *rest = (f"{x:.1f} {y:.1f}" for x, y in arrow.curve)
    path, colour, weight = f"M{start}C{' '.join(rest)}", mark.colour or LINE, 1 + 2.5 * mark.heat
    group.set("opacity", _opacity(mark))
    child(group, "title", arrow_words(pathway, arrow))
    child(group, "path", d=path, fill="none", stroke="transparent", stroke_width=14)  # Easier to click.
    child(
        group,
        "path",
        d=path,
        fill="none",
        stroke=colour,
        stroke_width=f"{weight:.1f}",
        stroke_dasharray="3 3" if mark.dashed else "none",
        class_="line",
    )
    (x, y), (tip_x, tip_y) = arrow.curve[-1], arrow.tip
    angle = math.degrees(math.atan2(tip_y - y, tip_x - x))
    head = f"M0 0L-9 {3 + weight / 2:.1f}v{-6 - weight:.1f}z"
    child(
        group,
        "path",
        d=head,
        fill=colour,
        transform=f"translate({tip_x:.1f} {tip_y:.1f}) rotate({angle:.0f})",
        class_="tip",
    )
    rows = [(line, GUARD) for line in _lines(arrow.guard, 22)]
    rows += [(line, MUTED) for line in (mark.caption, mark.note) if line and not is_arm(pathway, arrow)]
    for row, (line, ink) in enumerate(rows):
        text = _text(
            group,
            line,
            (arrow.label_at[0] + 4, arrow.label_at[1] + 13 * (row - (len(rows) - 1) / 2)),
            SMALL,
            ink,
        )
        text.attrib.update(
            {"stroke": PAPER, "stroke-width": "2.5", "paint-order": "stroke", "text-anchor": "start"}
        )
        text.set("font-weight", "600" if ink == GUARD else "400")


def arrow_words(pathway: Pathway, arrow: Arrow) -> str:
    """Name an arrow by the steps at its ends. Of more than two, one stands for all."""
    transitions, nodes = [pathway.transitions[index] for index in arrow.transitions], len(pathway.nodes)
    behind = {(arrow.tail,)} if arrow.tail < nodes else {each.source_nodes for each in transitions}
    ahead = {(arrow.head,)} if arrow.head < nodes else {each.targets for each in transitions}
    tail, head = (
        _some_of(pathway, behind, pathway.steps_behind),
        _some_of(pathway, ahead, pathway.steps_ahead),
    )
    return f"{tail} → {head}" + (f", if {arrow.guard}" if arrow.guard else "")


def _some_of(
    pathway: Pathway, ends: Collection[tuple[int, ...]], steps_at: Callable[[list[int]], list[int]]
) -> str:
    steps = steps_at([node for nodes in sorted(ends) for node in nodes])
    names = list(dict.fromkeys(map(pathway.name, sorted(steps, key=lambda step: step <= END))))
    is_parallel = len(ends) == 1 and len(min(ends)) > 1
    if len(names) <= 2:
        return " or ".join(names) + (" (in parallel)" if is_parallel and len(names) > 1 else "")
    return f"{names[0]} or {'a step beside it' if is_parallel else 'another step'}"


def is_arm(pathway: Pathway, arrow: Arrow) -> bool:
    """Return whether an arrow leaves a fork or enters a join.

    The picture writes no figures on it.
    """
    transition = pathway.transitions[arrow.transitions[0]]
    into_join = len(transition.sources) > 1 and arrow.tail < len(pathway.nodes)
    return into_join or (len(transition.targets) > 1 and arrow.head < len(pathway.nodes))


def _opacity(mark: DiagramMark) -> str:
    return "0.35" if mark.faint else "1"


def _notes(pathway: Pathway, shape: Shape) -> list[str]:
    node = shape.node
    locks = [lock + 1 for lock, runs in enumerate(pathway.protections) if any(node in run for run in runs)]
    notes = [f"protected{f' ({lock})' if len(pathway.protections) > 1 else ''}: no overlap" for lock in locks]
    notes += [limit.terms for limit in pathway.limits if limit.activity == pathway.nodes[node].activity]
    notes += ["optional"] if shape.optional else []
    return [line for note in notes for line in _lines(note, 28)]


def _name_lines(name: str, room: float = 0) -> list[str]:
    """Wrap a step's name narrowly, so that more steps fit side by side, unless that would cut it.

    A box with `room` for longer lines gets them: a stored layout may be too low for more lines.
    """
    narrow, wide = _lines(name, 18), _lines(name, 24)
    is_cut = " ".join(narrow).split() != name.split()
    return wide if is_cut or _width(wide, FONT) + 16 <= room else narrow


def _lines(text: str, width: int) -> list[str]:
    """Wrap text. A word that is a little too long widens its lines, and is not cut."""
    width = min(max([width, *map(len, text.split())]), width + 8)
    return textwrap.wrap(" ".join(text.split()), width, max_lines=3, placeholder=" …")


def _width(lines: list[str], size: int) -> float:
    """Estimate the width of text, generously for capitals and for wide scripts."""
    ems = (
        sum(1 if ord(c) > 0x2E7F else 0.74 if c.isupper() or c in "mw" else 0.55 for c in line)
        for line in lines
    )
    return size * max(ems, default=0)


def _box(parent: etree._Element, shape: Shape, **style: object) -> etree._Element:
    (x, y), (width, height) = shape.centre, shape.size
    place = {"x": x - width / 2, "y": y - height / 2, "width": width, "height": height}
    return child(parent, "rect", **{name: f"{value:.1f}" for name, value in place.items()}, **style)


def _text(parent: etree._Element, text: str, at: Point, size: int, colour: str) -> etree._Element:
    return child(
        parent, "text", text, x=f"{at[0]:.1f}", y=f"{at[1] + 0.35 * size:.1f}", font_size=size, fill=colour
    )
