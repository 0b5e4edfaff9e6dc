from collections.abc import Collection, Mapping, Sequence
from typing import Any

from mining.charts.chart import BLUE, ORANGE, Chart, axis, name_axis
from mining.engines import words
from mining.engines.logs.event_log import DAY, HOUR, MINUTE
from mining.services.cases import ShownEvent

MOST_BARS = 16


def stay_chart(summary: Mapping[str, Any]) -> Chart:
    labels, cases = zip(*summary["stay_bins"], strict=True)
    return Chart(
        title="Length of stay",
        traces=[
            {"type": "bar", "x": labels, "y": cases, "hovertemplate": "%{x}: %{y:,} cases<extra></extra>"}
        ],
        table={"length of stay": labels, "cases": cases},
        layout={"xaxis": axis("First event to last", type="category"), "yaxis": axis("Cases")},
    )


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
    )


def activities_chart(summary: Mapping[str, Any]) -> Chart:
    names, cases, events = zip(*summary["activities"], strict=True)
    shown = min(len(names), MOST_BARS)
    bars = {
        "type": "bar",
        "orientation": "h",
        "x": cases[:shown],
        "y": list(range(shown)),
        "customdata": list(zip(names[:shown], events, strict=False)),
        "hovertemplate": "%{customdata[0]}: %{x:,} cases, %{customdata[1]:,} events<extra></extra>",
    }
    return Chart(
        title="Activities" if shown == len(names) else f"The {shown} commonest of {len(names):,} activities",
        traces=[bars],
        table={"activity": names, "cases": cases, "events": events},
        layout={"xaxis": axis("Cases that have it"), "yaxis": name_axis(names[:shown]) | {"showgrid": False}},
        height=max(280, 70 + 20 * shown),
    )


def timeline_chart(events: Sequence[ShownEvent], marked: Collection[int] = (), meaning: str = "") -> Chart:
    """A row an activity, in order of first appearance. `marked` events, by index, stand out."""
    names = list(dict.fromkeys(event.activity for event in events))
    row_of = {name: row for row, name in enumerate(names)}
    unit_name, unit = _time_unit(max(event.elapsed + (event.duration or 0) for event in events))
    lasting = [event for event in events if event.duration]
    spans = {
        "type": "bar",
        "orientation": "h",
        "base": [event.elapsed / unit for event in lasting],
        "x": [(event.duration or 0) / unit for event in lasting],
        "y": [row_of[event.activity] for event in lasting],
        "width": 0.4,
        "marker": {"color": BLUE, "opacity": 0.3},
        "hoverinfo": "skip",
    }

    def points(chosen: Sequence[ShownEvent], **marker: object) -> dict[str, object]:
        return {
            "type": "scatter",
            "mode": "markers",
            "x": [event.elapsed / unit for event in chosen],
            "y": [row_of[event.activity] for event in chosen],
            "text": [_describe(event) for event in chosen],
            "hoverinfo": "text",
            "marker": marker,
            "cliponaxis": False,
        }

    return Chart(
        title="Timeline",
        caption=f"◆ {meaning}" if marked else "",
        traces=[
            spans,
            points([event for event in events if event.index not in marked], color=BLUE, size=8),
            points(
                [event for event in events if event.index in marked], color=ORANGE, size=13, symbol="diamond"
            ),
        ],
        table={
            "activity": [event.activity for event in events],
            f"{unit_name} since first event": [event.elapsed / unit for event in events],
            "result": [event.result for event in events],
        },
        layout={
            "xaxis": axis(f"{unit_name.capitalize()} since the first event", side="top", rangemode="tozero"),
            "yaxis": name_axis(names) | {"zeroline": False},
            "margin": {"t": 48, "b": 8},
            "showlegend": False,
        },
        height=70 + 20 * len(names),
    )


def _time_unit(span: int) -> tuple[str, int]:
    if span > 3 * DAY:
        return "days", DAY
    return ("hours", HOUR) if span > 3 * HOUR else ("minutes", MINUTE)


def _describe(event: ShownEvent) -> str:
    lines = [event.activity, f"after {words.duration(event.elapsed)}" if event.elapsed else "at the start"]
    if event.duration:
        lines.append(f"took {words.duration(event.duration)}")
    if event.result:
        lines.append(f"result: {event.result}")
    return "\n".join(lines)
