"""A finding's exposure by day, and its estimate in other windows."""

import math
from typing import NamedTuple

import numpy as np

from mining.patterns import formatting
from mining.patterns.results.runs import Pattern, PatternResults
from mining.web.charts import BLUE, GREEN, GREY, ORANGE, Chart, axis, vertical_line

_COLOURS = (ORANGE, BLUE, GREEN, GREY)
_DAYS_A_POINT = 7
_FEW_DAYS = 60  # Up to so many, each has its own point.


class Cell(NamedTuple):
    ratio: str
    interval: str
    counts: str
    is_above_one: bool  # The whole interval.
    is_the_study: bool


class WindowTable(NamedTuple):
    lags: list[int]
    rows: list[tuple[int, list[Cell]]]  # For each window.


def exposure_chart(results: PatternResults, pattern: Pattern) -> Chart | None:
    if not (by_item := results.exposure_by_day(pattern)):
        return None
    timing, reach = results.timing, len(next(iter(by_item.values()))[0])
    days, step = np.arange(-reach, 0), 1 if reach <= _FEW_DAYS else _DAYS_A_POINT
    # Whole weeks, counted back from the outcome, so that weekends add no ripple.
    starts = np.unique(np.arange(reach - step, -step, -step).clip(min=0))
    opening = -timing.lag - (timing.window or 0)
    # No week lies in both windows.
    starts = np.union1d(starts[np.abs(starts - reach - opening) > step // 2], [0, reach + opening])
    sizes = np.diff(starts, append=reach)
    traces, table = [], {"day": days.tolist()}
    for number, (item, sides) in enumerate(by_item.items()):
        for who, dash, shares in zip(("cases", "controls"), ("solid", "dot"), sides, strict=True):
            if np.isnan(shares).any():
                continue
            name = f"{formatting.in_words([item])}: {who}"
            table[f"{name}, per 1,000"] = (1000 * shares).round(3).tolist()
            means = 1000 * np.add.reduceat(shares, starts) / sizes
            traces.append(
                {
                    **{"type": "scatter", "mode": "lines", "name": name},
                    "x": [*days[starts].tolist(), 0],
                    "y": [*means.tolist(), means[-1]],
                    "line": {"color": _COLOURS[number % len(_COLOURS)], "dash": dash, "shape": "hv"},
                    "hovertemplate": "From day %{x}: %{y:.1f} per 1,000<extra></extra>",
                }
            )
    shapes = [vertical_line(day, "", GREY) for day in (opening, -timing.lag) if day]
    return Chart(
        title="Exposure by day before the outcome",
        caption="Patients with a delivery on each day"
        + ", averaged by week" * (step > 1)
        + ". The case window "
        + ("lies between the dashed lines" if timing.lag else "begins at the dashed line")
        + ". A rise in "
        "the last days alone may be a quick harm, or treatment of the outcome’s first symptoms.",
        traces=traces,
        table=table,
        layout={
            "xaxis": axis("Days from the index date", range=[-reach, 0]),
            "yaxis": axis("Per 1,000 patients a day", rangemode="tozero"),
            "shapes": shapes,
            "showlegend": True,
        },
        height=320,
    )


def window_table(results: PatternResults, pattern: Pattern) -> WindowTable | None:
    rows: dict[int, list[Cell]] = {}
    estimates, own = results.across_windows(pattern), (results.timing.window, results.timing.lag)
    for it in estimates:
        ratio, low, high = (formatting.ratio(it[name]) for name in ("odds_ratio", "low", "high"))
        rows.setdefault(int(it["window"]), []).append(
            Cell(
                ratio,
                "" if math.isnan(it["odds_ratio"]) else f"{low}–{high}",
                f"{it['case_only']:,} against {it['control_only']:,}",
                it["low"] > 1,
                (it["window"], it["lag"]) == own,
            )
        )
    return WindowTable(sorted({int(it["lag"]) for it in estimates}), list(rows.items())) if rows else None
