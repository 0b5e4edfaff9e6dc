"""An indicator's control chart."""

from collections.abc import Sequence
from datetime import date
from math import inf
from statistics import median
from typing import Any, NamedTuple

from careweb.accounts.models import Member
from mining import features
from mining.engines.indicators.control_chart import Point
from mining.engines.indicators.measures import Scale
from mining.engines.indicators.periods import day_number, period_code, period_name
from mining.engines.indicators.series import Period
from mining.engines.time_units import DAY, HOUR, MINUTE
from mining.indicators.services.readings import Shown
from mining.web.charts import BLUE, GREEN, GREY, ORANGE, Chart, axis

INK = "#3d4a56"
MAX_LABEL = 28
SMALL_POINTS = 36  # A small chart shows only the latest.
FEW = 0.2  # Of the patients of a typical period.
Trace = dict[str, Any]


class Mark(NamedTuple):
    """Something that happened on a day, drawn as a line across the chart."""

    day: date
    label: str


def marks_of(member: Member, shown: Shown) -> list[Mark]:
    """Gather the marks that later features put on an indicator's chart."""
    return [mark for marks in features.hooks("indicator_marks") for mark in marks(member, shown)]


def control_chart(shown: Shown, marks: Sequence[Mark] = (), *, small: bool = False, link: str = "") -> Chart:
    """Draw the chart, with the changes in practice and any further `marks`.

    With `link`, a click on a point opens that address with the point's period appended.
    """
    points = shown.reading.points[-SMALL_POINTS if small else 0 :]
    top = axis_top(points, shown.definition.measure.scale, shown.definition.goal)
    unit, unit_name = _unit(shown.definition.measure.scale, points, top)
    lines = _lines(shown, points, unit)
    notes = [Mark(it.day, it.note or "Change in practice") for it in shown.changes]
    notes += marks
    layout: dict[str, Any] = {
        "xaxis": _time_axis(shown, points, small),
        "yaxis": axis("" if small else unit_name, rangemode="nonnegative" if small else "tozero")
        | {
            "ticksuffix": {"Share of patients": "%"}.get(
                unit_name, f" {unit_name.lower()}" * small * (unit > 1)
            )
        },
        "shapes": [_mark(it, place, small) for place, it in enumerate(sorted(notes)) if _shows(points, it)],
        "showlegend": not small,
        "hovermode": "closest",
    }
    if top < inf:
        layout["yaxis"] |= {"range": [0, top / unit]}
    if small:
        layout |= {"margin": {"l": 4, "r": 8, "t": 6, "b": 4}, "font": {"size": 11}, "dragmode": False}
        layout["yaxis"] |= {"nticks": 4, "fixedrange": True}
        layout["modebar"] = {"remove": ["zoom2d", "pan2d", "resetScale2d", "toImage"]}
    return Chart(
        title=f"By {shown.by}",
        traces=[*lines, *_points(shown, points, unit, top, small, link)],
        table=_table(shown, points, unit),
        layout=layout,
        caption="" if small else _caption(shown, link),
        height=140 if small else 360,
    )


def axis_top(points: Sequence[Point], scale: Scale, goal: float | None) -> float:
    """Return where the axis ends so that periods with few patients do not stretch it, or else infinity."""
    if scale == "volume" or not points:
        return inf

    def highest(some: Sequence[Point]) -> float:
        return max(goal or 0, *(max(it.period.value, it.upper or 0) for it in some))

    enough = FEW * median(it.period.denominator for it in points)
    top = 1.2 * highest([it for it in points if it.period.denominator >= enough])
    return top if 0 < top < highest(points) else inf


def _unit(scale: Scale, points: Sequence[Point], top: float) -> tuple[float, str]:
    """Return the unit in which values are drawn, and the title of their axis."""
    if scale == "time":
        longest = min(top, max((it.period.value for it in points), default=0))
        return (
            (DAY, "Days")
            if longest > 3 * DAY
            else (HOUR, "Hours")
            if longest > 3 * HOUR
            else (MINUTE, "Minutes")
        )
    return {"share": (0.01, "Share of patients"), "count": (1, "Events a patient")}.get(
        scale, (1, "Patients")
    )


def _at(period: Period, part: float) -> float:
    """Return the place on the time axis, in days, that is this far through the period."""
    return period.first_day + period.days * part


def _lines(shown: Shown, points: Sequence[Point], unit: float) -> list[Trace]:
    """Draw the limits as a band, the centre line and the target."""
    judged = [it for it in points if it.centre is not None]
    x = [_at(it.period, part) for it in judged for part in (0, 1)]

    def steps(name: str) -> list[float]:
        return [getattr(it, name) / unit for it in judged for _ in range(2)]

    plain = {"mode": "lines", "hoverinfo": "skip", "x": x}
    edge = plain | {"line": {"color": "#c5ced6", "width": 1}}
    band = {"fill": "tonexty", "fillcolor": "rgba(133,147,160,0.13)", "name": "Ordinary variation"}
    lines: list[Trace] = [
        edge | {"y": steps("lower"), "showlegend": False},
        edge | band | {"y": steps("upper")},
        plain | {"y": steps("centre"), "name": "Centre", "line": {"color": GREY, "width": 1.5}},
    ]
    if points and (goal := shown.definition.goal) is not None:
        ends = [_at(points[0].period, 0), _at(points[-1].period, 1)]
        style = {"color": GREEN, "width": 2, "dash": "dash"}
        lines.append(
            plain | {"x": ends, "y": [goal / unit] * 2, "name": f"Target: {shown.target}", "line": style}
        )
    return lines


