"""The funnel plot of an indicator's misses."""

from typing import Any

import numpy as np

from mining.engines.indicators.funnel import ALARM, WARNING, limits
from mining.indicators.services.units import Funnel
from mining.web.charts import BLUE, GREEN, GREY, ORANGE, Chart, axis

SIDES = {
    0: ("Within the limits", {"color": BLUE, "size": 9}),
    1: ("More misses", {"color": ORANGE, "size": 13, "symbol": "diamond"}),
    -1: ("Fewer misses", {"color": GREEN, "size": 15, "symbol": "star"}),
}
MAX_NAMED = 12  # With more units, only those outside the limits are named on the chart.


def funnel_chart(funnel: Funnel, link: str = "") -> Chart | None:
    """With `link`, a click on a unit opens that address with the unit's place appended."""
    drawn = [(it, side) for it, side in funnel.units if it.share is not None]
    if not drawn:
        return None
    patients = [it.patients or 0 for it, _ in drawn]
    # Exact limits jump about among few patients. Every unit's own size is drawn, so that it agrees with them.
    between = np.geomspace(max(min(patients) * 0.7, 1), max(patients) * 1.1, 25).round().astype(np.int64)
    sizes = np.union1d(between, patients)
    line = {"mode": "lines", "hoverinfo": "skip", "x": sizes.tolist()}
    traces: list[dict[str, Any]] = [
        line | {"y": [100 * funnel.centre] * len(sizes), "name": "Overall", "line": {"color": GREY}}
    ]
    for name, tail, dash in (("95% limits", WARNING, "dot"), ("99.8% limits", ALARM, "dash")):
        style = {"name": name, "legendgroup": name, "line": {"color": GREY, "width": 1, "dash": dash}}
        for place, limit in enumerate(limits(sizes, funnel.centre, tail)):
            traces.append(line | style | {"y": (100 * limit).round(2).tolist(), "showlegend": not place})
    for side, (name, marker) in SIDES.items():
        if some := [it for it, own in drawn if own == side]:
            traces.append(
                {"x": [it.patients for it in some], "y": [round(100 * (it.share or 0), 2) for it in some]}
                | {"mode": "markers+text" if side or len(drawn) <= MAX_NAMED else "markers", "marker": marker}
                | {"text": [it.label[:24] for it in some], "textposition": "top center", "name": name}
                | {"hovertext": [f"{it.label}\n{it.text}" for it in some], "hoverinfo": "text"}
                | {"customdata": [it.place for it in some], "meta": {"link": link}, "cliponaxis": False}
            )
    caption = "By chance, 1 unit in 500 lies outside the dashed limits. Case mix is not adjusted for."
    return Chart(
        f"{funnel.title}: misses against size",
        traces,
        {"unit": [it.label for it, _ in drawn], "misses": [it.text for it, _ in drawn]}
        | {"position": [SIDES[side][0] for _, side in drawn]},
        {"xaxis": axis("Patients", rangemode="tozero"), "yaxis": axis("Share of misses", ticksuffix="%")},
        caption + " A unit with a small count is not drawn." * bool(funnel.left_out),
        height=360,
    )
