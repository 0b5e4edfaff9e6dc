"""The charts on a log's overview."""

from collections.abc import Mapping
from typing import Any

from mining.web.charts import Chart, axis, cases_chart, name_axis

MAX_BARS, MAX_LISTED = 16, 2_000


def stay_chart(summary: Mapping[str, Any]) -> Chart:
    labels, cases = zip(*summary["stay_bins"], strict=True)
    return cases_chart("Cases by length of stay", "Length of stay", labels, cases)


def months_chart(summary: Mapping[str, Any]) -> Chart:
    months, cases = zip(*summary["months"], strict=True)
    bars = {"type": "bar", "x": months, "y": cases, "xperiod": "M1", "xperiodalignment": "start"}
    ticks = {"dtick": "M1"} if len(months) <= 6 else {}
    return Chart(
        title="Cases by month",
        traces=[bars | {"hovertemplate": "%{x|%B %Y}: %{y:,} cases<extra></extra>"}],
        table={"month": months, "cases": cases},
        layout={
            "xaxis": axis("Month of first event", type="date", tickformat="%b %Y", **ticks),
            "yaxis": axis("Cases"),
        },
        height=220,
    )


def activities_chart(summary: Mapping[str, Any]) -> Chart:
    names, cases, events = zip(*summary.get("steps", summary["activities"]), strict=True)
    kind = "steps" if "steps" in summary else "activities"
    shown = min(len(names), MAX_BARS)
    bars = {
        "type": "bar",
        "orientation": "h",
        "x": cases[:shown],
        "y": list(range(shown)),
        "customdata": list(zip(names[:shown], events, strict=False)),
        "hovertemplate": "%{customdata[0]}: %{x:,} cases, %{customdata[1]:,} events<extra></extra>",
    }
    return Chart(
        title=kind.capitalize() if shown == len(names) else f"The {shown} commonest of {len(names):,} {kind}",
        traces=[bars],
        table={"activity": names[:MAX_LISTED], "cases": cases[:MAX_LISTED], "events": events[:MAX_LISTED]},
        caption=f"Its data lists the {MAX_LISTED:,} commonest." * (len(names) > MAX_LISTED),
        layout={"xaxis": axis("Cases that have it"), "yaxis": name_axis(names[:shown]) | {"showgrid": False}},
        height=max(280, 70 + 20 * shown),
    )
