"""Charts of an anomaly run's scores, clusters and sweeps."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from mining.anomaly.results import THETAS, AnomalyResults, AnomalySummary
from mining.anomaly.services.thresholds import theta_of
from mining.engines.anomaly.parameters import PAPER_THETA
from mining.models.studies import Run
from mining.web.charts import BLUE, GREEN, GREY, ORANGE, Chart, axis, cases_chart, vertical_line

# Each has its own stroke and marker as well as its colour.
METHOD_LINES: dict[str, dict[str, Any]] = {
    "context": {"name": "Surprises in context", "line": {"color": GREEN, "width": 4}},
    "paper": {"name": "Steps and timing", "line": {"color": BLUE}, "marker": {"symbol": "circle", "size": 8}},
    "edit": {
        "name": "Edit distance",
        "line": {"color": ORANGE, "dash": "dot"},
        "marker": {"symbol": "square", "size": 8},
    },
}


def distribution_chart(run: Run) -> Chart:
    return _scores_chart(run) if AnomalyResults(run).by_context else _normality_chart(run)


def _scores_chart(run: Run) -> Chart:
    summary = AnomalyResults(run).summary
    counts, edges = summary.distribution, summary.edges
    last = run.scores.filter(rank__lte=run.threshold.flagged).order_by("rank").last()
    cut = last.score if last else edges[-1]
    bars = _histogram(edges, counts, [low >= cut for low in edges[:-1]])
    return Chart(
        title="How unusual the cases are",
        caption="An ordinary case scores about 1. Each further 2.3 is ten times as surprising.",
        traces=[bars],
        table={"score from": edges[:-1], "to": edges[1:], "cases": counts},
        layout={
            "xaxis": axis("Score"),
            "yaxis": axis("Cases"),
            "shapes": [vertical_line(cut, "Flagged from here")],
        },
        height=220,
    )


def _normality_chart(run: Run) -> Chart:
    counts, theta = AnomalyResults(run).summary.distribution, theta_of(run)
    lows, highs = THETAS[:-1].tolist(), THETAS[1:].tolist()
    bars = _histogram(THETAS.tolist(), counts, [high <= theta for high in highs])
    used = [*THETAS[np.flatnonzero(counts)].tolist(), theta]
    return Chart(
        title="How normal the cases are",
        caption="Normality runs from 0 (like no other case) to 1. Cases left of θ are flagged.",
        traces=[bars],
        table={"normality from": lows, "to": highs, "cases": counts},
        layout={
            "xaxis": axis("Normality", range=[min(used) - 0.03, max(used) + 0.04]),
            "yaxis": axis("Cases"),
            "shapes": [vertical_line(theta, f"θ = {theta:g}")],
        },
        height=220,
    )


def _histogram(edges: Sequence[float], counts: Sequence[int], flagged: Sequence[bool]) -> dict[str, object]:
    return {
        "type": "bar",
        "x": edges[:-1],
        "y": counts,
        "offset": 0,
        "width": edges[1] - edges[0],
        "marker": {"color": [ORANGE if it else BLUE for it in flagged]},
        "hovertemplate": "From %{x:.2f}: %{y:,} cases<extra></extra>",
    }


def cluster_sizes_chart(sizes: Sequence[int], cluster_count: int) -> Chart:
    title = "Cluster sizes" if len(sizes) == cluster_count else f"The {len(sizes)} largest clusters"
    return cases_chart(title, "Cluster", list(range(1, len(sizes) + 1)), sizes, height=200)


def theta_sweep_chart(run: Run, k: int) -> Chart:
    summary, theta = AnomalyResults(run).summary, theta_of(run)
    flagged = np.array(summary.flagged_by_theta)[:, summary.ks.index(k)]
    marks = [vertical_line(theta, f"θ = {theta:g}", GREY)]
    if theta != PAPER_THETA:
        marks.append(vertical_line(PAPER_THETA, f"the paper’s {PAPER_THETA}", GREY, inside=True))
    return _by_measure(
        f"Share flagged by θ, at k = {k}",
        summary,
        ("θ", THETAS.tolist()),
        ("Flagged (% of cases)", 100 * flagged / run.version.case_count),
        mode="lines",
        shapes=marks,
        height=360,
    )


def flagged_at_theta(run: Run, k: int) -> dict[str, int]:
    """Count the cases that each similarity method flags at the run's θ, by the name of its line."""
    summary = AnomalyResults(run).summary
    counts = np.array(run.threshold.swept)[:, summary.ks.index(k)].tolist()
    names = (METHOD_LINES[measure]["name"] for measure in summary.measures)
    return dict(zip(names, counts, strict=True))


def k_sweep_chart(run: Run) -> Chart:
    summary = AnomalyResults(run).summary
    return _by_measure(
        f"Share flagged by k, at θ = {theta_of(run):g}",
        summary,
        ("Neighbours k", summary.ks),
        ("Flagged (% of cases)", 100 * np.array(run.threshold.swept) / run.version.case_count),
    )


def cluster_sweep_chart(run: Run) -> Chart:
    summary = AnomalyResults(run).summary
    clusters = np.array(summary.cluster_counts)
    return _by_measure("Clusters found by k", summary, ("Neighbours k", summary.ks), ("Clusters", clusters))


def _by_measure(
    title: str,
    summary: AnomalySummary,
    x: tuple[str, Sequence[float]],
    y: tuple[str, np.ndarray],
    mode: str = "lines+markers",
    shapes: Sequence[object] = (),
    height: int = 280,
) -> Chart:
    """Draw a line for each measure. `y` holds a row a measure."""
    lines = [
        {"type": "scatter", "mode": mode, "x": x[1], "y": row, **METHOD_LINES[measure]}
        for measure, row in zip(summary.measures, y[1].round(3).tolist(), strict=True)
    ]
    layout = {
        "xaxis": axis(x[0]),
        "yaxis": axis(y[0], rangemode="tozero"),
        "shapes": shapes,
        "showlegend": True,
        "legend": {"x": 1, "xanchor": "right"},
        "hovermode": "x unified",
    }
    table = {x[0]: x[1]} | {f"{y[0]}: {line['name']}": line["y"] for line in lines}
    return Chart(title, lines, table, layout, height=height)
