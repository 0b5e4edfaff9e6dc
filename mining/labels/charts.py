"""Charts of an anomaly run's accuracy."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from mining.anomaly.charts.scores import METHOD_LINES, Axis, methods_chart
from mining.anomaly.results import AnomalyResults
from mining.anomaly.services import thresholds
from mining.engines.anomaly.paper.study import THETAS
from mining.engines.stats.accuracy import Curve
from mining.engines.words import counted
from mining.labels.services.evaluation import Evaluation
from mining.web.charts import Chart, axis

MAX_POINTS = 400
_PERCENT = {"tickformat": ".0%", "range": [0, 1.02]}
_CURVE_AXES = {"xaxis": axis("Sensitivity", **_PERCENT), "yaxis": axis("Precision", **_PERCENT)}


def curves_chart(curves: Mapping[str, Curve]) -> Chart:
    lines, table = [], []
    for method, curve in curves.items():
        style, kept = METHOD_LINES[method], _corner_indices(curve)
        points = _points(curve, kept)
        name = f"{style['name']}: {curve.average_precision:.2f}"
        mode = "lines" if len(kept) > 1 else "markers"
        lines.append({"type": "scatter", "mode": mode, **style, "name": name, **points})
        table += [(style["name"], *point) for point in zip(*points.values(), strict=True)]
    return Chart(
        title="Precision against sensitivity",
        caption="For every threshold. The figure by each method is its average precision: higher is better.",
        traces=lines,
        table=dict(zip(["method", "sensitivity", "precision"], zip(*table, strict=True), strict=True)),
        layout=_CURVE_AXES | {"showlegend": True},
        height=360,
    )


def picking_chart(curve: Curve, flagged: np.ndarray) -> Chart:
    """Draw the curve on which a threshold is picked. `flagged` is the number of cases at each point."""
    kept = _corner_indices(curve)
    at = _points(curve, kept)
    table = {"cases flagged": flagged[kept].tolist(), "sensitivity": at["x"], "precision": at["y"]}
    points = {
        "type": "scatter",
        "mode": "lines+markers",
        **at,
        "customdata": table["cases flagged"],
        "marker": {"size": 7},
        "hovertemplate": "Flag %{customdata:,}: sensitivity %{x:.0%}, precision %{y:.0%}<extra></extra>",
    }
    return Chart(
        title="Pick a threshold",
        caption="Drawn from half of the labels. Click a point to choose its number of cases.",
        traces=[points],
        table=table,
        layout=_CURVE_AXES,
    )


def equal_counts_chart(labelled: Evaluation) -> Chart:
    """Draw each method's agreement with the labels by k, when all flag as many cases as the run does."""
    run = labelled.run
    sweep = AnomalyResults(run).sweep()
    swept = labelled.agreement_at_equal_counts(-sweep.normality)
    by_method = dict[str, NDArray[np.float64]](zip(sweep.measures, swept, strict=True))
    for ranking in ("context", "priority"):
        if ranking in labelled.scores:
            agreement = labelled.agreement_at_equal_counts(labelled.scores[ranking])
            by_method[ranking] = np.full(len(sweep.ks), agreement)
    return _agreement_chart(
        f"Agreement by k, when each method flags {counted(run.threshold.flagged, 'case')}",
        "The higher line is the better method. Cases that tie at the threshold share the last places.",
        ("Neighbours k", sweep.ks),
        by_method,
        labelled,
    )


def paper_figures(labelled: Evaluation, k: int) -> list[Chart]:
    """Draw the anomaly paper's Figures 1 and 2. The first needs a run whose threshold is a θ."""
    summary, theta = AnomalyResults(labelled.run).summary, thresholds.theta_of(labelled.run)
    agreement = labelled.agreement_by_theta(np.append(THETAS, theta))
    by_k = dict(zip(summary.measures, agreement[:, :, -1], strict=True))
    by_theta = dict(zip(summary.measures, agreement[:, summary.ks.index(k), :-1], strict=True))
    unequal = "At one θ the methods flag different numbers of cases, so this does not show which is better."
    first = _agreement_chart(
        f"Agreement by k, at θ = {theta:g}",
        f"The paper’s Figure 1. {unequal}",
        ("Neighbours k", summary.ks),
        by_k,
        labelled,
    )
    second = _agreement_chart(
        f"Agreement by θ, at k = {k}",
        f"The paper’s Figure 2. {unequal}",
        ("θ", THETAS.tolist()),
        by_theta,
        labelled,
    )
    return [second] if AnomalyResults(labelled.run).by_context else [first, second]


def _agreement_chart(
    title: str, caption: str, x: Axis, by_method: Mapping[str, np.ndarray], labelled: Evaluation
) -> Chart:
    baseline = np.average(~labelled.sample.anomalous, weights=labelled.sample.weights)
    rows = {name: row.round(4) for name, row in {**by_method, "nobody": np.full(len(x[1]), baseline)}.items()}
    layout = {"yaxis": axis("Agreement (the paper’s recall)", tickformat=".1~%")}
    return replace(methods_chart(title, x, rows, layout), caption=caption, height=320)


def _corner_indices(curve: Curve) -> np.ndarray:
    """Return a sample of the points where an anomaly is found, which decide the curve's shape."""
    corners = np.flatnonzero(np.diff(curve.sensitivity, prepend=0))
    return corners[np.unique(np.linspace(0, len(corners) - 1, MAX_POINTS).round().astype(int))]


def _points(curve: Curve, kept: np.ndarray) -> dict[str, list[float]]:
    return {"x": curve.sensitivity[kept].round(4).tolist(), "y": curve.precision[kept].round(4).tolist()}
