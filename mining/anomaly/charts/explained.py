"""A case's timeline with its reasons numbered on it, against when each activity usually comes."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from mining.cases.charts import span_bars, time_axis_for, timeline_chart
from mining.cases.services.cases import ShownEvent
from mining.engines import words
from mining.models.anomaly import Reason
from mining.web.charts import GREY, ORANGE, Chart, name_axis

MAX_ROWS = 26


def explained_timeline(
    events: Sequence[ShownEvent],
    reasons: Sequence[Reason],
    unmatched: Collection[int],
    usual: Mapping[str, tuple[int, int]],
) -> Chart:
    """Draw a case's timeline with its reasons. `usual` lists the commonest activities first."""
    # The events around what is missing are not at fault.
    pointed = {index for reason in reasons if reason.kind != "missing" for index in reason.events}
    anchors = [events[index].activity for reason in reasons for index in reason.events]
    names = list(dict.fromkeys(event.activity for event in events))
    kept = _rows_kept(names, anchors, usual) if reasons else set(names)
    shown = [event for event in events if event.activity in kept]
    meaning = "marks the events behind each reason" if reasons else "marks what the normal case lacks"
    chart, (place, _) = timeline_chart(shown, pointed or unmatched, meaning), time_axis_for(shown)

    # What is missing gets a row of its own, and a hollow mark where it was expected.
    lacked = [reason for reason in reasons if reason.kind == "missing"]
    rows = list(dict.fromkeys([*(name for name in names if name in kept), *(it.activity for it in lacked)]))
    placed = [reason for reason in reasons if reason.events]
    spots = [(place(events[it.events[0]].elapsed), rows.index(it.activity), it) for it in placed]
    marks = {
        "type": "scatter",
        "mode": "markers+text",
        "x": [x for x, _, _ in spots],
        "y": [row for _, row, _ in spots],
        "text": [f" {it.place}" for it in placed],
        "textposition": "middle right",
        "textfont": {"color": ORANGE, "size": 14, "weight": 700},
        "hovertext": [it.title for it in placed],
        "hoverinfo": "text",
        "marker": {"color": ORANGE, "size": 12, "symbol": "diamond-open", "line": {"width": 2}},
        "cliponaxis": False,
    }
    # What is missing from the whole case has no moment.
    never = [reason for reason in lacked if not reason.events]
    gaps = marks | {
        "mode": "text",
        "x": [0] * len(never),
        "y": [rows.index(it.activity) for it in never],
        "text": [f"{it.place}  Not recorded" for it in never],
        "hovertext": [it.title for it in never],
    }
    late = [it for it in reasons if it.kind == "late" and len(it.events) > 1]
    waited = [
        (rows.index(it.activity), events[it.events[1]].elapsed, events[it.events[0]].elapsed) for it in late
    ]
    waits = span_bars(waited, place, width=0.12, marker={"color": ORANGE}, hoverinfo="skip")
    spans = [(row, *usual[name]) for row, name in enumerate(rows) if name in usual]
    tips = [f"Usually first after {words.duration(low)} to {words.duration(high)}" for _, low, high in spans]
    grey = {"color": GREY, "opacity": 0.25}
    bands = span_bars(spans, place, width=0.7, marker=grey, hovertext=tips, hoverinfo="text")
    captions = [
        chart.caption,
        "◇ Missing, and expected about here"
        if any(it.activity != events[it.events[0]].activity for it in lacked if it.events)
        else "",
        "The line shows the wait" if late else "",
        "Grey bars show when 8 in 10 patients first have each activity" if spans else "",
        f"{len(names) - len(kept):,} rarer activities are left out" if len(kept) < len(names) else "",
    ]
    return replace(
        chart,
        caption=" ".join(f"{it}." for it in captions if it),
        traces=[bands, waits, *chart.traces, marks, gaps],
        layout={**chart.layout, "barmode": "overlay", "yaxis": name_axis(rows) | {"zeroline": False}},
        height=chart.height + 20 * (len(rows) - len(kept)),
    )


def _rows_kept(names: Sequence[str], needed: Sequence[str], commonest: Collection[str]) -> set[str]:
    """Choose the activities to draw. A reason's events must not be lost among a hundred rows."""
    had = set(names)
    in_order = dict.fromkeys([*needed, *(name for name in commonest if name in had), *names])
    return set(list(in_order)[: max(MAX_ROWS, len(set(needed)))])