def _points(
    shown: Shown, points: Sequence[Point], unit: float, top: float, small: bool, link: str
) -> list[Trace]:
    """Draw the line, and on it each kind of point with a shape of its own."""

    def placed(some: Sequence[Point]) -> Trace:
        return {
            "x": [_at(it.period, 0.5) for it in some],
            "y": [min(it.period.value, top) / unit for it in some],
        }

    def kind(point: Point) -> str:
        if point.period.value > top:
            return "Off the scale: few patients"
        if point.period.is_provisional or not point.signal or point.centre is None:
            return "Provisional" if point.period.is_provisional else ""
        if not shown.definition.has_direction:
            return "Signal"
        is_better = shown.definition.direction * (point.period.value - point.centre) > 0
        return "Signal: better" if is_better else "Signal: worse"

    size = 5 if small or len(points) > 60 else 8
    markers = {
        "": {"color": BLUE, "size": size},
        "Signal": {"color": INK, "size": size + 5, "symbol": "diamond"},
        "Signal: better": {"color": GREEN, "size": size + 7, "symbol": "star"},
        "Signal: worse": {"color": ORANGE, "size": size + 5, "symbol": "diamond"},
        "Off the scale: few patients": {"color": INK, "size": size + 3, "symbol": "triangle-up-open"},
        "Provisional": {"color": "#fff", "size": size + 1, "line": {"color": BLUE, "width": 1.5}},
    }
    line = {"mode": "lines", "hoverinfo": "skip", "showlegend": False, "line": {"color": BLUE, "width": 1.5}}
    traces = [placed(points) | line]
    for name, marker in markers.items():
        if some := [it for it in points if kind(it) == name]:
            traces.append(
                placed(some)
                | {"mode": "markers", "marker": marker, "name": name, "showlegend": bool(name)}
                | {"hovertext": [_hover(shown, it) for it in some], "hoverinfo": "text", "cliponaxis": False}
                | {"customdata": [period_code(it.period.first_day, shown.by) for it in some]}
                | {"meta": {"link": link}}
            )
    return traces


def _hover(shown: Shown, point: Point) -> str:
    name = period_name(point.period.first_day, shown.by)
    remark = "Provisional" if point.period.is_provisional else point.signal and f"Signal: {point.signal}"
    return f"{name[0].upper()}{name[1:]}\n{shown.figure_of(point.period)}\n{remark}".strip()


def _time_axis(shown: Shown, points: Sequence[Point], small: bool) -> dict[str, object]:
    ticked = points[:: max(1, -(-len(points) // (3 if small else 10)))]
    return {
        "range": [_at(points[0].period, 0), _at(points[-1].period, 1)] if points else None,
        "tickvals": [_at(it.period, 0.5) for it in ticked],
        "ticktext": [
            period_name(it.period.first_day, shown.by).removeprefix("the week of ") for it in ticked
        ],
        **{"showgrid": False, "zeroline": False, "fixedrange": small},
    }


def _shows(points: Sequence[Point], mark: Mark) -> bool:
    return bool(points) and _at(points[0].period, 0) <= day_number(mark.day) <= _at(points[-1].period, 1)


def _mark(mark: Mark, place: int, small: bool) -> dict[str, object]:
    day, text = (
        day_number(mark.day),
        mark.label if len(mark.label) <= MAX_LABEL else f"{mark.label[: MAX_LABEL - 1]}…",
    )
    # Labels take turns on three lines, so that those of near days stay apart.
    label = {"text": "\n" * (place % 3) + text, "textposition": "end", "textangle": 0, "padding": 4}
    return {
        **{"type": "line", "x0": day, "x1": day, "yref": "paper", "y0": 0, "y1": 1},
        "line": {"color": INK, "dash": "dot", "width": 1.5},
        "label": {} if small else label | {"xanchor": "right", "yanchor": "top"},
    }


def _table(shown: Shown, points: Sequence[Point], unit: float) -> dict[str, Sequence[object]]:
    def scaled(values: Sequence[float | None]) -> list[float | None]:
        return [None if it is None else round(it / unit, 3) for it in values]

    return {
        "period": [period_code(it.period.first_day, shown.by) for it in points],
        "figure": [shown.figure_of(it.period) for it in points],
        "value": scaled([it.period.value for it in points]),
        **{name: scaled([getattr(it, name) for it in points]) for name in ("centre", "lower", "upper")},
        "signal": ["provisional" if it.period.is_provisional else it.signal for it in points],
    }


def _caption(shown: Shown, link: str) -> str:
    sentences = {
        "Points within the grey band can vary by chance alone.": True,
        "A hollow point is provisional, and gives no signal.": any(
            it.period.is_provisional for it in shown.reading.points
        ),
        "Click a point for its patients.": link,
        "Points come from rounded counts. One with a small count is left out.": shown.disclosure,
    }
    return " ".join(text for text, applies in sentences.items() if applies)
