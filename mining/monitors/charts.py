"""Charts of a monitor's replay and of its patients."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import pairwise
from typing import Any

from mining.cases.charts import time_axis_for, timeline_chart
from mining.cases.services.cases import ShownEvent, as_instant
from mining.engines import words
from mining.engines.monitoring.replay import LEAD_EDGES
from mining.web.charts import Chart, cases_chart


def patient_timeline(events: Sequence[ShownEvent], marked: Collection[int], now: datetime) -> Chart:
    """Return the patient's timeline, with the future shaded if an event lies in it."""
    chart = timeline_chart(events, marked, "marks an event with an alert")
    first, last = as_instant(events[0].at), as_instant(events[-1].at)
    if not (first and last and last > now):
        return chart
    place, _ = time_axis_for(events)
    end = max(event.elapsed + (event.duration or 0) for event in events)
    future = {
        "type": "rect",
        "x0": place(max((now - first) // timedelta(microseconds=1), 0)),
        "x1": 1.02 * place(end),
        "yref": "paper",
        "y0": 0,
        "y1": 1,
        "fillcolor": "gray",
        "opacity": 0.2,
        "line": {"width": 0},
    }
    caption = " · ".join(filter(None, [chart.caption, "Shaded: the future. Events there do not count yet"]))
    return replace(chart, layout={**chart.layout, "shapes": [future]}, caption=caption)


def lead_chart(summary: Mapping[str, Any]) -> Chart:
    edges = [words.duration(edge) for edge in LEAD_EDGES[1:]]
    between = (f"{low} to {high}" for low, high in pairwise(edges))
    labels, cases = ["at the end", f"under {edges[0]}", *between, f"over {edges[-1]}"], summary["lead_bins"]
    return cases_chart("How early the first alert came", "Time before the case’s end", labels, cases)
