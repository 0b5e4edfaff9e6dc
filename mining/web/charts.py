"""Plotly charts, and the parts that they share."""

import json
from base64 import b64encode
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from html import escape
from typing import Any

import numpy as np

from mining.web.services.spreadsheets import spreadsheet_csv

# The stylesheet's colours. Blue and orange stay apart for colour-blind readers.
BLUE, ORANGE, GREY, GREEN = "#1f6497", "#c2570c", "#8593a0", "#2b7a4b"


@dataclass(frozen=True)
class Chart:
    """A chart for `{% chart it %}`. All its text is escaped, except under keys that end in "template"."""

    title: str
    traces: Sequence[Mapping[str, Any]]
    table: Mapping[str, Sequence[object]]  # The same data by column, for download.
    layout: Mapping[str, Any] = field(default_factory=dict)
    caption: str = ""
    height: int = 280
    is_of_one_case: bool = False  # Its data is then downloaded from the server, which records the export.

    @property
    def figure(self) -> str:
        return json.dumps(_escaped({"data": self.traces, "layout": self.layout}), allow_nan=False)

    @property
    def download(self) -> str:
        return "data:text/csv;base64," + b64encode(spreadsheet_csv(self.table)).decode()


def cases_chart(
    title: str, by: str, labels: Sequence[object], cases: Sequence[int], height: int = 280
) -> Chart:
    """Draw a bar of cases for each label. `by` says what the labels are."""
    bars = {"type": "bar", "x": labels, "y": cases, "hovertemplate": "%{x}: %{y:,} cases<extra></extra>"}
    layout = {"xaxis": axis(by, type="category"), "yaxis": axis("Cases")}
    return Chart(title, [bars], {by.lower(): labels, "cases": cases}, layout, height=height)


def row_bars(lengths: Sequence[object], **style: object) -> dict[str, object]:
    """Return a horizontal bar for each row of a `name_axis`, or for the rows that `y` lists."""
    return {"type": "bar", "orientation": "h", "x": lengths, "y": list(range(len(lengths))), **style}


def axis(title: str, **settings: object) -> dict[str, object]:
    return {"title": {"text": title}, **settings}


def name_axis(names: Sequence[str], width: int = 36) -> dict[str, object]:
    """Return an axis that names rows 0, 1, ... from the top.

    On an axis of categories, Plotly would merge names cut to the same text, and read 007 as 7.
    """
    labels = [_truncate(name, width) for name in names]
    return {"tickvals": list(range(len(names))), "ticktext": labels, "range": [len(names) - 0.5, -0.5]}


def error_bars(values: Sequence[float], lows: Sequence[float], highs: Sequence[float]) -> dict[str, object]:
    """Return the intervals of a forest plot's points, for its `error_x`."""
    return {
        "array": np.subtract(highs, values).tolist(),
        "arrayminus": np.subtract(values, lows).tolist(),
        "width": 0,
    }


def vertical_line(x: float, label: str, colour: str = ORANGE, inside: bool = False) -> dict[str, object]:
    """Return a line as a layout shape. Its label is above the plot, or `inside` to avoid another's."""
    anchors = (
        {"yanchor": "top", "xanchor": "right", "padding": 6}
        if inside
        else {"yanchor": "bottom", "xanchor": "center"}
    )
    return {
        **{"type": "line", "x0": x, "x1": x, "yref": "paper", "y0": 0, "y1": 1},
        "line": {"color": colour, "dash": "dash", "width": 1.5},
        "label": {"text": label, "textposition": "end", "textangle": 0, **anchors},
    }


def _truncate(name: str, width: int) -> str:
    name = " ".join(name.split())
    return name if len(name) <= width else name[: width - 1] + "…"


def _escaped(value: object) -> object:
    """Escape every text in a figure, since Plotly reads a subset of HTML, links included."""
    if isinstance(value, str):
        return escape(value, quote=False).replace("\n", "<br>")
    if isinstance(value, Mapping):
        return {key: item if key.endswith("template") else _escaped(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_escaped(item) for item in value]
    return value
