"""A case's timeline."""

from collections.abc import Callable, Collection, Sequence
from math import log1p
from statistics import median

from mining.cases.long_cases import thinned
from mining.cases.services.cases import ShownEvent
from mining.engines import words
from mining.engines.time_units import DAY, HOUR, MINUTE, SECOND
from mining.web.charts import BLUE, ORANGE, Chart, axis, name_axis, row_bars

_TICKS = [MINUTE, 10 * MINUTE, HOUR, 6 * HOUR, DAY, 7 * DAY, 30 * DAY, 180 * DAY, 730 * DAY]


def timeline_chart(events: Sequence[ShownEvent], marked: Collection[int] = (), meaning: str = "") -> Chart:
    """Draw a row for each activity, in order of first appearance. `marked` events, by index, stand out."""
    names = list(dict.fromkeys(event.activity for event in events))
    row_of = {name: row for row, name in enumerate(names)}
    place, time_axis = time_axis_for(events)
    recorded, events = len(events), thinned(events, marked, place)
    has_dates, has_times = any(event.date_only for event in events), events[0].has_time
    lasting = [(row_of[event.activity], event.elapsed, _end(event)) for event in events if event.duration]
    spans = span_bars(lasting, place, width=0.4, marker={"color": BLUE, "opacity": 0.3}, hoverinfo="skip")

    def hollow(chosen: Sequence[ShownEvent], symbol: str) -> dict[str, object]:
        symbols = [f"{symbol}-open" if event.date_only else symbol for event in chosen]
        return {"symbol": symbols, "line": {"width": 2}} if has_dates else {}

    def points(are_marked: bool, **marker: object) -> dict[str, object]:
        chosen = [event for event in events if (event.index in marked) == are_marked]
        return {
            "type": "scatter",
            "mode": "markers",
            "x": [place(event.elapsed) for event in chosen],
            "y": [row_of[event.activity] for event in chosen],
            "text": [_describe(event) for event in chosen],
            "hoverinfo": "text",
            "marker": marker | hollow(chosen, str(marker.get("symbol", "circle"))),
        }

    return Chart(
        title="Timeline",
        caption=". ".join(
            [f"◆ {meaning}"] * bool(marked)
            + ["○ marks an event with a date but no time"] * has_dates
            + [f"Crowded rows are thinned: {len(events):,} of {recorded:,} events are drawn"]
            * (len(events) < recorded)
        ),
        traces=[
            spans,
            points(False, color=BLUE, size=8),
            points(True, color=ORANGE, size=12, symbol="diamond"),
        ],
        table={
            "activity": [event.activity for event in events],
            **({"hours since first event": [event.elapsed / HOUR for event in events]} if has_times else {}),
            **({"date only": [event.date_only for event in events]} if has_dates else {}),
            "result": [event.result for event in events],
        },
        layout={
            "xaxis": time_axis | {"side": "top"},
            "yaxis": name_axis(names) | {"zeroline": False},
            "margin": {"t": 48, "b": 8},
            "showlegend": False,
        },
        height=70 + 20 * len(names),
        is_of_one_case=True,
    )


def span_bars(
    spans: Sequence[tuple[int, int, int]], place: Callable[[int], float], **style: object
) -> dict[str, object]:
    """Return a bar for each span on a timeline, given as its row, its beginning and its end."""
    lengths, bases = [place(end) - place(begin) for _, begin, end in spans], [place(it[1]) for it in spans]
    return row_bars(lengths, base=bases, y=[it[0] for it in spans], **style)


def time_axis_for(events: Sequence[ShownEvent]) -> tuple[Callable[[int], float], dict[str, object]]:
    """Return a function that places an elapsed time, and its axis.

    The axis is linear, unless that would crowd a busy first hour into one dot beside a return months later.
    """
    span = max(map(_end, events))
    if not events[0].has_time:
        return lambda elapsed: elapsed / SECOND, axis(
            "Order of the events", range=_padded(span / SECOND or 1), showticklabels=False
        )
    moments = sorted({event.elapsed for event in events} - {0})
    early = moments[len(moments) // 4] if moments else 0
    if len(moments) > 2 and span > 40 * early:
        scale = max(MINUTE, median(moments[:3]))

        def place(elapsed: int) -> float:
            return log1p(elapsed / scale)

        ticks = [0, *(tick for tick in _TICKS if scale / 2 <= tick <= span)]
        labels = {"tickvals": list(map(place, ticks)), "ticktext": ["0", *map(words.duration, ticks[1:])]}
        return place, axis("Since the first event (log scale)", **labels, range=_padded(place(span)))
    name, unit = (
        ("Days", DAY) if span > 3 * DAY else ("Hours", HOUR) if span > 3 * HOUR else ("Minutes", MINUTE)
    )
    if all(event.date_only for event in events):
        name, unit = "Days", DAY
    return lambda elapsed: elapsed / unit, axis(
        f"{name} since the first event", range=_padded(span / unit or 1)
    )


def _padded(end: float) -> list[float]:
    return [-0.02 * end, 1.02 * end]


def _end(event: ShownEvent) -> int:
    return event.elapsed + (event.duration or 0)


def _describe(event: ShownEvent) -> str:
    lines = [event.activity, f"after {words.duration(event.elapsed)}" if event.elapsed else "at the start"]
    if event.date_only and not event.elapsed:
        lines[1] = "on the first day"
    if not event.has_time:
        lines[1] = f"event {event.position}"
    if event.duration:
        lines.append(f"took {words.duration(event.duration)}")
    if event.result:
        lines.append(f"result: {event.result}")
    return "\n".join(lines)
