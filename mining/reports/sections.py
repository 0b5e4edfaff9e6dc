from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

from django.utils.safestring import SafeString

from mining.charts.chart import Chart
from mining.engines.stats.disclosure import Disclosure
from mining.models.studies import Run


@dataclass(frozen=True)
class Section:
    """A report leaves the hospital. It names no case, and every count in it has passed `Disclosure`.

    Whatever follows from counts is worked out from the rounded ones: a share, a ratio, an order, a chart.
    """

    title: str
    paragraphs: Sequence[str] = ()
    facts: Sequence[tuple[str, str]] = ()
    charts: Sequence[Chart] = ()
    drawing: SafeString | None = None  # Inline SVG.
    header: Sequence[str] = ()
    rows: Sequence[Sequence[str]] = ()


Reporter = Callable[[Run, Disclosure], Iterable[Section]]


def commonest(counts: Mapping[str, int], disclosure: Disclosure) -> list[tuple[str, int]]:
    """Rounded, the largest first. A name that few have could describe a patient, and is left out."""
    rounded = [(name, shown) for name, count in counts.items() if (shown := disclosure.rounded(count))]
    return sorted(rounded, key=lambda row: (-row[1], row[0]))
