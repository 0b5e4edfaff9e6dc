"""Stretches forks and joins across their branches, so that parallel arrows run parallel."""

from mining.engines.pathways.drawing.diagram import Arrow, Diagram, Shape

TIP, OVERHANG = 7, 14


def stretch_bars(diagram: Diagram) -> None:
    """Stretch the bars of forks and joins, and straighten their arrows, where nothing is in the way."""
    solid = [shape for shape in diagram.shapes if shape.kind not in ("region", "hidden")]
    for index, bar in enumerate(diagram.shapes):
        if bar.kind not in ("fork", "join"):
            continue
        (x, y), (width, height) = bar.centre, bar.size
        left, right = x - width / 2, x + width / 2
        for arrow in diagram.arrows:
            tail, head = diagram.shapes[arrow.tail], diagram.shapes[arrow.head]
            if (arrow.tail if bar.kind == "fork" else arrow.head) != index:
                continue
            far = head if bar.kind == "fork" else tail
            x, top = far.centre[0], tail.centre[1] + tail.size[1] / 2
            bottom = head.centre[1] - head.size[1] / 2
            wider = min(left, x - OVERHANG), max(right, x + OVERHANG)
            needed = [(x - 4, top, x + 4, bottom), (wider[0], y - height, wider[1], y + height)]
            others = (shape for shape in solid if shape is not bar and shape is not far)
            if bottom - top > TIP and not any(_meets(shape, *box) for shape in others for box in needed):
                left, right = wider
                _straighten(arrow, x, top, bottom)
        bar.centre, bar.size = ((left + right) / 2, y), (right - left, height)


def _straighten(arrow: Arrow, x: float, top: float, bottom: float) -> None:
    arrow.curve = [(x, top), (x, top), (x, bottom - TIP), (x, bottom - TIP)]
    arrow.tip, arrow.label_at = (x, bottom), (x, (top + bottom) / 2)


def _meets(shape: Shape, left: float, top: float, right: float, bottom: float) -> bool:
    (x, y), (width, height) = shape.centre, shape.size
    return x - width / 2 < right and left < x + width / 2 and y - height / 2 < bottom and top < y + height / 2
