"""Pathways as inline pictures, and the times behind their steps."""

from collections.abc import Mapping, Sequence
from itertools import dropwhile
from typing import Any

from django.utils.safestring import SafeString

from mining.engines import words
from mining.engines.pathways.drawing.diagram import Diagram, is_drawable
from mining.engines.pathways.drawing.svg import HEAT, STRONG, WARM, DiagramMark, Marks, layout, to_svg
from mining.engines.pathways.model import Pathway
from mining.engines.time_units import DAY
from mining.models.datasets import Version
from mining.pathways.results.maps import TIME_EDGES, Map
from mining.pathways.services.differences import SHARES, PartDifference
from mining.web.charts import ORANGE, Chart, axis


def drawing(pathway: Pathway, diagram: Diagram, marks: Marks) -> SafeString:
    """Draw a pathway as inline SVG. It is safe, being built as a tree in which all text is escaped."""
    return SafeString(to_svg(pathway, diagram, marks))


def plain_drawing(
    pathway: Pathway, *captioned: tuple[Sequence[int], str, str], compact: bool = True
) -> SafeString | None:
    """Draw a pathway without figures.

    Each of `captioned` is some steps, their caption and their colour. None if it is too large to draw.
    """
    steps = {
        step: DiagramMark(caption, colour=colour) for some, caption, colour in captioned for step in some
    }
    return drawing(pathway, layout(pathway, compact=compact), Marks(steps)) if is_drawable(pathway) else None


def difference_drawing(shown: Map, rows: Sequence[PartDifference], measure: str) -> SafeString:
    """Draw two groups on a map.

    Significant differences are coloured by the group with the larger figure, and starred.
    """
    steps = {
        step: DiagramMark("no difference" if measure == "patients" else "") for step in shown.pathway.steps
    }
    arrows = {}
    for row in (row for row in rows if row.measure == measure and row.kind in ("step", "arrow")):
        number = row.part.partition("-")[2]
        first, second = (figure(value, measure, shown.run.version) for value in (row.first, row.second))
        caption = f"{first} | {second}{' *' if row.is_finding else ''}"
        if row.kind == "step":
            colour = (HEAT[3] if row.first > row.second else WARM) if row.is_finding else ""
            note = "by definition" if row.by_definition and row.significant else ""
            steps[int(number)] = DiagramMark(caption, colour=colour, note=note)
        elif row.is_finding:
            arrows[int(number)] = DiagramMark("*", 1, STRONG if row.first > row.second else ORANGE)
    return drawing(shown.pathway, shown.diagram, Marks(steps, arrows))


def figure(value: float, measure: str, version: Version) -> str:
    return words.percent(value) if measure in SHARES else version.duration(value)


def quantiles_in_words(distribution: Mapping[str, Any]) -> list[str]:
    kind = words.WholeDays if distribution.get("in_days") else float
    return [words.duration(kind(time)) for time in distribution["quantiles"]]


def time_chart(title: str, distribution: Mapping[str, Any]) -> Chart:
    bounds = [f"< {words.duration(edge)}" for edge in TIME_EDGES[1:]] + [
        f"≥ {words.duration(TIME_EDGES[-1])}"
    ]
    bars = list(zip(bounds, distribution["bins"], strict=False))
    if in_days := distribution.get("in_days"):
        bars = [("same day", bars[0][1]), *bars[TIME_EDGES.index(DAY) :]]
    labels, counts = map(list, zip(*dropwhile(lambda bar: not bar[1], bars), strict=True))
    low, median, high, ninetieth = quantiles_in_words(distribution)
    spread = "At least half are just that" if low == high else f"Half are between {low} and {high}"
    return Chart(
        title=title,
        caption=f"Median {median}. {spread}; 9 in 10 are within {ninetieth}."
        if distribution["quantiles"][-1]
        else f"In 9 of 10 or more, {'it is the same day' if in_days else 'no time passes'}.",
        traces=[
            {"type": "bar", "x": labels, "y": counts, "hovertemplate": "%{x}: %{y:,} times<extra></extra>"}
        ],
        table={title.lower(): labels, "times": counts},
        layout={
            "xaxis": {"type": "category", "tickangle": -45},
            "yaxis": axis("How often"),
            "margin": {"t": 6},
        },
        height=170,
    )
