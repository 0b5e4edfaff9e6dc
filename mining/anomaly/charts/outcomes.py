"""The table and the forest plot of the Outcomes tab."""

from collections.abc import Mapping, Sequence

from mining.anomaly.services.adjusted_outcomes import Adjustment
from mining.anomaly.services.outcomes import Outcome
from mining.engines import words
from mining.engines.stats.accuracy import Estimate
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


def adjusted_rows(adjustment: Adjustment) -> list[list[str]]:
    """List each deviation, its plain share, the expected share, the difference and its interval."""
    rows = []
    for title, it in adjustment.rows.items():
        gap, low, high = (f"{value * 100:+.1f} pt".replace("-", "−") for value in it.difference)
        size = adjustment.sizes[title]
        plain = words.part_of_whole(round(it.observed.value * size), size)
        rows.append([title, plain, words.percent(it.expected.value), gap, f"{low} to {high}"])
    return rows


def adjusted_chart(adjustment: Adjustment) -> Chart:
    differences = {title: it.difference for title, it in adjustment.rows.items()}
    return _forest(f"{adjustment.title}: difference from what was expected", "share", differences)


def outcome_chart(outcome: Outcome, contrasts: Sequence[tuple[str, Contrast]]) -> Chart:
    differences = {title: it.difference for title, it in contrasts}
    return _forest(f"{outcome.title}: difference from the other cases", outcome.unit, differences)


def _forest(heading: str, kind: str, differences: Mapping[str, Estimate]) -> Chart:
    (scale, unit), titles = _UNITS[kind], list(differences)
    gaps, lows, highs = ([scale * it[part] for it in differences.values()] for part in range(3))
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
        title=heading,
        traces=[points],
        table={"deviation": titles, f"difference{unit}": gaps, "low": lows, "high": highs},
        layout={
            "xaxis": axis(f"Difference{unit}, with its 95% interval"),
            "yaxis": name_axis(titles, 50),
            "shapes": [vertical_line(0, "no difference", GREY)],
        },
        height=110 + 26 * len(titles),
    )
