"""The table and the forest plot of the Outcomes tab."""

from collections.abc import Sequence

from mining.anomaly.services.outcomes import Outcome
from mining.engines.stats.outcomes import Contrast
from mining.web.charts import BLUE, GREY, Chart, axis, error_bars, name_axis, vertical_line

_UNITS = {"share": (100, " (percentage points)"), "days": (1, " (days)"), "number": (1, "")}


def outcome_rows(outcome: Outcome, contrasts: Sequence[tuple[str, Contrast]]) -> list[list[str]]:
    """List each deviation, its cases, the outcome with and without it, the difference and its interval."""
    rows = []
    for title, it in contrasts:
        gap, low, high = (outcome.text(value, signed=True) for value in it.difference)
        sides = [_side(outcome, it.group.value, it.group_size), _side(outcome, it.rest.value, it.rest_size)]
        rows.append([title, f"{it.group_size:,}", *sides, gap, f"{low} to {high}"])
    return rows


def _side(outcome: Outcome, value: float, size: int) -> str:
    counts = f" ({round(value * size):,} of {size:,})" if outcome.unit == "share" else ""
    return outcome.text(value) + counts


def outcome_chart(outcome: Outcome, contrasts: Sequence[tuple[str, Contrast]]) -> Chart:
    scale, unit = _UNITS[outcome.unit]
    titles = [title for title, _ in contrasts]
    gaps, lows, highs = ([scale * it.difference[part] for _, it in contrasts] for part in range(3))
    points = {
        "type": "scatter",
        "mode": "markers",
        "x": gaps,
        "y": list(range(len(titles))),
        "text": titles,
        "marker": {"color": BLUE, "size": 9, "symbol": "square"},
        "error_x": error_bars(gaps, lows, highs),
        "hovertemplate": "%{text}: %{x:+.1f}<extra></extra>",
    }
    return Chart(
        title=f"{outcome.title}: difference from the other cases",
        traces=[points],
        table={"deviation": titles, f"difference{unit}": gaps, "low": lows, "high": highs},
        layout={
            "xaxis": axis(f"Difference{unit}, with its 95% interval"),
            "yaxis": name_axis(titles, 50),
            "shapes": [vertical_line(0, "no difference", GREY)],
        },
        height=110 + 26 * len(titles),
    )
