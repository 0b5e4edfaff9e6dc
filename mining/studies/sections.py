"""The sections that a report is made of."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from django.utils.safestring import SafeString

from mining.engines.stats.disclosure import HIDDEN, Disclosure
from mining.web.charts import Chart, axis, name_axis, row_bars

RANGES = "Where an exact estimate would give away an exact count, it is given as a range that holds it."


@dataclass(frozen=True)
class Section:
    """A part of a report.

    A report leaves the hospital. It names no case, and every count in it has passed `Disclosure`.

    Whatever follows from counts tells no more than the rounded ones: a share, a ratio, an order, a chart.
    """

    title: str
    paragraphs: Sequence[str] = ()
    facts: Sequence[tuple[str, str]] = ()
    charts: Sequence[Chart] = ()
    drawing: SafeString | None = None  # Inline SVG.
    header: Sequence[str] = ()
    rows: Sequence[Sequence[str]] = ()
    has_room_for_comments: bool = False

    @property
    def has_hidden(self) -> bool:
        return any(HIDDEN in row for row in self.rows)


def commonest(counts: Mapping[str, int], disclosure: Disclosure) -> list[tuple[str, int]]:
    """Sort by rounded count, the largest first.

    A name that few have could describe a patient, and is left out.
    """
    common = [(name, count) for name, count in counts.items() if disclosure.rounded(count)]
    return sorted(common, key=lambda row: (-disclosure.rounded(row[1]), row[0]))


def counts_chart(
    title: str, by: str, rows: Sequence[tuple[str, int]], disclosure: Disclosure, *, horizontal: bool = False
) -> Chart:
    """Draw a bar of cases for each name, given their exact counts. `by` says what the names are."""
    names, bars = [name for name, _ in rows], [disclosure.bar(count) for _, count in rows]
    texts = [disclosure.count(count) if count else HIDDEN for _, count in rows]
    tips = {"hovertext": texts, "hoverinfo": "text"}
    table = {by.lower(): names, "cases": texts}
    if horizontal:
        layout = {"xaxis": axis("Cases"), "yaxis": name_axis(names, 50)}
        return Chart(title, [row_bars(bars, **tips)], table, layout, height=90 + 24 * len(rows))
    layout = {"xaxis": axis(by, type="category"), "yaxis": axis("Cases")}
    return Chart(title, [{"type": "bar", "x": names, "y": bars, **tips}], table, layout)
