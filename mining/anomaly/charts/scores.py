"""Charts of an anomaly run's scores, clusters and sweeps."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from mining.anomaly.results import AnomalyResults, AnomalySummary
from mining.anomaly.services.thresholds import theta_of
from mining.engines.anomaly.flagging import STRONG
from mining.engines.anomaly.paper.study import THETAS
from mining.engines.anomaly.parameters import PAPER_THETA
from mining.models.studies import Run
from mining.web.charts import BLUE, GREEN, GREY, ORANGE, Chart, axis, cases_chart, vertical_line

Axis = tuple[str, Sequence[float]]  # Its title, and the values along it.
FLAGGED = "Flagged (% of cases)"
# Each has its own stroke and marker as well as its colour.
METHOD_LINES: dict[str, dict[str, Any]] = {
    "priority": {"name": "Priority", "line": {"color": "#6b3fa0", "width": 4, "dash": "dash"}},
    "context": {"name": "Surprises in context", "line": {"color": GREEN, "width": 4}},
    "paper": {"name": "Steps and timing", "line": {"color": BLUE}, "marker": {"symbol": "circle", "size": 8}},
    "edit": {
        "name": "Edit distance",
        "line": {"color": ORANGE, "dash": "dot"},
        "marker": {"symbol": "square", "size": 8},
    },
    "nobody": {"name": "Flagging nobody", "line": {"color": GREY, "width": 1}, "mode": "lines"},
}


def distribution_chart(run: Run) -> Chart:
    """Draw the histogram of what ranks the run's cases, with the flagged part set off."""
    results = AnomalyResults(run)
    counts, edges, scale = results.summary.distribution, results.summary.edges, {}
    if results.by_context:
        title, measure = "How unusual the cases are", "Score"
        caption = "An ordinary case scores about 1. Each further 2.3 is ten times as surprising."
        if results.by_priority:
            counts, edges = results.summary.priority_distribution, results.summary.priority_edges
            title, measure = "The cases by priority", "Priority"
            caption = "Priority rises with how rare a deviation is, how large, and how much is at stake."
        last = run.scores.filter(rank=run.threshold.flagged).values_list(results.ranked_field, flat=True)
        cut, label = next(iter(last), edges[-1]), "Flagged from here"
        if results.flags_strong and run.threshold.flagged == results.count_strong():
            cut = STRONG
        if cut >= edges[-1]:  # Leave room for the label.
            scale = {"range": [edges[0], cut + (cut - edges[0]) / 5]}
        flagged = [low >= cut for low in edges[:-1]]
    else:
        cut, label = theta_of(run), f"θ = {theta_of(run):g}"
        title, measure = "How normal the cases are", "Normality"
        caption = "Normality runs from 0 (like no other case) to 1. Cases left of θ are flagged."
        flagged = [high <= cut for high in edges[1:]]
        used = [*THETAS[np.flatnonzero(counts)].tolist(), cut]
        scale = {"range": [min(used) - 0.03, max(used) + 0.04]}
    bars = {
        "type": "bar",
        "x": edges[:-1],
        "y": counts,
        "offset": 0,
        "width": edges[1] - edges[0],
        "marker": {"color": [ORANGE if it else BLUE for it in flagged]},
        "hovertemplate": "From %{x:.2f}: %{y:,} cases<extra></extra>",
    }
    table: dict[str, Any] = {f"{measure.lower()} from": edges[:-1], "to": edges[1:], "cases": counts}
    layout = {"xaxis": axis(measure, **scale), "yaxis": axis("Cases"), "shapes": [vertical_line(cut, label)]}
    return Chart(title, [bars], table, layout, caption, height=220)


def cluster_sizes_chart(sizes: Sequence[int], cluster_count: int) -> Chart:
    title = "Cluster sizes" if len(sizes) == cluster_count else f"The {len(sizes)} largest clusters"
    return cases_chart(title, "Cluster", list(range(1, len(sizes) + 1)), sizes, height=200)


def theta_sweep_chart(run: Run, k: int) -> Chart:
    summary, theta = AnomalyResults(run).summary, theta_of(run)
    flagged = np.array(summary.flagged_by_theta)[:, summary.ks.index(k)]
    marks = [vertical_line(theta, f"θ = {theta:g}", GREY)]
    if theta != PAPER_THETA:
        marks.append(vertical_line(PAPER_THETA, f"the paper’s {PAPER_THETA}", GREY, inside=True))
    title, shares = f"Share flagged by θ, at k = {k}", 100 * flagged / run.version.case_count
    return replace(_by_measure(title, summary, ("θ", THETAS.tolist()), FLAGGED, shares, marks), height=360)


def flagged_at_theta(run: Run, k: int) -> dict[str, int]:
    """Count the cases that each similarity method flags at the run's θ, by the name of its line."""
    summary = AnomalyResults(run).summary
    counts = np.array(run.threshold.swept)[:, summary.ks.index(k)].tolist()
    names = (METHOD_LINES[measure]["name"] for measure in summary.measures)
    return dict(zip(names, counts, strict=True))


def k_sweep_chart(run: Run) -> Chart:
    summary, title = AnomalyResults(run).summary, f"Share flagged by k, at θ = {theta_of(run):g}"
    shares = 100 * np.array(run.threshold.swept) / run.version.case_count
    return _by_measure(title, summary, ("Neighbours k", summary.ks), FLAGGED, shares)


def cluster_sweep_chart(run: Run) -> Chart:
    summary = AnomalyResults(run).summary
    clusters = np.array(summary.cluster_counts)
    return _by_measure("Clusters found by k", summary, ("Neighbours k", summary.ks), "Clusters", clusters)


def _by_measure(
    title: str, summary: AnomalySummary, x: Axis, y: str, rows: np.ndarray, shapes: Sequence[object] = ()
) -> Chart:
    layout = {"yaxis": axis(y, rangemode="tozero"), "shapes": shapes, "legend": {"x": 1, "xanchor": "right"}}
    return methods_chart(title, x, dict(zip(summary.measures, rows.round(3), strict=True)), layout, f"{y}: ")


def methods_chart(
    title: str, x: Axis, rows: Mapping[str, np.ndarray], layout: Mapping[str, object], prefix: str = ""
) -> Chart:
    """Draw a line for each method, with markers unless they would crowd it. `prefix` heads its columns."""
    style = {"type": "scatter", "mode": "lines" if len(x[1]) > 20 else "lines+markers", "x": x[1]}
    lines = [style | {"y": row.tolist()} | METHOD_LINES[method] for method, row in rows.items()]
    table = {x[0]: x[1]} | {f"{prefix}{line['name']}": line["y"] for line in lines}
    return Chart(
        title, lines, table, {"xaxis": axis(x[0]), "showlegend": True, "hovermode": "x unified", **layout}
    )
