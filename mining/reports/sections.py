from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from django.utils.safestring import SafeString

from mining.charts.chart import Chart
from mining.engines.stats.disclosure import Disclosure
from mining.models.studies import Run


@dataclass(frozen=True)
class Section:
    """A report leaves the hospital. It names no case, and every count in it has passed `Disclosure`.

    So has whatever would give a hidden count away: a share, a ratio, a line's width, a chart's data.
    """

    title: str
    paragraphs: Sequence[str] = ()
    facts: Sequence[tuple[str, str]] = ()
    charts: Sequence[Chart] = ()
    drawing: SafeString | None = None  # Inline SVG.
    header: Sequence[str] = ()
    rows: Sequence[Sequence[str]] = ()


Reporter = Callable[[Run, Disclosure], Iterable[Section]]
