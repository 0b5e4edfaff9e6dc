"""Charts of a pattern run: support, odds ratios and flow."""

import math
from collections.abc import Sequence
from itertools import pairwise
from textwrap import shorten, wrap

from mining.engines.patterns.items import STATUS
from mining.engines.patterns.sequences import Item
from mining.patterns.results.runs import ESTIMATE, Pattern
from mining.web.charts import BLUE, GREY, ORANGE, Chart, axis, error_bars, name_axis, row_bars, vertical_line

_TICKS, _WIDE_TICKS = [0.1, 0.25, 0.5, 1, 2, 4, 10, 25, 100], [0.1, 1, 10, 100, 1000, 10_000]
_BOUNDS = (0.02, 15_000)


def forest_plot(patterns: Sequence[Pattern], *, against_controls: bool = False) -> Chart:
    """Draw the patterns' odds ratios, beside the crude ones if there are controls, or else the placebo run's.

    An estimate or limit that is off the scale, or infinite, is drawn at the edge.
    """
    main, second = ("adjusted_", "") if against_controls else ("", "placebo_")
    has_second = any(f"{second}odds_ratio" in pattern.shown for pattern in patterns)
    runs = (main, second) if has_second else (main,)
    columns = {run + name: [p.figures[run + name] for p in patterns] for run in runs for name in ESTIMATE}
    finite = [1, *(value for column in columns.values() for value in column if 0 < value < math.inf)]
    minimum, maximum = max(min(finite) / 1.3, _BOUNDS[0]), min(max(finite) * 1.3, _BOUNDS[1])

    def trace(name: str, run: str, stands_out: bool | None, colour: str, symbol: str) -> dict[str, object]:
        rows = [(row, p) for row, p in enumerate(patterns) if stands_out in (None, p.stands_out)]
        rows = [(row, p) for row, p in rows if not math.isnan(p.figures[f"{run}odds_ratio"])]
        ratio, low, high = (
            [min(max(p.figures[run + column], minimum), maximum) for _, p in rows] for column in ESTIMATE
        )
        return {
            "type": "scatter",
            "mode": "markers",
            "name": name,
            "x": ratio,
            "y": [row + has_second * (-0.12 if run == main else 0.18) for row, _ in rows],
            "text": [
                f"{p.shown[run + 'odds_ratio']} (95% interval {p.shown[run + 'interval']})" for _, p in rows
            ],
            "hoverinfo": "text+name",
            "marker": {
                "color": colour,
                "size": 9 if run == main else 7,
                "symbol": [
                    _off_scale(p.figures[f"{run}odds_ratio"], minimum, maximum) or symbol for _, p in rows
                ],
            },
            "error_x": error_bars(ratio, low, high)
            | {"color": colour, "thickness": 1.8 if run == main else 1},
        }

    traces = [
        trace("Statistically significant", main, True, ORANGE, "diamond"),
        trace("Could be chance", main, False, BLUE, "square"),
    ]
    if has_second:
        traces.append(
            trace("Placebo run" if second else "Crude, without controls", second, None, GREY, "circle-open")
        )
    labels = ["\n".join(wrap(shorten(f"{p.number}. {p.words}", 150, placeholder="…"), 78)) for p in patterns]
    ticks = _TICKS if maximum / minimum < 300 else _WIDE_TICKS
    span = [math.log10(minimum / 1.04), math.log10(maximum * 1.04)]
    return Chart(
        title="Odds ratios of the strongest patterns",
        caption="With 95% intervals. Whatever reaches the edge, or points at it, goes on beyond.",
        traces=traces,
        table={"pattern": [p.words for p in patterns]} | columns,
        layout=odds_layout(labels, tickvals=ticks, range=span) | {"showlegend": True},
        height=90 + 34 * len(patterns),
    )


def odds_layout(labels: Sequence[str], **scale: object) -> dict[str, object]:
    """Lay out a row for each label, whole, against a logarithmic axis of odds ratios."""
    return {
        "xaxis": axis("Odds ratio", type="log", **scale),
        "yaxis": name_axis(labels) | {"ticktext": labels, "zeroline": False, "showgrid": False},
        "shapes": [vertical_line(1, "", GREY)],
    }


def _off_scale(ratio: float, minimum: float, maximum: float) -> str:
    return "triangle-right" if ratio > maximum else "triangle-left" if ratio < minimum else ""


def support_chart(patterns: Sequence[Pattern], noun: str) -> Chart:
    names, counts = [pattern.words for pattern in patterns], [pattern.patients for pattern in patterns]
    return Chart(
        title="The commonest patterns" + " of several steps" * (len(patterns[0].items) > 1),
        traces=[row_bars(counts, hovertext=names, hoverinfo="x+text")],
        table={"pattern": names, f"{noun}s": counts},
        layout={"xaxis": axis(f"{noun.capitalize()}s"), "yaxis": name_axis(names, 80)},
        height=70 + 22 * len(patterns),
    )


def flow_diagram(patterns: Sequence[Pattern], noun: str) -> Chart:
    """Draw a ribbon a pattern, through a column for each place."""
    nodes: dict[tuple[int, Item], int] = {}
    links = []
    for pattern in patterns:
        path = [nodes.setdefault((place, item), len(nodes)) for place, item in enumerate(pattern.items)]
        links += [(source, target, pattern) for source, target in pairwise(path)]
    sankey = {
        "type": "sankey",
        "valueformat": ",d",
        "node": {
            "label": [_node_label(item) for _, item in nodes],
            "color": "#55636f",
            "pad": 28,
            "thickness": 12,
            "align": "left",
            "hoverinfo": "none",
            "line": {"width": 0},
        },
        "link": {
            "source": [source for source, _, _ in links],
            "target": [target for _, target, _ in links],
            "value": [pattern.patients for *_, pattern in links],
            "label": [
                f"{pattern.number}. {pattern.words}" + " ◆" * pattern.stands_out for *_, pattern in links
            ],
            "color": [
                "rgba(194,87,12,0.4)" if pattern.stands_out else "rgba(31,100,151,0.2)"
                for *_, pattern in links
            ],
            "line": {"color": "#fff", "width": 0.5},
            "hovertemplate": f"%{{label}}<br>%{{value}} {noun}s<extra></extra>",
        },
        "textfont": {"color": "#1c2733", "size": 12},
    }
    return Chart(
        title="Flow of the patterns",
        caption=f"A ribbon is one pattern, from its first step on the left, as wide as its {noun}s. "
        f"A {noun} can be in several, so widths do not add up."
        + " Orange ribbons are statistically significant; the table marks them ◆."
        * any(pattern.stands_out for pattern in patterns),
        traces=[sankey],
        table={"pattern": [p.words for p in patterns], f"{noun}s": [p.patients for p in patterns]},
        layout={"margin": {"b": 24}},
        height=min(610, 160 + 40 * len(patterns)),
    )


def _node_label(item: Item) -> str:
    """Write two short lines, so that neighbours do not collide. A ribbon gives the full names."""
    if item.generic is None:
        return "\n".join(wrap(item.label, 26, max_lines=2, placeholder="…"))
    return f"{wrap(item.label, 26, max_lines=1, placeholder='…')[0]}\n{STATUS[item.generic]}"
